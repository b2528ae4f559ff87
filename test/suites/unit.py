"""GoogleTest, on src/core alone."""

from harness import build_program, run

from . import Suite

SUITE = Suite(
    lambda arguments: run(build_program("unit_tests"), "--gtest_brief=1", *arguments, show=True),
    when="always",
    order=1,
    uses_server=False,
)
