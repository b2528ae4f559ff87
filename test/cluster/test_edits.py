"""Writes to the store by others than the worker."""

import pytest

from harness import raises_sqlstate, run_concurrently
from support import (
    LAZY_WAL, Load, assert_one_to_n, draw, in_background, value, wait_for_wait,
)

RAISE = "UPDATE serialgrain.counters SET reserved = 5000000 WHERE name = 'a'"


@pytest.fixture
def leased(start_server):
    server = start_server({"serialgrain.settle_after": "1h", "max_prepared_transactions": 1})
    db = server.create_database("edits")
    assert draw(db, count=1000) == 1000
    return db


@pytest.mark.parametrize("setup", [
    "SELECT",
    "SET session_replication_role = replica",
    "ALTER TABLE serialgrain.counters DISABLE TRIGGER guard_rows",
])
def test_a_committed_write_reaches_a_statement_that_is_running(leased, setup):
    editor = leased.connect()
    editor.execute(setup)
    reader = leased.connect(autocommit=False)
    reader.execute("DECLARE numbers CURSOR FOR SELECT serial_next('a') FROM generate_series(1, 2)")
    assert value(reader, "FETCH numbers") == 1001
    editor.execute(RAISE)
    assert value(reader, "FETCH numbers") == 5_000_001


@pytest.mark.parametrize("ending, expected", [("COMMIT", 5_000_001), ("ROLLBACK", 1001)])
def test_a_prepared_write_holds_its_counter_until_it_is_decided(leased, ending, expected):
    leased.sql(f"BEGIN; {RAISE}; PREPARE TRANSACTION 'edit'")
    connection = leased.connect()
    answer = in_background(value, connection, "SELECT serial_next('a')")
    wait_for_wait(leased, connection)
    assert draw(leased, "other") == 1
    leased.sql(f"{ending} PREPARED 'edit'")
    assert answer.result() == expected


def test_a_stream_of_writes_to_other_rows_neither_starves_nor_skips(db):
    imports = "INSERT INTO serialgrain.counters VALUES (gen_random_uuid(), 1) RETURNING reserved"
    with Load(db, imports, clients=2), Load(db, "SELECT serial_next('a')") as load:
        load.progress(1000)
    assert_one_to_n(load.numbers)


def test_transactions_that_lock_the_store_take_turns_with_the_worker(db):
    numbers = []
    connection = db.connect(autocommit=False)
    with Load(db, "SELECT serial_next('a')") as load:
        for _ in range(30):
            connection.execute("LOCK serialgrain.counters")
            numbers.append(value(connection, "SELECT serial_next('a')"))
            connection.commit()
            load.progress(20)
    numbers += load.numbers
    assert len(set(numbers)) == len(numbers)


@pytest.mark.parametrize("table", ["counters", "gapless_counters"])
def test_a_trigger_that_would_miss_writes_is_refused(db, table):
    # pg_repack logs changes in this way while it copies a table, and then swaps the copy in.
    db.sql("CREATE FUNCTION log() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'")
    with raises_sqlstate("0A000") as error:
        db.sql(f"CREATE TRIGGER log AFTER INSERT OR UPDATE OR DELETE ON serialgrain.{table}"
               " FOR EACH ROW EXECUTE FUNCTION log()")
    assert "--exclude-extension" in error.diag.message_hint
    db.sql(f'CREATE TABLE notes (name text COLLATE "C" REFERENCES serialgrain.{table})')


def test_a_peek_that_meets_drop_extension_says_so(db):
    dropper, reader = db.connect(autocommit=False), db.connect()
    dropper.execute("DROP EXTENSION serialgrain")
    answer = in_background(value, reader, "SELECT serialgrain.peek('a')")
    db.wait_until_blocked(reader)
    dropper.commit()
    with raises_sqlstate("42P01"):
        answer.result()


def test_advance_imports_a_table_and_survives_a_crash(start_server):
    db = start_server({**LAZY_WAL, "serialgrain.max_actors": 256}).create_database("adopt")
    db.sql("CREATE TABLE old_counters AS"
           " SELECT 'name' || i AS name, i * 10 AS number FROM generate_series(1, 5000) AS i")
    db.sql("SELECT serialgrain.advance(name, number) FROM old_counters")
    db.server.crash()
    assert db.value("SELECT bool_and(serial_next(name) = number + 1) FROM old_counters")


def test_advance_races_safely_with_draws(db):
    def advance(client):
        with db.connect() as connection:
            for step in range(1, 100):
                target = step * 50
                position = value(connection, "SELECT serialgrain.advance('a', %s)", [target])
                assert target <= position < value(connection, "SELECT serial_next('a')")

    with Load(db, "SELECT serial_next('a')") as load:
        run_concurrently(2, advance)
    assert len(set(load.numbers)) == len(load.numbers)
