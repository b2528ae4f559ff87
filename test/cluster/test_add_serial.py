"""add_serial: ordinary numbers for each tenant of a table, in one call."""

import pytest

from harness import raises_sqlstate
from invoicing import new_role
from mishaps import column, copy_of

TICKETS = """
    CREATE TABLE ticket (project text, no int NOT NULL, PRIMARY KEY (project, no));
    SELECT serialgrain.add_serial('ticket', 'no', scope => 'project')"""


def open_ticket(db, project="a", user="postgres"):
    return db.value("INSERT INTO ticket VALUES (%s) RETURNING no", [project], user)


def test_a_writer_needs_no_grant_and_sees_its_number_at_once(db):
    writer = new_role(db, "writer")
    db.sql(f"{TICKETS}; GRANT INSERT, SELECT ON ticket TO {writer}")
    assert [open_ticket(db, project, writer) for project in "aaba"] == [1, 2, 1, 3]


def test_the_tables_own_triggers_may_set_the_scope(db):
    db.sql(f"""{TICKETS};
        CREATE FUNCTION choose() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN NEW.project := 'chosen'; RETURN NEW; END $$;
        CREATE TRIGGER set_project BEFORE INSERT ON ticket
            FOR EACH ROW EXECUTE FUNCTION choose()""")
    assert [open_ticket(db, None), open_ticket(db, "b")] == [1, 2]


def test_a_row_without_a_scope_is_refused(db):
    db.sql(TICKETS)
    with raises_sqlstate("22004"):
        open_ticket(db, None)


@pytest.mark.parametrize("options", [("-n", "public"), ("-t", "ticket"), ()])
def test_it_continues_after_any_dump(db, options):
    db.sql(f"{TICKETS}; INSERT INTO ticket VALUES ('a'), ('a'), ('b')")
    db.sql("SELECT serialgrain.advance(name, 0) FROM serialgrain.counters")
    copy = copy_of(db, *options)
    assert [open_ticket(copy, project) for project in "abc"] == [3, 2, 1]


def test_numbers_that_rows_bring_raise_the_counter(db):
    db.sql(f"{TICKETS}; INSERT INTO ticket VALUES ('a', NULL), ('a', 7), ('a', NULL), ('a', 20)")
    assert open_ticket(db) == 21
    assert column(db, "SELECT no FROM ticket ORDER BY no") == [1, 7, 8, 20, 21]


def test_a_row_that_a_policy_refuses_moves_no_counter(db):
    tenant = new_role(db, "tenant")
    db.sql(f"""{TICKETS}; INSERT INTO ticket VALUES ('a'); GRANT ALL ON ticket TO {tenant};
        ALTER TABLE ticket ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON ticket USING (project = 'b')""")
    db.sql("""DO $$ BEGIN INSERT INTO ticket VALUES ('a', 2147483647);
              EXCEPTION WHEN insufficient_privilege THEN INSERT INTO ticket VALUES ('b'); END $$""",
           user=tenant)
    assert open_ticket(db) == 2


def test_catch_up_finds_rows_that_came_past_the_trigger(db):
    db.sql(f"{TICKETS}; INSERT INTO ticket VALUES ('a')")
    db.sql("SET session_replication_role = replica; INSERT INTO ticket VALUES ('a', 9)")
    assert db.value("SELECT serialgrain.catch_up('ticket')") == 1
    assert open_ticket(db) == 10


def test_it_takes_over_from_a_template_that_the_application_drew_from(db):
    db.sql("""CREATE TABLE t (k text, n text, UNIQUE (k, n));
        INSERT INTO t SELECT 'a', serial_next_text('T-{#}', 'a') FROM generate_series(1, 3);
        DELETE FROM t WHERE n = 'T-3'; SELECT serialgrain.add_serial('t', 'n', 'T-{#}', 'k')""")
    assert db.value("INSERT INTO t VALUES ('a') RETURNING n") == "T-4"


def test_a_save_that_writes_null_keeps_the_number(db):
    db.sql(f"{TICKETS}; INSERT INTO ticket VALUES ('a')")
    assert db.value("UPDATE ticket SET no = NULL RETURNING no") == 1


def test_a_full_column_is_an_error_that_takes_no_number(db):
    db.sql(f"{TICKETS}; INSERT INTO ticket VALUES ('a', 2147483647)")
    with raises_sqlstate("2200H"):
        open_ticket(db)
    db.sql("ALTER TABLE ticket ALTER no TYPE bigint")
    assert open_ticket(db) == 2147483648


def test_dropping_it_leaves_a_plain_table_and_the_counters(db):
    db.sql(f"{TICKETS}; INSERT INTO ticket VALUES ('a'); DELETE FROM ticket")
    db.sql("SELECT serialgrain.drop_serial('ticket', 'no')")
    assert db.sql("SELECT FROM pg_trigger WHERE tgrelid = 'ticket'::regclass") == []
    db.sql("SELECT serialgrain.add_serial('ticket', 'no', scope => 'project')")
    assert open_ticket(db) == 2
