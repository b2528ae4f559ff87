"""A column of add_serial() keeps P1 to P5 of docs/guarantees.md.

Rows could rebuild a counter that a fault has lost, and so hide the fault. Most of these tests
therefore keep no row of the numbers that they draw.
"""

import random

import pytest

from harness import LEVELS, Database, raises_sqlstate, run_concurrently, wait_until
from numbered_tables import DEFINITIONS, INSERT, insert_rows, lose_counters, numbers
from support import (
    LAZY_WAL, Load, assert_one_to_n, in_background, kill_and_recover, paused, reserved, value,
    wait_for_wait, worker_pid,
)

DOC = DEFINITIONS["serial"]
NEXT = f"{INSERT} RETURNING no"
IMPATIENT = {"options": "-c serialgrain.wait_timeout=500ms"}
NEVER_SETTLES = {"serialgrain.settle_after": "1h"}

# Gives its caller a number, and rolls the row back.
NUMBER_ONLY = f"""
    CREATE FUNCTION number_only(OUT number int) LANGUAGE plpgsql AS $$
    BEGIN
        {NEXT} INTO number;
        RAISE no_data_found;
    EXCEPTION WHEN no_data_found THEN
    END $$"""
NEXT_WITHOUT_ROW = "SELECT number_only()"
QUERIES = pytest.mark.parametrize("query", [NEXT, NEXT_WITHOUT_ROW], ids=["row", "no row"])


def set_up(db):
    db.sql(f"{DOC}; {NUMBER_ONLY}")
    return db


def counter(db):
    return db.value("""SELECT serialgrain.counter_of('doc', '{"tenant": "a"}')""")


@pytest.fixture
def docs(db):
    return set_up(db)


@pytest.fixture
def lazy_docs(start_server):
    return set_up(start_server(LAZY_WAL).create_database("durable"))


# P1: no repeats


@QUERIES
def test_nothing_repeats_through_crashes_under_load(lazy_docs, query):
    db, drawn = lazy_docs, []
    for victim in ("server", "backend", "worker"):
        idle = db.connect()
        with Load(db, query, until_disconnected=True) as load:
            if victim == "server":
                db.server.crash()
            else:
                kill_and_recover(
                    db.server, idle.info.backend_pid if victim == "backend" else worker_pid(db))
        assert min(load.numbers) > max(drawn, default=0)
        drawn += load.numbers
    assert len(set(drawn)) == len(drawn)
    assert db.value(NEXT) > max(drawn)


def from_a_new_counter(db):
    return db.value(NEXT_WITHOUT_ROW)


def from_a_rebuilt_counter(db):
    insert_rows(db, 5)
    lose_counters(db, "serial")
    assert db.value(NEXT_WITHOUT_ROW) == 6
    return 6


def on_a_lease_of_an_open_transaction(db):
    db.connect(autocommit=False).execute("SELECT number_only() FROM generate_series(1, 100)")
    return db.value(NEXT_WITHOUT_ROW)


def imported(db):
    db.sql("INSERT INTO doc (no) VALUES (500); DELETE FROM doc")
    return 500


def in_the_migration_that_adds_it(db):
    return db.value(f"DROP TABLE doc; DELETE FROM serialgrain.counters; {DOC}; {NEXT_WITHOUT_ROW}")


@pytest.mark.parametrize("take", [
    from_a_new_counter, from_a_rebuilt_counter, on_a_lease_of_an_open_transaction, imported,
    in_the_migration_that_adds_it])
def test_a_committed_number_survives_a_crash_without_its_row(lazy_docs, take):
    number = take(lazy_docs)
    lazy_docs.server.crash()
    assert lazy_docs.value(NEXT) > number


@QUERIES
def test_promotion_repeats_nothing_and_a_quiet_counter_skips_nothing(lazy_docs, query):
    primary = lazy_docs
    standby = Database(primary.server.standby(), primary.name)
    primary.server.configure({"synchronous_standby_names": "standby1"})
    wait_until(lambda: primary.value("SELECT sync_state FROM pg_stat_replication") == "sync")

    primary.sql("INSERT INTO doc SELECT 'quiet' FROM generate_series(1, 1000); DELETE FROM doc")
    wait_until(lambda: standby.sql("SELECT reserved FROM serialgrain.counters") == [(1000,)])
    with Load(primary, query, until_disconnected=True) as load:
        primary.server.stop("immediate")
    standby.server.promote()
    assert standby.value(NEXT) > max(load.numbers)
    assert standby.value("INSERT INTO doc VALUES ('quiet') RETURNING no") == 1001


# P2: no queue


@pytest.mark.parametrize("counters", ["new", "in use", "lost"])
def test_open_transactions_draw_in_opposite_orders_without_waiting(docs, counters):
    insert = "INSERT INTO doc VALUES (%s) RETURNING no"
    for level in LEVELS:
        a, b = f"a {level}", f"b {level}"
        before = 0 if counters == "new" else 1
        if before:
            docs.sql("INSERT INTO doc VALUES (%s), (%s)", [a, b])
        if counters == "lost":
            lose_counters(docs, "serial")

        # One thread runs both, so a wait of one for the other could only end in a timeout.
        one, other = (docs.connect(options="-c lock_timeout=20s") for _ in range(2))
        for each in (one, other):
            each.execute(f"BEGIN ISOLATION LEVEL {level}")
        turns = [(one, a), (other, b), (one, b), (other, a)]
        assert [value(each, insert, [tenant]) - before for each, tenant in turns] == [1, 1, 2, 2]
        for each in (one, other):
            each.execute("COMMIT")


def test_an_open_import_holds_up_no_draw(docs):
    importer = docs.connect(autocommit=False)
    importer.execute("INSERT INTO doc (no) VALUES (100)")
    assert value(importer, NEXT) == 101
    assert docs.value(NEXT) == 102
    importer.commit()


# P3: order


def test_numbers_rise_across_sessions_in_the_order_of_the_draws(docs):
    connections = [docs.connect(autocommit=False) for _ in range(3)]
    turns = random.Random(1).choices(connections, k=300)
    assert [value(each, NEXT) for each in turns] == list(range(1, 301))


def test_racing_statements_number_their_rows_in_order(docs):
    connections = [docs.connect() for _ in range(8)]
    batches = run_concurrently(8, lambda client: [number for number, in connections[client].execute(
        "INSERT INTO doc SELECT FROM generate_series(1, 500) RETURNING no")])
    assert all(batch == sorted(batch) for batch in batches)
    assert_one_to_n(numbers(docs))


# P4: few gaps


@pytest.mark.parametrize("mode", ["fast", "smart"])
def test_a_clean_restart_skips_nothing(start_server, mode):
    db = set_up(start_server(NEVER_SETTLES).create_database("restart"))
    db.sql("SELECT number_only() FROM generate_series(1, 1000)")
    wait_until(lambda: reserved(db, counter(db)) > 1000)
    db.server.restart(mode)
    assert db.value(NEXT) == 1001
    assert db.sql("TABLE serialgrain.skips") == []


def test_a_crash_skips_only_a_busy_counters_lease_and_records_that(start_server):
    db = set_up(start_server(NEVER_SETTLES).create_database("crash"))
    insert_rows(db, 1000)
    wait_until(lambda: reserved(db, counter(db)) > 1000)
    db.sql("CHECKPOINT")
    db.server.crash()

    leased = reserved(db, counter(db))
    assert db.value(NEXT) == leased + 1
    assert db.sql("SELECT name, after <= 1000, through FROM serialgrain.skips") == [
        (counter(db), True, leased)]


def test_a_worker_that_is_terminated_again_and_again_skips_nothing(docs):
    with Load(docs, NEXT_WITHOUT_ROW) as load:
        for _ in range(5):
            docs.sql("SELECT pg_terminate_backend(%s)", [wait_until(lambda: worker_pid(docs))])
            load.progress()
    assert_one_to_n([*load.numbers, docs.value(NEXT)])


# P5: no hangs

# The second rebuilds its counter first, and the third raises it at the commit.
WAITING = [INSERT, "INSERT INTO doc VALUES ('lost')", "INSERT INTO doc (no) VALUES (50)"]


@pytest.fixture
def waiting_docs(docs):
    docs.sql("INSERT INTO doc VALUES ('a'), ('lost');"
             " SELECT serialgrain.delete_scope('lost', 'doc')")
    wait_until(lambda: not docs.sql(
        "SELECT FROM serialgrain.counters WHERE leased_from IS NOT NULL"))
    return docs


def assert_no_number_was_taken(db):
    assert numbers(db) == [1, 1]
    assert db.sql("INSERT INTO doc VALUES ('a'), ('lost') RETURNING no") == [(2,), (2,)]


def test_a_locked_store_gives_55P03_and_takes_no_number(waiting_docs):
    locker = waiting_docs.connect(autocommit=False)
    locker.execute("LOCK serialgrain.counters")
    for statement in WAITING:
        with raises_sqlstate("55P03") as error:
            waiting_docs.connect(**IMPATIENT).execute(statement)
        assert "locked the table" in error.diag.message_detail
    locker.rollback()
    assert_no_number_was_taken(waiting_docs)


def test_a_stuck_worker_gives_55P03_and_takes_no_number(waiting_docs):
    with paused(worker_pid(waiting_docs)):
        for statement in WAITING:
            with raises_sqlstate("55P03") as error:
                waiting_docs.connect(**IMPATIENT).execute(statement)
            assert "did not answer" in error.diag.message_detail
    assert_no_number_was_taken(waiting_docs)


def test_a_wait_can_be_cancelled(waiting_docs):
    locker, writer = waiting_docs.connect(autocommit=False), waiting_docs.connect()
    locker.execute("LOCK serialgrain.counters")
    for statement in WAITING:
        answer = in_background(writer.execute, statement)
        wait_for_wait(waiting_docs, writer)
        waiting_docs.sql("SELECT pg_cancel_backend(%s)", [writer.info.backend_pid])
        assert answer.exception().sqlstate == "57014"
    locker.rollback()
    assert_no_number_was_taken(waiting_docs)
