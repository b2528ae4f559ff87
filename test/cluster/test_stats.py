"""serialgrain.stats counts for the whole server."""

from psycopg.rows import dict_row

from harness import raises_sqlstate, wait_until
from support import in_background, worker_pid

IMPATIENT = {"options": "-c serialgrain.wait_timeout=100ms"}


def stats(db, user="postgres"):
    with db.connect(user, row_factory=dict_row, options="-c lock_timeout=1s") as connection:
        row, = connection.execute("SELECT * FROM serialgrain.stats")
    return row


def test_each_count_rises_with_its_event_and_outlives_the_worker(start_server):
    server = start_server({"serialgrain.max_actors": 16, "serialgrain.settle_after": "1h"})
    db, other = server.create_database("shop"), server.create_database("other")
    assert stats(db) == dict.fromkeys(
        ["leases", "settles", "evictions", "waits", "timeouts", "errors"], 0)

    db.sql("SELECT serial_next(i::text) FROM generate_series(1, 100) AS i")
    db.sql("SELECT pg_terminate_backend(%s)", [worker_pid(db)])
    wait_until(lambda: worker_pid(db) is None)
    counts = stats(other)
    assert (counts["leases"], counts["settles"], counts["timeouts"], counts["errors"]) == (
        100, 100, 0, 0)
    assert counts["waits"] >= 100 and counts["evictions"] >= 84

    other.sql("CREATE INDEX ON serialgrain.counters ((1 / (length(name) - 3)))")
    caller = other.connect()
    answer = in_background(caller.execute, "SELECT serial_next('bad')")
    wait_until(lambda: stats(db)["errors"] > 0)
    caller.cancel()
    assert answer.exception()


def test_a_monitor_sees_a_timeout_at_once_while_every_table_is_locked(start_server):
    db = start_server().create_database("shop")
    db.sql("CREATE ROLE monitor LOGIN IN ROLE pg_monitor; CREATE ROLE stranger LOGIN")
    locker = db.connect(autocommit=False)
    locker.execute("LOCK serialgrain.counters, serialgrain.gapless_counters, serialgrain.skips")

    for timeouts in (1, 2):
        with raises_sqlstate("55P03"):
            db.connect(**IMPATIENT).execute("SELECT serial_next('a')")
        assert stats(db, "monitor")["timeouts"] == timeouts
    with raises_sqlstate("42501"):
        stats(db, "stranger")
