"""A transaction removes the highest rows, starts their lost counter, and is rolled back."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from numbered_tables import DEFINITIONS, INSERT, insert_rows, lose_counters, numbers
from support import wait_for_wait

PARTITIONS = """
    CREATE TABLE doc (no int DEFAULT serial_next('doc')) PARTITION BY RANGE (no);
    CREATE TABLE low PARTITION OF doc FOR VALUES FROM (1) TO (4);
    CREATE TABLE high PARTITION OF doc DEFAULT"""
SHARED = {
    "serial": """
        CREATE TABLE doc (tenant text, no int UNIQUE);
        CREATE TABLE other (no int UNIQUE);
        SELECT serialgrain.add_serial(name, 'no', series => 'shared')
        FROM unnest('{doc, other}'::regclass[]) AS name""",
    "default": f"{DEFINITIONS['default']}; CREATE TABLE other (LIKE doc INCLUDING DEFAULTS)",
}
LIFT = "SET serialgrain.protect = off"
REMOVALS = ["DELETE FROM doc", "DELETE FROM doc WHERE no > 2", "TRUNCATE doc",
            "UPDATE doc SET tenant = 'b', no = -no", "LOCK TABLE doc; DELETE FROM doc"]


def five_rows_and_no_counter(db, kind, definition=None):
    db.sql(definition or DEFINITIONS[kind])
    insert_rows(db, 5)
    lose_counters(db, kind)


def assert_goes_on(db, session):
    session.execute(INSERT)
    assert numbers(db)[:5] == [1, 2, 3, 4, 5] and numbers(db)[5] > 5


@pytest.mark.parametrize("kind", DEFINITIONS)
@pytest.mark.parametrize("removal", REMOVALS)
@pytest.mark.parametrize("begin, end", [("BEGIN", "ROLLBACK"),
                                        ("BEGIN; SAVEPOINT s", "ROLLBACK TO s")],
                         ids=["transaction", "savepoint"])
def test_the_counter_is_not_left_below_the_rows(db, kind, removal, begin, end):
    five_rows_and_no_counter(db, kind)
    with db.connect() as session:
        session.execute(LIFT)
        session.execute(f"{begin}; {removal}; {INSERT}; {INSERT}; SELECT serial_gapless_now()")
        session.execute(f"{end}; {INSERT}; COMMIT")
        assert_goes_on(db, session)
    assert len(set(numbers(db))) == 7


@pytest.mark.parametrize("removal", [
    "TRUNCATE high", "DROP TABLE high",
    "ALTER TABLE doc DETACH PARTITION high; ALTER TABLE high ALTER no DROP DEFAULT"])
def test_nor_below_a_partition(db, removal):
    five_rows_and_no_counter(db, "default", PARTITIONS)
    with db.connect() as session:
        session.execute(f"BEGIN; {removal}; SELECT serial_next('doc'); ROLLBACK")
        assert_goes_on(db, session)


@pytest.mark.parametrize("kind", ["serial", "default"])
def test_nor_below_a_table_that_was_replaced(db, kind):
    five_rows_and_no_counter(db, kind)
    with db.connect() as session:
        session.execute(f"BEGIN; DROP TABLE doc; {DEFINITIONS[kind]}; {INSERT}; ROLLBACK")
        assert_goes_on(db, session)


@pytest.mark.parametrize("kind, departure", [
    ("serial", "DROP TABLE doc"),
    ("serial", "SELECT serialgrain.drop_serial('doc', 'no')"),
    ("serial", """CREATE OR REPLACE TRIGGER zz_serial_no BEFORE UPDATE ON doc FOR EACH ROW
                  EXECUTE FUNCTION suppress_redundant_updates_trigger()"""),
    ("default", "DROP TABLE doc"),
    ("default", "ALTER TABLE doc SET UNLOGGED"),
    ("default", "ALTER TABLE doc DROP no"),
    ("default", "ALTER TABLE doc ALTER no DROP DEFAULT"),
    ("default", "ALTER TABLE doc ALTER no SET DEFAULT 0"),
])
@pytest.mark.parametrize("begin, end", [("BEGIN", "ROLLBACK"),
                                        ("BEGIN; SAVEPOINT s", "ROLLBACK TO s; COMMIT")],
                         ids=["transaction", "savepoint"])
def test_nor_below_a_table_that_left_a_shared_counter(db, kind, departure, begin, end):
    five_rows_and_no_counter(db, kind, SHARED[kind])
    with db.connect() as session:
        session.execute(f"{begin}; {departure}; INSERT INTO other DEFAULT VALUES; {end}")
        assert session.execute("INSERT INTO other DEFAULT VALUES RETURNING no").fetchone() == (6,)


def test_nor_below_the_only_table_of_a_name(db):
    five_rows_and_no_counter(db, "default")
    with db.connect() as session:
        session.execute("BEGIN; DROP TABLE doc; SELECT serial_next('another')")
        session.execute("SELECT serial_next('doc'); ROLLBACK")
        assert_goes_on(db, session)


def test_a_dropped_table_holds_up_no_other_name(db):
    five_rows_and_no_counter(db, "default")
    with db.connect() as session:
        session.execute("BEGIN; DROP TABLE doc; SELECT serial_next('another')")
        assert db.value("SELECT serial_next('another')") == 2


@pytest.mark.parametrize("kind", SHARED)
def test_nor_its_own_once_the_drop_is_undone(db, kind):
    five_rows_and_no_counter(db, kind, SHARED[kind])
    with db.connect() as session:
        session.execute(f"BEGIN; SAVEPOINT s; DROP TABLE doc; ROLLBACK TO s; {INSERT}")
        db.sql(INSERT)
        session.execute("COMMIT")
    assert numbers(db) == [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize("kind", SHARED)
@pytest.mark.parametrize("removal", ["DROP TABLE doc", "TRUNCATE doc", "DELETE FROM doc"])
@pytest.mark.parametrize("end", ["COMMIT", "SELECT"], ids=["later", "in the same transaction"])
def test_no_counter_is_left_low_if_the_store_was_locked_first(db, kind, removal, end):
    five_rows_and_no_counter(db, kind, SHARED[kind])
    with db.connect() as session:
        session.execute(f"BEGIN; LOCK TABLE serialgrain.counters; SAVEPOINT s; {removal}")
        session.execute(f"INSERT INTO other DEFAULT VALUES; ROLLBACK TO s; {end}")
        assert session.execute("INSERT INTO other DEFAULT VALUES RETURNING no").fetchone() == (6,)


def test_nor_if_a_function_catches_the_failure(db):
    five_rows_and_no_counter(db, "serial", SHARED["serial"])
    db.sql("""ALTER TABLE other ADD CHECK (no > 1);
        CREATE FUNCTION attempt() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
            LOCK TABLE serialgrain.counters;
            BEGIN
                DELETE FROM doc; INSERT INTO other DEFAULT VALUES;
            EXCEPTION WHEN check_violation THEN NULL;
            END;
        END $$""")
    db.sql("SELECT attempt()")
    assert db.value("INSERT INTO other DEFAULT VALUES RETURNING no") == 6


def test_nor_if_the_counter_is_then_renamed(db):
    five_rows_and_no_counter(db, "default", SHARED["default"])
    db.sql("""BEGIN; LOCK TABLE serialgrain.counters;
        SAVEPOINT s; DELETE FROM doc; INSERT INTO other DEFAULT VALUES; ROLLBACK TO s;
        SELECT serialgrain.rename('doc', 'new'); COMMIT""")
    assert db.value("SELECT serial_next('new')") == 6


@pytest.mark.parametrize("end", ["COMMIT", "SELECT"], ids=["later", "in the same transaction"])
@pytest.mark.parametrize("between", ["", "SELECT serial_next('doc');"], ids=["", "with a draw"])
def test_nor_if_its_tables_take_the_new_name_first(db, between, end):
    five_rows_and_no_counter(db, "default", SHARED["default"])
    with db.connect() as session:
        session.execute(f"""BEGIN; LOCK TABLE serialgrain.counters;
            SAVEPOINT s; DELETE FROM doc; INSERT INTO other DEFAULT VALUES; ROLLBACK TO s;
            ALTER TABLE doc ALTER no SET DEFAULT serial_next('new');
            ALTER TABLE other ALTER no SET DEFAULT serial_next('new'); {between}
            SELECT serialgrain.rename('doc', 'new'); {end}""")
        assert session.execute("INSERT INTO other DEFAULT VALUES RETURNING no").fetchone() == (6,)


def test_nor_if_another_counter_is_merged_into_it(db):
    db.sql("""CREATE TABLE doc (tenant text, no int, UNIQUE (tenant, no));
        SELECT serialgrain.add_serial('doc', 'no', scope => 'tenant');
        INSERT INTO doc SELECT 'b' FROM generate_series(1, 5)""")
    lose_counters(db, "serial")
    db.sql("INSERT INTO doc VALUES ('a')")
    db.sql("""BEGIN; LOCK TABLE serialgrain.counters;
        SAVEPOINT s; DELETE FROM doc; INSERT INTO doc VALUES ('b'); ROLLBACK TO s;
        SELECT serialgrain.rename_scope('a', 'b', 'doc'); COMMIT""")
    assert db.value("INSERT INTO doc VALUES ('b') RETURNING no") == 6


@pytest.mark.parametrize("end", ["COMMIT", "SELECT"], ids=["later", "in the same transaction"])
def test_nor_if_the_store_is_then_locked(db, end):
    five_rows_and_no_counter(db, "default")
    with db.connect() as session:
        session.execute(f"BEGIN; SAVEPOINT s; TRUNCATE doc; {INSERT}; ROLLBACK TO s")
        session.execute(f"LOCK TABLE serialgrain.counters; {end}")
        session.execute(f"{INSERT}; COMMIT")
    assert numbers(db) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("end, number", [("RELEASE s", 1), ("ROLLBACK TO s", 3)])
def test_deleting_the_new_counter_takes_it_back_unless_that_is_undone(db, end, number):
    with db.connect() as session:
        session.execute(f"BEGIN; {DEFINITIONS['default']}; {INSERT}; {INSERT}; DELETE FROM doc")
        session.execute("SAVEPOINT s; DELETE FROM serialgrain.counters")
        session.execute(f"SELECT serialgrain.peek('doc'); {end}; {INSERT}; COMMIT")
    assert numbers(db) == [number]


@pytest.mark.parametrize("kind", ["serial", "default"])
@pytest.mark.parametrize("end, expected", [("COMMIT", [1, 2, 3]), ("ROLLBACK", [1, 2, 3, 4, 5, 6])])
def test_a_writer_that_waits_for_the_truncate_follows_its_outcome(db, kind, end, expected):
    five_rows_and_no_counter(db, kind)
    with ThreadPoolExecutor() as pool, db.connect() as writer, db.connect() as session:
        session.execute(f"BEGIN; TRUNCATE doc; {INSERT}; {INSERT}")
        waiting = pool.submit(writer.execute, INSERT)
        db.wait_until_blocked(writer)
        session.execute(end)
        waiting.result()
    assert numbers(db) == expected


def test_a_truncate_that_loses_the_race_to_create_the_counter_tries_again(db):
    five_rows_and_no_counter(db, "default", SHARED["default"])
    with ThreadPoolExecutor() as pool, db.connect() as session, db.connect() as rival:
        rival.execute("BEGIN; LOCK other")
        drawing = pool.submit(session.execute, f"BEGIN; TRUNCATE doc; {INSERT}; ROLLBACK")
        db.wait_until_blocked(session)
        with db.connect() as winner:
            winner.execute("BEGIN; INSERT INTO serialgrain.counters VALUES ('doc', 5)")
            rival.execute("ROLLBACK")
            wait_for_wait(db, session)
            winner.execute("ROLLBACK")
        drawing.result()
        assert_goes_on(db, session)


def test_a_delete_holds_up_no_other_draw(db):
    five_rows_and_no_counter(db, "serial")
    with db.connect() as session:
        session.execute(f"BEGIN; DELETE FROM doc; {INSERT}")
        db.sql(f"SET lock_timeout = '20s'; {INSERT}")
        session.execute("COMMIT")
    assert numbers(db) == [6, 7]


@pytest.mark.parametrize("removal", ["DELETE FROM doc", "TRUNCATE doc"])
def test_a_restart_in_the_same_transaction_begins_at_one(db, removal):
    five_rows_and_no_counter(db, "serial")
    db.sql(f"{removal}; SELECT serialgrain.restart('doc'); {INSERT}")
    db.sql(INSERT)
    assert numbers(db) == [1, 2]


@pytest.mark.parametrize("kind", ["serial", "default"])
def test_so_does_a_counter_that_the_transaction_has_forgotten(db, kind):
    db.sql(DEFINITIONS[kind])
    insert_rows(db, 5)
    db.sql(f"DELETE FROM doc; SELECT serialgrain.forget(name) FROM serialgrain.counters; {INSERT}")
    assert numbers(db) == [1]


@pytest.mark.parametrize("kind", ["serial", "default"])
@pytest.mark.parametrize("end", ["COMMIT", "SELECT"], ids=["later", "in the same transaction"])
def test_a_savepoint_after_the_truncate_gives_no_number_back(db, kind, end):
    five_rows_and_no_counter(db, kind)
    with db.connect() as session:
        session.execute(f"BEGIN; TRUNCATE doc; SAVEPOINT s; {INSERT}; ROLLBACK TO s; {end}")
        session.execute(f"{INSERT}; COMMIT")
    assert numbers(db) == [2]


@pytest.mark.parametrize("kind, restart", [("serial", "restart('doc')"),
                                           ("default", "forget('doc')")])
@pytest.mark.parametrize("end", ["COMMIT", "SELECT"], ids=["later", "in the same transaction"])
def test_unless_the_counter_is_then_restarted(db, kind, restart, end):
    five_rows_and_no_counter(db, kind)
    with db.connect() as session:
        session.execute(f"BEGIN; TRUNCATE doc; SAVEPOINT s; {INSERT}; ROLLBACK TO s")
        session.execute(f"SELECT serialgrain.{restart}; {end}; {INSERT}; COMMIT")
    assert numbers(db) == [1]


@pytest.mark.parametrize("then, number", [("serial", 2), ("gapless", 1)])
def test_a_savepoint_may_take_the_whole_table_back(db, then, number):
    with db.connect() as session:
        session.execute(f"BEGIN; SAVEPOINT s; {DEFINITIONS['serial']}; {INSERT}; ROLLBACK TO s")
        session.execute(f"{DEFINITIONS[then]}; COMMIT")
    db.sql(INSERT)
    assert numbers(db) == [number]


def test_a_renamed_new_counter_that_is_then_deleted_stays_so(db):
    db.sql("""BEGIN; LOCK TABLE serialgrain.counters; SELECT serial_next('a');
        SELECT serialgrain.rename('a', 'b'); DELETE FROM serialgrain.counters; COMMIT""")
    assert db.sql("TABLE serialgrain.counters") == []
