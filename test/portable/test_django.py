"""The Django example of docs/clients.md, with the portable edition in place of the extension."""

import importlib

import pytest

from harness import CHECKOUT


@pytest.fixture
def example(monkeypatch, stock_server, script, tmp_path):
    monkeypatch.syspath_prepend(CHECKOUT / "test/clients")
    examples = importlib.import_module("example")
    stock_server.sql(f"CREATE ROLE {examples.OWNER} LOGIN CREATEDB")
    db = stock_server.create_database("shop", extension=False, owner=examples.OWNER)
    django = examples.Example("django", tmp_path / "django", db)
    django.edit("tickets/migrations/0001_serialgrain.py", 'CreateExtension("serialgrain")',
                f"migrations.RunSQL(open({str(script)!r}).read())")
    return django


def test_the_examples_tour_and_tests_pass(example):
    example.tour()
    output = example.run("python", "-m", "django", "test", "--settings=settings")

    assert example.db.value("SELECT count(DISTINCT number) FROM tickets_ticket") == 104
    assert "\nOK\n" in output and "Ran 0 tests" not in output
