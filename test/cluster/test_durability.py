"""No committed number comes again after a crash, and a quiet counter skips none."""

import time

import pytest

from support import (
    LAZY_WAL, ORDERS, PLACE_ORDER, Load, assert_one_to_n, draw, kill_and_recover, reserved, value,
    worker_pid,
)


def bare_select(db, connection):
    return value(connection, "SELECT serial_next('a')")


def insert_into(table):
    def caller(db, connection):
        return value(connection, f"INSERT INTO {table} VALUES (serial_next('a')) RETURNING no")

    return caller


def xid_without_wal(db, connection):
    return value(connection, "SELECT serial_next('a'), pg_current_xact_id()")


def on_a_lease_of_an_open_transaction(db, connection):
    db.connect(autocommit=False).execute("SELECT serial_next('a') FROM generate_series(1, 100)")
    return bare_select(db, connection)


def in_a_savepoint_rolled_back(db, connection):
    with connection.transaction():
        with connection.transaction(force_rollback=True):
            return bare_select(db, connection)


def kept_through_a_rollback(db, connection):
    connection.execute("CREATE PROCEDURE keep(OUT number bigint) LANGUAGE plpgsql"
                       " AS $$ BEGIN number := serial_next('a'); ROLLBACK; END $$")
    return value(connection, "CALL keep(NULL)")


def batch(db, connection):
    return value(connection, "SELECT max(n) FROM serial_next_batch('a', 50) AS n")


def advance(db, connection):
    return value(connection, "SELECT serialgrain.advance('a', serialgrain.peek('a') + 50)")


CALLERS = {
    "bare select": bare_select,
    "logged insert": insert_into("logged"),
    "unlogged insert": insert_into("unlogged"),
    "temporary insert": insert_into("temporary"),
    "xid without wal": xid_without_wal,
    "another's lease": on_a_lease_of_an_open_transaction,
    "savepoint": in_a_savepoint_rolled_back,
    "rollback in a procedure": kept_through_a_rollback,
    "batch": batch,
    "advance": advance,
}


def crash(db, how, connection):
    if how == "immediate stop":
        db.server.crash()
    else:
        kill_and_recover(db.server, connection.info.backend_pid)


@pytest.fixture(params=["immediate stop", "killed backend"])
def how(request):
    return request.param


@pytest.fixture
def lazy_db(start_server):
    return start_server(LAZY_WAL).create_database("durable")


@pytest.mark.parametrize("caller", CALLERS)
def test_a_committed_number_survives(lazy_db, how, caller):
    lazy_db.sql("CREATE TABLE logged (no bigint); CREATE UNLOGGED TABLE unlogged (no bigint)")
    connection = lazy_db.connect()
    connection.execute("CREATE TEMPORARY TABLE temporary (no bigint)")
    draw(lazy_db)
    lazy_db.sql("CHECKPOINT")

    number = CALLERS[caller](lazy_db, connection)
    crash(lazy_db, how, connection)
    assert draw(lazy_db) > number


@pytest.mark.parametrize("query", [PLACE_ORDER, "SELECT serial_next('orders')"])
def test_nothing_repeats_through_crashes_under_load(lazy_db, how, query):
    lazy_db.sql(ORDERS)
    numbers = []
    for _ in range(3):
        with Load(lazy_db, query, until_disconnected=True) as load:
            crash(lazy_db, how, lazy_db.connect())
        assert min(load.numbers) > max(numbers, default=0)
        numbers += load.numbers
    assert len(set(numbers)) == len(numbers)


def test_a_killed_worker_repeats_nothing(lazy_db):
    last = draw(lazy_db, count=1000)
    kill_and_recover(lazy_db.server, worker_pid(lazy_db))
    assert draw(lazy_db) > last


@pytest.mark.parametrize("mode", ["fast", "smart"])
def test_a_clean_restart_skips_nothing(start_server, mode):
    db = start_server({"serialgrain.settle_after": "1h"}).create_database("restart")
    sweep = "SELECT serial_next(i::text) FROM generate_series(1, 2000) AS i, generate_series(1, 5)"
    db.sql(sweep)
    assert reserved(db, "1") > 5
    db.server.restart(mode)
    assert db.sql("SELECT DISTINCT reserved FROM serialgrain.counters") == [(5,)]
    assert draw(db, "1") == 6


def test_a_restart_under_load_skips_only_unused_draws(lazy_db):
    with Load(lazy_db, "SELECT serial_next('a')", clients=4, until_disconnected=True) as load:
        lazy_db.server.restart()
    assert max(load.numbers) < draw(lazy_db) <= len(load.numbers) + 4 + 1


def test_a_quiet_counter_skips_nothing_in_a_crash(lazy_db):
    assert draw(lazy_db, count=10_000) == 10_000
    time.sleep(3)  # the promise itself; polling could flush the WAL on the worker's behalf
    lazy_db.server.crash()
    assert draw(lazy_db) == 10_001


def test_two_phase_commit_keeps_its_numbers(start_server):
    db = start_server({**LAZY_WAL, "max_prepared_transactions": 2}).create_database("prepared")
    connection = db.connect()
    connection.execute("BEGIN")
    numbers = [bare_select(db, connection)]
    connection.execute("PREPARE TRANSACTION 'drawing'")
    db.server.crash()
    db.sql("COMMIT PREPARED 'drawing'")

    # In direct mode, the position is written by the transaction itself.
    connection = db.connect()
    connection.execute("BEGIN; LOCK serialgrain.counters")
    numbers.append(bare_select(db, connection))
    connection.execute("PREPARE TRANSACTION 'locking'")
    db.server.crash()
    db.sql("COMMIT PREPARED 'locking'")
    assert_one_to_n([*numbers, draw(db)])


def test_reset_and_forget_survive_a_crash(lazy_db):
    draw(lazy_db, "a", 100), draw(lazy_db, "b", 100)
    lazy_db.sql("CHECKPOINT")
    lazy_db.sql("SELECT serialgrain.reset('a', 5), serialgrain.forget('b')")
    lazy_db.server.crash()
    assert (draw(lazy_db, "a"), draw(lazy_db, "b")) == (6, 1)


def test_single_user_mode_draws_without_a_worker(lazy_db):
    draw(lazy_db, count=10)
    lazy_db.server.stop()
    output = lazy_db.server.run("postgres", "--single", "-D", lazy_db.server.data_dir, "durable",
                                input="SELECT serial_next('a')\n", as_server=True).stdout
    assert 'serial_next = "11"' in output
    lazy_db.server.start()
    assert draw(lazy_db) == 12
