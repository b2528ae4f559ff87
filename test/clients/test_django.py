"""Django's test runner, and its traps with and without their cures."""

import textwrap

import pytest

pytestmark = pytest.mark.parametrize("name", ["django"])

MODELS = "tickets/models.py"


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
    assert "\nOK\n" in manage(example, "test")

    example.edit("tickets/tests.py", "def setUp(", "def unused(")
    assert "[3, 1, 4] != [1, 1, 2]" in manage(example, "test", check=False)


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
