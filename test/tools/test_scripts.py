"""The demo and the benchmark run to their end and report. Their speeds are not judged."""

import re
from pathlib import Path
from xml.etree import ElementTree

from bench.workloads import HEADLINES
from harness import CHECKOUT, run


def test_demo_shows_no_deadlock_or_duplicate_for_serialgrain():
    output = run(CHECKOUT / "scripts/demo", "--seconds=1").stdout

    assert "3 | salt" in output
    assert re.findall(r"^  (?:deadlocks|duplicates) .* (\S+)$", output, re.MULTILINE) == ["0"] * 4


def test_demo_prompt_continues_the_tour_and_leaves_nothing_behind():
    query = "SELECT serial_next('orders') || '|' || current_setting('data_directory');"
    output = run(CHECKOUT / "scripts/demo", "--psql", input=query).stdout

    [data_directory] = re.findall(r"^ 7\|(\S+)$", output, re.MULTILINE)
    assert not Path(data_directory).exists()


def test_benchmark_reports_and_draws_every_headline(tmp_path):
    chart = tmp_path / "chart.svg"
    report = run(CHECKOUT / "scripts/bench", *(workload.name for workload in HEADLINES), "*-memory",
                 "--rounds=1", "--seconds=0.1", f"--chart={chart}").stdout

    drawn = "".join(ElementTree.parse(chart).getroot().itertext())
    for workload in HEADLINES:
        assert workload.title in report
        assert workload.title in drawn
    assert int(re.findall(r"Shared memory .*: (\d+) MB", report)[0]) < 16
