"""Django's test runner, and its traps with and without their cures."""

import textwrap

import pytest

from harness import run_concurrently

pytestmark = pytest.mark.parametrize("name", ["django"])

MODELS = "tickets/models.py"
TESTS = "tickets/tests.py"


def manage(example, *arguments, check=True):
    return example.run("python", "-m", "django", *arguments, "--settings=settings", check=check)


def shell(example, code):
    """Runs the code with the models imported, and returns the words that it prints."""
    return manage(example, "shell", "--verbosity=0", "--command", textwrap.dedent(code)).split()


def test_migrations_match_the_models_and_can_be_reversed(example):
    example.tour()

    assert "No changes detected" in manage(example, "makemigrations", "--check")
    manage(example, "migrate", "tickets", "zero")
    assert example.db.value("SELECT to_regnamespace('serialgrain')") is None


@pytest.mark.parametrize("processes", [1, 2])
def test_runner_creates_and_drops_its_databases_without_a_superuser(example, processes):
    output = manage(example, "test", f"--parallel={processes}")

    assert "\nOK\n" in output
    assert ("Cloning test database" in output) == (processes > 1)
    assert example.db.sql("SELECT datname FROM pg_database WHERE datname ~ '^test'") == []


def test_counters_survive_a_rollback_unless_forgotten(example):
    example.edit(TESTS, "def setUp(", "def unused(")
    output = manage(example, "test", check=False)

    assert "[3, 1, 4] != [1, 1, 2]" in output
    # Gapless counters are rolled back, but the flush after a TransactionTestCase misses them.
    assert "['INV-00004', 'INV-00005'] != ['INV-00001', 'INV-00002']" in output


def test_invoice_has_no_number_in_a_test_case_unless_it_is_asked_for(example):
    example.edit(TESTS, "serial_gapless_now()", "1")

    assert "None != 'INV-00001'" in manage(example, "test", check=False)


def test_protection_stops_the_flush_after_a_test_unless_it_is_lifted(example):
    example.edit(TESTS, "def tearDown(", "def unused(")

    assert "couldn't be flushed" in manage(example, "test", check=False)


def test_full_clean_draws_for_each_row_unless_the_number_is_excluded(example):
    example.tour()
    before = example.drawn()

    shell(example, "Ticket(title='New').full_clean()")
    assert example.drawn() == before

    example.edit(MODELS, "def full_clean(", "def unused(")
    shell(example, "Ticket(title='New').full_clean()")
    assert example.drawn() == before + 104


def test_trigger_filled_field_is_read_back_only_with_a_db_default(example):
    create = "print(Task.objects.create(project='web').number)"
    manage(example, "migrate")

    assert shell(example, create) == ["1"]

    example.edit(MODELS, "db_default=None, ")
    assert shell(example, create) == ["None"]
    assert example.db.sql("SELECT number FROM tickets_task ORDER BY id") == [(1,), (2,)]


def test_invoices_saved_twice_through_pgbouncer_have_no_gap(example, pgbouncer):
    write_invoices = """
        from django.db import transaction
        for attempt in range(20):
            with transaction.atomic():
                invoice = Invoice.objects.create(posted=True)
                transaction.set_rollback(attempt % 2 == 0)
            if attempt % 2:
                invoice.save()
                invoice.refresh_from_db()
                print(invoice.number)
    """
    manage(example, "migrate")

    seen = sum(run_concurrently(4, lambda _: shell(example, write_invoices)), [])

    assert sorted(seen) == [f"INV-{number:05}" for number in range(1, 41)]
    assert example.db.sql("SELECT last FROM serialgrain.gapless_counters") == [(40,)]
