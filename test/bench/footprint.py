"""How much memory and disk the extension takes. Each probe returns a line of the report."""

import re

from harness import Connection

from .measure import Bench
from .workloads import BATCH_SIZE, OUR_BATCH, OURS, batch, random_names

MEGABYTE = 1024 * 1024


def shared_memory(bench: Bench) -> str:
    # The share of all that the server has allocated, whatever names the pieces go by.
    def megabytes(*settings: str) -> int:
        return int(bench.server.run("postgres", "-D", bench.server.data_dir, *settings,
                                    "-C", "shared_memory_size", as_server=True).stdout)

    # The server works this figure out only while it is down.
    bench.server.stop()
    size = megabytes() - megabytes("-c", "shared_preload_libraries=")
    bench.server.start()
    return f"Shared memory with the default settings: {size} MB (must stay under 16)."


def batch_memory(bench: Bench) -> str:
    def peak_after(session: Connection, size: int) -> int:
        session.execute(batch(OUR_BATCH, size).steps[0])
        status = session.execute("SELECT pg_read_file('/proc/self/status')").fetchall()[0][0]
        return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0])

    with bench.database("bench", batch(OUR_BATCH)) as database, database.connect() as session:
        small, large = peak_after(session, 1000), peak_after(session, BATCH_SIZE)
    return (f"A backend's peak memory: {small:,} kB after a batch of 1,000, "
            f"{large:,} kB after one of {BATCH_SIZE:,}.")


def store_size(bench: Bench) -> str:
    workload = random_names(100_000)
    samples_a_reading = 3
    size = "SELECT pg_total_relation_size('serialgrain.counters')"
    with bench.database("bench", workload.contenders[OURS]) as database:
        sizes = [database.value(size)]
        for _ in range(8):
            for _ in range(samples_a_reading):
                bench.sample(workload, OURS, database)
            sizes.append(database.value(size))
    return (f"The store with {workload.names:,} names, after each "
            f"{samples_a_reading * bench.seconds:g} s of INSERTs: "
            f"{', '.join(f'{size / MEGABYTE:.1f}' for size in sizes)} MB.")


PROBES = {"shared-memory": shared_memory, "batch-memory": batch_memory, "store-size": store_size}
