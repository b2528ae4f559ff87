"""A live tenant moves to another server by logical replication, and its series goes on there."""

import pytest

from documented import run_example
from harness import raises_sqlstate, wait_until
from load import Client, await_progress, under_load

OWNER = "shopkeeper"
INVOICE = "INSERT INTO invoice (tenant, issued_on) VALUES (%s, '2026-03-01') RETURNING id"
SHUT_OUT = "23514"


@pytest.fixture
def start_shop(start_server):
    def start():
        server = start_server({"wal_level": "logical", "wal_retrieve_retry_interval": "100ms"})
        server.sql(f"CREATE ROLE {OWNER} LOGIN")
        shop = server.create_database("shop", owner=OWNER)
        run_example(shop, "move_tenant/0_table.sql", user=OWNER)
        return shop

    return start


def writer(shop, tenant, expected=()):
    return Client(shop.server.conninfo(shop.name, OWNER), INVOICE, [tenant], expected)


def await_last_rows(old):
    end = old.value("SELECT pg_current_wal_lsn()::text")
    wait_until(lambda: old.value(
        "SELECT confirmed_flush_lsn >= %s FROM pg_replication_slots WHERE slot_name = 'move_acme'",
        [end]))


def test_a_tenant_moves_beside_its_writers_with_no_repeat_and_no_gap(start_shop, tmp_path):
    old, new = start_shop(), start_shop()
    # Last year's invoices are archived, so no row can tell where their counter or chain stands.
    old.sql("INSERT INTO invoice (tenant, issued_on) SELECT 'acme', '2025-06-01'"
            " FROM generate_series(1, 7)")
    old.sql("SELECT serialgrain.write_off('invoice', counter, '{[1,7]}', 'archived')"
            " FROM serialgrain.audit('invoice'); DELETE FROM invoice")
    before = [writer(old, "acme", [SHUT_OUT]) for _ in range(2)]
    after = [writer(new, "acme") for _ in range(2)]
    neighbours = [writer(old, "zeta"), writer(new, "beta")]

    with under_load(neighbours):
        with under_load(before):
            run_example(old, "move_tenant/1_offer.sql", user=OWNER)
            run_example(new, "move_tenant/2_fetch.sql", old=old.server.conninfo(old.name))
            wait_until(lambda: new.value("SELECT srsubstate = 'r' FROM pg_subscription_rel"))
            last = writer(old, "acme", [SHUT_OUT])
            last.start()
            await_progress([last])
        run_example(old, "move_tenant/3_close.sql", user=OWNER, directory=tmp_path)
        wait_until(lambda: last.errors)
        last.stopping.set()
        last.join()
        last.check()
        await_last_rows(old)
        run_example(new, "move_tenant/4_open.sql", directory=tmp_path)
        with under_load(after):
            run_example(old, "move_tenant/5_clear.sql", user=OWNER)

    committed = [id for client in [*before, last, *after] for id in client.values]
    rows = new.sql("SELECT id, number FROM invoice WHERE tenant = 'acme' ORDER BY number")
    assert sorted(id for id, _ in rows) == sorted(committed)
    assert [number for _, number in rows] == [f"INV-2026-{n + 1:05}" for n in range(len(committed))]
    audit = "SELECT scope, bool_and(ok) FROM serialgrain.audit('invoice') GROUP BY 1 ORDER BY 1"
    assert old.sql(audit) == [("zeta", True)]
    assert new.sql(audit) == [("acme", True), ("beta", True)]

    new.sql("INSERT INTO invoice (tenant, issued_on) VALUES ('acme', '2025-12-31')")
    assert new.value("SELECT min(number) FROM invoice") == "INV-2025-00008"
    assert new.sql("SELECT written_off::text, ok FROM serialgrain.audit('invoice')"
                   " WHERE last = 8 AND rows = 1") == [("{[1,8)}", True)]
    assert old.sql("TABLE serialgrain.write_offs") == []
    with raises_sqlstate(SHUT_OUT):
        old.sql(INVOICE, ["acme"])
