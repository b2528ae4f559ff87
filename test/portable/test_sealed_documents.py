"""The extension's tests of seals, write-offs and digests, run on the portable edition."""

import pytest

import reruns
from editions import OWNER, install_portable

MODULES = ["test_digests", "test_seal_format", "test_sealed_lines", "test_seals",
           "test_seals_by_function", "test_seals_set_up", "test_tampering", "test_verifactu",
           "test_write_offs"]

# test_sealing.py and test_differences.py show what happens in their place.
DIFFERENT = {
    # Sealed lines are refused above READ COMMITTED and under row-level security.
    "TestRaces",
    "test_an_old_snapshot_does_not_hide_the_number_from_a_line",
    "test_concurrent_writers_form_one_chain_with_no_failure",
    "test_neither_policies_nor_grants_hide_lines_or_documents",
    "test_serializable_writers_of_different_documents_do_not_conflict_over_their_lines",
    "test_it_sees_a_line_that_is_newer_than_the_snapshot_or_fails",
    # Plain SQL is not told of a new trigger, or of a column that is renamed or dropped.
    "test_another_role_cannot_pass_its_table_off_as_the_lines",
    "test_a_writer_cannot_replace_a_trigger",
    "test_a_writer_cannot_replace_a_trigger_through_a_parent",
    "test_the_seal_follows_renamed_ones",
    "test_what_it_covers_cannot_be_dropped",
    # Only the owner audits a seal function, which then runs as in any query of the owner's.
    "test_a_reader_cannot_have_it_make_other_seals",
    "test_it_runs_as_the_writer_and_for_an_auditor_as_the_owner",
    "test_what_it_does_in_an_audit_is_undone",
    # Only the owner seals the rows that have numbers already.
    "test_its_triggers_rules_and_checks_run_as_the_owner",
    "test_a_policy_that_binds_the_owner_leaves_no_row_unsealed",
}

globals().update(reruns.tests_of(MODULES, DIFFERENT))
globals().update(reruns.members_of("test_digests", "kept"))
globals().update(reruns.members_of("test_seal_format", "invoices"))
globals().update(reruns.members_of("test_verifactu", "recipe"))
globals().update(reruns.members_of("test_write_offs", "five"))

races, writes = reruns.members_of("test_sealed_lines", "TestRaces", "WRITES").values()
TestRacesAtReadCommitted = type("TestRacesAtReadCommitted", (), {
    **{name: member for name, member in vars(races).items() if not name.startswith("__")},
    "pytestmark": [pytest.mark.parametrize("level", ["READ COMMITTED"]),
                   pytest.mark.parametrize("write", writes)]})


@pytest.fixture
def win1252_db(stock_server, script):
    db = stock_server.create_database(
        "win1252", extension=False, owner=OWNER, options="ENCODING 'WIN1252' TEMPLATE template0")
    install_portable(db, script)
    yield db
    db.drop()
