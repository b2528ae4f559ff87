"""From the released version, across major versions, and onto the oldest minor releases."""

from collections.abc import Sequence

from harness import install
from harness.build import RELEASED, released_source
from harness.postgres import MAJORS

from . import Suite, run_pytest


def upgrade(arguments: Sequence[str]) -> None:
    if not arguments:
        # Beforehand, so that the builds do not count towards a test's time limit.
        install(source=released_source(RELEASED))
        for major in MAJORS:
            install(major)
    run_pytest("upgrade", arguments)


SUITE = Suite(upgrade)
