"""From the released versions, across major versions, and onto the oldest minor releases."""

from collections.abc import Sequence

from harness import install
from harness.build import RELEASES, released_source
from harness.postgres import MAJORS, conda_postgres

from . import Suite, run_pytest


def upgrade(arguments: Sequence[str]) -> None:
    if not arguments:
        # Beforehand, so that the builds do not count towards a test's time limit.
        for commit in RELEASES.values():
            for major in (None, MAJORS[0]):
                install(major, source=released_source(commit))
        install(conda_postgres(MAJORS[0]), source=released_source(RELEASES["0.1.0"]))
        for major in MAJORS:
            install(major)
    run_pytest("upgrade", arguments)


SUITE = Suite(upgrade)
