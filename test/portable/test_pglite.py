"""The portable edition on PGlite, which is PostgreSQL compiled to WebAssembly."""

import importlib
import json
import shutil
from pathlib import Path

import pytest

import programs
import sealed_programs
from editions import OWNER, ROLES, outcome
from harness import CHECKOUT, run

EXAMPLE = CHECKOUT / "examples/pglite"


@pytest.fixture
def project(monkeypatch, script, tmp_path):
    monkeypatch.syspath_prepend(CHECKOUT / "test/clients")
    directory = shutil.copytree(EXAMPLE, tmp_path / "project")
    (directory / "node_modules").symlink_to(
        importlib.import_module("toolchains").node_modules(EXAMPLE))
    shutil.copy(script, directory)
    return directory


def test_the_manuals_example_passes(project):
    output = run("node", "--test", "--test-reporter=tap", cwd=project).stdout

    assert "# pass 2\n# fail 0\n" in output
    assert (EXAMPLE / "invoices.test.js").read_text() in (CHECKOUT / "docs/portable.md").read_text()


@pytest.mark.parametrize("kinds", [
    (programs.draws, programs.tables, programs.series),
    (sealed_programs.books, sealed_programs.types)], ids=["numbers", "seals"])
def test_it_agrees_with_the_extension(project, script, extension, kinds):
    # Its version of PostgreSQL no longer lets that setting be turned off.
    statements = [statement for kind in kinds for statement in kind(programs.Values(0))
                  if "standard_conforming_strings" not in statement]
    session = extension.connect(prepare_threshold=None)
    session.execute(f"SET ROLE {OWNER}")
    set_up = [f"{ROLES}; ALTER DATABASE postgres OWNER TO {OWNER}; SET ROLE {OWNER}",
              script.read_text()]
    runner = shutil.copy(Path(__file__).with_name("run_on_pglite.js"), project)

    outcomes = json.loads(run("node", runner, input=json.dumps(set_up + statements)).stdout)

    assert outcomes[:len(set_up)] == [[], []]
    for statement, result in zip(statements, outcomes[len(set_up):], strict=True):
        assert result == outcome(session, statement), statement


def test_each_query_is_checked_while_a_test_suite_has_stopped_the_clock(project, script):
    draw = "INSERT INTO doc SELECT serial_gapless_next('doc')"
    statements = [script.read_text(), "CREATE TABLE doc (n int UNIQUE)",
                  draw, f"{draw} ON CONFLICT DO NOTHING", draw]
    runner = shutil.copy(Path(__file__).with_name("run_on_pglite.js"), project)
    stop_clock = "data:text/javascript,const now = Date.now(); Date.now = () => now"

    output = run("node", "--import", stop_clock, runner, input=json.dumps(statements)).stdout

    assert json.loads(output) == [[], [], [], "0A000", []]
