"""Leases, settling, eviction and the mailbox."""

import time

from harness import raises_sqlstate, run_concurrently, wait_until
from support import (
    LAZY_WAL, draw, in_background, paused, reserved, value, wait_for_wait, worker_pid,
)


def test_first_lease_is_exact_and_later_ones_grow_to_the_limit(start_server):
    server = start_server({"serialgrain.max_lease": 5000, "serialgrain.settle_after": "1h"})
    db = server.create_database("leases")
    db.sql("SELECT serial_next_batch('a', 7)")
    assert reserved(db) == 7

    last = draw(db, count=100_000)
    assert last < wait_until(lambda: reserved(db) > last and reserved(db)) <= last + 5000
    assert wait_until(lambda: db.value("SELECT leases FROM serialgrain.workers")) < 100


def test_idle_actor_settles_and_leaves_memory(db):
    assert draw(db, count=1000) == 1000
    status = "SELECT last_issued, reserved, in_memory FROM serialgrain.status"
    wait_until(lambda: db.sql(status) == [(1000, 1000, False)])
    assert draw(db) == 1001


def test_idle_server_writes_nothing(start_server):
    db = start_server(LAZY_WAL).create_database("idle")
    draw(db, count=1000)
    wait_until(lambda: reserved(db) == 1000)

    next_xid = "SELECT pg_snapshot_xmax(pg_current_snapshot())::text"
    before = db.value(next_xid)
    time.sleep(1)  # five of the worker's ticks, in which nothing should happen
    assert worker_pid(db)
    assert db.value(next_xid) == before


def test_thousands_of_names_share_256_actors(start_server):
    db = start_server({"serialgrain.max_actors": 256}).create_database("evict")
    db.sql("CREATE TABLE drawn (name text, no bigint)")

    # Runs of draws on one name leave leases for eviction to settle.
    run_concurrently(4, lambda client: db.sql("""
        INSERT INTO drawn SELECT name, serial_next(name)
        FROM (SELECT 'name' || (i / 3 * %s) %% 3001 AS name
              FROM generate_series(0, 18005) AS i) AS names
        """, [client + 1]))

    assert db.sql("""
        SELECT count(*), bool_and(numbers = 24 AND last = 24)
        FROM (SELECT count(DISTINCT no) AS numbers, max(no) AS last FROM drawn GROUP BY name) AS n
        """) == [(3001, True)]
    assert db.value("SELECT count(*) FROM serialgrain.status WHERE in_memory") <= 256
    assert wait_until(lambda: db.value("SELECT evictions FROM serialgrain.workers"))


def test_databases_share_the_actors(start_server):
    server = start_server({"serialgrain.max_actors": 16, "serialgrain.settle_after": "1h"})
    databases = [server.create_database(f"db{index}") for index in range(3)]
    sweep = "SELECT array_agg(DISTINCT serial_next(i::text)) FROM generate_series(1, 200) AS i"
    for turn in (1, 2, 3):
        assert run_concurrently(3, lambda index: databases[index].value(sweep)) == [[turn]] * 3


def test_a_full_mailbox_loses_no_caller(start_server):
    db = start_server({"serialgrain.settle_after": "1h",
                       "log_min_messages": "debug1"}).create_database("mailbox")
    overflowed = "the mailbox of the serialgrain worker overflowed"
    sweep = """SELECT array_agg(DISTINCT last) FROM (
                   SELECT max(serial_next(i::text)) AS last
                   FROM generate_series(1, %s) AS i, generate_series(1, %s) GROUP BY i) AS names"""
    assert db.value(sweep, [10_000, 2]) == [2]
    overflows = db.server.log().count(overflowed)

    with paused(worker_pid(db)):
        # Every name runs low on its lease of eight, and says so to a worker that does not read.
        assert db.value(sweep, [10_000, 7]) == [9]
        latecomer = db.connect()
        answer = in_background(value, latecomer, "SELECT serial_next('late')")
        wait_for_wait(db, latecomer)

    assert answer.result() == 1
    wait_until(lambda: db.server.log().count(overflowed) > overflows)
    assert db.value(sweep, [10_000, 20]) == [29]


def test_a_call_site_outlives_its_actor(start_server):
    db = start_server({"serialgrain.settle_after": "10ms"}).create_database("stall")
    connection = db.connect(autocommit=False)
    connection.execute("DECLARE numbers CURSOR FOR SELECT serial_next('a')"
                       " FROM generate_series(1, 2)")
    assert value(connection, "FETCH numbers") == 1

    # The freed actor is the next to be used, and gets a lease on another name.
    wait_until(lambda: not db.value("SELECT in_memory FROM serialgrain.status"))
    db.server.configure({"serialgrain.settle_after": "1h"})
    draw(db, "b", 1000)
    assert value(connection, "FETCH numbers") == 2


def test_without_preloading_a_call_says_so(start_server):
    db = start_server(preload=False).create_database("cold")
    for call in ("serial_next('a')", "serial_next_batch('a', 2)", "serial_next_text('{#}')",
                 "serialgrain.peek('a')", "serialgrain.advance('a', 1)",
                 "* FROM serialgrain.workers"):
        with raises_sqlstate("55000") as error:
            db.sql(f"SELECT {call}")
        assert "shared_preload_libraries" in error.diag.message_hint


def test_the_settings_keep_their_names_and_defaults(server):
    assert dict(server.sql(
        "SELECT substr(name, 13), current_setting(name) FROM pg_settings"
        " WHERE name LIKE 'serialgrain.%' AND context <> 'internal'")) == {
        "max_actors": "16384", "max_workers": "4", "settle_after": "1s", "max_lease": "1048576",
        "wait_timeout": "10s", "time_zone": "UTC", "node_count": "1", "node_id": "1",
        "protect": "on", "group_commit": "off"}


def test_default_shared_memory_is_under_16_megabytes(server):
    size = "SELECT sum(size) FROM pg_shmem_allocations WHERE name LIKE 'serialgrain%'"
    assert 0 < server.value(size) < 16 * 1024 * 1024
