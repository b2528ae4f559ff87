"""src/core on many threads, under ThreadSanitizer."""

from collections.abc import Sequence

from harness import build_program, run

from . import Suite


def stress(arguments: Sequence[str]) -> None:
    run(build_program("stress_test", ["-fsanitize=thread"]), "--gtest_brief=1", *arguments,
        environment={"TSAN_OPTIONS": "halt_on_error=1"}, show=True)


SUITE = Suite(stress, uses_server=False)
