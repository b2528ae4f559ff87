"""An ORM saves a row by naming all its columns. That locks what it would on a plain table."""

import pytest

from harness import raises_sqlstate
from support import in_background

COLUMNS = "id int PRIMARY KEY, total int DEFAULT 0, number int"
ADD = "SELECT serialgrain.add_gapless('{}', 'number', protect => {})"
LINES = "CREATE TABLE line (invoice int REFERENCES {})"
PLAIN = f"CREATE TABLE invoice ({COLUMNS} UNIQUE); {LINES.format('invoice')}"
PARTITIONED = f"""
    CREATE TABLE invoice ({COLUMNS}) PARTITION BY LIST (id);
    CREATE INDEX ON invoice (number);
    CREATE TABLE unused PARTITION OF invoice FOR VALUES IN (0);
    CREATE TABLE part (number int UNIQUE, dropped int, total int, id int NOT NULL);
    ALTER TABLE part DROP dropped;
    ALTER TABLE invoice ATTACH PARTITION part DEFAULT;
    {LINES.format('invoice')}"""
TABLES = {
    "protected": f"{PLAIN}; {ADD.format('invoice', True)}",
    "unprotected": f"{PLAIN}; {ADD.format('invoice', False)}",
    "partitioned": f"{PARTITIONED}; {ADD.format('invoice', True)}",
    "numbered in one partition": f"{PARTITIONED}; {ADD.format('part', True)}",
    "with two numbers": f"""
        {PLAIN}; ALTER TABLE invoice ADD entry int UNIQUE; {ADD.format('invoice', True)};
        SELECT serialgrain.add_gapless('invoice', 'entry')""",
    "with a generated key": f"""
        {PLAIN}; ALTER TABLE invoice ADD twice int GENERATED ALWAYS AS (2 * id) STORED UNIQUE;
        {ADD.format('invoice', True)}""",
}
SET = "SET id = 1, total = invoice.total + 1, number = {}"
SAVES = {
    "UPDATE": f"UPDATE invoice {SET} WHERE id = 1",
    "MERGE": f"MERGE INTO invoice USING (SELECT) AS s ON id = 1 WHEN MATCHED THEN UPDATE {SET}",
    "WITH": f"WITH saved AS (UPDATE invoice {SET} WHERE id = 1) SELECT",
}
ISSUE = "INSERT INTO invoice (id) VALUES (1)"
STATE = "SELECT total, number FROM invoice"


def two_who_have_added_a_line(db):
    sessions = db.connect(), db.connect()
    for session in sessions:
        session.execute("SET lock_timeout = '10s'; BEGIN; INSERT INTO line VALUES (1)")
    return sessions


@pytest.mark.parametrize("number", ["1", "NULL"])
@pytest.mark.parametrize("table", TABLES)
def test_two_who_have_each_added_a_line_can_both_save_the_invoice(db, table, number):
    db.sql(f"{TABLES[table]}; {ISSUE}")
    first, second = two_who_have_added_a_line(db)
    save = SAVES["UPDATE"].format(number)
    first.execute(save)
    waiting = in_background(second.execute, f"{save}; COMMIT")
    db.wait_until_blocked(second)
    first.execute("COMMIT")
    waiting.result()
    assert db.sql(STATE) == [(2, 1)]


@pytest.mark.parametrize("table", ["protected", "partitioned"])
@pytest.mark.parametrize("statement", SAVES)
def test_a_save_keeps_the_number_and_does_not_wait_for_a_new_line(db, table, statement):
    db.sql(f"{TABLES[table]}; {ISSUE}")
    saver, _ = sessions = two_who_have_added_a_line(db)
    saver.execute(SAVES[statement].format("NULL"))
    assert saver.execute(STATE).fetchall() == [(1, 1)]
    for session in sessions:
        session.execute("COMMIT")


@pytest.mark.parametrize("statement", SAVES)
def test_a_save_keeps_a_number_that_was_given_while_it_waited(db, statement):
    db.sql(f"""{PLAIN};
        SELECT serialgrain.add_gapless('invoice', 'number', condition => 'NEW.total > 0');
        {ISSUE}""")
    poster, saver = db.connect(), db.connect()
    poster.execute("BEGIN; UPDATE invoice SET total = 1")
    waiting = in_background(saver.execute, SAVES[statement].format("NULL"))
    db.wait_until_blocked(saver)
    poster.execute("COMMIT")
    waiting.result()
    assert db.sql(STATE) == [(2, 1)]


def test_each_of_two_numbers_is_kept_and_returned(db):
    db.sql(f"{TABLES['with two numbers']}; INSERT INTO invoice (id) VALUES (1), (2)")
    assert db.sql("UPDATE invoice SET (number, entry) = (SELECT NULL::int, NULL::int)"
                  " RETURNING number, entry") == [(1, 1), (2, 2)]


def test_a_row_that_moves_to_another_partition_takes_its_number_along(db):
    db.sql(f"{PARTITIONED}; {ADD.format('invoice', False)}; {ISSUE}")
    db.sql("UPDATE invoice SET id = 0, number = NULL")
    assert db.sql("SELECT number FROM unused") == [(1,)]


def test_a_plan_that_is_run_again_keeps_numbers_after_pruning(db):
    db.sql(f"{TABLES['partitioned']}; INSERT INTO invoice (id) VALUES (0), (1)")
    session = db.connect(options="-c plan_cache_mode=force_generic_plan")
    session.execute("PREPARE save AS UPDATE invoice SET number = NULL WHERE id = $1"
                    " RETURNING number")
    assert [session.execute(f"EXECUTE save({row})").fetchone()[0] for row in (1, 0, 1)] == [2, 1, 2]


@pytest.mark.parametrize("switch", ["ALTER TABLE invoice DISABLE TRIGGER USER",
                                    "SET session_replication_role = replica"])
def test_a_trigger_that_is_switched_off_keeps_nothing(db, switch):
    db.sql(f"{TABLES['protected']}; {ISSUE}")
    db.sql(f"{switch}; UPDATE invoice SET number = NULL")
    assert db.sql(STATE) == [(0, None)]


def test_the_tables_own_trigger_still_fires(db):
    db.sql(f"""{TABLES['protected']}; {ISSUE};
        CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN NEW.total := 7; RETURN NEW; END'""")
    db.sql("""CREATE TRIGGER touch BEFORE UPDATE ON invoice
                  FOR EACH ROW EXECUTE FUNCTION touch('number');
              UPDATE invoice SET number = NULL""")
    assert db.sql(STATE) == [(7, 1)]


def test_a_save_that_does_change_the_key_waits_for_a_new_line(db):
    db.sql(f"{TABLES['unprotected']}; {ISSUE}")
    saver, _ = two_who_have_added_a_line(db)
    with raises_sqlstate("55P03"):
        saver.execute(f"SET lock_timeout = '10ms'; {SAVES['UPDATE'].format(5)}")
