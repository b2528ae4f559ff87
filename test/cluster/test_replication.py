"""Standbys, promotion and logical replication."""

import pytest

from harness import Database, raises_sqlstate, wait_until
from support import (
    LAZY_WAL, ORDERS, PLACE_ORDER, Load, draw, in_background, reserved, value,
)


@pytest.fixture
def pair(start_server):
    """A database, and its copy on a synchronous standby."""
    primary = start_server(LAZY_WAL).create_database("shop")
    primary.sql(ORDERS)
    standby = Database(primary.server.standby(), "shop")
    primary.server.configure({"synchronous_standby_names": "standby1"})
    wait_until(lambda: primary.value("SELECT sync_state FROM pg_stat_replication") == "sync")
    return primary, standby


def wait_for_sync_rep(db):
    wait_until(lambda: db.value("SELECT count(*) FROM pg_stat_activity"
                                " WHERE wait_event = 'SyncRep'"))


def test_a_standby_refuses_draws_and_allows_looks(pair):
    primary, standby = pair
    draw(primary, count=100)
    wait_until(lambda: standby.value("SELECT serialgrain.peek('a')") == 100)
    assert standby.sql("SELECT last_issued, in_memory FROM serialgrain.status") == [(100, False)]
    for call in ("serial_next('a')", "serial_next_batch('a', 2)", "serial_next_text('{#}')",
                 "serialgrain.advance('a', 1)", "serialgrain.reset('a')",
                 "serialgrain.forget('a')"):
        with raises_sqlstate("25006") as error:
            standby.sql(f"SELECT {call}")
        assert call.partition("(")[0] + "()" in error.diag.message_primary


@pytest.mark.parametrize("query", [PLACE_ORDER, "SELECT serial_next('orders')"])
def test_promotion_repeats_nothing_and_a_quiet_counter_skips_nothing(pair, query):
    primary, standby = pair
    draw(primary, "quiet", 1000)
    wait_until(lambda: reserved(standby, "quiet") == 1000)
    with Load(primary, query, until_disconnected=True) as load:
        primary.server.stop("immediate")
    standby.server.promote()
    assert standby.value(query) > max(load.numbers)
    assert draw(standby, "quiet") == 1001


def test_a_bare_select_waits_for_the_standby_as_its_setting_asks(pair):
    primary, standby = pair
    standby.server.stop()
    assert value(primary.connect(options="-c synchronous_commit=local"),
                 "SELECT serial_next('a')") == 1

    answer = in_background(draw, primary)
    wait_for_sync_rep(primary)
    standby.server.start()
    assert answer.result() == 2


def test_callers_on_one_lease_can_wait_for_the_standby_together(pair):
    """Only a server that was configured with --enable-cassert can fail this."""
    primary, standby = pair
    primary.server.configure({"serialgrain.settle_after": "1h"})
    standby.server.stop()
    primary.sql("SET synchronous_commit = local;"
                " SELECT serial_next('a') FROM generate_series(1, 1000)")

    answers = [in_background(draw, primary) for _ in range(3)]
    wait_until(lambda: any(answer.done() for answer in answers) or primary.value(
        "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'") == 3)
    standby.server.start()
    assert sorted(answer.result() for answer in answers) == [1001, 1002, 1003]


def test_an_absent_standby_does_not_block_shutdown(pair):
    primary, standby = pair
    draw(primary, count=1000)
    standby.server.stop()
    waiting = in_background(draw, primary, "b")
    wait_for_sync_rep(primary)

    primary.server.restart()
    assert waiting.exception()
    assert reserved(primary) == 1000


def test_numbering_continues_after_a_logical_cut_over(start_server):
    old = start_server({"wal_level": "logical"}).create_database("shop")
    new = start_server({"serialgrain.settle_after": "1h"}).create_database("shop")
    for db in (old, new):
        db.sql(ORDERS)
    old.sql("CREATE PUBLICATION everything FOR ALL TABLES")

    with Load(old, PLACE_ORDER, clients=2) as load:
        new.sql(f"CREATE SUBSCRIPTION everything CONNECTION '{old.server.conninfo('shop')}'"
                " PUBLICATION everything")
        wait_until(lambda: new.value("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel"))

        # A rehearsal leaves a lease on the new server, which replicated writes must end.
        old.sql("SELECT serialgrain.advance('orders', %s)", [draw(new, "orders", 10)])
        load.progress(1000)

    last = max(load.numbers)
    wait_until(lambda: reserved(new, "orders") == last)
    assert new.value("SELECT max(no) FROM orders") == last
    assert new.value(PLACE_ORDER) == last + 1
