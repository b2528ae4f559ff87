"""A series follows a renamed column, and keeps those that it uses from being dropped."""

import pytest

from harness import raises_sqlstate
from invoicing import INVOICES, assert_whole, issue
from mishaps import column, copy_of, fails_until_hint_is_run


@pytest.mark.parametrize("old", ["tenant", "day", "posted", "number"])
@pytest.mark.parametrize("new", ["other", '" Odd, ""name"" = "'])
def test_numbering_goes_on_after_a_rename(db, old, new):
    db.sql(INVOICES)
    with db.connect() as earlier_session:
        earlier_session.execute("INSERT INTO invoice DEFAULT VALUES")
        db.sql(f"INSERT INTO invoice DEFAULT VALUES; ALTER TABLE invoice RENAME {old} TO {new}")
        earlier_session.execute("INSERT INTO invoice DEFAULT VALUES")
    with raises_sqlstate("23001"):
        db.sql("DELETE FROM invoice")

    copy = copy_of(db)
    copy.sql("SELECT serialgrain.alter_gapless('invoice', number_column) FROM serialgrain.series")
    copy.sql("INSERT INTO invoice DEFAULT VALUES")
    assert assert_whole(copy) == 4


@pytest.mark.parametrize("add", ["add_gapless", "add_serial"])
def test_columns_of_a_partitioned_table_can_trade_names(db, add):
    db.sql(f"""
        CREATE TABLE t (a text, b text, f text, n text, UNIQUE (a, n)) PARTITION BY HASH (a);
        CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        SELECT serialgrain.{add}('t', 'n', scope => 'a', template_column => 'f');
        INSERT INTO t VALUES ('x', 'y', 'N{{#}}')""")
    db.sql("""ALTER TABLE t RENAME a TO spare; ALTER TABLE t RENAME b TO a;
              ALTER TABLE t RENAME spare TO b; ALTER TABLE t RENAME f TO format""")
    db.sql("INSERT INTO t VALUES ('x', 'z', 'N{#}')")
    assert column(db, "SELECT n FROM t ORDER BY n") == ["N1", "N2"]
    assert db.sql("SELECT scope, template_column FROM serialgrain.series") == [("b", "format")]


@pytest.mark.parametrize("name", ["tenant", "day", "posted", "number"])
def test_a_column_that_the_series_uses_cannot_be_dropped(db, name):
    db.sql(INVOICES)
    drop = f"ALTER TABLE invoice DROP {name} CASCADE"
    with raises_sqlstate("2BP01"):
        db.sql(drop)
    issue(db)
    assert assert_whole(db) == 1
    fails_until_hint_is_run(db, drop, "2BP01")


@pytest.mark.parametrize("drop", [
    "DROP TYPE kind CASCADE", "DROP FUNCTION is_due CASCADE", "DROP SCHEMA helpers CASCADE"])
def test_nor_can_anything_that_would_take_the_numbering_along(db, drop):
    with db.connect() as session:
        session.execute("""
            CREATE SCHEMA helpers; SET search_path = helpers, public;
            CREATE TYPE kind AS ENUM ('a'); CREATE FUNCTION is_due() RETURNS bool RETURN true;
            CREATE TABLE public.t (k kind, n int, UNIQUE (k, n));
            SELECT serialgrain.add_gapless('t', 'n', scope => 'k', condition => 'is_due()')""")
        with raises_sqlstate("2BP01"):
            session.execute(drop)


def test_a_serial_columns_scope_cannot_be_dropped(db):
    db.sql("""CREATE TABLE t (k text, n int, UNIQUE (k, n));
              SELECT serialgrain.add_serial('t', 'n', scope => 'k')""")
    fails_until_hint_is_run(db, "ALTER TABLE t DROP k", "2BP01")


@pytest.mark.parametrize("drop", [
    "ALTER TABLE invoice DROP note", "DROP TABLE invoice", "DROP SCHEMA public CASCADE",
    "DROP EXTENSION serialgrain CASCADE", "DROP TRIGGER gapless_stamp_number ON invoice",
    """DO $$ BEGIN ALTER TABLE invoice DROP day;
       EXCEPTION WHEN dependent_objects_still_exist THEN DROP TABLE invoice; END $$"""])
def test_other_drops_go_through(db, drop):
    db.sql(INVOICES)
    db.sql(drop)
    assert db.value("""SELECT count(*) FROM pg_trigger, pg_attribute
                       WHERE tgname = 'gapless_stamp_number' AND attname = 'note'""") == 0
