"""Tests on a server built with assertions, which turns ours on too; or only the named files."""

import os
from collections.abc import Sequence
from unittest import mock

from harness import CHECKOUT, install
from harness.assertion_server import assertion_pg_config
from harness.postgres import find_postgres

from . import Suite, run_installcheck, run_pytest, side_by_side

# The cluster tests that go deepest into the server: its commits, executor, locks and workers.
SUBJECTS = ("replication", "gapless", "protection", "group_commit", "rename", "worker", "edits",
            "copy", "skips", "altered_tables", "seals", "sealed_lines", "kept_columns", "restores")


def cluster_files() -> list[str]:
    files = sorted((CHECKOUT / "test/cluster").glob("test_*.py"))
    return [str(path) for path in files if any(subject in path.name for subject in SUBJECTS)]


def assertions(arguments: Sequence[str]) -> None:
    with mock.patch.dict(os.environ, PG_CONFIG=str(assertion_pg_config(find_postgres().major))):
        if not arguments:
            run_installcheck(install(), "REGRESS")
            run_installcheck(install(), "ISOLATION")
        run_pytest("cluster", arguments or [*side_by_side(), *cluster_files()])


SUITE = Suite(assertions)
