"""Django's test runner, and its traps with and without their cures."""

import textwrap

import pytest

from harness import run_concurrently

pytestmark = pytest.mark.parametrize("name", ["django"])

MODELS = "tickets/models.py"
BILLING_TESTS = "billing/tests.py"


def manage(example, *arguments, check=True):
    return example.run("python", "-m", "django", *arguments, "--settings=settings", check=check)


def shell(example, code):
    """Runs the code with the models imported, and returns the words that it prints."""
    return manage(example, "shell", "--verbosity=0", "--command", textwrap.dedent(code)).split()


def test_migrations_match_the_models_and_can_be_reversed(example):
    example.tour()
    assert "No changes detected" in manage(example, "makemigrations", "--check")

    manage(example, "migrate", "tickets", "zero")
    manage(example, "migrate", "billing", "zero")
    assert example.db.value("SELECT to_regnamespace('serialgrain')") is None
    assert example.tour().endswith("invoice: INV-2026-0001\n")


def test_numbers_and_seals_go_on_after_their_migrations_went_back_and_forth(example):
    example.tour()
    digest = example.db.value("SELECT serialgrain.digest('billing_invoice')::text")

    manage(example, "migrate", "billing", "0001")
    manage(example, "migrate", "tickets", "0002")
    manage(example, "migrate")

    assert shell(example, """
        Invoice(tenant_id="demo").issue("2026-03-02")
        print(Ticket.objects.create().number)""") == ["T-00105"]
    audit = "SELECT last_number, matches_digest FROM serialgrain.audit('billing_invoice', NULL, %s)"
    assert example.db.sql(f"{audit} WHERE ok", [digest]) == [("INV-2026-0002", True)]


def test_dumped_data_loads_as_an_import_with_its_numbers_and_seals(example):
    state = "SELECT serialgrain.digest('billing_invoice')"
    manage(example, "migrate")
    manage(example, "loaddata", "acme")
    before = example.db.value(state)
    manage(example, "dumpdata", "billing", "--output=dumped.json")
    manage(example, "migrate", "tickets", "zero")
    manage(example, "migrate", "billing", "zero")
    manage(example, "migrate")

    assert "serialgrain.protect" in manage(example, "loaddata", "dumped.json", check=False)
    example.environment["PGOPTIONS"] = "-c serialgrain.protect=off"
    manage(example, "loaddata", "dumped.json")

    assert len(before["counters"]) == 2 and example.db.value(state) == before
    assert shell(example, """
        Invoice.objects.get(status="draft").issue("2026-03-02")
        print(Invoice.objects.get(pk=3).number)""") == ["INV-2026-0002"]
    assert example.db.value("SELECT bool_and(ok) FROM serialgrain.audit('billing_invoice')")


def test_a_tenant_sees_and_audits_only_its_own(example):
    manage(example, "migrate")
    manage(example, "loaddata", "acme")
    grants = (example.directory / "billing/tenancy.py").read_text().split("\n\n")[1]
    example.db.sql(grants.partition('"""')[0])
    example.environment["PGUSER"] = "web"

    assert shell(example, """
        from billing.tenancy import as_tenant, my_audit
        with as_tenant("beta"):
            invoice = Tenant.objects.create(key="beta").invoices.create(customer="Bo")
            invoice.lines.create(item="Hosting", amount=5)
            invoice.issue("2027-01-04")
        with as_tenant("beta"):
            print(Tenant.objects.count(), Invoice.objects.count(), Line.objects.count())
            print(*(value for line in my_audit() for value in line))
        print(Invoice.objects.count(), my_audit())
    """) == ["1", "1", "1", "INV-2027-0001", "INV-2027-0001", "True", "0", "[]"]


def test_lines_cannot_be_sealed_in_the_migration_that_creates_them(example):
    tables = "billing/migrations/0001_tables.py"
    manage(example, "migrate", "tickets")
    example.edit(tables, "ID = ", "from importlib import import_module\nID = ")
    example.edit(tables, "        ]),\n    ]", """]),
        *import_module("billing.migrations.0002_numbers").Migration.operations]""")

    assert "foreign key" in manage(example, "migrate", check=False).partition("DataError")[2]


@pytest.mark.parametrize("processes", [1, 2])
def test_runner_creates_and_drops_its_databases_without_a_superuser(example, processes):
    output = manage(example, "test", f"--parallel={processes}")

    assert "\nOK\n" in output
    assert ("Cloning test database" in output) == (processes > 1)
    assert example.db.sql("SELECT datname FROM pg_database WHERE datname ~ '^test'") == []


def test_counters_survive_a_rollback_unless_forgotten(example):
    example.edit("tickets/tests.py", "def setUp(", "def unused(")

    assert "'T-00003' != 'T-00001'" in manage(example, "test", "tickets", check=False)


@pytest.mark.parametrize("cure, instead, symptom", [
    ("serial_gapless_now()", "1", "None != 'INV-2026-0002'"),
    ("def tearDown(", "def unused(", "couldn't be flushed"),
    ("serialgrain.restart('billing_invoice')", "1", "Invoice matching query does not exist"),
])
def test_the_billing_tests_need_each_of_their_cures(example, cure, instead, symptom):
    example.edit(BILLING_TESTS, cure, instead)

    assert symptom in manage(example, "test", "billing", "--failfast", check=False)


def test_full_clean_draws_for_each_row_unless_the_number_is_excluded(example):
    manage(example, "migrate")

    shell(example, "Order.objects.bulk_create(Order() for _ in range(5)); Order().full_clean()")
    assert example.drawn() == 5

    example.edit(MODELS, "def full_clean(", "def unused(")
    shell(example, "Order().full_clean()")
    assert example.drawn() > 5


def test_trigger_filled_field_is_read_back_only_with_a_db_default(example):
    create = "print(Ticket.objects.create().number)"
    manage(example, "migrate")

    assert shell(example, create) == ["T-00001"]

    example.edit(MODELS, "db_default=None, ", "null=True, ")
    assert shell(example, create) == ["None"]
    assert example.db.value("SELECT max(number) FROM tickets_ticket") == "T-00002"


def test_invoices_saved_twice_through_pgbouncer_have_no_gap(example, pgbouncer):
    write_invoices = """
        from django.db import transaction
        for attempt in range(20):
            with transaction.atomic():
                invoice = Invoice(tenant_id="acme")
                invoice.issue("2027-01-04")
                invoice.lines.create(item="Hosting", amount=attempt)
                transaction.set_rollback(attempt % 2 == 0)
            if attempt % 2:
                invoice.save()
                invoice.refresh_from_db()
                print(invoice.number)
    """
    manage(example, "migrate")
    manage(example, "loaddata", "acme")

    seen = sum(run_concurrently(4, lambda _: shell(example, write_invoices)), [])

    assert sorted(seen) == [f"INV-2027-{number:04}" for number in range(1, 41)]
    assert example.db.value("SELECT bool_and(ok) FROM serialgrain.audit('billing_invoice')")
