"""The benchmark runs to its end and reports. Its speeds are not judged."""

import re
import shutil
from xml.etree import ElementTree

import pytest

from bench import counter_workloads, gapless_workloads, portable_workloads
from bench.page import BLOCK, PAGE
from harness import CHECKOUT, run

SHRINK = 500
BENCH = CHECKOUT / "scripts/bench"


def test_a_trial_run_reports_every_headline_and_rewrites_only_the_figures_of_the_page(tmp_path):
    headlines = [workload for module in (counter_workloads, gapless_workloads, portable_workloads)
                 for workload in module.headlines(lambda full: full // SHRINK)]
    page = tmp_path / "performance.md"
    shutil.copy(PAGE, page)
    console = run(BENCH, *(workload.name for workload in headlines), "clients-1", "*-memory",
                  "store-size", "*-growth", "--rounds=1", "--seconds=0.02", f"--shrink={SHRINK}",
                  "portable-commit-cpu", "--set=fsync=off", f"--write={page}").stdout

    written = page.read_text()
    drawn = "".join(ElementTree.parse(page.with_suffix(".svg")).getroot().itertext())
    for workload in headlines:
        assert workload.title in console.partition("## Targets")[2]
        assert workload.title in written
        assert workload.title in drawn
    assert "1 alternating rounds of 0.02 s" in written
    assert BLOCK.sub("", written) == BLOCK.sub("", PAGE.read_text())
    assert not re.search(r"\b(Must|Aim|met|missed)\b", written)
    assert int(re.findall(r"Shared memory .*: (\d+) MB", written)[0]) < 16


@pytest.mark.parametrize("arguments, message", [
    (["no-such-workload"], "no workload matches"),
    (["--shrink=0"], "at least 1"),
    (["select", "--write"], "takes a full run"),
    (["select", f"--write={CHECKOUT / 'LICENSE'}"], "must mark one place"),
])
def test_bad_arguments_are_refused_before_anything_is_measured(arguments, message):
    result = run(BENCH, *arguments, check=False)
    assert result.returncode != 0
    assert message in result.stderr
    assert "round 1" not in result.stderr
