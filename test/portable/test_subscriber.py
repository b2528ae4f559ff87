"""The portable edition as a logical subscriber of the extension, as in a move to a managed host."""

import pytest

from harness import wait_until

DRAWS = """SELECT max(serial_next('a')), max(serial_gapless_next('g'))
           FROM generate_series(1, %s)"""
SETTLE = "SELECT serialgrain.advance('a', 0)"


@pytest.fixture
def publisher(start_server, portable):
    settings = {"fsync": False, "wal_level": "logical", "serialgrain.settle_after": "1h"}
    database = start_server(settings).create_database("shop")
    database.sql("CREATE PUBLICATION counters FOR TABLES IN SCHEMA serialgrain")
    yield database
    portable.sql("DROP SUBSCRIPTION IF EXISTS counters")


def subscribe(publisher, subscriber):
    subscriber.sql(f"CREATE SUBSCRIPTION counters CONNECTION '{publisher.server.conninfo('shop')}'"
                   " PUBLICATION counters")
    wait_until(lambda: subscriber.value(
        "SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel"))


def catch_up(publisher, subscriber):
    mark = publisher.value("SELECT serial_gapless_next('mark')")
    wait_until(lambda: subscriber.sql(
        "SELECT last FROM serialgrain.gapless_counters WHERE name = 'mark'") == [(mark,)])


@pytest.mark.parametrize("arrives_by", ["first copy", "insert", "update"])
def test_a_publisher_that_is_behind_lowers_nothing(publisher, portable, arrives_by):
    if arrives_by == "update":
        publisher.sql(DRAWS, [20])
    if arrives_by != "first copy":
        subscribe(publisher, portable)
    [(last, last_gapless)] = portable.sql(DRAWS, [100])

    publisher.sql(DRAWS, [1])
    publisher.sql(SETTLE)
    if arrives_by == "first copy":
        subscribe(publisher, portable)
    catch_up(publisher, portable)

    assert portable.sql(DRAWS, [1]) == [(last + 1, last_gapless + 1)]


def test_a_publishers_settle_gives_its_lease_back(publisher, portable):
    subscribe(publisher, portable)
    publisher.sql(DRAWS, [400])
    publisher.sql(SETTLE)
    catch_up(publisher, portable)

    assert portable.sql(DRAWS, [1]) == [(401, 401)]
