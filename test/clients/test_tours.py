"""Each example migrates, inserts one row and many, takes a batch, and numbers an invoice."""

import pytest

from example import OWNER
from toolchains import EXAMPLES

NAMES = sorted(script.parent.name for script in EXAMPLES.glob("*/run.sh"))


def table(db, pattern):
    return db.value("SELECT tablename FROM pg_tables WHERE tablename ~ %s", [pattern])


def check_tour(example):
    output = example.tour()

    db = example.db
    assert output.endswith((EXAMPLES / "output.txt").read_text())
    stored = db.sql(f"SELECT number FROM {table(db, 'tickets?$')} ORDER BY number")
    assert stored == [(f"T-{number:05}",) for number in range(1, 105)]
    assert example.drawn() == len(stored) + 3
    invoices = table(db, "invoices?$")
    assert db.sql("SELECT rows, ok FROM serialgrain.audit(%s)", [invoices]) == [(1, True)]


def check_partial_dump(db):
    """Such a dump has the tables and none of their counters."""
    orders = table(db, "orders?$")
    new_order = f"INSERT INTO {orders} DEFAULT VALUES RETURNING number"
    if orders:
        assert db.value(new_order) == 1
    dump = db.server.run("pg_dump", "--table=public.*", db.name).stdout
    copy = db.server.create_database("copy", owner=OWNER)
    db.server.run("psql", "-X", "--set=ON_ERROR_STOP=1", copy.name, input=dump)

    assert copy.value(f"INSERT INTO {table(db, 'tickets?$')} (title) VALUES ('Next')"
                      " RETURNING number") == "T-00105"
    invoices = table(db, "invoices?$")
    assert copy.value(f"SELECT serialgrain.preview(%s, to_jsonb(first)) FROM {invoices} AS first",
                      [invoices]) == "INV-2026-0002"
    if orders:
        assert copy.value(new_order) == 2


@pytest.mark.parametrize("name", NAMES)
def test_tour_and_going_on_after_a_partial_dump(example):
    check_tour(example)
    check_partial_dump(example.db)


@pytest.mark.parametrize("name", ["django", "drizzle", "prisma"])
def test_tour_through_pgbouncer(example, pgbouncer):
    check_tour(example)
