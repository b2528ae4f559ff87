"""A counter's seals form one chain, through everything that happens to a table."""

import pytest

from harness import LEVELS, raises_sqlstate, run_concurrently
from mishaps import copy_of, fails_until_hint_is_run
from sealing import (BY_FUNCTION, COUNTER, DROP, ISSUE, LIFT, LOSE_COUNTERS, SEALED, assert_sound,
                     audit, issue, new_role, seals)

BOTH = pytest.mark.parametrize("set_up", [SEALED, BY_FUNCTION], ids=["default", "function"])


def before_stamp(db, assignment):
    db.sql(f"""
        CREATE FUNCTION on_stamp() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN {assignment}; RETURN NEW; END $$;
        CREATE TRIGGER on_stamp BEFORE UPDATE ON invoice FOR EACH ROW
            WHEN (OLD.number IS NULL AND NEW.number IS NOT NULL) EXECUTE FUNCTION on_stamp()""")


class TestChain:
    @pytest.mark.parametrize("level", LEVELS)
    def test_concurrent_writers_form_one_chain_with_no_failure(self, db, level):
        db.sql(SEALED)

        def write(_):
            with db.connect() as session:
                session.execute(f"SET default_transaction_isolation = '{level}'")
                for _ in range(25):
                    session.execute("INSERT INTO invoice DEFAULT VALUES")

        run_concurrently(6, write)
        assert_sound(db, 150)
        assert len(set(seals(db))) == 150

    @BOTH
    def test_a_savepoint_takes_the_chain_back(self, db, set_up):
        db.sql(set_up)
        insert = "INSERT INTO invoice DEFAULT VALUES; SELECT serial_gapless_now()"
        db.sql(f"""BEGIN; {insert}; SAVEPOINT a; {insert}; {insert}; SAVEPOINT b; {insert};
                   ROLLBACK TO b; {insert}; ROLLBACK TO a; {insert}; COMMIT""")
        issue(db)
        assert_sound(db, 3)

    def test_each_counter_has_its_own(self, db):
        db.sql(SEALED)
        db.sql("INSERT INTO invoice (tenant) VALUES ('a'), ('b'), ('a'), ('b')")
        first, same, second, _ = db.sql("SELECT seal FROM invoice ORDER BY number")
        assert first == same != second

    @BOTH
    @pytest.mark.parametrize("mishap", [
        LOSE_COUNTERS, "UPDATE serialgrain.gapless_counters SET last = 1, last_seal = 'stale'",
        f"""UPDATE serialgrain.gapless_counters SET last = 1, last_seal = 'stale';
            SELECT serialgrain.gapless_advance('{COUNTER}', 3)""",
        f"{LOSE_COUNTERS}; SELECT serialgrain.catch_up('invoice')", f"{DROP}; ADD_AGAIN",
        "SELECT serialgrain.alter_gapless('invoice', 'number', 'R-{YYYY}-{#}', series => 'other')",
        """ALTER TABLE invoice RENAME TO bill; ALTER TABLE line RENAME TO bill_line;
           CREATE VIEW invoice AS TABLE bill; CREATE VIEW line AS TABLE bill_line"""])
    def test_it_goes_on_after(self, db, set_up, mishap):
        db.sql(set_up)
        issue(db, 3)
        db.sql(mishap.replace("ADD_AGAIN", set_up.split(";")[-1]))
        issue(db)
        assert_sound(db, 4, "bill" if "bill" in mishap else "invoice")

    @BOTH
    @pytest.mark.parametrize("options", [(), ("-n", "public")])
    def test_it_goes_on_in_a_restored_dump(self, db, set_up, options):
        db.sql(set_up)
        issue(db, 2)
        copy = copy_of(db, *options)
        issue(copy)
        issue(db)
        assert seals(copy) == seals(db)
        with raises_sqlstate("23001"):
            copy.sql("DELETE FROM line")

    def test_a_renamed_tenant_keeps_it(self, db):
        db.sql(SEALED)
        issue(db, 2)
        db.sql(f"""{LIFT}; UPDATE invoice SET tenant = 'b';
                   SELECT serialgrain.rename_scope('a', 'b', 'invoice')""")
        issue(db, tenant="b")
        assert_sound(db, 3)

    def test_rows_that_arrive_with_their_seals_continue_it(self, db):
        db.sql(SEALED)
        issue(db)
        other = copy_of(db)
        other.sql("INSERT INTO invoice DEFAULT VALUES")
        db.sql(f"""{LIFT}; INSERT INTO invoice (number, seal)
                   VALUES ('INV-2026-002', '{seals(other)[1]}')""")
        issue(db)
        assert_sound(db, 3)

    def test_rows_that_arrive_without_are_sealed_by_the_hint(self, db):
        db.sql(SEALED)
        issue(db)
        db.sql(f"{LIFT}; INSERT INTO invoice (number) VALUES ('INV-2026-003'), ('INV-2026-002')")
        assert audit(db, "broken") == ("{[2,4)}",)
        fails_until_hint_is_run(db, ISSUE.format(tenant="a"), "55000")
        assert_sound(db, 4)

    def test_tables_that_share_a_series_share_it(self, db):
        for table in ("sale", "refund"):
            db.sql(f"""CREATE TABLE {table} (number int UNIQUE, total int, seal text);
                       SELECT serialgrain.add_gapless('{table}', 'number', series => 'sales',
                                                      sealed => 'total', seal_column => 'seal')""")
        for step in ("sale", "refund", None, "sale", "refund"):
            db.sql(f"INSERT INTO {step} (total) VALUES (1)" if step else LOSE_COUNTERS)
        assert_sound(db, 4, "sale")
        db.sql(f"{LIFT}; UPDATE refund SET seal = 'other' WHERE number = 2")
        assert audit(db, "broken", "'sale'") == ("{[2,4)}",)

    def test_the_latest_document_cannot_be_sealed_anew_behind_its_counter(self, db):
        db.sql(BY_FUNCTION)
        issue(db, 2)
        db.sql(f"""{LIFT}; UPDATE invoice SET total = 0 WHERE id = 2;
                   UPDATE invoice SET seal = chained(invoice, '{seals(db)[0]}') WHERE id = 2""")
        assert audit(db, "broken, ok") == ("{[2,3)}", "false")


class TestWhatIsSealed:
    def test_what_a_before_trigger_writes_in_the_stamp(self, db):
        db.sql(SEALED)
        before_stamp(db, "NEW.total := 99; INSERT INTO line (invoice_id) VALUES (NEW.id)")
        issue(db)
        assert db.sql("SELECT total, (SELECT count(*) FROM line) FROM invoice") == [(99, 2)]
        assert_sound(db, 1)

    @pytest.mark.parametrize("change", ["UPDATE invoice SET total = 99",
                                        "INSERT INTO line (invoice_id) VALUES (NEW.id)"])
    def test_but_not_an_after_trigger(self, db, change):
        db.sql(f"""{SEALED};
            CREATE FUNCTION late() RETURNS trigger LANGUAGE plpgsql AS
                $$ BEGIN {change}; RETURN NULL; END $$;
            CREATE TRIGGER late AFTER UPDATE OF number ON invoice
                FOR EACH ROW EXECUTE FUNCTION late()""")
        with raises_sqlstate("23001"):
            issue(db)

    def test_a_column_that_is_generated_from_the_number(self, db):
        db.sql("""CREATE TABLE doc (number int UNIQUE, seal char(64),
                      reference text GENERATED ALWAYS AS ('R' || number::text) STORED,
                      short text GENERATED ALWAYS AS (left(seal, 4)) STORED,
                      CHECK ((number IS NULL) = (seal IS NULL)));
                  SELECT serialgrain.add_gapless('doc', 'number', sealed => 'reference',
                                                 seal_column => 'seal')""")
        db.sql("INSERT INTO doc VALUES (NULL), (NULL)")
        assert db.value("SELECT every(short = left(seal, 4)) FROM doc")
        assert_sound(db, 2, "doc")

    def test_the_time_of_day(self, db):
        db.sql("""CREATE TABLE doc (number int UNIQUE, at timestamp, seal text);
                  SELECT serialgrain.add_gapless('doc', 'number', date_column => 'at',
                                                 seal_column => 'seal')""")
        db.sql("INSERT INTO doc (at) VALUES ('2026-03-01 10:00')")
        with raises_sqlstate("23001"):
            db.sql("UPDATE doc SET at = at + '1 hour'")

    def test_any_type_can_be_frozen_without_a_seal(self, db):
        db.sql("""CREATE TABLE doc (number int UNIQUE, rate float, tags text[], note text);
                  SELECT serialgrain.add_gapless('doc', 'number', sealed => 'rate, tags')""")
        db.sql("INSERT INTO doc VALUES (NULL, 0.1, '{a}')")
        db.sql("UPDATE doc SET rate = 0.1, tags = '{a}', note = 'free'")
        for change in ("rate = 0.2", "tags = '{b}'", "rate = NULL"):
            with raises_sqlstate("23001"):
                db.sql(f"UPDATE doc SET {change}")

    @pytest.mark.parametrize("save", [
        "UPDATE invoice SET number = NULL, seal = NULL, total = 10.0",
        "UPDATE invoice SET seal = NULL",
        "INSERT INTO invoice (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET seal = excluded.seal",
        "MERGE INTO invoice USING (SELECT) AS s ON true WHEN MATCHED THEN UPDATE SET seal = NULL"])
    def test_a_save_of_the_null_that_was_inserted_keeps_the_seal(self, db, save):
        db.sql(SEALED)
        issue(db)
        before = seals(db)
        db.sql(save)
        assert seals(db) == before

    def test_a_writer_cannot_lift_it_or_fill_a_missing_seal(self, db):
        db.sql(SEALED)
        writer = new_role(db, "GRANT ALL ON invoice, line TO {}")
        issue(db, user=writer)
        db.sql(f"{LIFT}; INSERT INTO invoice (number) VALUES ('INV-2026-002')")
        for change in ("UPDATE invoice SET total = 0", "DELETE FROM line",
                       "UPDATE invoice SET seal = 'mine' WHERE seal IS NULL"):
            with raises_sqlstate("23001"):
                db.sql(f"{LIFT}; {change}", user=writer)

    @pytest.mark.parametrize("trigger, table", [
        ("gapless_protect_number", "invoice"), ("gapless_stamp_number", "invoice"),
        ("gapless_lines_invoice_id", "line")])
    def test_a_writer_cannot_replace_a_trigger(self, db, trigger, table):
        db.sql(SEALED)
        writer = new_role(db, "GRANT ALL ON invoice, line TO {}")
        create = f"""CREATE OR REPLACE TRIGGER {{}} BEFORE UPDATE ON {table} FOR EACH ROW
                     EXECUTE FUNCTION suppress_redundant_updates_trigger()"""
        with raises_sqlstate("42501"):
            db.sql(create.format(trigger), user=writer)
        db.sql(f"{create.format('own')}; {create.format('own')}", user=writer)

    def test_a_writer_cannot_replace_a_trigger_through_a_parent(self, db):
        db.sql("""CREATE TABLE doc (year int, no int) PARTITION BY LIST (year);
                  CREATE TABLE doc_1 (year int, no int UNIQUE);
                  SELECT serialgrain.add_gapless('doc_1', 'no');
                  ALTER TABLE doc ATTACH PARTITION doc_1 DEFAULT""")
        writer = new_role(db, "GRANT ALL ON doc, doc_1 TO {}")
        with raises_sqlstate("42501"):
            db.sql("""CREATE OR REPLACE TRIGGER gapless_protect_no BEFORE UPDATE ON doc FOR EACH ROW
                      EXECUTE FUNCTION suppress_redundant_updates_trigger()""", user=writer)
