"""advance, reset and forget warn when they cannot be changing the series that was meant."""

import pytest

from harness import notices_of

CALLS = ["advance(%s, 50)", "reset(%s)", "forget(%s)"]


def warnings_of(connection, call, name):
    notices = notices_of(connection)
    connection.execute(f"SELECT serialgrain.{call}", [name])
    assert all((notice.severity, notice.sqlstate) == ("WARNING", "01000") for notice in notices)
    return list(notices)


@pytest.mark.parametrize("call, cure", list(zip(CALLS, [
    "serialgrain.gapless_advance", "Update its row", "delete its row"])))
def test_a_name_that_is_only_gapless(db, call, cure):
    db.sql("INSERT INTO serialgrain.gapless_counters VALUES ('gapless', 7), ('both', 7);"
           "SELECT serial_next('both'), serial_next('ordinary')")
    connection = db.connect()

    [warning] = warnings_of(connection, call, "gapless")
    assert '"gapless"' in warning and cure in warning
    for name in ["both", "ordinary", "neither"]:
        assert warnings_of(connection, call, name) == []
    assert db.sql("SELECT last FROM serialgrain.gapless_counters") == [(7,), (7,)]


def test_an_unfilled_template(db):
    connection = db.connect()
    for call in CALLS:
        for name in ["T-{####}", "T-{YYYY}-{#}"]:
            [warning] = warnings_of(connection, call, name)
            assert name in warning and "serialgrain.counter_name" in warning
        for name in ["T-{#}", "T-2026-{#}{@acme}", "{=s}T-{#}{+a}{@{####}}", "{", "plain"]:
            assert warnings_of(connection, call, name) == []


def test_counters_that_the_snapshot_or_the_table_does_not_show_yet(db):
    connection = db.connect()
    connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    db.sql("INSERT INTO serialgrain.gapless_counters VALUES ('newer', 7), ('both', 7)")
    connection.execute("LOCK serialgrain.counters;"
                       "SELECT serial_next('both'), serial_gapless_next('at once')")

    assert [len(warnings_of(connection, CALLS[0], name))
            for name in ["newer", "at once", "both"]] == [1, 1, 0]


@pytest.mark.parametrize("locking, warnings", [
    ("UPDATE serialgrain.gapless_counters SET last = 8", 1),
    ("LOCK serialgrain.gapless_counters", 0),
    ("REINDEX TABLE serialgrain.gapless_counters", 0),
])
def test_the_check_waits_for_no_lock_and_keeps_none(db, locking, warnings):
    db.sql("INSERT INTO serialgrain.gapless_counters VALUES ('a', 7)")
    locker, connection = db.connect(autocommit=False), db.connect(autocommit=False)
    locker.execute(locking)
    connection.execute("SET lock_timeout = '5s'")

    assert len(warnings_of(connection, CALLS[0], "a")) == warnings
    locker.execute("LOCK serialgrain.gapless_counters NOWAIT")
