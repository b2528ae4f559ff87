"""Measures serialgrain beside its peers on a throwaway server, and prints Markdown."""

import argparse
import sys
from fnmatch import fnmatch
from pathlib import Path

from harness import Server, install, install_packages
from harness.system import run_main

from . import (
    chart, counter_workloads, footprint, gapless_workloads, growth, page, portable_workloads,
    renames, report, seal_growth,
)
from .measure import Bench
from .workload import Sizer, Workload

# Room for the clients, and neither a checkpoint nor a compilation in the middle of a round.
SETTINGS = {"max_connections": 150, "max_wal_size": "4GB", "jit": False}
PROBES = {**footprint.PROBES, **growth.PROBES, **seal_growth.PROBES, **portable_workloads.PROBES,
          **renames.PROBES}


def workloads_by_section(size: Sizer) -> dict[str, list[Workload]]:
    return {
        "counters": counter_workloads.headlines(size),
        "gapless": gapless_workloads.headlines(size),
        "portable": portable_workloads.headlines(size),
        "scaling": counter_workloads.scaling(size),
    }


def parse_arguments() -> argparse.Namespace:
    known = [workload.name for section in workloads_by_section(int).values()
             for workload in section] + list(PROBES)
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="workload", default=["*"],
                        help=f"names or patterns, by default all: {', '.join(known)}")
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=1.2,
                        help="for each contender in each round (default: %(default)s)")
    parser.add_argument("--shrink", type=int, default=1, metavar="FACTOR",
                        help="divide the counts of rows, draws and names, for a trial run")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE",
                        help="a setting of the server")
    parser.add_argument("--write", nargs="?", type=Path, const=page.PAGE, metavar="PAGE",
                        help="rewrite the figures of a page, by default docs/performance.md, and "
                             "the chart beside it")
    options = parser.parse_intermixed_args()

    for pattern in options.names:
        if not any(fnmatch(name, pattern) for name in known):
            parser.error(f"no workload matches {pattern}; see --help")
    if options.rounds < 1 or options.shrink < 1 or options.seconds < 0:
        parser.error("--rounds and --shrink must be at least 1, and --seconds at least 0")
    if not all("=" in setting for setting in options.set):
        parser.error("--set takes NAME=VALUE")
    options.names = [name for name in known if any(fnmatch(name, each) for each in options.names)]
    if options.write and options.write.resolve() == page.PAGE and (
            options.names != known or options.shrink > 1 or options.set):
        parser.error("docs/performance.md takes a full run, without --shrink or --set")
    return options


def main() -> None:
    options = parse_arguments()

    def size(full: int) -> int:
        return max(full // int(options.shrink), 1)

    sections = workloads_by_section(size)
    if options.write:
        page.check(options.write, [*report.COMMON_BLOCKS, *sections])
        install_packages(*chart.PACKAGES)

    settings = {**SETTINGS, **dict(setting.split("=", 1) for setting in options.set)}
    with Server(install(), settings) as server:
        bench = Bench(server, options.rounds, options.seconds)
        results = {
            section: [bench.measure(each) for each in workloads if each.name in options.names]
            for section, workloads in sections.items()
        }
        footprints = []
        for name in filter(PROBES.__contains__, options.names):
            footprints.append(PROBES[name](bench, size))
            print(footprints[-1].text, file=sys.stderr)
        findings = report.Findings(report.conditions(bench), results, footprints)

    print(f"\n{findings.for_console()}")
    if options.write:
        page.rewrite(options.write, findings.for_page())
        if findings.headlines:
            chart.draw(findings.headlines, options.write.with_suffix(".svg"))


run_main(main)
