"""Numbers that are written off count as accounted for, and are never issued again."""

import json

import pytest

from harness import raises_sqlstate
from mishaps import copy_of, dump, fails_until_hint_is_run, load
from sealing import (COUNTER, LIFT, LOSE_COUNTERS, NUMBERING, SEALED, SEALING, TABLES,
                     assert_sound, audit, issue, new_role, write_off)
from support import in_background

DOCUMENT = """'invoice', '{"tenant": "a", "issued_on": "2026-03-01"}'"""
ON_RECORD = "SELECT counter, numbers::text FROM serialgrain.write_offs ORDER BY 1, numbers"


@pytest.fixture
def five(db):
    db.sql(SEALED)
    issue(db, 5)


def latest(db):
    return db.value("SELECT number FROM invoice ORDER BY id DESC LIMIT 1")


@pytest.mark.usefixtures("five")
class TestSealed:
    @pytest.mark.parametrize("numbers, ids", [("{[1,2]}", "1, 2"), ("{[2,2],[4,4]}", "2, 4"),
                                              ("{[4,7]}", "4, 5"), ("{[1,5]}", "1, 2, 3, 4, 5")])
    @pytest.mark.parametrize("mishap", [
        "", LOSE_COUNTERS, f"{LOSE_COUNTERS}; SELECT serialgrain.catch_up('invoice')",
        "SELECT serialgrain.alter_gapless('invoice', 'number', series => 'new')"])
    def test_the_chain_and_the_count_go_on_past_deleted_rows(self, db, numbers, ids, mishap):
        write_off(db, numbers)
        assert_sound(db, 5)
        db.sql(f"DELETE FROM invoice WHERE id IN ({ids}); {mishap}")
        issue(db)
        assert latest(db) == ("INV-2026-008" if "7" in numbers else "INV-2026-006")
        assert_sound(db, 6 - len(ids.split(",")))

    @pytest.mark.parametrize("mishap", [
        LOSE_COUNTERS, "UPDATE serialgrain.gapless_counters SET last = 1, last_seal = 'stale'"])
    def test_a_counter_that_is_lost_or_behind_keeps_the_seals_all_the_same(self, db, mishap):
        db.sql(mishap)
        write_off(db, "{[2,3]}")
        db.sql("DELETE FROM invoice WHERE id IN (2, 3)")
        issue(db)
        assert_sound(db, 4)

    @pytest.mark.parametrize("ids", [(1, 2, 3, 4), (2, 1, 4, 3), (4, 3, 2, 1)])
    def test_a_range_can_be_deleted_bit_by_bit(self, db, ids):
        digest = json.dumps(db.value("SELECT serialgrain.digest('invoice')"))
        write_off(db, "{[1,4]}")
        for id in ids:
            db.sql(f"DELETE FROM invoice WHERE id = {id}")
            assert audit(db, "broken, matches_digest, ok", f"'invoice', digest => '{digest}'") == (
                "{}", None, "true")

    def test_no_digest_vouches_for_a_row_that_has_lost_its_predecessor(self, db):
        write_off(db, "{[1,4]}")
        db.sql("DELETE FROM invoice WHERE id = 1")
        digest = db.value("SELECT serialgrain.digest('invoice')")
        assert [run["first"] for run in digest["counters"][COUNTER]] == [3]
        db.sql("DELETE FROM invoice WHERE id = 2")
        db.sql(f"{LIFT}; UPDATE invoice SET total = 0 WHERE id = 3")
        arguments = f"'invoice', digest => '{json.dumps(digest)}'"
        assert audit(db, "broken, matches_digest", arguments) == ("{}", None)

    @pytest.mark.parametrize("changed", [3, 4])
    def test_a_change_still_shows_where_the_seal_before_it_is_known(self, db, changed):
        write_off(db, "{[1,2]}")
        write_off(db, "{[3,5]}")
        db.sql(f"""{LIFT}; DELETE FROM invoice WHERE id < 3;
                   UPDATE invoice SET total = 0 WHERE id = {changed}""")
        assert audit(db, "broken") == (f"{{[{changed},{changed + 1})}}",)

    def test_it_returns_how_many_and_records_who_and_why(self, db):
        assert write_off(db, "{[1,2],[5,9]}", reason="it's old") == 7
        assert db.sql("SELECT counter, numbers::text, reason, written_by, written_at <= now()"
                      " FROM serialgrain.write_offs") == [
            (COUNTER, "{[1,3),[5,10)}", "it's old", "postgres", True)]
        assert audit(db, "written_off, last") == ("{[1,3),[5,10)}", "9")

    def test_it_allows_deleting_those_rows_and_nothing_else(self, db):
        issue(db, tenant="b")
        write_off(db, "{[1,1]}")
        for change in ("DELETE FROM invoice WHERE id = 2", "DELETE FROM invoice WHERE tenant = 'b'",
                       "UPDATE invoice SET total = 0 WHERE id = 1", "INSERT INTO line VALUES (1)",
                       "UPDATE line SET price = 0 WHERE invoice_id = 1", "TRUNCATE invoice, line",
                       "DELETE FROM line WHERE invoice_id = 2"):
            with raises_sqlstate("23001"):
                db.sql(change)
        db.sql("DELETE FROM line WHERE invoice_id = 1; DELETE FROM invoice WHERE id = 1")

    def test_a_table_that_is_written_off_whole_can_be_truncated(self, db):
        write_off(db, "{[1,5]}")
        db.sql("TRUNCATE invoice, line")
        issue(db)
        assert_sound(db, 1)

    def test_a_cut_tail_can_be_explained_afterwards(self, db):
        db.sql(f"{LIFT}; DELETE FROM invoice WHERE id > 3")
        db.sql("SELECT serialgrain.write_off('invoice', counter, missing, 'lost')"
               " FROM serialgrain.audit('invoice')")
        issue(db)
        assert_sound(db, 4)

    def test_but_not_a_sealed_document_from_the_middle(self, db):
        db.sql(f"{LIFT}; DELETE FROM invoice WHERE id = 3")
        write_off(db, "{[3,3]}")
        assert audit(db, "missing, broken, ok") == ("{}", "{[4,5)}", "false")

    def test_a_row_that_is_still_there_must_have_the_seal_that_was_kept(self, db):
        write_off(db, "{[1,2]}")
        db.sql(f"{LIFT}; UPDATE invoice SET seal = 'other' WHERE id = 2")
        assert audit(db, "broken") == ("{[2,3)}",)

    @pytest.mark.parametrize("numbers, counter, reason", [
        ("{[2,3]}", COUNTER, "again"), ("{[7,8]}", COUNTER, "gap"),
        ("{[6,6],[8,8]}", COUNTER, "gap"),
        ("{[4,)}", COUNTER, "endless"), ("{(,1]}", COUNTER, "endless"),
        ("{[0,1]}", COUNTER, "zero"),
        ("{[4,4]}", COUNTER, ""), ("{[4,4]}", COUNTER, " \n"),
        ("{[4,4]}", "INV-2026-{#}{@a}", "plain"),
        ("{[4,4]}", "{=other}INV-2026-{#}{@a}", "foreign"), ("{[4,4]}", "", "empty"),
        ("{[1,1]}", "{=public.invoice.number}INV-2026-{#}{+b}{@a}", "two scopes"),
        ("{[2,2]}", COUNTER.replace("2026", "2027"), "not its first")])
    def test_bad_input_changes_nothing(self, db, numbers, counter, reason):
        write_off(db, "{[1,2]}")
        with raises_sqlstate("22023"):
            write_off(db, numbers, counter, reason)
        assert db.sql(ON_RECORD) == [(COUNTER, "{[1,3)}")]
        assert audit(db, "last") == ("5",)

    def test_it_is_rolled_back_with_its_transaction(self, db):
        db.sql(f"BEGIN; SELECT serialgrain.write_off('invoice', '{COUNTER}', '{{[5,9]}}', 'x');"
               " ROLLBACK")
        issue(db)
        assert (latest(db), db.sql(ON_RECORD)) == ("INV-2026-006", [])

    def test_two_at_once_do_not_both_take_a_number(self, db):
        first, second = db.connect(), db.connect()
        call = f"SELECT serialgrain.write_off('invoice', '{COUNTER}', '{{[6,7]}}', 'void')"
        first.execute(f"BEGIN; {call}")
        later = in_background(second.execute, call)
        db.wait_until_blocked(second)
        first.execute("COMMIT")
        with raises_sqlstate("22023"):
            later.result()

    def test_an_old_snapshot_is_refused(self, db):
        with raises_sqlstate("0A000"):
            db.sql(f"""SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
                       SELECT serialgrain.write_off('invoice', '{COUNTER}', '{{[1,1]}}', 'x')""")

    def test_start_at_goes_up_by_its_hint_and_not_back_below(self, db):
        fails_until_hint_is_run(db, f"SELECT serialgrain.start_at({DOCUMENT}, 10)", "22023")
        with raises_sqlstate("22023"):
            db.sql(f"SELECT serialgrain.start_at({DOCUMENT}, 9)")
        db.sql(LOSE_COUNTERS)
        assert db.value(f"SELECT serialgrain.preview({DOCUMENT})") == "INV-2026-010"
        issue(db)
        assert_sound(db, 6)

    def test_a_dump_has_them_and_may_bring_them_twice(self, db):
        write_off(db, "{[1,2],[6,6]}")
        db.sql("DELETE FROM invoice WHERE id = 1 OR id = 2")
        copy = copy_of(db)
        load(copy, dump(db, "--data-only", "-t", "serialgrain.write_offs"))
        issue(copy)
        assert latest(copy) == "INV-2026-007"
        assert_sound(copy, 4)

    @pytest.mark.parametrize("rename", [
        "rename_scope('a', 'b', 'invoice')", "rename_scope('a', 'b')",
        f"rename('{COUNTER}', '{COUNTER.replace('@a', '@b')}')"])
    def test_they_follow_their_counter_to_a_new_name(self, db, rename):
        write_off(db, "{[1,2]}")
        db.sql(f"""DELETE FROM invoice WHERE id < 3; {LIFT}; UPDATE invoice SET tenant = 'b';
                   SELECT serialgrain.{rename}""")
        assert db.sql(ON_RECORD) == [(COUNTER.replace("@a", "@b"), "{[1,3)}")]
        assert_sound(db, 3)

    @pytest.mark.parametrize("delete", ["delete_scope('a', 'invoice')", "delete_scope('a')",
                                        "restart('invoice')"])
    def test_they_are_deleted_with_it(self, db, delete):
        write_off(db, "{[1,5]}")
        db.sql(f"DELETE FROM invoice; SELECT serialgrain.{delete}")
        issue(db)
        assert (latest(db), db.sql(ON_RECORD)) == ("INV-2026-001", [])
        assert_sound(db, 1)

    def test_but_not_while_the_table_has_numbers_that_they_explain(self, db):
        write_off(db, "{[1,2],[6,6]}")
        db.sql("""DELETE FROM invoice WHERE id < 3; SELECT serialgrain.delete_scope('a');
                  SELECT serialgrain.alter_gapless('invoice', 'number', continue_from => 'rows')""")
        issue(db)
        assert latest(db) == "INV-2026-007"
        assert_sound(db, 4)


def test_holes_in_old_data_come_straight_from_the_audit(db):
    db.sql(f"""{TABLES}; INSERT INTO invoice (tenant, number)
               VALUES ('a', 'INV-2026-001'), ('a', 'INV-2026-004'), ('a', 'INV-2026-006'),
                      ('b', 'INV-2026-001');
               {SEALED.split(';')[-1]}""")
    assert db.value("SELECT sum(serialgrain.write_off('invoice', counter, missing, 'before 2026'))"
                    " FROM serialgrain.audit('invoice')") == 3
    issue(db)
    assert_sound(db, 5)


def test_a_counter_that_has_yet_to_begin_starts_where_its_template_does(db):
    db.sql(f"{TABLES}; SELECT serialgrain.add_gapless({NUMBERING.replace('{###}', '{###:101..}')})")
    assert write_off(db, "{[101,103]}") == 3
    issue(db)
    assert latest(db) == "INV-2026-104"
    assert_sound(db, 1)


def test_numbers_below_a_templates_range_do_not_jam_its_counter(db):
    db.sql(f"{TABLES}; SELECT serialgrain.add_gapless({NUMBERING.replace('{###}', '{###:101..}')})")
    write_off(db, "{[1,100]}")
    issue(db)
    assert latest(db) == "INV-2026-101"
    assert_sound(db, 1)


def test_only_the_owner_writes_off_and_reasons_are_read_by_grant(db):
    owner = new_role(db, "GRANT CREATE ON SCHEMA public TO {}")
    db.sql(SEALED, user=owner)
    issue(db, 2, user=owner)
    writer = new_role(db, "GRANT ALL ON invoice, line TO {}")
    with raises_sqlstate("42501"):
        write_off(db, "{[1,1]}", user=writer)
    with raises_sqlstate("44000"):
        db.sql("INSERT INTO serialgrain_internal.own_write_offs VALUES (%s, '{[1,1]}', 'mine')",
               [COUNTER], user=writer)
    write_off(db, "{[1,1]}", user=owner)
    assert db.value("SELECT written_by FROM serialgrain.write_offs") == owner
    assert audit(db, "written_off", user=writer) == ("{[1,2)}",)
    assert db.sql("TABLE serialgrain_internal.own_write_offs", user=writer) == []
    assert db.sql("TABLE serialgrain_internal.readable_write_offs", user=new_role(db)) == []
    with raises_sqlstate("42501"):
        db.sql("TABLE serialgrain.write_offs", user=writer)


def test_a_row_that_is_written_off_must_go_before_a_seal_is_added(db):
    db.sql(f"{TABLES}; SELECT serialgrain.add_gapless({NUMBERING})")
    issue(db, 3)
    write_off(db, "{[1,1]}")
    add_seal = f"SELECT serialgrain.alter_gapless('invoice', 'number', {SEALING})"
    with raises_sqlstate("55000"):
        db.sql(add_seal)
    db.sql(f"DELETE FROM invoice WHERE id = 1; {add_seal}")
    assert_sound(db, 2)


def test_a_table_that_has_lost_its_series_to_a_clone_takes_them_to_its_new_one(db):
    owner = new_role(db, "GRANT CREATE ON SCHEMA public TO {}")
    db.sql(SEALED, user=owner)
    issue(db, 3, user=owner)
    write_off(db, "{[1,1],[4,4]}", user=owner)
    stamp = db.value("SELECT pg_get_triggerdef(oid)"
                     " FROM pg_trigger WHERE tgname ~ '^gapless_stamp'")
    db.sql(f"""DELETE FROM invoice WHERE id = 1; ALTER TABLE invoice RENAME TO bill;
               CREATE TABLE twin (LIKE bill); {stamp.replace('ON public.invoice', 'ON twin')}""",
           user=owner)
    fails_until_hint_is_run(db, "INSERT INTO bill DEFAULT VALUES", "55000", user=owner)
    assert db.value("SELECT max(number) FROM bill") == "INV-2026-005"
    assert_sound(db, 3, "bill")
