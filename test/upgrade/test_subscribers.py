"""Logical replication across the update, and as a way to move to this version."""

import pytest

from harness import code_blocks, wait_until
from releases import each_release, with_histories
from shop import ROLES

POSITIONS = """
    SELECT name, reserved FROM serialgrain.counters
    UNION ALL SELECT name, last FROM serialgrain.gapless_counters ORDER BY 1, 2
"""


def wait_for_the_first_copy(subscriber):
    wait_until(lambda: subscriber.value(
        "SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel"), timeout=120)


@with_histories(("0.1.0",))  # whose update adds both columns and a table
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
    wait_for_the_first_copy(subscriber)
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


@each_release
def test_the_manuals_cut_over_skips_no_number_if_rows_show_their_leases(shop, start_server):
    hides_leases = shop.version() == "0.1.0"
    publish, subscribe, progress, unsubscribe = code_blocks(
        "docs/operations.md", "Replication", language="pgsql")
    old = shop.db
    old.server.configure({"wal_level": "logical", "serialgrain.settle_after": "1s"})
    old.server.restart()
    for table, in old.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
        old.sql(f"ALTER TABLE {table} REPLICA IDENTITY FULL")
    server = start_server({"wal_retrieve_retry_interval": "100ms"})
    server.sql(ROLES)
    new = server.create_database("shop", extension=False, owner="owner")
    server.run("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file=-", "shop",
               input=old.server.run("pg_dump", "--schema-only", "shop").stdout)

    old.sql(publish)
    new.sql(subscribe.replace("host=old dbname=shop", old.server.conninfo("shop")))
    wait_for_the_first_copy(new)
    shop.assert_continues()
    wait_until(lambda: old.value("SELECT bool_and(reserved = last_issued) FROM serialgrain.status"))
    written = old.value("SELECT pg_current_wal_lsn()")
    wait_until(lambda: old.value("SELECT %s::pg_lsn >= %s", [old.value(progress), written]), 120)
    new.sql(unsubscribe)

    shop.db = new
    shop.assert_continues(may_skip=hides_leases)
    shop.assert_passes_the_audit()
