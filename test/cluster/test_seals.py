"""A counter's seals form one chain, through everything that happens to a table."""

import pytest

from harness import LEVELS, raises_sqlstate, run_concurrently
from mishaps import copy_of, fails_until_hint_is_run
from sealing import (ADD, COUNTER, DROP, ISSUE, LIFT, LOSE_COUNTERS, NUMBERING, SEALED, SEALING,
                     TABLES, assert_sound, audit, issue, new_role, seals)

UNSEALED = f"{TABLES}; SELECT serialgrain.add_gapless({NUMBERING})"
ADD_SEAL = f"SELECT serialgrain.alter_gapless('invoice', 'number', {SEALING})"
FUNCTION = """CREATE FUNCTION chained(document invoice, previous text) RETURNS text
                  LANGUAGE sql AS 'SELECT md5(previous || document.number || document.total)'"""
BY_FUNCTION = f"""{TABLES}; {FUNCTION};
    SELECT serialgrain.add_gapless({NUMBERING}, {SEALING}, seal_function => 'chained')"""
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


class TestSettingUp:
    @pytest.mark.parametrize("function", ["", ", seal_function => 'chained'"])
    def test_rows_that_have_numbers_get_the_seals_that_they_would_have_had(self, db, function):
        db.sql(f"{UNSEALED}; {FUNCTION}")
        early = copy_of(db)
        add_seal = ADD_SEAL.replace("'seal')", f"'seal'{function})")
        early.sql(add_seal)
        for each in (db, early):
            issue(each, 3)
            issue(each, 2, "b")
            each.sql("UPDATE invoice SET status = 'paid' WHERE id = 1")
        db.sql(add_seal)
        for each in (db, early):
            issue(each)
        by_id = "SELECT seal FROM invoice ORDER BY id"
        assert db.sql(by_id) == early.sql(by_id)
        assert_sound(db, 6)

    def test_more_rows_than_one_batch(self, db):
        db.sql("""CREATE TABLE doc (number int UNIQUE, seal text);
                  INSERT INTO doc SELECT generate_series(10050, 1, -1);
                  SELECT serialgrain.add_gapless('doc', 'number', seal_column => 'seal')""")
        db.sql("INSERT INTO doc DEFAULT VALUES")
        assert_sound(db, 10051, "doc")

    @pytest.mark.parametrize("change", ["UPDATE line SET price = 2 WHERE invoice_id = 2",
                                        "UPDATE invoice SET seal = NULL WHERE id = 2"])
    def test_seals_that_rows_bring_must_verify(self, db, change):
        db.sql(SEALED)
        issue(db, 3)
        db.sql(f"{DROP}; {change}")
        with raises_sqlstate("22023") as error:
            db.sql(ADD)
        assert "number 2 " in str(error)
        db.sql(f"UPDATE invoice SET seal = NULL; {ADD}")
        issue(db)
        assert_sound(db, 4)

    def test_an_alter_does_not_mend_a_broken_seal(self, db):
        db.sql(SEALED)
        issue(db, 2)
        db.sql(f"{LIFT}; UPDATE invoice SET total = 0 WHERE id = 1")
        db.sql("SELECT serialgrain.alter_gapless('invoice', 'number', 'R-{YYYY}-{#}')")
        assert audit(db, "broken") == ("{[1,2)}",)

    @pytest.mark.parametrize("change", [
        "sealed => 'total'", "sealed => ''", "sealed => 'line(item, price), total'",
        "sealed => 'total, line(item, note)'", "seal_column => ''", "seal_column => 'status'",
        "seal_function => 'chained'"])
    def test_a_seal_cannot_be_changed(self, db, change):
        db.sql(f"{SEALED}; {FUNCTION}")
        with raises_sqlstate("0A000"):
            db.sql(f"SELECT serialgrain.alter_gapless('invoice', 'number', {change})")
        db.sql(ADD_SEAL)

    @pytest.mark.parametrize("sealed", [
        " Total ,LINE ( item,\n\t\"price\" ) ", '"total",public.line(item,price)',
        'total, "public"."line"(Item, PRICE)'])
    def test_the_list_as_people_type_it(self, db, sealed):
        db.sql(TABLES)
        db.sql(f"SELECT serialgrain.add_gapless({NUMBERING}, sealed => %s)", [sealed])
        stored = db.value("SELECT sealed FROM serialgrain.series")
        assert stored == "total, public.line(item, price)"

    def test_names_that_need_quotes(self, db):
        db.sql('''CREATE TABLE "a, b" (id int PRIMARY KEY, "No" int UNIQUE, " x(" text,
                                       "Seal's" text);
                  CREATE TABLE "l(ine""s" ("a=b" int REFERENCES "a, b", "sealed=" text)''')
        db.sql("""SELECT serialgrain.add_gapless('"a, b"', 'No', sealed => %s,
                      seal_column => %s)""",
               ['" x(", "l(ine""s"("sealed=")', "Seal's"])
        db.sql('''INSERT INTO "a, b" VALUES (1); INSERT INTO "l(ine""s" VALUES (1, 'x')''')
        db.sql("""SELECT serialgrain.alter_gapless('"a, b"', 'No')""")
        for change in ('"a, b" SET " x(" = 1', '"l(ine""s" SET "sealed=" = 1'):
            with raises_sqlstate("23001"):
                db.sql(f"UPDATE {change}")
        assert_sound(db, 1, '"a, b"')

    @pytest.mark.parametrize("arguments, sqlstate", [
        *[(f"sealed => '{sealed}'", "22023") for sealed in (
            " ", "total,", ",total", "line()", "line(item", "line(item))", "line(item,)", '"total',
            "line(item) total", "line(a(b))", "total, total", "line(item, item)", "invoice(total)",
            "line(item), line(price)", "stranger(x)", "twice(x)", "total" + " " * 16000,
            ",".join(["total"] * 201))],
        ("sealed => NULL", "22004"), ("sealed => 'nothing'", "42703"),
        ("sealed => 'line(nothing)'", "42703"), ("sealed => 'nothing(x)'", "42P01"),
        ("sealed => 'total', protect => false", "22023"),
        ("seal_column => 'seal', protect => false", "22023"),
        ("sealed => 'seal', seal_column => 'seal'", "22023"), ("seal_column => 'tenant'", "22023"),
        ("seal_column => 'total'", "42804"), ("seal_column => 'short'", "42804"),
        ("seal_column => 'status'", "42611"), ("seal_function => 'chained'", "22023"),
        ("sealed => 'rate', seal_column => 'seal'", "0A000"),
        *[(f"seal_column => 'seal', seal_function => '{name}'", "42883")
          for name in ("nothing", "md5(text)", "a b", "a.b.c.d", "chained(); SELECT 1")],
    ], ids=lambda value: value[:50])
    def test_a_bad_argument_changes_nothing(self, db, arguments, sqlstate):
        db.sql(f"""{TABLES}; {FUNCTION}; ALTER TABLE invoice ADD rate float, ADD short varchar(63);
                   CREATE TABLE stranger (x int);
                   CREATE TABLE twice (x int REFERENCES invoice, y int REFERENCES invoice)""")
        with raises_sqlstate(sqlstate):
            db.sql(f"SELECT serialgrain.add_gapless({NUMBERING}, {arguments})")
        assert db.value("SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'gapless%'") == 0

    def test_a_column_that_is_generated_from_the_seal_cannot_be_in_it(self, db):
        db.sql(f"{TABLES}; ALTER TABLE invoice ADD code text GENERATED ALWAYS AS (left(seal,"
               " 4)) STORED")
        with raises_sqlstate("22023"):
            db.sql(ADD.replace("total,", "code,"))

    def test_equal_documents_of_two_scopes_must_be_able_to_have_equal_seals(self, db):
        db.sql(f"{TABLES}; ALTER TABLE invoice ADD UNIQUE (seal)")
        db.sql(f"BEGIN; {ADD.replace('total,', 'tenant,')}; ROLLBACK")
        fails_until_hint_is_run(db, ADD, "55000")

    def test_dropping_the_numbering_frees_the_lines(self, db):
        db.sql(BY_FUNCTION)
        issue(db)
        db.sql(f"{DROP}; DROP FUNCTION chained")
        assert db.value("SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'gapless%'") == 0


class TestColumns:
    def test_the_seal_follows_renamed_ones(self, db):
        db.sql(SEALED)
        issue(db)
        for table, column in [("invoice", "total"), ("invoice", "seal"), ("invoice", "id"),
                              ("line", "price"), ("line", "invoice_id")]:
            db.sql(f"ALTER TABLE {table} RENAME {column} TO new_{column}")
        db.sql("INSERT INTO invoice DEFAULT VALUES; INSERT INTO line VALUES (2)")
        assert_sound(db, 2)
        for change in ("invoice SET new_total = 0", "line SET new_price = 0"):
            with raises_sqlstate("23001"):
                db.sql(f"UPDATE {change}")

    @pytest.mark.parametrize("drop", [
        "ALTER TABLE invoice DROP total", "ALTER TABLE invoice DROP seal",
        "ALTER TABLE invoice DROP id CASCADE", "ALTER TABLE line DROP price",
        "ALTER TABLE line DROP invoice_id", "DROP FUNCTION chained CASCADE"])
    def test_what_it_covers_cannot_be_dropped(self, db, drop):
        db.sql(BY_FUNCTION)
        fails_until_hint_is_run(db, drop, "2BP01")

    def test_a_wider_type_breaks_no_seal(self, db):
        db.sql(SEALED)
        issue(db)
        db.sql("""ALTER TABLE line ALTER price TYPE numeric(12, 4), ALTER item TYPE varchar(99),
                      ALTER invoice_id TYPE bigint;
                  ALTER TABLE invoice ALTER total TYPE bigint""")
        issue(db)
        assert_sound(db, 2)

    def test_a_type_that_the_seal_cannot_take_is_not_left_out_in_silence(self, db):
        db.sql(SEALED)
        issue(db)
        db.sql("ALTER TABLE invoice ALTER total TYPE float")
        for statement in (ISSUE.format(tenant="a"), "SELECT serialgrain.audit('invoice')"):
            with raises_sqlstate("0A000"):
                db.sql(statement)


class TestFunction:
    def test_it_is_followed_to_a_new_name_and_schema(self, db):
        db.sql(BY_FUNCTION)
        issue(db)
        db.sql("""CREATE SCHEMA law; ALTER FUNCTION chained SET SCHEMA law;
                  ALTER FUNCTION law.chained RENAME TO "Link\"""")
        db.sql("SELECT serialgrain.alter_gapless('invoice', 'number')")
        issue(db)
        assert_sound(db, 2)

    @pytest.mark.parametrize("result, sqlstate", [("NULL", "22004"), ("''", "22023"),
                                                  ("repeat('x', 1001)", "22023")])
    def test_a_bad_result_fails_the_commit_and_takes_no_number(self, db, result, sqlstate):
        db.sql(f"""{BY_FUNCTION}; CREATE OR REPLACE FUNCTION chained(document invoice,
                       previous text)
                   RETURNS text RETURN CASE document.total WHEN 0 THEN {result} ELSE 'fine' END""")
        with raises_sqlstate(sqlstate):
            db.sql("INSERT INTO invoice (total) VALUES (0)")
        issue(db)
        assert_sound(db, 1)
        db.sql(f"{LIFT}; INSERT INTO invoice (total, number) VALUES (0, 'INV-2026-002')")
        with raises_sqlstate(sqlstate):
            db.sql("SELECT serialgrain.alter_gapless('invoice', 'number')")

    @pytest.mark.parametrize("change", ["invoice SET total = 10.0", "line SET price = 1.0"])
    def test_an_equal_value_that_it_could_tell_apart_is_a_change(self, db, change):
        db.sql(BY_FUNCTION)
        issue(db)
        with raises_sqlstate("23001"):
            db.sql(f"UPDATE {change}")

    def test_it_stands_in_the_way_of_no_migration(self, db):
        db.sql(BY_FUNCTION)
        issue(db)
        db.sql("ALTER TABLE invoice ADD paid boolean NOT NULL DEFAULT false, ALTER id TYPE bigint")
        issue(db)
        assert_sound(db, 2)

    @pytest.mark.parametrize("volatility", ["STABLE", "VOLATILE"])
    def test_it_sees_a_line_that_is_newer_than_the_snapshot_or_fails(self, db, volatility):
        db.sql(f"""{BY_FUNCTION}; INSERT INTO invoice (status) VALUES ('draft');
            CREATE OR REPLACE FUNCTION chained(document invoice, previous text) RETURNS text
                {volatility} RETURN (SELECT count(*) FROM line WHERE invoice_id = document.id)""")
        post = "BEGIN ISOLATION LEVEL REPEATABLE READ; UPDATE invoice SET status = 'sent'"
        poster = db.connect()
        poster.execute(post)
        db.sql("INSERT INTO line VALUES (1)")
        if volatility == "VOLATILE":
            with raises_sqlstate("40001"):
                poster.execute("COMMIT")
            poster.execute(post)
        poster.execute("COMMIT")
        assert seals(db) == ["1"]

    def test_a_call_site_that_outlives_a_change_of_the_table_reads_the_new_columns(self, db):
        db.sql(f"""{BY_FUNCTION}; ALTER TABLE invoice ADD note text DEFAULT 'text';
            CREATE OR REPLACE FUNCTION chained(document invoice, previous text) RETURNS text
                LANGUAGE sql AS $$ SELECT to_jsonb(document)->>'note' $$;
            CREATE TABLE seen (seal text)""")
        issue(db)
        db.sql("""DO $$ DECLARE stamp oid; row tid; seal text; BEGIN
            SELECT oid INTO stamp FROM pg_trigger WHERE tgname = 'gapless_stamp_number';
            FOR round IN 1..2 LOOP
                SELECT ctid INTO row FROM invoice;
                seal := serialgrain_internal.seal_by_function(stamp, 'invoice'::regclass, row,
                    '', '');
                INSERT INTO seen VALUES (seal);
                ALTER TABLE invoice ALTER note DROP DEFAULT, ALTER note TYPE int USING 1;
            END LOOP; END $$""")
        assert db.sql("TABLE seen") == [("text",), ("1",)]

    def test_a_reader_cannot_have_it_make_other_seals(self, db):
        db.sql(BY_FUNCTION)
        issue(db)
        ask = """SELECT serialgrain_internal.seal_by_function(t.oid, tgrelid, i.ctid, %s, '')
                 FROM pg_trigger AS t, invoice AS i WHERE tgname = 'gapless_stamp_number'"""
        reader = new_role(db, "GRANT SELECT ON invoice TO {}")
        assert [db.value(ask, [previous], user=reader) for previous in ("", "x")] == [*seals(db),
                                                                                      None]

    def test_it_runs_as_the_writer_and_for_an_auditor_as_the_owner(self, db):
        owner = new_role(db, "GRANT CREATE ON SCHEMA public TO {}")
        db.sql(f"""{BY_FUNCTION}; CREATE OR REPLACE FUNCTION chained(document invoice,
                       previous text)
                   RETURNS text RETURN current_user""", user=owner)
        writer = new_role(db, "GRANT ALL ON invoice, line TO {}")
        issue(db, user=writer)
        issue(db, user=owner)
        assert seals(db) == [writer, owner]
        assert audit(db, "broken") == audit(db, "broken", user=writer) == ("{[1,2)}",)

    def test_what_it_does_in_an_audit_is_undone(self, db):
        db.sql(f"""{BY_FUNCTION}; CREATE TABLE calls ();
                   CREATE OR REPLACE FUNCTION chained(document invoice, previous text) RETURNS text
                       LANGUAGE sql AS $$ INSERT INTO calls DEFAULT VALUES
                           RETURNING 'x'::text $$""")
        issue(db)
        assert_sound(db, 1)
        assert db.value("SELECT count(*) FROM calls") == 1

    def test_it_gets_a_partitions_row_as_the_tables(self, db):
        db.sql("""
            CREATE TABLE doc (kind int, gone int, number int, body text, seal text)
                PARTITION BY LIST (kind);
            ALTER TABLE doc DROP gone;
            CREATE TABLE part (seal text, body text, number int, kind int);
            ALTER TABLE doc ATTACH PARTITION part DEFAULT;
            CREATE INDEX ON doc (number);
            CREATE FUNCTION whole(document doc, previous text) RETURNS text RETURN document::text;
            SELECT serialgrain.add_gapless('doc', 'number', seal_column => 'seal',
                seal_function => 'whole')""")
        db.sql("INSERT INTO doc (kind, body) VALUES (7, 'text')")
        assert seals(db, "doc") == ["(7,1,text,)"]
        assert_sound(db, 1, "doc")

    def test_a_table_that_has_lost_it_seals_in_no_other_way(self, db):
        db.sql(f"{BY_FUNCTION}; DROP TRIGGER gapless_truncate_number ON invoice")
        for statement in (ISSUE.format(tenant="a"),
                          "SELECT serialgrain.alter_gapless('invoice', 'number')"):
            with raises_sqlstate("55000"):
                db.sql(statement)
