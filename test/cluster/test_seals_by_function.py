"""Seals that a function of the owner's makes."""

import pytest

from harness import raises_sqlstate
from sealing import BY_FUNCTION, ISSUE, LIFT, assert_sound, audit, issue, new_role, seals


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
