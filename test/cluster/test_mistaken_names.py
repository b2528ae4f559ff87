"""advance, reset and forget fail when they cannot be changing the series that was meant."""

import pytest

from harness import raises_sqlstate
from support import pair_with_gapless

CALLS = ["advance(%s, 50)", "reset(%s)", "forget(%s)"]


def run(connection, call, name):
    with connection.transaction():
        connection.execute(f"SELECT serialgrain.{call}", [name])


@pytest.mark.parametrize("call, cure", list(zip(CALLS, [
    "serialgrain.gapless_advance", "Change its row", "Change its row"])))
def test_a_name_that_is_only_gapless(db, call, cure):
    db.sql("SELECT serial_next('both'), serial_next('ordinary');"
           "INSERT INTO serialgrain.gapless_counters VALUES ('gapless', 7), ('both', 7)")
    connection = db.connect()

    with raises_sqlstate("42809") as error:
        run(connection, call, "gapless")
    assert '"gapless"' in error.diag.message_primary and cure in error.diag.message_hint
    for name in ["both", "ordinary", "neither"]:
        run(connection, call, name)
    assert db.value("SELECT serialgrain.peek('gapless')") is None
    assert db.sql("SELECT last FROM serialgrain.gapless_counters") == [(7,), (7,)]


@pytest.mark.parametrize("call", CALLS)
def test_an_unfilled_template(db, call):
    connection = db.connect()
    for name in ["T-{####}", "T-{YYYY}-{#}"]:
        with raises_sqlstate("22023") as error:
            run(connection, call, name)
        assert name in error.diag.message_primary
        assert "serialgrain.counter_name" in error.diag.message_hint
    for name in ["T-{#}", "T-2026-{#}{@acme}", "{=s}T-{#}{+a}{@{####}}", "{", "plain"]:
        run(connection, call, name)


def test_a_counter_that_has_a_template_for_its_name_can_be_changed(db):
    db.sql("SELECT serial_next('T-{####}')")
    assert db.sql("SELECT serialgrain.advance('T-{####}', 7), serialgrain.forget('T-{####}')") == [
        (7, True)]


def test_counters_that_the_snapshot_or_the_table_does_not_show_yet(db):
    connection = db.connect()
    connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    db.sql("INSERT INTO serialgrain.gapless_counters VALUES ('newer', 7)")
    connection.execute("LOCK serialgrain.counters;"
                       "SELECT serial_next('both'), serial_gapless_next('at once')")
    pair_with_gapless(db, "both")

    for name in ["newer", "at once"]:
        with raises_sqlstate("42809"):
            run(connection, CALLS[0], name)
    run(connection, CALLS[0], "both")


@pytest.mark.parametrize("locking, can_tell", [
    ("UPDATE serialgrain.gapless_counters SET last = 8", True),
    ("LOCK serialgrain.gapless_counters", False),
    ("REINDEX TABLE serialgrain.gapless_counters", False),
])
def test_the_check_waits_for_no_lock_and_keeps_none(db, locking, can_tell):
    db.sql("INSERT INTO serialgrain.gapless_counters VALUES ('a', 7)")
    locker, connection = db.connect(autocommit=False), db.connect(autocommit=False)
    locker.execute(locking)
    connection.execute("SET lock_timeout = '5s'")

    if can_tell:
        with raises_sqlstate("42809"):
            run(connection, CALLS[0], "a")
    run(connection, CALLS[0], "b")
    locker.execute("LOCK serialgrain.gapless_counters NOWAIT")
