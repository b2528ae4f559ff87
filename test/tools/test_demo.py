"""The demo runs to its end and reports. Its speeds are not judged."""

import re
from pathlib import Path

from demo import CLIENTS
from harness import CHECKOUT, run


def test_demo_shows_no_deadlock_duplicate_or_missing_invoice_for_serialgrain():
    output = run(CHECKOUT / "scripts/demo", "--seconds=1").stdout

    assert "3 | salt" in output
    assert re.findall(r"^  (?:deadlocks|duplicates) .* (\S+)$", output, re.MULTILINE) == ["0"] * 4
    assert re.findall(r"(north|south) .* INV-\d{4}-(\d+)", output) == [
        ("north", "00001"), ("north", "00002"), ("south", "00001")]

    recovered = output.partition("acknowledged sales, 0 are lost")[2]
    assert re.findall(r"^ (\w+) +\| +1 \| +(\d+) \| +\2 \| {} +\| {} +\| {} +\| t$", recovered,
                      re.MULTILINE)[1][0] == "south"
    [last, following] = map(int, re.findall(r"^ +(\d+)$", recovered, re.MULTILINE))
    skipped_through = re.findall(r"^ orders +\| +\d+ \| +(\d+)$", recovered, re.MULTILINE)
    assert following > last
    # Each client can have drawn one number that it did not commit. Any wider gap is a skip.
    assert skipped_through == [str(following - 1)] or following - 1 <= last + CLIENTS

    tampered = output.partition("ERROR:  cannot change")[2]
    assert re.findall(r"^ (\w+) +\| +\d+ \| (\S+) +\| (\w)$", tampered, re.MULTILINE) == [
        ("north", "{[2,3)}", "f"), ("south", "{}", "t")]


def test_demo_prompt_continues_the_tour_and_leaves_nothing_behind():
    query = "SELECT serial_next('orders') || '|' || current_setting('data_directory');"
    output = run(CHECKOUT / "scripts/demo", "--psql", input=query).stdout

    [data_directory] = re.findall(r"^ 7\|(\S+)$", output, re.MULTILINE)
    assert not Path(data_directory).exists()
