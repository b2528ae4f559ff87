"""Installs what is missing, builds, and runs test suites on throwaway servers."""

import argparse
import importlib
import os
import pkgutil
import time
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from harness import Failure, install_packages
from harness.postgres import MAJORS, NEXT_MAJOR, find_postgres
from harness.system import run_main

from . import Suite

VARIABLES = """
variables:
  PG_CONFIG          the server to build against; by default the system's newest from 15 to 19
  COPT               extra compiler flags; by default -Werror
  PYTHON             an interpreter that has psycopg 3 and pytest; by default the system's
  SERIALGRAIN_CACHE  where private servers are kept; by default /var/tmp/serialgrain-UID
  SEEDS              how many random programs the portable suite and the seeded tests run"""

# How the list of suites shows when each one runs.
MARKS = {"always": "*", "ci": "+", "release": "r", "request": " "}


def discover() -> dict[str, ModuleType]:
    names = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    found = {name: importlib.import_module(f"suites.{name}") for name in names if name[0] != "_"}
    return dict(sorted(found.items(), key=lambda item: int(item[1].SUITE.order)))


def parse_arguments(modules: dict[str, ModuleType]) -> argparse.Namespace:
    listing = [
        f" {MARKS[module.SUITE.when]} {name:11}{(module.__doc__ or '').splitlines()[0]}"
        for name, module in modules.items()
    ]
    parser = argparse.ArgumentParser(
        prog="scripts/test", description=__doc__,
        epilog="\n".join(["suites (* by default, + with --extra, r with --release):", *listing,
                          VARIABLES]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--pg", type=int, choices=(*MAJORS, NEXT_MAJOR),
                        help="the system's PostgreSQL of this version, or else conda-forge's, or "
                             "for 19 Debian experimental's; leaves out suites that need no server")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--extra", dest="when", action="store_const", const="ci",
                        help="run the suites that CI runs beyond the default ones")
    choice.add_argument("--release", dest="when", action="store_const", const="release",
                        help="run the suites that a release needs beyond those of CI")
    choice.add_argument("suite", nargs="?", choices=modules, metavar="suite",
                        help="run only this suite")
    parser.add_argument("arguments", nargs=argparse.REMAINDER,
                        help="for that suite: options of pytest or GoogleTest, or names of tests; "
                             "pytest then runs in one process, unless you add -n 3")
    parser.set_defaults(when="always")
    return parser.parse_args()


def passes(name: str, suite: Suite, arguments: Sequence[str]) -> bool:
    print(f"\n=== {name}")
    started = time.monotonic()
    passed = True
    try:
        install_packages(*suite.packages)
        suite.run(arguments)
    except Failure as failure:
        print(failure)
        passed = False
    print(f"=== {name} {'passed' if passed else 'FAILED'} in {time.monotonic() - started:.0f} s")
    return passed


def main() -> None:
    modules = discover()
    options = parse_arguments(modules)
    os.environ.setdefault("COPT", "-Werror")
    if options.pg:
        os.environ["PG_CONFIG"] = str(find_postgres(options.pg).pg_config)

    names = [name for name, module in modules.items() if module.SUITE.when == options.when]
    if options.pg:
        names = [name for name in names if modules[name].SUITE.uses_server]
    if options.suite:
        names = [options.suite]
    failed = [name for name in names if not passes(name, modules[name].SUITE, options.arguments)]
    if failed:
        raise Failure(f"failed suites: {', '.join(failed)}")


run_main(main)
