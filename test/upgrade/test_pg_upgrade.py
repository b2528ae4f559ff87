"""After pg_upgrade every kind of numbering continues exactly, with no special step."""

from harness import Database, install
from harness.postgres import MAJORS, conda_pg_config

SCHEMA = """
    CREATE TABLE orders (no bigint DEFAULT serial_next('orders') PRIMARY KEY);
    CREATE TABLE invoice (number text UNIQUE);
    CREATE TRIGGER invoice_number AFTER INSERT OR UPDATE ON invoice
        FOR EACH ROW WHEN (NEW.number IS NULL)
        EXECUTE FUNCTION serial_gapless('number', 'INV-{###}');
"""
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


def test_numbering_continues(start_server, monkeypatch):
    # Both from one source, for minor releases of the same age: a later one of the old major can
    # put things in its catalogs that the new major does not know yet.
    def start(major, **options):
        monkeypatch.setenv("PG_CONFIG", str(conda_pg_config(major)))
        return start_server(installation=install(), **options)

    old = start(MAJORS[0])
    new = start(MAJORS[-1], initdb_args=["--no-data-checksums"])
    new.stop()

    old.sql("CREATE ROLE shopkeeper LOGIN")
    shop = old.create_database("shop", owner="shopkeeper")
    shop.sql(SCHEMA, user="shopkeeper")
    shop.sql("INSERT INTO invoice SELECT NULL FROM generate_series(1, 3)")
    assert shop.value(RECEIPT) == "R2026-001"
    # Last, so that the server goes down with a lease that reaches beyond these.
    shop.sql("INSERT INTO orders SELECT FROM generate_series(1, 50000)")
    old.stop()

    pg_upgrade(old, new)

    shop = Database(new.start(), "shop")
    assert shop.value("INSERT INTO orders DEFAULT VALUES RETURNING no", user="shopkeeper") == 50001
    assert shop.value(RECEIPT, user="shopkeeper") == "R2026-002"
    shop.sql("INSERT INTO invoice DEFAULT VALUES", user="shopkeeper")
    assert shop.value("SELECT max(number) FROM invoice") == "INV-004"
    assert shop.sql("SELECT last FROM serialgrain.gapless_counters") == [(4,)]
