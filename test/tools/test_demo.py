"""The demo runs to its end and reports. Its speeds are not judged."""

import re
from pathlib import Path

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
