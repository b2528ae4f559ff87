"""The extension's tests of a series' life, run on the portable edition."""

import importlib
import sys

import pytest

from harness import CHECKOUT

sys.path.append(str(CHECKOUT / "test/cluster"))

MODULES = ["test_add_serial", "test_alter", "test_no_guessing", "test_rebuild", "test_start_at",
           "test_whose_series"]

DIFFERENT = {
    # Without the library, a session cannot tell where its setting came from.
    "test_nor_is_one_that_has_been_reset",
    # A restore's rows come before its counters, which therefore show as rebuilt.
    "test_the_error_of_a_data_only_restore_names_the_option_that_makes_it_work",
    # It is 40001 to use a counter that is newer than the snapshot.
    "test_a_number_that_is_held_cannot_be_given_again_whatever_the_snapshot",
    # A trigger is checked at its first use. test_series.py tries the same attempts.
    "test_another_owner_cannot_move_a_protected_series_whatever_its_grants",
    # It starts servers with the extension.
    "test_a_gapless_table_continues_after_a_cut_over_without_its_counters",
}

for module in map(importlib.import_module, MODULES):
    globals().update({name: test for name, test in vars(module).items()
                      if name.lower().startswith("test") and name not in DIFFERENT})
two_issued = importlib.import_module("test_alter").two_issued


@pytest.fixture
def db(stock_server, script, new_database, monkeypatch):
    mishaps = importlib.import_module("mishaps")

    def installed():
        """By the role that these tests create their tables as."""
        database = new_database(stock_server)
        mishaps.load(database, script.read_text())
        return database

    def copy_of(db, *options):
        copy = installed() if options[:1] in (("-n",), ("-t",)) else new_database(stock_server)
        # A dump of the schema that the edition is in has its functions too, which exist already.
        errors = db.server.run("psql", "-X", copy.name, input=mishaps.dump(db, *options)).stderr
        assert all("already exists" in line for line in errors.splitlines())
        return copy

    for module in MODULES:
        monkeypatch.setattr(f"{module}.copy_of", copy_of, raising=False)
    return installed()
