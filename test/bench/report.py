"""Turns results into Markdown. Only the console is shown the targets and the peers' own rates."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .footprint import Footprint
from .measure import Bench, Result
from .workload import OURS, Target

# The page has these blocks, and one for each section of workloads.
COMMON_BLOCKS = ("conditions", "footprint")


def rounded(value: float) -> str:
    """To three significant digits."""
    return f"{float(f'{value:.3g}'):,.10g}"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{rounded(seconds / size)} {unit}"
    return f"{rounded(seconds * 1e9)} ns"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def conditions(bench: Bench) -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    version = bench.server.value("SHOW server_version").split()[0]
    return (f"PostgreSQL {version} with fsync {bench.server.value('SHOW fsync')}, sharing "
            f"{len(os.sched_getaffinity(0))} cores{f' ({models[0]})' if models else ''} with its "
            f"clients. Medians of up to {bench.rounds} alternating rounds of {bench.seconds:g} s.")


def verdict(goal: str, is_met: bool) -> str:
    return f"{goal} {'met' if is_met else '**missed**'}"


def targets(results: Sequence[Result]) -> str:
    def row(result: Result, target: Target) -> list[str]:
        ratio = result.advantage(target.peer, target.latency)
        verdicts = [
            "" if goal is None else verdict(f"{goal:.3g}x", ratio >= goal)
            for goal in (target.must, target.aim)
        ]
        peer = f"{target.peer}, p99 latency" if target.latency else target.peer
        return [result.workload.title, peer, f"{ratio:.2f}x", *verdicts]

    return table(
        ["Workload", "Against", "Times as fast", "Must", "Aim"],
        (row(result, target) for result in results for target in result.workload.targets),
    )


def spread(result: Result, label: str) -> str:
    rates = result.rates(label)
    return f"{(max(rates) - min(rates)) / result.rate(label):.0%}" if len(rates) > 1 else ""


def figures(results: Sequence[Result]) -> str:
    def row(result: Result, label: str) -> list[str]:
        one_a_pass = result.workload.contenders[label].numbers_a_pass == 1
        return [
            result.workload.title if label == OURS else "",
            label,
            rounded(result.rate(label)),
            spread(result, label),
            duration(result.p99(label)) if one_a_pass else "",
            "" if label == OURS else f"{result.advantage(label):.2f}x",
        ]

    return table(
        ["Workload", "Method", "Numbers a second", "Spread", "p99", "Our ratio"],
        (row(result, label) for result in results for label in result.rounds),
    )


def summary(results: Sequence[Result]) -> str:
    """A row for each workload, where figures() has one for each method."""
    def row(result: Result) -> list[str]:
        peers = [f"{result.advantage(label):.2f}x {label}" for label in result.rounds
                 if label != OURS]
        return [result.workload.title, rounded(result.rate(OURS)), spread(result, OURS),
                "; ".join(peers)]

    return table(["Workload", "Numbers a second", "Spread", "Times as fast as"], map(row, results))


def footprint_with_target(footprint: Footprint) -> str:
    if (bound := footprint.must_stay_under) is None:
        return footprint.text
    return f"{footprint.text} Must: {verdict(f'under {bound:g} MB', footprint.megabytes < bound)}"


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


@dataclass(frozen=True)
class Findings:
    conditions: str
    sections: Mapping[str, Sequence[Result]]
    footprints: Sequence[Footprint]

    @property
    def headlines(self) -> list[Result]:
        return [result for results in self.sections.values() for result in results
                if result.workload.targets]

    def for_console(self) -> str:
        parts = [self.conditions]
        for section, results in self.sections.items():
            if results:
                parts += [f"## {section.capitalize()}", figures(results)]
        if self.footprints:
            parts += ["## Footprint", bullets(map(footprint_with_target, self.footprints))]
        if self.headlines:
            parts += ["## Targets", targets(self.headlines)]
        return "\n\n".join(parts)

    def for_page(self) -> dict[str, str]:
        return {
            "conditions": self.conditions,
            "footprint": bullets(footprint.text for footprint in self.footprints),
            **{section: summary(results) for section, results in self.sections.items()},
        }
