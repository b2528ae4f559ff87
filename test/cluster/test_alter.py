"""alter_gapless and alter_serial change a series, which goes on counting."""

import pytest

from harness import raises_sqlstate
from invoicing import INVOICES, LIFT, assert_whole, faults, issue, numbers
from mishaps import column, copy_of


def alter(db, arguments):
    db.sql(f"SELECT serialgrain.alter_gapless('invoice', 'number', {arguments})")


def series(db):
    return db.value("SELECT to_jsonb(s) FROM serialgrain.series AS s")


@pytest.fixture
def two_issued(db):
    db.sql(INVOICES)
    issue(db, 2)


@pytest.mark.usefixtures("two_issued")
class TestWithRows:
    def test_a_lost_counter_that_the_call_restores_shows_as_rebuilt(self, db):
        db.sql("DELETE FROM serialgrain.gapless_counters")
        alter(db, "'RE/{YY}/{#}'")
        assert db.sql("SELECT last, rebuilt_at IS NOT NULL FROM serialgrain.audit('invoice')") == [
            (2, True)]

    @pytest.mark.parametrize("is_altered_first", [True, False])
    def test_a_new_template_keeps_counting_through_a_drop_and_an_add(self, db, is_altered_first):
        old = series(db)
        db.sql(f"{LIFT}; DELETE FROM invoice WHERE id = 2")
        if is_altered_first:
            alter(db, "'RE/{YY}/{#}'")
        db.sql("SELECT serialgrain.drop_gapless('invoice', 'number')")
        db.sql("SELECT serialgrain.add_gapless('invoice', 'number', 'RE/{YY}/{#}', %s, %s,"
               " formerly => %s)", [old["scope"], old["date_column"], [old["template"]]])
        issue(db)
        assert numbers(db) == ["INV-2026-001", "RE/26/3"]
        assert faults(db) == [{"scope": "acme", "missing": "{[2,3)}"}]

    def test_a_new_template_keeps_counting_even_past_deleted_rows(self, db):
        db.sql(f"{LIFT}; DELETE FROM invoice WHERE id = 2")
        alter(db, "' RE/{YY}/{#} '")
        issue(db)
        assert numbers(db) == ["INV-2026-001", " RE/26/3 "]
        assert faults(db) == [{"scope": "acme", "missing": "{[2,3)}"}]

    def test_every_earlier_template_is_read_when_the_counters_are_lost(self, db):
        alter(db, "'RE-{YYYY}-{#}'")
        issue(db)
        alter(db, "'{#}/{YYYY}'")
        assert series(db)["formerly"] == ["RE-{YYYY}-{#}", "INV-{YYYY}-{###}"]
        copy = copy_of(db, "-n", "public")
        issue(copy)
        assert numbers(copy)[-1] == "4/2026"
        assert assert_whole(copy) == 4

    def test_a_template_that_restarts_at_other_times_counts_apart_until_it_goes(self, db):
        alter(db, "'M-{YYYY}{MM}-{#}'")
        issue(db)
        alter(db, "'Y-{YYYY}-{#}'")
        issue(db)
        assert numbers(db)[2:] == ["M-202603-1", "Y-2026-3"]
        assert assert_whole(db) == 4

    def test_pending_rows_get_the_numbers_that_they_were_written_for(self, db):
        db.sql("""INSERT INTO invoice DEFAULT VALUES;
                  SELECT serialgrain.alter_gapless('invoice', 'number', 'RE-{YYYY}-{#}');
                  INSERT INTO invoice DEFAULT VALUES""")
        assert numbers(db)[2:] == ["INV-2026-003", "RE-2026-4"]

    def test_another_series_takes_the_counters_along(self, db):
        db.sql(f"{LIFT}; DELETE FROM invoice")
        alter(db, "series => 'sales'")
        issue(db)
        assert numbers(db) == ["INV-2026-003"]

    def test_null_leaves_an_argument_and_an_empty_one_clears_it(self, db):
        before = series(db)
        alter(db, "protect => NULL")
        assert series(db) == before
        assert before["condition"] == "new.posted"
        alter(db, "condition => '', protect => false, in_date_order => true")
        assert series(db) == {**before, "condition": None, "protect": False, "in_date_order": True}
        db.sql("INSERT INTO invoice (posted) VALUES (false)")
        assert numbers(db)[-1] == "INV-2026-003"

    @pytest.mark.parametrize("arguments, sqlstate", [
        ("scope => ''", "0A000"), ("scope => 'note'", "0A000"),
        ("counter => 'for ever'", "0A000"), ("date_column => ''", "22023"),
        ("'{year}'", "22023"), ("continue_from => 'here'", "22023"),
        ("time_zone => 'UTC'", "22023"), ("condition => 'true) OR (true'", "22023"),
        ("formerly => '{NULL}'", "22023"), ("formerly => ARRAY['']", "22023"),
        ("formerly => ARRAY['no number']", "22023"), ("formerly => ARRAY['{#']", "22023"),
        ("formerly => ARRAY[['A{#}']]", "22023"), ("formerly => ARRAY['{scope:2}{#}']", "22023"),
        ("formerly => ARRAY(SELECT n || '-{#}' FROM generate_series(1, 33) AS n)", "22023"),
    ])
    def test_a_refused_change_changes_nothing(self, db, arguments, sqlstate):
        before = series(db)
        with raises_sqlstate(sqlstate):
            alter(db, arguments)
        assert series(db) == before
        issue(db)
        assert assert_whole(db) == 3

    def test_a_template_that_rows_need_cannot_be_forgotten(self, db):
        alter(db, "'RE-{YYYY}-{#}'")
        with raises_sqlstate("22023"):
            alter(db, "formerly => '{}'")

    def test_a_trigger_that_was_set_to_fire_on_a_subscriber_still_does(self, db):
        db.sql("ALTER TABLE invoice ENABLE ALWAYS TRIGGER gapless_stamp_number")
        alter(db, "'RE-{YYYY}-{#}'")
        assert column(db, """SELECT tgname FROM pg_trigger
            WHERE tgrelid = 'invoice'::regclass AND tgenabled <> 'O'""") == ["gapless_stamp_number"]


def test_the_scope_of_a_table_with_no_numbers_can_change(db):
    db.sql(f"{INVOICES}; CREATE UNIQUE INDEX ON invoice (tenant, note, number)")
    db.sql("ALTER TABLE invoice DROP CONSTRAINT invoice_tenant_number_key")
    alter(db, "scope => 'tenant, note'")
    db.sql("INSERT INTO invoice (note) VALUES ('a'), ('b')")
    assert numbers(db) == ["INV-2026-001"] * 2


def test_a_condition_keeps_its_meaning_under_another_search_path(db):
    db.sql("""CREATE SCHEMA s; SET search_path = s;
              CREATE FUNCTION is_due(int) RETURNS bool RETURN $1 > 0;
              CREATE TABLE public.t (a int, n int UNIQUE);
              SELECT serialgrain.add_gapless('public.t', 'n',
                  condition => 'is_due(NEW.a) AND NEW.a < 5 OR NEW.a = 9')""")
    db.sql("SELECT serialgrain.alter_gapless('t', 'n', '{###}')")
    db.sql("INSERT INTO t VALUES (0), (1), (7), (9)")
    assert column(db, "SELECT n FROM t ORDER BY a") == [None, 1, None, 2]


def test_a_serial_column_keeps_counting_too(db):
    db.sql("""CREATE TABLE t (n text UNIQUE); SELECT serialgrain.add_serial('t', 'n', 'A{#}');
              INSERT INTO t DEFAULT VALUES; DELETE FROM t""")
    with raises_sqlstate("42704"):
        db.sql("SELECT serialgrain.alter_gapless('t', 'n', 'B{#}')")
    db.sql("SELECT serialgrain.alter_serial('t', 'n', 'B{#}')")
    assert db.value("INSERT INTO t DEFAULT VALUES RETURNING n") == "B2"
