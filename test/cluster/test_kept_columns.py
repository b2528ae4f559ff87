"""A session keeps what it knows of a serial column between statements, and misses no change."""

import pytest

from harness import raises_sqlstate
from invoicing import new_role

TICKETS = """
    CREATE SCHEMA s; CREATE DOMAIN code AS text;
    CREATE TABLE s.ticket (spare int, project text DEFAULT 'a', no code, UNIQUE (project, no));
    SELECT serialgrain.add_serial('s.ticket', 'no', template => 'T{#}', scope => 'project')"""
KEPT = "SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'serialgrain column'"


def insert(session, table="s.ticket"):
    return session.execute(f"INSERT INTO {table} DEFAULT VALUES RETURNING no").fetchone()[0]


def retemplate(template):
    return f"SELECT serialgrain.alter_serial('s.ticket', 'no', template => '{template}')"


@pytest.fixture
def session(db):
    db.sql(TICKETS)
    connection = db.connect()
    assert [insert(connection), insert(connection)] == ["T1", "T2"]
    assert connection.execute(KEPT).fetchone() == (1,)
    return connection


@pytest.mark.parametrize("change, number", [
    (retemplate("T{###}"), "T003"),
    ("ALTER TABLE s.ticket DROP spare", "T3"),
    ("ALTER TABLE s.ticket RENAME project TO tenant", "T3"),
    ("UPDATE serialgrain.counters SET reserved = 50, leased_from = NULL", "T51"),
])
def test_it_follows_a_change(db, session, change, number):
    db.sql(change)
    assert insert(session) == number


@pytest.mark.parametrize("change, sqlstate", [
    ("ALTER TABLE s.ticket ALTER no SET DEFAULT 'x'", "42611"),
    ("ALTER DOMAIN code SET DEFAULT 'x'", "42611"),
    ("ALTER DOMAIN code ADD CHECK (VALUE <> 'T3')", "23514"),
    ("ALTER TABLE s.ticket SET UNLOGGED", "42809"),
])
def test_it_refuses_what_a_new_session_would(db, session, change, sqlstate):
    db.sql(change)
    with raises_sqlstate(sqlstate):
        insert(session)


def test_it_notices_that_a_renamed_schema_has_made_its_table_a_copy(db, session):
    definition = db.value("SELECT pg_get_triggerdef(oid) FROM pg_trigger"
                          " WHERE tgfoid = 'serialgrain.fill_number'::regproc")
    db.sql("CREATE SCHEMA copy CREATE TABLE ticket (LIKE s.ticket INCLUDING ALL);"
           + definition.replace("ON s.ticket", "ON copy.ticket"))
    assert insert(session) == "T3"
    db.sql("ALTER SCHEMA s RENAME TO old")
    with raises_sqlstate("55000"):
        insert(session, "old.ticket")


def test_it_notices_that_another_table_has_taken_its_series_to_another_owner(db):
    db.sql("""CREATE TABLE a (no int UNIQUE); CREATE TABLE b (no int UNIQUE);
              SELECT serialgrain.add_serial('a', 'no', series => 's');
              SELECT serialgrain.add_serial('b', 'no', series => 's')""")
    other, session = new_role(db, "other"), db.connect()
    assert [insert(session, "b"), insert(session, "b")] == [1, 2]
    db.sql(f"ALTER TABLE a OWNER TO {other}")
    with raises_sqlstate("42501"):
        insert(session, "b")


def test_it_forgets_a_change_that_is_rolled_back(session):
    with session.transaction(force_rollback=True):
        session.execute(retemplate("T{###}"))
        assert insert(session) == "T003"
    assert insert(session) in ("T3", "T4")


def test_each_statement_checks_its_first_draw(db, session):
    session.execute("INSERT INTO s.ticket (spare) SELECT generate_series(1, 1000)")
    db.sql("""CREATE SCHEMA sharding; CREATE TABLE sharding.identity ();
              CREATE TABLE sharding.place AS SELECT 0 AS shard, 1 AS shard_count""")
    insert(session)
    db.sql("UPDATE sharding.place SET shard = 2, shard_count = 2")
    with raises_sqlstate("55000"):
        insert(session)


def test_a_statement_within_another_has_a_column_of_its_own(db, session):
    db.sql("""CREATE FUNCTION inner_ticket() RETURNS int LANGUAGE plpgsql AS $$ BEGIN
                  INSERT INTO s.ticket (project) VALUES ('b');
                  CREATE TEMP TABLE passing (); DROP TABLE passing;
                  INSERT INTO s.ticket (project) VALUES ('b');
                  RETURN 0;
              END $$""")
    assert session.execute("INSERT INTO s.ticket SELECT inner_ticket() FROM generate_series(1, 3)"
                           " RETURNING no").fetchall() == [("T3",), ("T4",), ("T5",)]
    assert db.value("SELECT max(no) FROM s.ticket WHERE project = 'b'") == "T6"


def test_it_keeps_a_bounded_number_whatever_fails(db):
    db.sql("""CREATE TABLE t (part int, no int, UNIQUE (part, no)) PARTITION BY HASH (part);
              DO $$ BEGIN FOR i IN 0..79 LOOP EXECUTE format(
                  'CREATE TABLE t%s PARTITION OF t FOR VALUES WITH (MODULUS 80, REMAINDER %s)',
                  i, i);
              END LOOP; END $$;
              SELECT serialgrain.add_serial('t', 'no', scope => 'part')""")
    session = db.connect()
    for _ in range(2):
        with raises_sqlstate("22004"):
            session.execute("INSERT INTO t SELECT nullif(i, 500) FROM generate_series(1, 500) i")
        assert session.execute(KEPT).fetchone() == (64,)
