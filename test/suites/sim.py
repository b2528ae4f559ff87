"""src/core under seeded schedules with faults: seeds FIRST to LAST, or a replay of one SEED."""

from harness import build_program, run

from . import Suite

QUICK_SEEDS = (1, 30_000)

SUITE = Suite(
    lambda seeds: run(build_program("simulator"), *(seeds or QUICK_SEEDS), show=True),
    when="always",
    order=1,
    uses_server=False,
)
