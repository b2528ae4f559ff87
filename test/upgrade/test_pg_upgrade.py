"""After pg_upgrade every kind of numbering continues exactly, with no special step."""

from harness import Database, install, raises_sqlstate
from harness.postgres import MAJORS, conda_postgres

SCHEMA = """
    CREATE TABLE orders (no bigint DEFAULT serial_next('orders') PRIMARY KEY);
    CREATE TABLE invoice (number text UNIQUE);
    CREATE TRIGGER invoice_number AFTER INSERT OR UPDATE ON invoice
        FOR EACH ROW WHEN (NEW.number IS NULL)
        EXECUTE FUNCTION serial_gapless('number', 'INV-{###}');
    CREATE TABLE bill (tenant text, issued_on date, number text, UNIQUE (tenant, number));
    SELECT serialgrain.add_gapless('bill', 'number', 'B{YY}-{###}', scope => 'tenant',
        date_column => 'issued_on', in_date_order => true);
"""
BILL = "INSERT INTO bill VALUES (%s, %s)"
AUDIT = "SELECT scope, first, last, rows, ok FROM serialgrain.audit('bill') ORDER BY scope"
RECEIPT = "SELECT serial_next_text('R{YYYY}-{###}', 'acme', '2026-03-01')"


def pg_upgrade(old, new):
    try:
        new.run("pg_upgrade", "--no-sync",
                "--old-bindir", old.installation.program("postgres").parent,
                "--old-datadir", old.data_dir, "--new-datadir", new.data_dir, as_server=True)
    finally:
        # It keeps its logs only after a failure, whose cause is in them.
        for log in new.data_dir.glob("pg_upgrade_output.d/*/log/*.log"):
            print(log.name, log.read_text()[-3000:], sep="\n")


def test_numbering_continues(scratch_installation, start_server):
    # Both from one source, for minor releases of the same age: a later one of the old major can
    # put things in its catalogs that the new major does not know yet.
    def start(major, **options):
        files = scratch_installation(conda_postgres(major), install(major))
        return start_server(installation=files, **options)

    old = start(MAJORS[0])
    new = start(MAJORS[-1], initdb_args=["--no-data-checksums"])
    new.stop()

    old.sql("CREATE ROLE shopkeeper LOGIN")
    shop = old.create_database("shop", owner="shopkeeper")
    shop.sql(SCHEMA, user="shopkeeper")
    shop.sql("INSERT INTO invoice SELECT NULL FROM generate_series(1, 3)")
    assert shop.value(RECEIPT) == "R2026-001"
    for tenant in ("acme", "acme", "zenith"):
        shop.sql(BILL, [tenant, "2026-03-01"])
    assert shop.value("SELECT serial_gapless_next('vouchers', 500)") == 500
    # Last, so that the server goes down with a lease that reaches beyond these.
    shop.sql("INSERT INTO orders SELECT FROM generate_series(1, 50000)")
    old.stop()

    pg_upgrade(old, new)

    shop = Database(new.start(), "shop")
    assert shop.value("INSERT INTO orders DEFAULT VALUES RETURNING no", user="shopkeeper") == 50001
    assert shop.value(RECEIPT, user="shopkeeper") == "R2026-002"
    shop.sql("INSERT INTO invoice DEFAULT VALUES", user="shopkeeper")
    assert shop.value("SELECT max(number) FROM invoice") == "INV-004"
    assert shop.value("SELECT serial_gapless_next('vouchers', 500)", user="shopkeeper") == 501
    assert shop.sql("TABLE serialgrain.skips") == []

    assert shop.sql(AUDIT) == [("acme", 1, 2, 2, True), ("zenith", 1, 1, 1, True)]
    for statement in ("DELETE FROM bill", "TRUNCATE bill", "UPDATE bill SET number = number || 0"):
        with raises_sqlstate("23001"):
            shop.sql(statement, user="shopkeeper")
    with raises_sqlstate("23514"):
        shop.sql(BILL, ["acme", "2026-02-28"], user="shopkeeper")
    shop.sql(BILL, ["acme", "2026-03-02"], user="shopkeeper")
    assert shop.sql(AUDIT) == [("acme", 1, 3, 3, True), ("zenith", 1, 1, 1, True)]
