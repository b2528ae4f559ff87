"""A worker in trouble stays small, quiet and out of other databases' way."""

import re
import time

import psycopg

from harness import raises_sqlstate, wait_until
from support import (
    draw, in_background, make_busy, paused, reserved, value, wait_for_wait, worker_pid,
)

PATIENT = {"options": "-c serialgrain.wait_timeout=4min"}
IMPATIENT = {"options": "-c serialgrain.wait_timeout=100ms"}


def transaction_ids_used(db):
    return int(db.value("SELECT pg_snapshot_xmax(pg_current_snapshot())::text"))


def lasting_memory(db):
    """The bytes in use in the worker's TopMemoryContext."""
    start = len(db.server.log())
    db.sql("SELECT pg_log_backend_memory_contexts(%s)", [worker_pid(db)])
    line = wait_until(lambda: re.search(r"TopMemoryContext: .*; (\d+) used",
                                        db.server.log()[start:]))
    return int(line[1])


def test_failing_writes_back_off_and_leak_nothing(start_server):
    db = start_server({"autovacuum": False}).create_database("shop")
    db.sql("CREATE INDEX poison ON serialgrain.counters ((1 / (length(name) - 5)))")
    draw(db)
    callers = [db.connect(**PATIENT) for _ in range(40)]
    first_id, began = transaction_ids_used(db), time.monotonic()
    answers = [in_background(value, caller, f"SELECT serial_next('bad{index:02}')")
               for index, caller in enumerate(callers)]

    wait_until(lambda: transaction_ids_used(db) > first_id + 40)
    memory, later_id = lasting_memory(db), transaction_ids_used(db)
    wait_until(lambda: transaction_ids_used(db) > later_id + 120)
    assert lasting_memory(db) - memory < 4096

    # Each name is tried six times in its first second, and then once a second.
    wait_until(lambda: time.monotonic() > began + 2)
    assert transaction_ids_used(db) - first_id < 40 * (8 + time.monotonic() - began)
    db.sql("DROP INDEX serialgrain.poison")
    assert [answer.result() for answer in answers] == [1] * 40


def test_workers_that_cannot_settle_make_room_and_their_skips_are_recorded(start_server):
    server = start_server({"serialgrain.max_workers": 2, "serialgrain.settle_after": "1h"})
    *stuck, latecomer = [server.create_database(f"db{index}") for index in range(3)]
    lockers = [db.connect(autocommit=False) for db in stuck]
    for db, locker in zip(stuck, lockers):
        make_busy(db, count=100)
        locker.execute("UPDATE serialgrain.counters SET used_at = now()")

    assert value(latecomer.connect(options="-c serialgrain.wait_timeout=30s"),
                 "SELECT serial_next('a')") == 1

    for locker in lockers:
        locker.rollback()
    following = [draw(db) for db in stuck]
    assert min(following) >= 101 and max(following) > 101
    for db, number in zip(stuck, following):
        assert db.sql("SELECT through FROM serialgrain.skips WHERE after <= 100") == (
            [(number - 1,)] if number > 101 else [])


def test_a_backend_that_is_stopped_in_a_draw_hangs_nobody(start_server):
    db = start_server().create_database("shop")
    bulk, prober = db.connect(), db.connect(**IMPATIENT)
    drawing = in_background(bulk.execute, "SELECT count(serial_next('a'))"
                                          " FROM (SELECT generate_series(1, 1e15::bigint)) AS i")
    wait_until(lambda: db.value("SELECT serialgrain.peek('a') > 100000"))

    def was_stopped_with_the_lock():
        with paused(bulk.info.backend_pid):
            error = in_background(prober.execute, "SELECT serial_next('a')").exception(timeout=30)
            if error is None or "stopped in the middle" not in error.diag.message_detail:
                return False

            assert error.sqlstate == "55P03"
            for query in ("serial_next('a')", "serialgrain.reset('a')", "serialgrain.peek('a')",
                          "* FROM serialgrain.status"):
                with raises_sqlstate("55P03"):
                    prober.execute(f"SELECT {query}")
                with raises_sqlstate("57014"):
                    db.connect(**PATIENT).execute(f"SET statement_timeout = 50; SELECT {query}")

            # The sweep passes the stopped actor on its way to settling this one.
            assert draw(db, "b", 1000) == 1000
            wait_until(lambda: reserved(db, "b") == 1000)
            return True

    wait_until(was_stopped_with_the_lock, timeout=120)
    assert draw(db) > 100_000
    bulk.cancel()
    assert isinstance(drawing.exception(), psycopg.errors.QueryCanceled)


def test_the_worker_finds_a_library_that_is_not_on_the_library_path(start_server):
    server = start_server({"shared_preload_libraries": "$libdir/serialgrain",
                           "dynamic_library_path": "/nowhere"})
    # From PostgreSQL 18 on, sessions need the path to find any extension's functions.
    server.sql("ALTER ROLE postgres SET dynamic_library_path = '$libdir'")
    assert draw(server.create_database("shop")) == 1
    assert "could not access file" not in server.log()


def test_a_worker_that_cannot_connect_is_not_restarted_in_a_tight_loop(start_server):
    server = start_server()
    db = server.create_database("shop")
    caller = db.connect(**PATIENT)
    set_limit = "UPDATE pg_database SET datconnlimit = %s WHERE datname = 'shop'"
    server.sql(set_limit, [-2])  # as an interrupted DROP DATABASE leaves it

    began = time.monotonic()
    answer = in_background(value, caller, "SELECT serial_next('a')")
    wait_for_wait(server, caller)
    wait_until(lambda: server.log().count("FATAL") >= 3 and time.monotonic() > began + 1)
    assert server.log().count("FATAL") <= 1 + 5 * (time.monotonic() - began)

    server.sql(set_limit, [-1])
    assert answer.result() == 1


def test_databases_that_take_turns_on_the_spare_worker_are_all_served(start_server):
    server = start_server({"max_worker_processes": 2})
    databases = [server.create_database(f"db{index}") for index in range(3)]
    for turn in (1, 2, 3):
        assert [draw(db) for db in databases] == [turn] * 3
