"""How the time to rename or delete every tenant grows with their number."""

import time
from functools import partial

from .footprint import Footprint
from .measure import Bench
from .workload import Contender, Sizer

NAME = "format('T{#}{@%s}', tenant)"
CALLS = {
    "rename": f"rename({NAME}, 'new ' || tenant)",
    "rename_scope": "rename_scope(tenant::text, 'new ' || tenant)",
    "delete_scope": "delete_scope(tenant::text)",
}


def seconds_for(bench: Bench, function: str, count: int) -> float:
    """Each tenant has both kinds of counter and a skip. All the calls are in one transaction."""
    tenants = f"FROM generate_series(1, {count}) AS tenant"
    setup = f"""
        INSERT INTO serialgrain.counters SELECT {NAME}, 5 {tenants};
        INSERT INTO serialgrain.gapless_counters SELECT {NAME}, 5 {tenants};
        INSERT INTO serialgrain.skips SELECT {NAME}, 1, 2 {tenants}"""
    with bench.database("bench", Contender([], setup)) as database, database.connect() as session:
        start = time.perf_counter()
        session.execute(f"SELECT count(serialgrain.{CALLS[function]}) {tenants}")
        return time.perf_counter() - start


def growth(function: str, bench: Bench, size: Sizer) -> Footprint:
    few, many = size(1000), 10 * size(1000)
    short, long = (min(seconds_for(bench, function, count) for _ in range(bench.rounds))
                   for count in (few, many))
    return Footprint(f"`{function}` for each of {few:,} tenants: {short:.3f} s. For {many:,}: "
                     f"{long:.3f} s, which is {long / short:.1f} times as long.")


PROBES = {f"{function.replace('_', '-')}-growth": partial(growth, function) for function in CALLS}
