"""The workloads of the portable edition."""

from dataclasses import replace

from .footprint import Footprint, cpu_seconds
from .gapless_workloads import ONE_ROW, PEERS, audit
from .measure import Bench
from .workload import LEVEL, ONE_NAME, OURS, UPSERT, Sizer, Target, Workload, in_one_statement

EXTENSION = "the extension"
A_TENTH = "serialgrain, a tenth of the draws"
WARM_UP = 10  # A session's first commits compile the functions, and plan their queries.

PORTABLE_ROW = replace(ONE_ROW, is_portable=True)


def portable_audit(series: int) -> Workload:
    workload = audit(series)
    ours = workload.contenders[OURS]
    return replace(
        workload, name="portable-audit", title=f"{workload.title}, portable",
        contenders={OURS: replace(ours, is_portable=True), EXTENSION: ours},
        targets=[Target(EXTENSION, 1 / 20)],
    )


def draws(count: int) -> Workload:
    return Workload(
        "portable-draws", f"{count:,} draws in one transaction, portable",
        {label: replace(in_one_statement(ONE_NAME[OURS], size), is_portable=True)
         for label, size in ((OURS, count), (A_TENTH, max(count // 10, 1)))},
        # The rates count draws, so 1 means that the time is linear.
        [Target(A_TENTH, 0.7, LEVEL)],
        clients=1, single_pass=True,
    )


def headlines(size: Sizer) -> list[Workload]:
    return [
        Workload(
            "portable-gapless", "Gapless INSERTs on one series, 32 clients, portable",
            {OURS: PORTABLE_ROW, UPSERT: PEERS[UPSERT]}, [Target(UPSERT, 0.5)],
            stretch=4, warm_up=WARM_UP,
        ),
        portable_audit(size(2_000)),
        draws(size(50_000)),
    ]


def commit_cpu(bench: Bench, size: Sizer) -> Footprint:
    def seconds_for(commits: int) -> float:
        start = cpu_seconds(session)
        for _ in range(commits):
            session.execute(PORTABLE_ROW.steps[0])
        return (cpu_seconds(session) - start) / commits

    with bench.database("bench", PORTABLE_ROW) as database, database.connect() as session:
        seconds_for(WARM_UP)
        milliseconds = 1000 * seconds_for(size(2_000))
    return Footprint(
        f"A one-row gapless commit in the portable edition: {milliseconds:.2f} ms of CPU.")


PROBES = {"portable-commit-cpu": commit_cpu}
