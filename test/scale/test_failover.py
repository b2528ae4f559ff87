"""Patroni in synchronous mode, under load: a switchover, a killed leader and its return."""

import os
import signal

import psycopg
import pytest
import yaml

from documented import example
from harness import wait_until
from load import LOST_CONNECTION, Client, assert_rising, assert_unique, await_progress, under_load
from patroni_cluster import Cluster

MAX_LEASE = 20  # small, so that clients soon need a lease that the successor lacks
SCHEMA = """
    CREATE EXTENSION serialgrain;
    CREATE TABLE orders (no bigint DEFAULT serial_next('orders'));
    CREATE TABLE invoice (id uuid DEFAULT gen_random_uuid(), number bigint UNIQUE);
    SELECT serialgrain.add_gapless('invoice', 'number');
"""
ORDER = "INSERT INTO orders DEFAULT VALUES RETURNING no"
INVOICE = "INSERT INTO invoice DEFAULT VALUES RETURNING id"
BARE_DRAWS = [
    "SELECT serial_next('bare')",
    "SELECT serial_next_batch('batch', 3)",
    "SELECT serial_next_text('R-{########}')",
]


@pytest.fixture
def cluster(installation, request):
    configuration = yaml.safe_load(example("Patroni"))
    configuration["postgresql"]["parameters"]["serialgrain.max_lease"] = MAX_LEASE
    with Cluster(installation, configuration) as cluster:
        try:
            cluster.start(size=getattr(request, "param", 3))
            cluster.connect().execute(SCHEMA)
            yield cluster
        finally:
            print(cluster.logs())  # shown only with a failure


def kill_leader_that_is_ahead(cluster, clients):
    """On loopback a standby never lags by itself, which would hide a draw that does not wait."""
    leader, session = cluster.await_role("primary"), cluster.connect()
    [sender] = session.execute(
        "SELECT pid FROM pg_stat_replication WHERE sync_state = 'sync'").fetchone()
    os.kill(sender, signal.SIGSTOP)
    goals = [len(client.values) + 10 * MAX_LEASE for client in clients]

    def waits(client):
        return session.execute("SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep' "
                               "AND query = %s", [client.query]).rowcount

    try:
        for client, goal in zip(clients, goals):
            wait_until(lambda: waits(client) or len(client.values) > goal)
        leader.kill()
    except BaseException:
        os.kill(sender, signal.SIGCONT)
        raise


def test_nothing_repeats_and_gapless_numbers_stay_whole(cluster):
    bare, orders, invoices = (
        [Client(cluster.conninfo, query, expected=LOST_CONNECTION) for query in queries]
        for queries in (BARE_DRAWS, [ORDER] * 2, [INVOICE] * 2))
    clients = bare + orders + invoices

    with under_load(clients):
        cluster.switch_over()
        await_progress(clients, timeout=90)
        wait_until(lambda: sum(member.has_role("replica") for member in cluster.members) == 2, 90)
        cluster.await_role("synchronous")

        kill_leader_that_is_ahead(cluster, bare)
        await_progress(clients, timeout=90)

    session = cluster.connect()
    assert all(client.errors >= 2 for client in clients)
    for client in bare + orders:
        assert_rising(client.values)

    stored = [no for no, in session.execute("SELECT no FROM orders")]
    assert_unique(stored)
    assert_unique(*(client.values for client in orders))
    assert {no for client in orders for no in client.values} <= set(stored)

    numbers = dict(session.execute("SELECT id, number FROM invoice").fetchall())
    assert sorted(numbers.values()) == list(range(1, len(numbers) + 1))
    assert {key for client in invoices for key in client.values} <= set(numbers)


@pytest.mark.parametrize("cluster", [2], indirect=True, ids=["two members"])
def test_the_old_leader_is_rewound_while_group_commits_wait_for_it(cluster):
    cluster.connect().execute("ALTER DATABASE postgres SET serialgrain.group_commit = on")
    old = cluster.await_role("primary")
    writer = Client(cluster.conninfo, INVOICE, expected=LOST_CONNECTION)
    probe = cluster.enter_context(psycopg.connect(
        cluster.conninfo, target_session_attrs="standby", options="-c synchronous_commit=local",
        autocommit=True))
    stalled = "SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query = %s"

    with under_load([writer]):
        # The leader gets ahead of its standby, and so cannot return without pg_rewind.
        leader = cluster.connect()
        [sender] = leader.execute("SELECT pid FROM pg_stat_replication").fetchone()
        os.kill(sender, signal.SIGSTOP)
        try:
            leader.execute("SET synchronous_commit = local; CREATE TABLE lost ()")
        finally:
            old.kill()

        wait_until(lambda: probe.execute(stalled, [INVOICE]).rowcount, 90)

        old.start()
        wait_until(lambda: old.has_role("synchronous"), 120)

    assert "pg_rewind exit code=0" in old.log()
    assert probe.execute("SELECT to_regclass('lost')").fetchone() == (None,)
    numbers = dict(probe.execute("SELECT id, number FROM invoice").fetchall())
    assert sorted(numbers.values()) == list(range(1, len(numbers) + 1))
    assert set(writer.values) <= set(numbers)
