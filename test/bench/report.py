"""Turns results into Markdown."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from .measure import Bench, Result
from .workloads import OURS, Target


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


def targets(results: Sequence[Result]) -> str:
    def row(result: Result, target: Target) -> list[str]:
        ratio = result.advantage(target.peer, target.latency)
        verdicts = [
            "" if goal is None else f"{goal:.2g}x {'met' if ratio >= goal else '**missed**'}"
            for goal in (target.must, target.aim)
        ]
        peer = f"{target.peer}, p99 latency" if target.latency else target.peer
        return [result.workload.title, peer, f"{ratio:.2f}x", *verdicts]

    return table(
        ["Workload", "Against", "Times as fast", "Must", "Aim"],
        (row(result, target) for result in results for target in result.workload.targets),
    )


def figures(results: Sequence[Result]) -> str:
    def row(result: Result, label: str) -> list[str]:
        rate, rates = result.rate(label), result.rates(label)
        return [
            result.workload.title if label == OURS else "",
            label,
            rounded(rate),
            f"{(max(rates) - min(rates)) / rate:.0%}" if len(rates) > 1 else "",
            duration(1 / rate),
            duration(result.p99(label)) if result.workload.numbers_a_pass == 1 else "",
            "" if label == OURS else f"{result.advantage(label):.2f}x",
        ]

    return table(
        ["Workload", "Method", "Numbers a second", "Spread", "Time a number", "p99", "Our ratio"],
        (row(result, label) for result in results for label in result.rounds),
    )


def markdown(bench: Bench, results: Sequence[Result], footprint: Sequence[str]) -> str:
    headlines = [result for result in results if result.workload.targets]
    scaling = [result for result in results if not result.workload.targets]
    parts = [conditions(bench)]
    if headlines:
        parts += ["## Targets", targets(headlines), "## Figures", figures(headlines),
                  "The spread is the fastest round less the slowest, over the median."]
    if scaling:
        parts += ["## Scaling", figures(scaling)]
    if footprint:
        parts += ["## Footprint", "\n".join(f"- {line}" for line in footprint)]
    return "\n\n".join(parts) + "\n"
