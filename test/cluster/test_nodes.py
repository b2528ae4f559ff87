"""serialgrain.node_count and node_id, as one server shows them. test/scale has several."""

import pytest

from harness import Failure, raises_sqlstate, run_concurrently

MAX_NUMBER = 2**63 - 1
STORE = "SELECT name, reserved FROM serialgrain.counters ORDER BY name"
REPLICATED_WRITES = [
    "INSERT INTO serialgrain.counters VALUES ('a', 0), ('b', 500)",
    "UPDATE serialgrain.counters SET reserved = 0",
    "UPDATE serialgrain.counters SET reserved = 500",
    "DELETE FROM serialgrain.counters",
]


def node_settings(node_id, node_count):
    return {"serialgrain.node_id": node_id, "serialgrain.node_count": node_count}


@pytest.fixture
def start_node(start_server):
    def start(node_id, node_count, settings=None):
        server = start_server({**node_settings(node_id, node_count), **(settings or {})})
        server.sql("CREATE EXTENSION serialgrain")
        return server

    return start


def draw(node, count=1):
    rows = node.sql("SELECT serial_next('a') FROM generate_series(1, %s)", [count])
    return [number for number, in rows]


def batch(node, count):
    return [number for number, in node.sql("SELECT serial_next_batch('a', %s)", [count])]


def applying_session(node):
    """A session set up as logical replication sets up its own."""
    session = node.connect()
    session.execute("SET session_replication_role = replica")
    session.execute("SELECT pg_replication_origin_create('peer')")
    session.execute("SELECT pg_replication_origin_session_setup('peer')")
    return session


@pytest.mark.parametrize("node_id, node_count", [(1, 2), (2, 2), (2, 3), (1024, 1024)])
def test_draws_and_batches_keep_to_the_stride(start_node, node_id, node_count):
    node = start_node(node_id, node_count)

    numbers = draw(node, 3) + batch(node, 4) + batch(node, 0) + draw(node, 5000) + batch(node, 900)

    assert numbers == [node_id + turn * node_count for turn in range(5908)]
    assert node.value("SELECT serialgrain.peek('a')") == numbers[-1]


def test_concurrent_sessions_share_the_stride(start_node):
    node = start_node(2, 3)

    shares = run_concurrently(4, lambda _: draw(node, 2000) + batch(node, 500) + draw(node, 500))

    assert sorted(sum(shares, [])) == list(range(2, 3 * 12000, 3))


@pytest.mark.parametrize("command", ["advance", "reset"])
def test_any_position_leads_back_to_the_stride(start_node, command):
    node = start_node(2, 3)

    for last, following in [(0, 2), (100, 101), (200, 203), (300, 302)]:
        assert node.value(f"SELECT serialgrain.{command}('a', %s)", [last]) == last
        assert batch(node, 2) + draw(node) == [following, following + 3, following + 6]


def test_a_migration_keeps_to_the_stride(start_server):
    node = start_server(node_settings(2, 3))

    assert node.sql("CREATE EXTENSION serialgrain; SELECT serialgrain.advance('a', 9);"
                    "SELECT serial_next_batch('a', 2)") == [(11,), (14,)]
    assert draw(node) == [17]


def test_a_clean_restart_skips_nothing(start_node):
    node = start_node(2, 3)
    last = draw(node, 5000)[-1]

    node.restart()

    assert draw(node) == [last + 3]


def test_a_crash_keeps_the_stride_and_repeats_nothing(start_node):
    node = start_node(2, 3, {"wal_writer_delay": "10s", "serialgrain.settle_after": "1h"})
    numbers = []

    for count in (1, 5000, 2):
        numbers += draw(node, count) + batch(node, count)
        node.crash()
    numbers += draw(node)

    assert numbers == sorted(set(numbers))
    assert {number % 3 for number in numbers} == {2}


def test_a_clone_with_its_own_id_repeats_nothing(start_node):
    """The original first issued every number, so the clone's id alone would not be enough."""
    original = start_node(1, 1, {"serialgrain.settle_after": "1h"})
    alone = draw(original, 1000)
    original.configure(node_settings(1, 2))
    original.restart()
    odd = draw(original, 1000)

    clone = original.standby(node_settings(2, 2))
    clone.promote()
    odd += draw(original, 5000)
    even = draw(clone, 1000) + batch(clone, 1000)

    assert {number % 2 for number in odd} == {1}
    assert {number % 2 for number in even} == {0}
    assert min(odd + even) > max(alone)


def test_the_stride_ends_without_wrapping(start_node):
    node = start_node(2, 3)
    node.sql("SELECT serialgrain.advance('a', %s)", [MAX_NUMBER - 7])

    with raises_sqlstate("2200H"):
        batch(node, 3)
    assert batch(node, 2) == [MAX_NUMBER - 5, MAX_NUMBER - 2]
    with raises_sqlstate("2200H"):
        draw(node)


@pytest.mark.parametrize("node_id, node_count, culprit", [
    (3, 2, "node_id"), (2, None, "node_id"), (0, 2, "node_id"), ("two", 2, "node_id"),
    ("", 2, "node_id"), (1, 0, "node_count"), (1, -2, "node_count"), (1, 1025, "node_count"),
    (1, "many", "node_count"),
])
def test_a_bad_setting_stops_the_server(start_server, node_id, node_count, culprit):
    with pytest.raises(Failure, match=f'FATAL: +invalid value for parameter "\\w+.{culprit}"'):
        start_server(node_settings(node_id, node_count))


def test_the_stride_changes_only_at_a_restart(start_node):
    node = start_node(1, 2)
    for setting in node_settings(1, 2):
        with raises_sqlstate("55P02"):
            node.sql("SELECT set_config(%s, '2', false)", [setting])

    node.configure(node_settings(2, 4))
    assert draw(node, 2) == [1, 3]
    node.restart()
    assert draw(node, 2) == [6, 10]


@pytest.mark.parametrize("write", REPLICATED_WRITES)
def test_a_replicated_write_moves_nothing(start_node, write):
    node = start_node(1, 2)
    node.sql("SELECT serialgrain.advance('a', 100)")

    applying_session(node).execute(write)

    assert node.sql(STORE) == [("a", 100)]
    assert draw(node) == [101]


def test_a_skipped_replicated_write_ends_no_lease(start_node):
    node = start_node(1, 2, {"serialgrain.settle_after": "1h"})
    session = applying_session(node)
    lease_is_current = "SELECT is_current FROM serialgrain.actors()"
    last = draw(node, 1000)[-1]

    for write in [*REPLICATED_WRITES, "DELETE FROM serialgrain.counters WHERE false"]:
        session.execute(write)
        assert node.value(lease_is_current)
    assert draw(node) == [last + 2]


@pytest.mark.parametrize("before, after", [
    ("SET LOCAL session_replication_role = origin", "SET LOCAL session_replication_role = replica"),
    ("ALTER TABLE serialgrain.counters DISABLE TRIGGER guard_rows",
     "ALTER TABLE serialgrain.counters ENABLE ALWAYS TRIGGER guard_rows"),
])
def test_a_write_that_the_guard_did_not_skip_ends_the_lease(start_node, before, after):
    node = start_node(1, 2, {"serialgrain.settle_after": "1h"})
    draw(node, 1000)

    applying_session(node).execute(
        f"{before}; UPDATE serialgrain.counters SET reserved = 5000000; {after}")

    assert draw(node) == [5_000_001]


def test_a_lone_node_takes_replicated_writes(start_node):
    node = start_node(1, 1)
    assert draw(node) == [1]

    applying_session(node).execute("UPDATE serialgrain.counters SET reserved = 500")

    assert draw(node) == [501]


def test_a_local_edit_applies_and_truncate_is_refused(start_node):
    node = start_node(1, 2)
    node.sql("INSERT INTO serialgrain.counters VALUES ('a', 500)")

    for session in (node.connect(), applying_session(node)):
        with raises_sqlstate("0A000"):
            session.execute("TRUNCATE serialgrain.counters")

    assert draw(node) == [501]


@pytest.mark.parametrize("write", [*REPLICATED_WRITES[1:], "TRUNCATE serialgrain.counters"])
def test_downgraded_guards_stop_a_replicated_write(start_node, write):
    node = start_node(1, 2)
    node.sql("SELECT serialgrain.advance('a', 100)")
    node.sql("ALTER TABLE serialgrain.counters ENABLE TRIGGER guard_rows,"
             " ENABLE TRIGGER guard_truncate")

    with raises_sqlstate("55000") as error:
        applying_session(node).execute(write)

    assert draw(node) == [101]

    # Each error names one of the two triggers.
    node.sql(error.diag.message_hint.removeprefix("Run ").rstrip("."))
    assert node.value("SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'guard%' "
                      "AND tgenabled <> 'A'") == 1


def test_document_numbers_keep_to_the_stride(start_node):
    node = start_node(2, 3)
    query = "SELECT serial_next_text('R{#!}')"

    assert [node.value(query) for _ in range(3)] == ["R2", "R5", "R8"]
    with raises_sqlstate("2200H"):
        node.sql(query)


def test_gapless_numbers_are_refused(start_node):
    node = start_node(1, 2)
    node.sql("CREATE TABLE invoice (number bigint UNIQUE)")

    with raises_sqlstate("0A000") as error:
        node.sql("SELECT serialgrain.add_gapless('invoice', 'number')")

    assert "node_count" in str(error)


def test_a_restore_in_the_replica_role_does_not_lose_counters_silently(start_node):
    """Restores often take that role to get past foreign keys."""
    node = start_node(1, 2)

    with raises_sqlstate("55000"):
        node.sql("SET session_replication_role = replica;"
                 "INSERT INTO serialgrain.counters VALUES ('a', 500)")
