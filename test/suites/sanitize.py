"""The unit and regress suites under AddressSanitizer and UBSan; or only the named SQL tests."""

import os
from collections.abc import Sequence

from harness import build_program, install, run
from harness.system import cache_directory

from . import QUICK_BUILD, Suite, run_installcheck

FLAGS = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-fno-omit-frame-pointer")


def runtime_libraries() -> str:
    """The server itself is not instrumented, so the runtime has to be preloaded.

    Left alone it would start at the first malloc(), which p11-kit's constructor makes under
    gettext's lock, and the server would hang. An empty instrumented library starts it earlier.
    """
    starter = cache_directory() / "start-asan.so"
    run("g++", "-shared", "-fsanitize=address", "-Wl,-z,initfirst", "-x", "c++", os.devnull,
        "-o", starter)
    return f"{run('g++', '-print-file-name=libasan.so').stdout.strip()} {starter}"


def server_environment() -> dict[str, str]:
    return {
        "LD_PRELOAD": runtime_libraries(),
        # The server leaves its memory to exit(), and measures its stack by addresses of locals.
        # An abort restarts every process, so a fault in the worker fails the running test too.
        "ASAN_OPTIONS": "detect_leaks=0:detect_stack_use_after_return=0:abort_on_error=1",
        "UBSAN_OPTIONS": "print_stacktrace=1:abort_on_error=1",
    }


def sanitize(tests: Sequence[str]) -> None:
    if not tests:
        run(build_program("unit_tests", (*FLAGS, *QUICK_BUILD)), "--gtest_brief=1", show=True)
    run_installcheck(install(flags=FLAGS, environment=server_environment()), "REGRESS", tests)


SUITE = Suite(sanitize)
