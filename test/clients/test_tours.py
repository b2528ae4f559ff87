"""Each example migrates, inserts one row and many, takes a batch, and numbers an invoice."""

import pytest

from toolchains import EXAMPLES

NAMES = sorted(script.parent.name for script in EXAMPLES.glob("*/run.sh"))


def check_tour(example):
    output = example.tour()

    year = example.db.value("SELECT to_char(serialgrain.today(), 'YYYY')")
    assert output.endswith((EXAMPLES / "output.txt").read_text().replace("2026", year))
    table = example.db.value("SELECT tablename FROM pg_tables WHERE tablename ~ 'tickets?$'")
    stored = example.db.sql(f"SELECT number FROM {table} ORDER BY number")
    assert stored == [(f"T-{year}-{number:05}",) for number in range(1, 105)]
    assert example.drawn() == len(stored) + 3
    invoices = example.db.value("SELECT tablename FROM pg_tables WHERE tablename ~ 'invoices?$'")
    assert example.db.sql("SELECT rows, ok FROM serialgrain.audit(%s)", [invoices]) == [(1, True)]


@pytest.mark.parametrize("name", NAMES)
def test_tour(example):
    check_tour(example)


@pytest.mark.parametrize("name", ["django", "drizzle"])
def test_tour_through_pgbouncer(example, pgbouncer):
    check_tour(example)
