"""One name on several writable servers, which replicate to each other."""

import itertools

import pytest

from documented import run_example
from harness import Database, install, raises_sqlstate, wait_until
from harness.postgres import MAJORS
from load import LOST_CONNECTION, Client, assert_rising, assert_unique, await_progress, under_load

ORDERS = "CREATE TABLE orders (no bigint PRIMARY KEY DEFAULT serial_next('orders'))"
ORDER = "INSERT INTO orders DEFAULT VALUES RETURNING no"
BATCH = "INSERT INTO orders SELECT serial_next_batch('orders', 3) RETURNING no"
STORE = "SELECT name, reserved FROM serialgrain.counters ORDER BY name"


@pytest.fixture(scope="module")
def newest():
    """Subscriptions have `origin = none` only from PostgreSQL 16 on."""
    return install(MAJORS[-1])


@pytest.fixture
def start_node(start_server, newest):
    def start(node_id, node_count):
        server = start_server({"wal_level": "logical", "wal_retrieve_retry_interval": "100ms"},
                              installation=newest)
        node = server.create_database("shop")
        node.sql(ORDERS)
        number(node, node_id, node_count)
        run_example(node, "Publish")
        return node

    return start


@pytest.fixture
def pair(start_node):
    nodes = [start_node(1, 2), start_node(2, 2)]
    for node, peer in itertools.permutations(nodes):
        run_example(node, "Subscribe", name="peer", peer=address(peer))
    return nodes


def address(node: Database):
    return node.server.conninfo(node.name)


def number(node, node_id, node_count):
    run_example(node, "Number a node", node_id=node_id, node_count=node_count)
    node.server.restart()


def writers(node):
    return [Client(address(node), query, expected=LOST_CONNECTION) for query in (ORDER, BATCH)]


def await_replication(nodes):
    """Returns once every node has applied all that the others have committed."""
    markers = [node.value(ORDER) for node in nodes]

    def arrived(node):
        return node.value("SELECT count(*) FROM orders WHERE no = ANY(%s)", [markers]) == len(nodes)

    for node in nodes:
        wait_until(lambda: arrived(node) or "conflict=insert_exists" in node.server.log())
        assert arrived(node)


def test_no_duplicate_key_while_connected_cut_off_or_crashing(pair):
    clients = writers(pair[0]) + writers(pair[1])

    with under_load(clients):
        for node in pair:
            node.sql("ALTER SUBSCRIPTION peer DISABLE")
            wait_until(lambda: node.value("SELECT pid IS NULL FROM pg_stat_subscription"))
        await_progress(clients)
        assert not pair[0].sql("SELECT 1 FROM orders WHERE no = %s", [clients[-1].values[-1]])

        pair[0].server.crash()
        await_progress(clients)
        for node in pair:
            node.sql("ALTER SUBSCRIPTION peer ENABLE")
        await_progress(clients)
        pair[1].server.crash()
    await_replication(pair)

    first, second = ({no for no, in node.sql("SELECT no FROM orders")} for node in pair)
    assert first == second >= {no for client in clients for no in client.values}
    assert [{no % 2 for no in client.values} for client in clients] == [{1}, {1}, {0}, {0}]


def test_a_peers_writes_to_the_store_move_nothing(pair):
    node, peer = pair
    assert ("counters",) in peer.sql("SELECT tablename FROM pg_publication_tables")
    node.sql("SELECT serialgrain.advance('a', 100)")

    for write in [
        "SELECT serial_next('a')",
        "SELECT serialgrain.advance('a', 5000)",
        "SELECT serialgrain.reset('a', 2)",
        "SELECT serialgrain.forget('a')",
        "SELECT serial_next('only on the peer')",
        "DELETE FROM serialgrain.counters WHERE name <> 'orders'",
    ]:
        peer.sql(write)
        await_replication(pair)
        assert [row for row in node.sql(STORE) if row[0] != "orders"] == [("a", 100)], write
    with raises_sqlstate("0A000"):
        peer.sql("TRUNCATE serialgrain.counters")

    assert node.value("SELECT serial_next('a')") == 101


def test_a_busy_peer_makes_a_node_skip_nothing(pair):
    # A counter that began after the peer's first rows had arrived would continue after those.
    for node in pair:
        node.sql("SELECT serialgrain.advance('orders', 0)")
    clients = [Client(address(pair[0]), ORDER), Client(address(pair[1]), BATCH)]

    with under_load(clients):
        await_progress(clients, 300)

    for node_id, client in enumerate(clients, 1):
        assert client.values == [node_id + 2 * turn for turn in range(len(client.values))]


def test_the_first_copy_of_a_peers_tables_moves_nothing(start_node):
    node, peer = start_node(1, 2), start_node(2, 2)
    node.sql("SELECT serialgrain.advance('a', 100)")
    peer.sql("SELECT serial_next('a'), serial_next('b')")
    peer.sql(ORDER)

    node.sql(f"CREATE SUBSCRIPTION peer CONNECTION $${address(peer)}$$ PUBLICATION shop")
    wait_until(lambda: node.value("SELECT bool_and(srsubstate IN ('s', 'r')) "
                                  "FROM pg_subscription_rel"))

    assert node.sql("SELECT no FROM orders") == [(2,)]
    assert node.sql(STORE) == [("a", 100)]


def test_growing_from_one_node_to_three_under_load(start_node, tmp_path):
    def add_node(node_id, node_count):
        for old_id, old in enumerate(nodes, 1):
            number(old, old_id, node_count)
            await_progress(clients)
        new = start_node(node_id, node_count)
        for old in nodes:
            run_example(old, "add_node/1_export.sql", directory=tmp_path)
            run_example(new, "add_node/2_import.sql", directory=tmp_path)
        nodes.append(new)
        clients.extend(writers(new))
        return under_load(clients[-2:])

    nodes = [start_node(1, 1)]
    clients = writers(nodes[0])

    with under_load(clients[:]), add_node(2, 2):
        # Node 4 inherits numbers from node 2, which the counters of node 1 do not cover.
        nodes[1].sql("INSERT INTO orders SELECT serial_next_batch('orders', 50000)")
        with add_node(4, 4):
            await_progress(clients)

    assert_unique(*(node.sql("SELECT no FROM orders") for node in nodes))
    for client in clients:
        assert_rising(client.values)
