"""The unit tests and the simulator, built for aarch64 and run under qemu-user. Takes seeds."""

from collections.abc import Sequence
from pathlib import Path

from harness import build_program, run
from harness.system import JOBS, cache_directory, create_once

from . import QUICK_BUILD, Suite

COMPILER = "aarch64-linux-gnu-g++"
CROSS = ("-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64")
EMULATOR = ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")
SEEDS = (1, 5000)


def build_googletest(prefix: Path) -> None:
    """Debian's libraries are for the machine's own processor, but it ships their source too."""
    run("cmake", "-S", "/usr/src/googletest", "-B", prefix / "build", *CROSS,
        f"-DCMAKE_CXX_COMPILER={COMPILER}", "-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc",
        f"-DCMAKE_INSTALL_PREFIX={prefix}", "-DCMAKE_INSTALL_LIBDIR=lib")
    run("cmake", "--build", prefix / "build", JOBS, "--target", "install")


def aarch64(seeds: Sequence[str]) -> None:
    googletest = create_once(cache_directory() / "googletest-aarch64", build_googletest)
    options = (*CROSS, f"-DGTest_DIR={googletest}/lib/cmake/GTest")
    run(*EMULATOR, build_program("unit_tests", QUICK_BUILD, COMPILER, options), "--gtest_brief=1",
        show=True)
    run(*EMULATOR, build_program("simulator", QUICK_BUILD, COMPILER, options), *(seeds or SEEDS),
        show=True)


SUITE = Suite(aarch64, packages=["g++-aarch64-linux-gnu", "qemu-user", "googletest", "cmake"],
              when="release", uses_server=False)
