"""A database that uses every kind of number, to be updated, dumped and moved."""

from editions import OWNER
from harness import raises_sqlstate

SHOP = r"""
    CREATE TABLE orders (
        no bigint DEFAULT serial_next('orders'), code text DEFAULT serial_next_text('O-{###}'),
        receipt bigint DEFAULT serial_gapless_next('receipts'),
        seat bigint DEFAULT serial_next_between('seats', 1, 3, true));
    CREATE TABLE invoice (tenant text, day timestamptz, posted boolean, number text)
        PARTITION BY LIST (tenant);
    CREATE TABLE invoice_a PARTITION OF invoice FOR VALUES IN ('a');
    CREATE TABLE invoice_rest PARTITION OF invoice DEFAULT;
    CREATE UNIQUE INDEX ON invoice (tenant, number);
    SET serialgrain.time_zone = 'Pacific/Auckland';
    SELECT serialgrain.add_gapless('invoice', 'number', 'INV-{YYYY}-{###}', 'tenant', 'day',
                                   'NEW.posted', in_date_order => true);
    CREATE TABLE credit (number int);
    SET check_function_bodies = off;
    CREATE TRIGGER fill AFTER INSERT ON credit FOR EACH ROW
        EXECUTE FUNCTION serial_gapless('number', '{#}');
    CREATE VIEW busiest AS SELECT name FROM serialgrain.status ORDER BY last_issued DESC;
    CREATE TABLE note AS SELECT 'COMMENT ON EXTENSION serialgrain IS a row' AS text;
    INSERT INTO serialgrain.skips VALUES ('orders', 0, 1);
    GRANT INSERT ON orders TO app;
    GRANT SELECT, INSERT, UPDATE (number) ON invoice, credit TO app;
    GRANT SELECT ON serialgrain.gapless_status TO app;
    GRANT EXECUTE ON FUNCTION
        serial_next, serial_next_text, serial_gapless_next, serial_next_between TO app"""

SELL = """
    INSERT INTO orders DEFAULT VALUES; INSERT INTO orders DEFAULT VALUES;
    INSERT INTO invoice SELECT unnest('{a, b}'::text[]), '2026-12-31 20:00Z', true;
    INSERT INTO invoice VALUES ('a', now(), false);
    INSERT INTO credit DEFAULT VALUES"""


def sell_and_check(db, sale):
    """After the nth sale, on whichever edition, every series is as if there had been only one."""
    db.sql(SELL, user="app")

    assert db.sql("SELECT * FROM orders ORDER BY no") == [
        (n, f"O-{n:03}", n, (n - 1) % 3 + 1) for n in range(1, 2 * sale + 1)]
    assert db.sql("SELECT tenant, number FROM invoice WHERE posted ORDER BY 1, 2") == [
        (tenant, f"INV-2027-{n:03}") for tenant in "ab" for n in range(1, sale + 1)]
    for table, counters in (("invoice", 2), ("credit", 1)):
        assert db.sql("SELECT first, last, rows, ok FROM serialgrain.audit(%s)", [table],
                      user=OWNER) == [(1, sale, sale, True)] * counters
    assert db.value("SELECT count(*) FROM serialgrain.gapless_status", user="app") == 4
    assert db.sql("SELECT (SELECT count(*) FROM note), count(*) FROM serialgrain.skips") == [(1, 1)]
    with raises_sqlstate("23001"):
        db.sql("DELETE FROM invoice", user=OWNER)
    with raises_sqlstate("42501"):
        db.sql("SELECT serialgrain.reset('orders')", user="app")
    with raises_sqlstate("23001"):
        db.sql("TRUNCATE invoice_a", user=OWNER)
