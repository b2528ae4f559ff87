"""A worker that is terminated, locked out or failing."""

import pytest

from harness import raises_sqlstate, wait_until
from support import (
    Load, assert_one_to_n, draw, in_background, make_busy, paused, reserved, value, wait_for_wait,
    worker_pid,
)

IMPATIENT = {"options": "-c serialgrain.wait_timeout=500ms"}


def named(event, connection):
    return event if connection.info.server_version >= 170000 else "Extension"


@pytest.mark.parametrize("signal", ["pg_terminate_backend", "pg_cancel_backend"])
def test_signalled_again_and_again_it_loses_and_skips_nothing(db, signal):
    with Load(db, "SELECT serial_next('a')") as load:
        for _ in range(25):
            db.sql(f"SELECT {signal}(%s)", [wait_until(lambda: worker_pid(db))])
            load.progress()
    assert_one_to_n([*load.numbers, draw(db)])


@pytest.mark.parametrize("lock", [
    "SELECT FROM serialgrain.counters WHERE name = 'a' FOR UPDATE",
    "SELECT FROM serialgrain.counters WHERE name = 'a' FOR SHARE",
    "DELETE FROM serialgrain.counters WHERE name = 'a'",
    "INSERT INTO serialgrain.counters VALUES ('new', 70)",
])
def test_a_locked_row_holds_up_no_other_name(db, lock):
    name, next_number = ("new", 1) if "new" in lock else ("a", 2)
    draw(db)
    locker = db.connect(autocommit=False)
    locker.execute(lock)

    patient = db.connect()
    answer = in_background(value, patient, "SELECT serial_next(%s)", [name])
    wait_for_wait(db, patient)
    assert db.value("SELECT sum(serial_next(i::text)) FROM generate_series(1, 1000) AS i") == 1000
    with raises_sqlstate("55P03") as error:
        db.connect(**IMPATIENT).execute("SELECT serial_next(%s)", [name])
    assert "its row" in error.diag.message_detail

    locker.rollback()
    assert answer.result() == next_number


def test_a_locked_table_gives_55P03_and_takes_no_number(db):
    draw(db)
    locker = db.connect(autocommit=False)
    locker.execute("LOCK serialgrain.counters")
    for call in ("serial_next('a')", "serial_next('b')", "serialgrain.advance('a', 50)"):
        with raises_sqlstate("55P03") as error:
            db.connect(**IMPATIENT).execute(f"SELECT {call}")
        assert "locked the table" in error.diag.message_detail
        assert "pg_locks" in error.diag.message_hint
    locker.rollback()
    assert (draw(db, "a"), draw(db, "b")) == (2, 1)


@pytest.mark.parametrize("signal, message", [("pg_cancel_backend", "canceling statement"),
                                             ("pg_terminate_backend", "terminating connection")])
def test_a_wait_can_be_ended_and_leaves_the_queue_whole(db, signal, message):
    locker = db.connect(autocommit=False)
    locker.execute("LOCK serialgrain.counters")
    queue = []
    for _ in range(3):
        connection = db.connect()
        queue.append((connection, in_background(value, connection, "SELECT serial_next('a')")))
        wait_for_wait(db, connection)

    db.sql(f"SELECT {signal}(%s)", [queue[1][0].info.backend_pid])
    assert message in str(queue[1][1].exception())
    locker.rollback()
    assert_one_to_n([queue[0][1].result(), queue[2][1].result()])


def test_a_stuck_worker_gives_55P03_and_a_named_wait(db):
    draw(db)
    connection = db.connect()
    with paused(worker_pid(db)):
        with raises_sqlstate("55P03") as error:
            db.connect(**IMPATIENT).execute("SELECT serial_next('a')")
        answer = in_background(value, connection, "SELECT serial_next('a')")
        event = wait_for_wait(db, connection)
    assert "did not answer" in error.diag.message_detail
    assert event == named("SerialgrainLease", connection)
    assert answer.result() == 2


def test_with_no_worker_to_be_had_the_error_says_so(start_server):
    server = start_server({"serialgrain.max_workers": 1})
    first, second = server.create_database("first"), server.create_database("second")
    draw(first)
    with paused(worker_pid(first)), raises_sqlstate("55P03") as error:
        second.connect(**IMPATIENT).execute("SELECT serial_next('a')")
    assert "serialgrain.max_workers" in error.diag.message_hint
    assert draw(second) == 1


def test_the_other_waits_have_names(start_server):
    server = start_server({"serialgrain.max_workers": 1})
    first, second = server.create_database("first"), server.create_database("second")
    draw(first)
    caller, dropper, worker = second.connect(), server.connect(), worker_pid(first)
    wait_until(lambda: named("SerialgrainWorkerMain", caller) == server.value(
        "SELECT wait_event FROM pg_stat_activity WHERE pid = %s", [worker]))

    with paused(worker):
        answer = in_background(value, caller, "SELECT serial_next('a')")
        assert wait_for_wait(second, caller) == named("SerialgrainVacancy", caller)
        drop = in_background(dropper.execute, "DROP DATABASE first")
        assert wait_for_wait(second, dropper) == named("SerialgrainWorkerExit", caller)
    drop.result()
    assert answer.result() == 1


def test_a_worker_that_is_slow_to_leave_holds_up_no_other_database(start_server):
    server = start_server({"serialgrain.max_workers": 2})
    stuck, idle, waiting = [server.create_database(f"db{index}") for index in range(3)]
    draw(stuck)
    with paused(worker_pid(stuck)):
        draw(idle)
        assert draw(waiting) == 1


def test_a_worker_that_cannot_settle_keeps_its_slot(start_server):
    server = start_server({"serialgrain.max_workers": 2, "serialgrain.settle_after": "1h"})
    stuck, *others = [server.create_database(f"db{index}") for index in range(3)]
    draw(stuck, count=100)
    locker = stuck.connect(autocommit=False)
    locker.execute("SELECT FROM serialgrain.counters FOR UPDATE")
    for turn in (1, 2, 3):
        assert [draw(other) for other in others] == [turn, turn]
    locker.rollback()
    assert draw(stuck) == 101


def test_a_failure_that_repeats_is_logged_once_and_spares_other_names(start_server):
    db = start_server().create_database("failing")
    db.sql("CREATE INDEX poison ON serialgrain.counters ((1 / (length(name) - 3)))")
    with Load(db, "SELECT serialgrain.reset('fine')", clients=2):
        for _ in range(2):
            with raises_sqlstate("55P03") as error:
                db.connect(**IMPATIENT).execute("SELECT serial_next('bad')")

    assert "last_error" in error.diag.message_hint
    assert db.value("SELECT last_error FROM serialgrain.workers") == "division by zero"
    assert db.server.log().count("division by zero") == 1
    db.sql("DROP INDEX serialgrain.poison")
    assert draw(db, "bad") == 1


def test_a_locked_catalog_costs_no_lease(start_server):
    db = start_server({"serialgrain.settle_after": "1h"}).create_database("shop")
    last, worker, locker = make_busy(db), worker_pid(db), db.connect()

    # A change to the store's options makes the idle worker look it up again, in pg_depend.
    with paused(worker):
        locker.execute("ALTER TABLE serialgrain.counters SET (fillfactor = 60)")
        locker.execute("BEGIN; LOCK pg_depend")
    wait_until(lambda: "lock timeout" in db.server.log())
    locker.execute("COMMIT")

    assert db.value("SELECT serialgrain.advance('a', 0)") == last
    assert worker_pid(db) == worker


def test_maintenance_of_the_store_skips_nothing(db):
    with Load(db, "SELECT serial_next('a')", clients=2) as load:
        for command in ("VACUUM (FREEZE, ANALYZE)", "VACUUM FULL", "REINDEX TABLE",
                        "REINDEX TABLE CONCURRENTLY"):
            db.sql(f"{command} serialgrain.counters")
            load.progress()
    assert_one_to_n(load.numbers)
    wait_until(lambda: reserved(db) == len(load.numbers))
