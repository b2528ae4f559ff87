"""Formatters, linters and the type checker; or only those named."""

import os
import shutil
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from harness import CHECKOUT, Failure, conda_environment, run
from harness.build import configure_cmake

from . import Suite


def files(*patterns: str) -> list[str]:
    """The project's files that match these patterns of git's, uncommitted ones too."""
    listing = run("git", "ls-files", "--cached", "--others", "--exclude-standard", "--", *patterns,
                  cwd=CHECKOUT)
    return [name for name in listing.stdout.splitlines() if (CHECKOUT / name).exists()]


def check(*command: object) -> None:
    result = run(*command, cwd=CHECKOUT, check=False)
    if result.returncode != 0:
        raise Failure(result.stdout + result.stderr)


def clang_format() -> None:
    check("clang-format", "--dry-run", "--Werror", "--ferror-limit=1", *files("*.cpp", "*.h"))


def clang_tidy() -> None:
    tidy = partial(run, "clang-tidy", "--quiet", "-p", configure_cmake(), cwd=CHECKOUT, check=False)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(tidy, files("*.cpp")))
    if failed := [result for result in results if result.returncode != 0]:
        raise Failure("".join(result.stdout or result.stderr for result in failed))


def shellcheck() -> None:
    def is_shell(name: str) -> bool:
        first_line = (CHECKOUT / name).read_bytes().partition(b"\n")[0]
        return first_line.startswith(b"#!") and first_line.endswith(b"sh")

    check("shellcheck", *filter(is_shell, files()))


def flake8() -> None:
    check(sys.executable, "-m", "flake8", *files("*.py"))


def mypy() -> None:
    # The tools. Tests carry no annotations.
    check(sys.executable, "-m", "mypy", "test/harness", "test/suites", "test/bench", "test/demo.py",
          "examples/seals")


def actionlint() -> None:
    if shutil.which("micromamba"):
        check(conda_environment("actionlint") / "bin/actionlint", *files(".github/workflows"))
    else:
        print("  left out: it is installed with micromamba, which was not found")


LINTERS = {
    linter.__name__.replace("_", "-"): linter
    for linter in (clang_format, shellcheck, flake8, mypy, actionlint, clang_tidy)
}


def lint(names: Sequence[str]) -> None:
    if not set(names) <= set(LINTERS):
        raise Failure(f"choose among {', '.join(LINTERS)}")
    failed = []
    for name in names or LINTERS:
        print(name)
        try:
            LINTERS[name]()
        except Failure as failure:
            print(failure)
            failed.append(name)
    if failed:
        raise Failure(f"objections from {', '.join(failed)}")


SUITE = Suite(
    lint,
    packages=["git", "clang-format", "clang-tidy", "shellcheck", "python3-flake8", "python3-mypy"],
    when="request",
)
