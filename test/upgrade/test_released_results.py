"""The releases' own tests, taken as programs, give the same rows and SQLSTATEs as they did.

Messages and warnings may change, and a table or view may gain columns at its end.
"""

import difflib
import re
import shutil
from itertools import zip_longest

import pytest

from regress import assert_passed, assert_same_lines, run_isolation, run_regress
from releases import each_release

# The tests create hand-written triggers, as now only a restore may.
AS_IN_A_RESTORE = {"check_function_bodies": False}
PLAIN_OUTPUT = "\\set VERBOSITY sqlstate\n\\pset format unaligned\n\\pset tuples_only on\n"
# Where a test sets the output itself, or returns the words of an error as a result.
WORDING = [
    (r"^\\(set VERBOSITY|pset) .*", ""),
    (r"\bSQLERRM\b", "''"),
    (r"\bPG_EXCEPTION_(DETAIL|HINT)\b", "RETURNED_SQLSTATE"),
]
# These test the release itself, and nothing that a program could rely on.
OWN_FILES = {"gapless_misdeclared"}
OWN_QUERIES = [(r"^SELECT pg_describe_object.* AS without_comment[^;]*;", "")]
NEW_GAPLESS = "INSERT INTO serialgrain.gapless_counters (name, first, last) VALUES"
# Each is a break that the changelog lists, with the change that a program then needs.
UPGRADE_STEPS = [
    # A stamp skips rules.
    (r"^CREATE RULE frozen .*", ""),
    # A stamp runs as the writer.
    (r"^(?=CREATE TRIGGER sign )",
     "ALTER FUNCTION countersign SECURITY DEFINER SET search_path = public, pg_temp;"),
    # A counter cannot start beside one of the other kind. Pairs that exist go on.
    (r"^(?=SELECT max\(serial_next\('a'\)\), max\(serial_gapless_next)",
     f"DO $$ BEGIN PERFORM serialgrain.advance('a', 0); END $$; {NEW_GAPLESS} ('a', 11, 10);"),
    (r"^(?=SELECT serial_next\('a'\), serial_next_text)", f"{NEW_GAPLESS} ('T{{#}}{{@a}}', 1, 0);"),
    # serial_gapless_now() is open to all.
    (r"^(?=SET ROLE regress_clerk;\nINSERT INTO guarded)",
     "GRANT EXECUTE ON FUNCTION serial_gapless_now TO PUBLIC;"),
    # A counter that has no row continues after its table's rows, where it began again beside them.
    (r"^INSERT INTO checked VALUES \(1\);\nINSERT INTO checked VALUES \(NULL\);", ""),
    (r"^(?=INSERT INTO fresh VALUES \(2, 88\))", f"{NEW_GAPLESS} ('fresh', 1, 0);"),
]


def adapt(source, directory):
    shutil.copytree(source / "expected", directory / "expected",
                    ignore=shutil.ignore_patterns(*(f"{name}.out" for name in OWN_FILES)))
    (directory / "sql").mkdir()
    for path in source.glob("sql/*.sql"):
        script = path.read_text()
        for pattern, replacement in WORDING + OWN_QUERIES + UPGRADE_STEPS:
            script = re.sub(pattern, replacement, script, flags=re.MULTILINE)
        (directory / "sql" / path.name).write_text(PLAIN_OUTPUT + script)
    return directory


def results(server, source, output):
    output.mkdir()
    run_regress(server, source, output)
    return [line for path in sorted(source.glob("expected/*.out"))
            for line in (output / "results" / path.name).read_text().splitlines()
            if not line.startswith("WARNING:")]


def without_new_columns(old, new):
    for _, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        for was, now in zip_longest(old[start:end], new[new_start:new_end]):
            if now is not None:
                yield was if now.startswith(f"{was}|") else now


def test_regress_files(start_server, released, tmp_path):
    """Those of the latest release, which has all the files of the earlier ones."""
    source = adapt(released.source, tmp_path / "source")
    old = results(start_server(AS_IN_A_RESTORE, installation=released), source, tmp_path / "old")
    new = results(start_server(AS_IN_A_RESTORE), source, tmp_path / "new")

    assert "1|INV-2026-002" in old
    assert_same_lines(old, list(without_new_columns(old, new)))


@each_release
@pytest.mark.parametrize("updated", [False, True], ids=["released SQL", "new SQL"])
def test_isolation_specs(
    scratch_installation, start_server, released, installation, updated, tmp_path
):
    files = installation
    if not updated:
        files = scratch_installation(released.postgres, released)
        files.module.write_bytes(installation.module.read_bytes())
    server = start_server(AS_IN_A_RESTORE, installation=files)

    assert_passed(run_isolation(server, released.source, tmp_path), tmp_path)
