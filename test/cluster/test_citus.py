"""Each node of a Citus cluster counts for itself, so the nodes must be numbered."""

import pytest

from citus import add_citus_catalog, set_citus_nodes
from harness import raises_sqlstate
from outbox import OUTBOX, PUBLISH, READ
from support import ORDERS, PLACE_ORDER, value

ORDINARY = [
    PLACE_ORDER,
    "SELECT serial_next_batch('a', 2)",
    "SELECT serial_next_between('b', 5)",
    "SELECT serial_next_text('T-{#}')",
    "LOCK serialgrain.counters; SELECT serial_next('without the worker')",
]
GAPLESS = [
    PUBLISH,
    "SELECT serial_gapless_next('g')",
    "SELECT serial_gapless_batch('g', 2)",
    "SELECT serial_gapless_text('G-{#}')",
]


@pytest.mark.parametrize("groups", [[0, 1], [1]], ids=["two listed", "coordinator not listed"])
def test_draws_are_refused_while_there_are_several_nodes(db, groups):
    db.sql(f"{ORDERS}; {OUTBOX}; CREATE TABLE pg_dist_node AS SELECT 1 AS groupid")
    session = db.connect(prepare_threshold=0)
    assert value(session, PLACE_ORDER) == 1
    db.sql("DROP TABLE pg_dist_node")
    add_citus_catalog(db)
    assert value(session, PLACE_ORDER) == 2

    set_citus_nodes(db, *groups)
    for query in ORDINARY:
        with raises_sqlstate("55000") as error:
            session.execute(query, prepare=query == PLACE_ORDER)
        assert "serialgrain.node_id" in error.diag.message_hint
    for query in GAPLESS:
        with raises_sqlstate("0A000") as error:
            session.execute(query)
        assert "Citus" in error.diag.message_detail
    assert db.value("SELECT serialgrain.advance('orders', 10)") == 10

    set_citus_nodes(db, 0, 0)
    assert value(session, PLACE_ORDER) == 11
    session.execute(PUBLISH)
    assert db.value(READ) == 1


def test_an_old_snapshot_hides_no_node(db):
    add_citus_catalog(db)
    session = db.connect()
    session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    set_citus_nodes(db, 0, 1)
    with raises_sqlstate("55000"):
        session.execute("SELECT serial_next('a')")


def test_numbered_nodes_draw_ordinary_numbers_only(start_server):
    db = start_server({"serialgrain.node_count": 4, "serialgrain.node_id": 2}).create_database("a")
    add_citus_catalog(db)
    set_citus_nodes(db, 0, 1)
    assert db.sql("SELECT serial_next_batch('a', 2)") == [(2,), (6,)]
    with raises_sqlstate("0A000"):
        db.sql("SELECT serial_gapless_next('g')")
