"""Runs the regress files or isolation specs of any source tree against any server."""

import difflib
from pathlib import Path

import pytest

from harness import run


def run_regress(server, source: Path, output: Path):
    """Leaves the actual output in `output`/results, and returns the process."""
    names = [path.stem for path in sorted(source.glob("expected/*.out"))
             if (source / f"sql/{path.stem}.sql").exists()]
    return _run(server, "regress/pg_regress", source, output, "--encoding=UTF8", *names)


def run_isolation(server, source: Path, output: Path):
    inputs = source / "test/isolation"
    names = [path.stem for path in sorted(inputs.glob("specs/*.spec"))]
    return _run(server, "isolation/pg_isolation_regress", inputs, output, *names)


def assert_passed(process, output: Path):
    differences = output / "regression.diffs"
    assert process.returncode == 0, (
        differences.read_text() if differences.exists() else process.stdout + process.stderr)


def assert_same_lines(expected, actual):
    if expected != actual:
        pytest.fail("\n".join(difflib.unified_diff(expected, actual, lineterm="")), pytrace=False)


def _run(server, program, inputs, output, *arguments):
    postgres = server.installation.postgres
    return run(postgres.pkglibdir / "pgxs/src/test" / program,
               f"--bindir={postgres.bindir}", f"--inputdir={inputs}",
               f"--outputdir={output}", *arguments,
               environment=server.client_environment, cwd=output, check=False)
