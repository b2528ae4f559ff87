"""Jobs whose cost must grow no faster than they do, each measured at two sizes."""

from collections.abc import Callable
from dataclasses import dataclass

from harness import Connection, Failure

from .footprint import Footprint, kilobytes
from .measure import Bench
from .workload import Contender, Sizer


@dataclass(frozen=True)
class Job:
    setup: str
    statement: str
    check: str  # must give true afterwards


@dataclass(frozen=True)
class Cost:
    seconds: float  # of the backend's CPU time
    megabytes: float  # by which its address space grew, at the peak


def templates(count: int) -> Job:
    return Job(
        f"""CREATE TABLE invoice (template text, number text UNIQUE);
            INSERT INTO invoice
                SELECT format('T%s-{{#}}', n), format('T%s-1', n)
                FROM generate_series(1, {count}) n;
            SELECT count(serial_gapless_next('unrelated ' || n))
                FROM generate_series(1, {count}) n""",
        "SELECT serialgrain.add_gapless('invoice', 'number', template_column => 'template')",
        f"SELECT count(*) = {count} FROM serialgrain.audit('invoice') WHERE ok",
    )


def savepoints(count: int) -> Job:
    return Job(
        """CREATE TABLE invoice (number bigint UNIQUE);
           SELECT serialgrain.add_gapless('invoice', 'number')""",
        f"""DO $$ BEGIN
                FOR turn IN 1..{count} LOOP
                    BEGIN
                        INSERT INTO invoice DEFAULT VALUES;
                        PERFORM serial_gapless_now();
                    EXCEPTION WHEN unique_violation THEN
                    END;
                END LOOP;
            END $$""",
        f"SELECT ok AND last = {count} FROM serialgrain.audit('invoice')",
    )


def holes(count: int) -> Job:
    return Job(
        f"""CREATE TABLE invoice AS SELECT generate_series(1, {2 * count + 1}, 2) AS number;
            CREATE UNIQUE INDEX ON invoice (number);
            SELECT serialgrain.add_gapless('invoice', 'number')""",
        "CREATE TABLE report AS SELECT missing FROM serialgrain.audit('invoice')",
        f"SELECT count(*) = {count} FROM report, unnest(missing)",
    )


def cpu_seconds(session: Connection) -> float:
    statistics = session.execute("SELECT pg_read_file('/proc/self/schedstat')").fetchall()[0][0]
    return int(statistics.split()[0]) / 1e9


def cost_of(bench: Bench, job: Job) -> Cost:
    with bench.database("bench", Contender([], job.setup)) as database:
        with database.connect() as session:
            size, start = kilobytes(session, "VmSize"), cpu_seconds(session)
            session.execute(job.statement)
            cost = Cost(cpu_seconds(session) - start, (kilobytes(session, "VmPeak") - size) / 1024)
        if not database.value(job.check):
            raise Failure(f"after {job.statement}, this is false: {job.check}")
    return cost


def at_two_sizes(
    title: str, job: Callable[[int], Job], full_size: int, must_stay_under: float | None = None
) -> Callable[[Bench, Sizer], Footprint]:
    def probe(bench: Bench, size: Sizer) -> Footprint:
        counts = size(full_size // 10), size(full_size)
        small, large = (cost_of(bench, job(count)) for count in counts)
        text = (f"{title.format(f'{counts[0]:,} and then {counts[1]:,}')}: "
                f"{small.seconds:.2f} and {large.seconds:.2f} s of CPU time")
        if must_stay_under is not None:
            text += f", {small.megabytes:.0f} and {large.megabytes:.0f} MB at the peak"
        return Footprint(f"{text}.", large.megabytes, must_stay_under)

    return probe


PROBES = {
    "templates-growth": at_two_sizes(
        "`add_gapless` with {} templates, beside as many other counters", templates, 2000),
    "savepoints-growth": at_two_sizes(
        "A transaction with {} savepoints, each of which inserts a row and calls "
        "`serial_gapless_now()`", savepoints, 50_000),
    "holes-growth": at_two_sizes("An audit with {} holes", holes, 1_000_000, must_stay_under=200),
}
