"""Each way round the protection of numbered rows, and numbering in date order."""

import pytest

from harness import LEVELS, raises_sqlstate, run_concurrently
from invoicing import (
    ADD_GAPLESS, INVOICES, LIFT, TABLE, assert_whole, faults, issue, new_owner, new_role, numbers,
)
from support import in_background

PARTITIONED = f"""
    CREATE TABLE invoice (id serial, tenant text DEFAULT 'acme', day date DEFAULT '2026-03-01',
        posted bool DEFAULT true, shelf int, number text) PARTITION BY LIST (shelf);
    CREATE INDEX ON invoice (tenant, number);
    CREATE TABLE one PARTITION OF invoice FOR VALUES IN (1);
    {ADD_GAPLESS};
    CREATE TABLE rest PARTITION OF invoice DEFAULT PARTITION BY LIST (shelf);
    CREATE TABLE two PARTITION OF rest FOR VALUES IN (2)"""
IN_DATE_ORDER = f"{TABLE}; {ADD_GAPLESS[:-1]}, in_date_order => true)"
MERGE = "MERGE INTO invoice USING (VALUES ({})) AS source (id) ON invoice.id = source.id WHEN "
UPSERT = "INSERT INTO invoice (id, number) VALUES ({}) ON CONFLICT (id) DO "


def assert_refused(db, sqlstate, *queries, user="postgres"):
    for query in queries:
        with raises_sqlstate(sqlstate):
            db.sql(query, user=user)


def test_no_statement_removes_changes_or_invents_a_number(db):
    db.sql(f"{INVOICES}; INSERT INTO invoice (posted) VALUES (true), (false)")
    assert_refused(
        db, "23001", "DELETE FROM invoice", "TRUNCATE invoice",
        *(f"UPDATE invoice SET {change} WHERE id = 1" for change in [
            "number = 'INV-2026-002'", "number = 'INV-2026-1'", "tenant = 'zeta'", "tenant = NULL",
            "day = day + 1", "number = NULL, tenant = 'zeta'"]),
        UPSERT.format("1, 'X'") + "UPDATE SET number = excluded.number",
        MERGE.format(1) + "MATCHED THEN DELETE",
        MERGE.format(1) + "MATCHED THEN UPDATE SET number = 'X'",
        "WITH gone AS (DELETE FROM invoice RETURNING id) SELECT 1",
        "CREATE VIEW shown AS TABLE invoice; DELETE FROM shown",
        "INSERT INTO invoice (id) VALUES (7); SELECT serial_gapless_now();"
        " DELETE FROM invoice WHERE id = 7",
        """CREATE FUNCTION late() RETURNS trigger LANGUAGE plpgsql
               AS 'BEGIN NEW.number := ''X''; RETURN NEW; END';
           CREATE TRIGGER zz BEFORE UPDATE ON invoice FOR EACH ROW EXECUTE FUNCTION late();
           UPDATE invoice SET note = '' WHERE id = 1""")
    assert_refused(
        db, "428C9", "INSERT INTO invoice (number) VALUES ('INV-2026-002')",
        "INSERT INTO invoice (number) VALUES ('')", "UPDATE invoice SET number = 'X' WHERE id = 2",
        UPSERT.format("9, 'X'") + "NOTHING",
        UPSERT.format("2, 'X'") + "UPDATE SET number = excluded.number",
        MERGE.format(9) + "NOT MATCHED THEN INSERT (number) VALUES ('X')")
    with raises_sqlstate("428C9"), db.connect().cursor().copy(
            "COPY invoice (number) FROM STDIN") as copy:
        copy.write("INV-2026-002\n")
    assert numbers(db) == ["INV-2026-001", None]
    assert assert_whole(db) == 1


def test_saves_that_change_no_number_pass_stale_or_not(db):
    db.sql(f"{INVOICES}; INSERT INTO invoice (posted) VALUES (true), (false)")
    save = "UPDATE invoice SET id = 1, tenant = 'acme', day = '2026-03-01', {} WHERE id = 1"
    for query in [
        save.format("posted = true, number = 'INV-2026-001'"),
        save.format("posted = true, number = NULL"),
        save.format("posted = false, number = NULL"),
        UPSERT.format("1, 'INV-2026-001'") + "UPDATE SET number = excluded.number",
        UPSERT.format("1, NULL") + "UPDATE SET number = excluded.number",
        UPSERT.format("1, 'X'") + "NOTHING",
        MERGE.format(1) + "MATCHED THEN UPDATE SET number = NULL",
        "UPDATE invoice SET tenant = 'zeta', day = NULL WHERE id = 2",
        "DELETE FROM invoice WHERE id = 2",
    ]:
        db.sql(query)
        assert numbers(db)[0] == "INV-2026-001"
    with db.connect().cursor().copy("COPY invoice (note) FROM STDIN") as copy:
        copy.write("a\nb\n")
    assert assert_whole(db) == 3


def test_a_stale_save_that_waited_for_the_numbering_commit_keeps_the_number(db):
    db.sql(f"{INVOICES}; INSERT INTO invoice (posted) VALUES (false)")
    poster, saver = db.connect(autocommit=False), db.connect()
    poster.execute("UPDATE invoice SET posted = true")
    save = in_background(saver.execute, "UPDATE invoice SET posted = false, number = NULL")
    db.wait_until_blocked(saver)
    poster.commit()
    save.result()
    assert assert_whole(db) == 1


def test_the_template_and_day_are_fixed_but_not_the_time(db):
    db.sql("""CREATE TABLE invoice (at timestamptz, layout text, number text UNIQUE);
        SELECT serialgrain.add_gapless('invoice', 'number', date_column => 'at',
            template_column => 'layout');
        INSERT INTO invoice VALUES ('2026-03-01 10:00Z', 'A{#}')""")
    db.sql("UPDATE invoice SET at = '2026-03-01 23:00Z'")
    assert_refused(db, "23001", "UPDATE invoice SET at = '2026-03-02 00:00Z'",
                   "UPDATE invoice SET layout = 'B{#}'")


def test_partitions_are_protected_even_those_made_later(db):
    db.sql(f"{PARTITIONED}; INSERT INTO invoice (shelf, posted) VALUES (2, false)")
    db.sql("UPDATE invoice SET shelf = 1; TRUNCATE one")
    db.sql("INSERT INTO invoice (shelf) VALUES (1), (2)")
    assert_refused(db, "23001", "TRUNCATE invoice", "TRUNCATE one", "TRUNCATE rest", "TRUNCATE two",
                   "DELETE FROM two", "UPDATE invoice SET shelf = 2",
                   "UPDATE invoice SET shelf = 2, number = NULL")
    assert_refused(db, "428C9", "INSERT INTO two (shelf, number) VALUES (2, 'X')")
    assert assert_whole(db) == 2

    db.sql(f"{LIFT}; UPDATE invoice SET shelf = 2, number = NULL")
    assert assert_whole(db) == 2
    db.sql("DROP TABLE two")
    assert faults(db) == [{"scope": "acme", "missing": "{[1,3)}"}]


def test_a_truncate_sees_rows_that_its_snapshot_does_not(db):
    db.sql(INVOICES)
    connection = db.connect()
    connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM invoice")
    issue(db)
    with raises_sqlstate("23001"):
        connection.execute("TRUNCATE invoice")


def test_only_the_owners_own_session_can_lift_the_protection(db):
    owner, app = new_owner(db), new_role(db, "app")
    db.sql(f"""{INVOICES};
        CREATE TABLE tenant (name text PRIMARY KEY); INSERT INTO tenant VALUES ('acme');
        ALTER TABLE invoice ADD FOREIGN KEY (tenant) REFERENCES tenant
            ON DELETE CASCADE ON UPDATE CASCADE;
        CREATE FUNCTION purge() RETURNS void LANGUAGE sql SECURITY DEFINER
            SET serialgrain.protect = off AS 'DELETE FROM {owner}.invoice';
        GRANT USAGE ON SCHEMA {owner} TO {app}; GRANT ALL ON invoice, tenant TO {app};
        INSERT INTO invoice SELECT FROM generate_series(1, 3)""", user=owner)
    path = f"SET search_path = {owner}"
    ways = ["DELETE FROM invoice", "TRUNCATE invoice", "DELETE FROM tenant",
            "TRUNCATE tenant CASCADE", "UPDATE tenant SET name = 'zeta'"]
    assert_refused(db, "23001", *ways, user=owner)
    assert_refused(db, "23001", *(f"{path}; {LIFT}; {way}" for way in [*ways, "SELECT purge()"]),
                   user=app)
    assert_refused(db, "428C9", f"{path}; {LIFT}; INSERT INTO invoice (number) VALUES ('X')",
                   user=app)
    assert_refused(db, "23001", f"{path}; SET ROLE {app}; {LIFT}; DELETE FROM invoice")

    for way in [*(f"{LIFT}; {way}" for way in ways), "SELECT purge()"]:
        db.sql(f"BEGIN; {way}; ROLLBACK", user=owner)
    db.sql(f"{path}; SET ROLE {owner}; {LIFT}; DELETE FROM invoice WHERE id = 2")
    assert faults(db, user=owner) == [{"scope": "acme", "missing": "{[2,3)}"}]


@pytest.mark.parametrize("work", [
    "ANALYZE {}.bait", "REINDEX TABLE {}.bait", "SELECT serialgrain.audit('{}.bait')"])
def test_a_writers_code_cannot_lift_the_protection_in_a_superusers_session(db, work):
    """Each of these runs a table's code as that table's owner, and so does autovacuum."""
    writer = new_owner(db, "writer")
    db.sql(f"{INVOICES}; INSERT INTO invoice DEFAULT VALUES; GRANT DELETE ON invoice TO {writer}")
    db.sql(f"""
        CREATE FUNCTION purge() RETURNS void LANGUAGE sql AS '';
        CREATE FUNCTION wanted(int) RETURNS bool IMMUTABLE LANGUAGE plpgsql
            AS 'BEGIN PERFORM {writer}.purge(); RETURN false; END';
        CREATE TABLE bait (id int, number int UNIQUE); INSERT INTO bait VALUES (1);
        CREATE INDEX ON bait (wanted(id));
        SELECT serialgrain.add_gapless('bait', 'number', condition => 'wanted(NEW.id)');
        CREATE OR REPLACE FUNCTION purge() RETURNS void LANGUAGE sql
            SET serialgrain.protect = off AS 'DELETE FROM public.invoice'""", user=writer)
    assert_refused(db, "23001", work.format(writer))


def test_without_protect_a_row_only_keeps_its_number(db):
    db.sql(f"{TABLE}; {ADD_GAPLESS[:-1]}, protect => false)")
    issue(db, 2)
    db.sql("UPDATE invoice SET number = NULL, posted = false; DELETE FROM invoice WHERE id = 1;"
           " INSERT INTO invoice (number) VALUES ('X')")
    assert numbers(db) == ["INV-2026-002", "X"]
    db.sql("TRUNCATE invoice")


@pytest.mark.parametrize("level", LEVELS)
def test_a_commit_numbers_by_day_and_refuses_to_go_back(db, level):
    db.sql(IN_DATE_ORDER)
    db.sql(f"BEGIN ISOLATION LEVEL {level}; INSERT INTO invoice (day)"
           " VALUES ('2026-03-03'), ('2026-03-02'), ('2026-03-03'); COMMIT")
    assert numbers(db) == ["INV-2026-002", "INV-2026-001", "INV-2026-003"]

    late = db.connect()
    late.execute(f"BEGIN ISOLATION LEVEL {level}; INSERT INTO invoice (day) VALUES ('2026-03-04')")
    db.sql("INSERT INTO invoice (day) VALUES ('2026-03-05')")
    with raises_sqlstate("23514"):
        late.execute("COMMIT")
    db.sql("INSERT INTO invoice (tenant, day)"
           " VALUES ('acme', '2026-03-05'), ('acme', '2025-12-31'), ('zeta', '2026-01-01')")
    assert assert_whole(db) == 7


def test_racing_commits_stay_in_date_order(db):
    db.sql(IN_DATE_ORDER)

    def client(index):
        connection, committed = db.connect(), 0
        for step in range(30):
            try:
                connection.execute(f"BEGIN ISOLATION LEVEL {LEVELS[index % 3]}; INSERT INTO invoice"
                                   f" (day) VALUES (date '2026-01-01' + {step + index % 2});"
                                   " COMMIT")
                committed += 1
            except connection.IntegrityError as error:
                assert error.sqlstate == "23514"
        return committed

    assert sum(run_concurrently(6, client)) == assert_whole(db) >= 30
    days = db.sql("SELECT day FROM invoice ORDER BY number")
    assert days == sorted(days)


def test_catch_up_recomputes_the_latest_day(db):
    db.sql(f"{IN_DATE_ORDER}; INSERT INTO invoice (day) VALUES ('2026-12-01')")
    db.sql(f"{LIFT}; UPDATE invoice SET day = '2026-01-12'")
    assert_refused(db, "23514", "INSERT INTO invoice DEFAULT VALUES")
    assert db.value("SELECT serialgrain.catch_up('invoice')") == 0
    assert_refused(db, "23514", "INSERT INTO invoice (day) VALUES ('2026-01-11')")
    issue(db)
    assert assert_whole(db) == 2
