"""The module and the unit tests built with clang, and the unit and SQL tests run on that."""

from collections.abc import Sequence

from harness import build_program, install, run

from . import QUICK_BUILD, Suite, run_installcheck


def clang(tests: Sequence[str]) -> None:
    installation = install(compiler="clang++")
    run_installcheck(installation, "REGRESS", tests)
    if not tests:
        run_installcheck(installation, "ISOLATION")
        run(build_program("unit_tests", QUICK_BUILD, "clang++"), "--gtest_brief=1", show=True)


SUITE = Suite(clang, packages=["clang"], when="release")
