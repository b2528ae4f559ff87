"""How much memory and disk the extension takes."""

import re
from dataclasses import dataclass

from harness import Connection

from .counter_workloads import BATCH_SIZE, OUR_BATCH, batch, random_names
from .gapless_workloads import ONE_ROW, many_rows
from .measure import Bench
from .workload import OURS, Sizer

MEGABYTE = 1024 * 1024


@dataclass(frozen=True)
class Footprint:
    text: str
    megabytes: float = 0
    must_stay_under: float | None = None


def kilobytes(session: Connection, field: str) -> int:
    status = session.execute("SELECT pg_read_file('/proc/self/status')").fetchall()[0][0]
    return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0])


def cpu_seconds(session: Connection) -> float:
    statistics = session.execute("SELECT pg_read_file('/proc/self/schedstat')").fetchall()[0][0]
    return int(statistics.split()[0]) / 1e9


def shared_memory(bench: Bench, size: Sizer) -> Footprint:
    # The share of all that the server has allocated, whatever names the pieces go by.
    def megabytes(*settings: str) -> int:
        return int(bench.server.run("postgres", "-D", bench.server.data_dir, *settings,
                                    "-C", "shared_memory_size", as_server=True).stdout)

    # The server works this figure out only while it is down.
    bench.server.stop()
    ours = megabytes() - megabytes("-c", "shared_preload_libraries=")
    bench.server.start()
    return Footprint(f"Shared memory with the default settings: {ours} MB.", ours, 16)


def batch_memory(bench: Bench, size: Sizer) -> Footprint:
    def peak_after(count: int) -> int:
        session.execute(batch(OUR_BATCH, count).steps[0])
        return kilobytes(session, "VmHWM")

    with bench.database("bench", batch(OUR_BATCH, 1)) as database, database.connect() as session:
        small, large = peak_after(1000), peak_after(size(BATCH_SIZE))
    return Footprint(f"A backend's peak memory: {small:,} kB after a batch of 1,000, "
                     f"{large:,} kB after one of {size(BATCH_SIZE):,}.")


def pending_memory(bench: Bench, size: Sizer) -> Footprint:
    rows = size(1_000_000)
    # The address space, because the resident size would count the shared buffers that it touches.
    with bench.database("bench", ONE_ROW) as database, database.connect() as session:
        session.execute(ONE_ROW.steps[0])
        before = kilobytes(session, "VmSize")
        session.execute(many_rows(ONE_ROW, "NULL", rows).steps[0])
        growth = (kilobytes(session, "VmPeak") - before) / 1024
    return Footprint(f"A transaction that writes and numbers {rows:,} gapless rows: "
                     f"{growth:.0f} MB at its peak.", growth, 122)


def store_size(bench: Bench, size: Sizer) -> Footprint:
    workload = random_names(size, 100_000)
    samples_a_reading = 3
    query = "SELECT pg_total_relation_size('serialgrain.counters')"
    with bench.database("bench", workload.contenders[OURS]) as database:
        sizes = [database.value(query)]
        for _ in range(bench.rounds):
            for _ in range(samples_a_reading):
                bench.sample(workload, OURS, database)
            sizes.append(database.value(query))
    return Footprint(f"The table of {workload.names:,} counters, before and after each "
                     f"{samples_a_reading * bench.seconds:g} s of INSERTs: "
                     f"{', '.join(f'{each / MEGABYTE:.1f}' for each in sizes)} MB.")


PROBES = {
    "shared-memory": shared_memory,
    "batch-memory": batch_memory,
    "pending-memory": pending_memory,
    "store-size": store_size,
}
