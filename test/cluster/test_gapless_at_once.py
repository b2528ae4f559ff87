"""serial_gapless_next, _batch and _text, and gapless_advance."""

import random

import psycopg
import pytest

from harness import LEVELS, raises_sqlstate, run_concurrently, wait_until
from support import LAZY_WAL, assert_one_to_n, in_background, pair_with_gapless, value

RECEIPT = "CREATE TABLE receipt (no bigint PRIMARY KEY DEFAULT serial_gapless_next('receipts'))"
ADD_RECEIPT = "INSERT INTO receipt DEFAULT VALUES RETURNING no"
NEXT = "SELECT serial_gapless_next('a')"


def stored(db):
    return db.sql("SELECT name, first, last FROM serialgrain.gapless_counters ORDER BY name")


def test_a_not_null_default_is_returned_and_a_rollback_gives_it_back(db):
    db.sql(RECEIPT)
    connection = db.connect(autocommit=False)
    assert value(connection, ADD_RECEIPT) == 1
    connection.rollback()
    assert [value(connection, ADD_RECEIPT) for _ in range(2)] == [1, 2]
    connection.commit()
    assert stored(db) == [("receipts", 1, 2)]


def test_random_savepoints_give_back_exactly_what_was_drawn_in_them(db):
    chance, connection = random.Random(1), db.connect()
    committed = dict.fromkeys("abc", 0)
    for _ in range(30):
        positions, savepoints = dict(committed), []
        connection.execute("BEGIN")
        for _ in range(40):
            step, name = chance.randrange(8), chance.choice("abc")
            if step == 0:
                connection.execute(f"SAVEPOINT s{len(savepoints)}")
                savepoints.append(dict(positions))
            elif step == 1 and savepoints:
                del savepoints[chance.randrange(len(savepoints)) + 1:]
                connection.execute(f"ROLLBACK TO s{len(savepoints) - 1}")
                positions = dict(savepoints[-1])
            elif step == 2 and savepoints:
                savepoints.pop()
                connection.execute(f"RELEASE s{len(savepoints)}")
            elif step == 3:
                positions[name] += 2
                connection.execute("SELECT serialgrain.gapless_advance(%s, %s)",
                                   [name, positions[name]])
            else:
                positions[name] += 1
                drawn = value(connection, "SELECT serial_gapless_next(%s)", [name])
                assert drawn == positions[name]
        if chance.random() < 0.8:
            committed = positions
        connection.execute("COMMIT" if committed is positions else "ROLLBACK")
        assert {name: last for name, _, last in stored(db)} == {
            name: last for name, last in committed.items() if last}


def test_a_counter_that_was_drawn_only_in_a_failed_savepoint_is_free_for_others(db):
    first = db.connect(autocommit=False)
    first.execute(f"SAVEPOINT s; {NEXT}; ROLLBACK TO s")
    assert db.value(f"SET lock_timeout = '20s'; {NEXT}") == 1
    # A second draw, or the first session would get the right number even if it kept its own.
    assert db.value(NEXT) == 2
    assert value(first, NEXT) == 3


def test_a_prepared_transaction_holds_its_numbers_through_a_crash(start_server):
    server = start_server({"max_prepared_transactions": 1})
    db = server.create_database("shop")
    for ending, then in [("ROLLBACK", 1), ("COMMIT", 4)]:
        db.sql(f"BEGIN; {NEXT}; {NEXT}; PREPARE TRANSACTION 'first'")
        server.crash()
        waiter = db.connect()
        second = in_background(value, waiter, NEXT)
        db.wait_until_blocked(waiter)
        db.sql(f"{ending} PREPARED 'first'")
        assert second.result() == then


def test_draws_and_a_trigger_share_a_counter_under_load_and_through_a_crash(start_server):
    server = start_server(LAZY_WAL)
    db = server.create_database("shop")
    db.sql("""
        CREATE TABLE receipt (no bigint UNIQUE);
        SELECT serialgrain.add_gapless('receipt', 'no', series => 's', protect => false)""")
    writes = ["INSERT INTO receipt VALUES (NULL)",
              "INSERT INTO receipt VALUES (serial_gapless_next('{=s}{#}'))",
              "INSERT INTO receipt SELECT serial_gapless_batch('{=s}{#}', 2)"]
    commits = []

    def client(seed):
        chance, connection = random.Random(seed), db.connect()
        try:
            while True:
                connection.execute(f"BEGIN ISOLATION LEVEL {LEVELS[seed % 3]}")
                for write in chance.choices(writes, k=3):
                    connection.execute(write)
                if chance.random() < 0.2:
                    connection.execute("ROLLBACK")
                else:
                    connection.execute("COMMIT")
                    commits.append(seed)
        except psycopg.Error:
            if not connection.broken:
                raise

    load = in_background(run_concurrently, 6, client)
    wait_until(lambda: len(set(commits)) == 6 and len(commits) > 300 or "ERROR" in server.log(),
               timeout=120)
    server.crash()
    load.result()
    db.sql(writes[0])
    numbers = [no for no, in db.sql("SELECT no FROM receipt")]
    assert_one_to_n(numbers)
    assert len(numbers) > 3 * len(commits)
    assert stored(db) == [("{=s}{#}", 1, len(numbers))]


def test_many_draws_write_the_counter_once(db):
    connection = db.connect(autocommit=False)
    connection.execute("""
        DO $$ BEGIN FOR i IN 1..1000 LOOP
            BEGIN PERFORM serial_gapless_next('a'); EXCEPTION WHEN division_by_zero THEN END;
        END LOOP; END $$""")
    assert value(connection, f"SELECT max(({NEXT[7:]})) FROM generate_series(1, 99000)") == 100_000
    connection.execute("SELECT serialgrain_internal.save_gapless_counters()")
    assert value(connection, "SELECT n_tup_upd FROM pg_stat_xact_all_tables"
                             " WHERE relname = 'gapless_counters'") == 1


def test_ranges(db):
    assert db.value("SELECT serial_gapless_next('a', 501, 504)") == 501
    assert db.sql("SELECT serial_gapless_batch('a', 0, 501, 504)") == []
    with raises_sqlstate("2200H"):
        db.sql("SELECT serial_gapless_batch('a', 4, 501, 504)")
    assert db.sql("SELECT serial_gapless_batch('a', 3, 501, 504)") == [(502,), (503,), (504,)]
    with raises_sqlstate("2200H"):
        db.sql("SELECT serial_gapless_next('a', 501, 504)")
    with raises_sqlstate("22023") as error:
        db.sql("SELECT serial_gapless_next('a', 506)")
    assert "gapless_advance" in error.diag.message_hint
    assert db.value("SELECT serial_gapless_next('a', 505)") == 505
    assert stored(db) == [("a", 501, 505)]

    assert db.value("SELECT serial_gapless_next('top', 9223372036854775807)") == 2**63 - 1
    with raises_sqlstate("2200H"):
        db.sql("SELECT serial_gapless_next('top')")


def test_text_follows_its_template(db):
    text = "SELECT serial_gapless_text('{scope}-{YY}-{##:98..99}', 'x', '2026-03-01')"
    assert [db.value(text), db.value(text)] == ["x-26-98", "x-26-99"]
    with raises_sqlstate("2200H"):
        db.sql(text)
    assert stored(db) == [("{scope}-26-{#}{@x}", 98, 99)]


@pytest.mark.parametrize("call, sqlstate", [
    ("serial_gapless_next(NULL)", "22004"),
    ("serial_gapless_next('a', NULL)", "22004"),
    ("serial_gapless_batch('a', NULL)", "22004"),
    ("serial_gapless_text('{#}', NULL)", "22004"),
    ("serialgrain.gapless_advance('a', NULL)", "22004"),
    ("serial_gapless_next('')", "22023"),
    ("serial_gapless_next('a', 0)", "22023"),
    ("serial_gapless_next('a', 5, 4)", "22023"),
    ("serial_gapless_batch('a', -1)", "22023"),
    ("serial_gapless_text('no number')", "22023"),
    ("serialgrain.gapless_advance('a', -1)", "22023"),
    ("serial_gapless_next(repeat('a', 256))", "42622"),
    ("set_config('transaction_read_only', 'on', true), serial_gapless_next('a')", "25006"),
])
def test_bad_input_takes_nothing(server, call, sqlstate):
    server.sql("CREATE EXTENSION IF NOT EXISTS serialgrain")
    with raises_sqlstate(sqlstate):
        server.sql(f"SELECT {call}")
    assert stored(server) == []
    server.sql("DROP EXTENSION serialgrain")


def test_advance_sees_unsaved_draws_never_lowers_and_is_rolled_back(db):
    connection = db.connect(autocommit=False)
    assert value(connection, "SELECT serialgrain.gapless_advance('a', 4100)") == 4100
    assert value(connection, NEXT) == 4101
    assert value(connection, "SELECT serialgrain.gapless_advance('a', 7)") == 4101
    connection.commit()
    connection.execute("SELECT serialgrain.gapless_advance('a', 5000)")
    connection.rollback()
    assert stored(db) == [("a", 4101, 4101)]


@pytest.mark.parametrize("edit", [
    "UPDATE serialgrain.gapless_counters SET name = 'b'",
    "UPDATE serialgrain.gapless_counters SET last = 50",
    "TRUNCATE serialgrain.gapless_counters",
])
def test_an_edit_beneath_unsaved_draws_fails_the_commit(db, edit):
    db.sql(NEXT)
    with raises_sqlstate("55006"):
        db.sql(f"{NEXT}; {edit}")
    assert stored(db) == [("a", 1, 1)]


def test_a_rewrite_of_the_table_loses_no_draw(db):
    db.sql(f"SELECT serial_gapless_next('z'); {NEXT}")
    db.sql(f"{NEXT}; CLUSTER serialgrain.gapless_counters USING gapless_counters_pkey; {NEXT}")
    assert stored(db) == [("a", 1, 3), ("z", 1, 1)]


def test_no_counter_starts_beside_an_ordinary_one_but_an_existing_pair_goes_on(db):
    db.sql("SELECT serialgrain.advance('a', 4100), serial_next('b')")
    for call in ["serial_gapless_next('a')", "serial_gapless_batch('a', 2)",
                 "serialgrain.gapless_advance('b', 0)"]:
        with raises_sqlstate("42809"):
            db.sql(f"SELECT {call}")
    assert stored(db) == []

    pair_with_gapless(db, "a")
    assert db.sql(f"{NEXT}, serial_next('a')") == [(1, 4101)]


def test_a_template_is_not_advanced_in_place_of_its_counter(db):
    with raises_sqlstate("22023") as error:
        db.sql("SELECT serialgrain.gapless_advance('T-{####}', 1)")
    assert "counter_name" in error.diag.message_hint
    db.sql("SELECT serialgrain.gapless_advance('T-{#}', 1)")
    assert stored(db) == [("T-{#}", 2, 1)]


def test_several_writers_refuse(start_server):
    db = start_server({"serialgrain.node_count": 2}).create_database("shop")
    for call in ["serial_gapless_next('a')", "serial_gapless_batch('a', 1)",
                 "serial_gapless_text('{#}')", "serialgrain.gapless_advance('a', 1)"]:
        with raises_sqlstate("0A000"):
            db.sql(f"SELECT {call}")


def test_a_commit_under_an_old_snapshot_does_not_visit_every_dead_version(db):
    db.sql(NEXT)
    reader = db.connect()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    db.sql("DO $$ BEGIN FOR i IN 1..6000 LOOP"
           " PERFORM serial_gapless_next('a'); COMMIT; END LOOP; END $$")
    connection = db.connect()
    connection.execute(NEXT)
    plan = value(connection, f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {NEXT}")[0]["Plan"]
    assert db.value("SELECT pg_relation_size('serialgrain.gapless_counters') / 8192") > 30
    assert plan["Shared Hit Blocks"] < 10
    assert db.value(NEXT) == 6004
