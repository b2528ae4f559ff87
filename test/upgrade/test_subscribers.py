"""Logical replication across the update."""

import pytest

from harness import wait_until

POSITIONS = """
    SELECT name, reserved FROM serialgrain.counters
    UNION ALL SELECT name, last FROM serialgrain.gapless_counters ORDER BY 1, 2
"""


@pytest.mark.parametrize("subscriber_first", [True, False])
def test_a_subscriber_follows(shop, start_server, released, installation, subscriber_first):
    publisher = shop.db
    publisher.server.configure({"wal_level": "logical"})
    shop.switch_library(installation)
    publisher.sql("CREATE PUBLICATION counters FOR TABLES IN SCHEMA serialgrain")

    server = start_server({"wal_retrieve_retry_interval": "100ms"}, installation=released)
    subscriber = server.create_database("shop")
    subscriber.sql(f"CREATE SUBSCRIPTION counters CONNECTION '{publisher.server.conninfo('shop')}'"
                   " PUBLICATION counters")

    def wait_for_subscriber():
        wait_until(lambda: subscriber.sql(POSITIONS) == publisher.sql(POSITIONS), timeout=120)

    def update_subscriber():
        server.stop()
        server.installation = installation
        server.start()
        subscriber.sql("ALTER EXTENSION serialgrain UPDATE")

    # Equal rows do not show that the first copy has ended. If PostgreSQL 15 is stopped just after
    # it has dropped the copy's slot, it asks for that slot for ever.
    wait_until(lambda: subscriber.value(
        "SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel"), timeout=120)
    wait_for_subscriber()
    if subscriber_first:
        update_subscriber()
        shop.assert_continues()
        wait_for_subscriber()
    shop.update()
    shop.assert_continues()
    if not subscriber_first:
        wait_until(lambda: "missing replicated column" in server.log(), timeout=120)
        update_subscriber()
    wait_for_subscriber()

    subscriber.sql("ALTER SUBSCRIPTION counters REFRESH PUBLICATION")
    assert subscriber.value("SELECT count(*) FROM pg_subscription_rel"
                            " WHERE srrelid = 'serialgrain.skips'::regclass") == 1
