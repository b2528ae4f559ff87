"""The tests of 0.1.0 still give their results, but for what allowed_differences.txt lists."""

import difflib
import re
from pathlib import Path

import pytest

from regress import assert_passed, run_isolation, run_regress

ALLOWED = Path(__file__).with_name("allowed_differences.txt")
# The one exception. 0.1.0 let a superuser change the type of gapless_counters.last, and refused to
# number afterwards. Now a view uses that column, so the server refuses the change itself.
REFUSED_SOONER = ["gapless_tables.out:283", "gapless_tables.out:284"]


def allowed_differences():
    return [f"{block.strip()}\n" for block in re.split(r"\n\n+", ALLOWED.read_text())
            if not block.startswith("#")]


def differences(expected_directory, results_directory):
    """Each run of lines that differ, in the form of allowed_differences.txt."""
    for path in sorted(expected_directory.glob("*.out")):
        old = path.read_text().splitlines()
        new = (results_directory / path.name).read_text().splitlines()
        matcher = difflib.SequenceMatcher(None, old, new, autojunk=False)
        for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            if kind != "equal":
                lines = [f"{path.name}:{old_start + 1}",
                         *(f"-{line}" for line in old[old_start:old_end]),
                         *(f"+{line}" for line in new[new_start:new_end])]
                yield "".join(f"{line.rstrip()}\n" for line in lines)


def kind_of(difference):
    lines = difference.splitlines()[1:]
    old = [line[1:] for line in lines if line.startswith("-")]
    new = [line[1:] for line in lines if line.startswith("+")]
    # A hint's further lines are indented.
    if all(re.match(r"HINT:|    [A-Z]", line) for line in old + new):
        return "corrected hint"
    if not old and new[0].startswith("WARNING:") and all(
            line.startswith(("WARNING:", "DETAIL:", "HINT:")) for line in new):
        return "new warning"
    if len(old) == len(new) and all(
            re.match(rf"{re.escape(before)} *[|+]", after) for before, after in zip(old, new)):
        return "new columns"
    return None


def test_only_new_columns_new_warnings_and_hints_are_allowed():
    others = [each.splitlines()[0] for each in allowed_differences() if not kind_of(each)]
    assert others == REFUSED_SOONER


@pytest.fixture(params=["released SQL", "new SQL"])
def sql_version(request):
    return request.param


@pytest.fixture
def new_library(scratch_installation, start_server, released, installation, sql_version):
    """A server with the new library, where CREATE EXTENSION installs that version of the SQL."""
    if sql_version == "new SQL":
        return start_server()
    files = scratch_installation(released.postgres, released)
    files.module.write_bytes(installation.module.read_bytes())
    return start_server(installation=files)


def test_regress_files(new_library, released, sql_version, tmp_path):
    run_regress(new_library, released.source, tmp_path)

    found = list(differences(released.source / "expected", tmp_path / "results"))
    allowed = allowed_differences()
    if unexpected := [each for each in found if each not in allowed]:
        pytest.fail("\n".join(["results have changed:\n", *unexpected]), pytrace=False)
    if sql_version == "new SQL":
        assert [each for each in allowed if each not in found] == []


def test_isolation_specs(new_library, released, tmp_path):
    assert_passed(run_isolation(new_library, released.source, tmp_path), tmp_path)
