"""Alembic's traps, with and without their cures."""

import pytest

pytestmark = pytest.mark.parametrize("name", ["sqlalchemy"])

ENVIRONMENT = "migrations/env.py"
NO_CHANGES = "No new upgrade operations detected"


@pytest.fixture(autouse=True)
def migrated(example):
    example.tour()


def compare(example):
    return example.run("alembic", "check", check=False)


def test_migration_can_be_reversed(example):
    example.run("alembic", "downgrade", "base")

    assert example.db.value("SELECT to_regnamespace('serialgrain')") is None


def test_comparing_defaults_draws_unless_they_are_compared_as_text(example):
    before = example.drawn()
    assert NO_CHANGES in compare(example)
    example.edit("models.py", "'orders'", "'sales'")
    assert "modify_default" in compare(example)
    assert example.drawn() == before

    example.edit(ENVIRONMENT, "=compare_default", "=True")
    compare(example)
    assert example.drawn() == before + 2


def test_default_differs_unless_spelled_as_the_server_prints_it(example):
    example.edit("models.py", "::text")

    assert "modify_default" in compare(example)


def test_include_schemas_proposes_dropping_the_store_unless_filtered(example):
    assert NO_CHANGES in compare(example)

    example.edit(ENVIRONMENT, "include_name=include_name,")
    proposal = compare(example)
    assert "('remove_table', Table('counters'" in proposal
    assert "('remove_table', Table('gapless_counters'" in proposal
