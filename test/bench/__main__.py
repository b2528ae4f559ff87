"""Measures serialgrain beside its peers on a throwaway server, and prints Markdown."""

import argparse
import sys
from fnmatch import fnmatch
from pathlib import Path

from harness import CHECKOUT, Server, install
from harness.system import run_main

from . import chart, report
from .footprint import PROBES
from .measure import Bench
from .workloads import HEADLINES, SCALING

WORKLOADS = {workload.name: workload for workload in (*HEADLINES, *SCALING)}

# Room for the clients, and neither a checkpoint nor a compilation in the middle of a round.
SETTINGS = {"max_connections": 150, "max_wal_size": "4GB", "jit": False}


def parse_arguments() -> argparse.Namespace:
    known = [*WORKLOADS, *PROBES]
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="workload", default=["*"],
                        help=f"names or patterns, by default all: {', '.join(known)}")
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=1.2,
                        help="for each contender in each round (default: %(default)s)")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE",
                        help="a setting of the server")
    parser.add_argument("--chart", nargs="?", type=Path, const=CHECKOUT / "docs/performance.svg",
                        metavar="FILE", help="draw a chart, by default docs/performance.svg")
    options = parser.parse_args()

    for pattern in options.names:
        if not any(fnmatch(name, pattern) for name in known):
            parser.error(f"no workload matches {pattern}; see --help")
    if options.rounds < 1 or options.seconds < 0:
        parser.error("--rounds must be at least 1, and --seconds at least 0")
    if not all("=" in setting for setting in options.set):
        parser.error("--set takes NAME=VALUE")
    options.names = [name for name in known if any(fnmatch(name, each) for each in options.names)]
    return options


def main() -> None:
    options = parse_arguments()
    settings = {**SETTINGS, **dict(setting.split("=", 1) for setting in options.set)}
    with Server(install(), settings) as server:
        bench = Bench(server, options.rounds, options.seconds)
        results = [bench.measure(WORKLOADS[name]) for name in options.names if name in WORKLOADS]
        footprint = []
        for name in filter(PROBES.__contains__, options.names):
            footprint.append(PROBES[name](bench))
            print(footprint[-1], file=sys.stderr)
        print(f"\n{report.markdown(bench, results, footprint)}", end="")
    if options.chart and results:
        chart.draw([result for result in results if result.workload.targets] or results,
                   options.chart)


run_main(main)
