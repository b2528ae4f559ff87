"""What docs/formats.md and its scripts claim beyond the results that test_docs.py compares."""

import datetime
import importlib
import random
import string

import pytest

from harness import example_text, install_packages, notices_of, page_text, raises_sqlstate

PAGE = "docs/formats.md"
TABLE = [[cell.strip(" `") for cell in line.split("|")[1:-1]]
         for line in page_text(PAGE, "Coming from another system").splitlines()
         if line.startswith("| ")][2:]
RESTART_MONTHS = {"Never": [], "In January": [1], "In April": [4], "Monthly": range(1, 13)}


@pytest.fixture(scope="module")
def recipes(server):
    """A connection to a database in which the page's scripts have run."""
    database = server.create_database("formats")
    connection = database.connect()
    for script in ["check_digits", "short_codes", "granted_ranges"]:
        connection.execute(example_text(f"sql/{script}.sql"))
    yield connection
    database.drop()


def stdnum(module):
    install_packages("python3-stdnum")
    importlib.invalidate_caches()
    return importlib.import_module(f"stdnum.{module}")


def random_texts(alphabet, lengths):
    chance = random.Random(1)
    return ["".join(chance.choices(alphabet, k=length)) for length in lengths for _ in range(100)]


def applied(connection, function, texts):
    return [result for result, in connection.execute(
        f"SELECT {function}(text) FROM unnest(%s::text[]) WITH ORDINALITY AS t (text, n)"
        " ORDER BY n", [texts])]


def test_luhn_agrees_with_stdnum(recipes):
    luhn = stdnum("luhn")
    texts = random_texts(string.digits, range(1, 20))
    assert applied(recipes, "with_luhn", texts) == [
        text + luhn.calc_check_digit(text) for text in texts]


def test_gs1_agrees_with_stdnum(recipes):
    ean = stdnum("ean")
    texts = random_texts(string.digits, [7, 11, 12, 13, 17])
    assert applied(recipes, "with_gs1", texts) == [
        text + ean.calc_check_digit(text) for text in texts]


def test_iso_11649_agrees_with_stdnum(recipes):
    iso11649, mod_97_10 = stdnum("iso11649"), stdnum("iso7064.mod_97_10")
    texts = random_texts(string.digits + string.ascii_uppercase, range(1, 22))
    references = applied(recipes, "creditor_reference", texts)
    assert references == [f"RF{mod_97_10.calc_check_digits(text + 'RF')}{text}" for text in texts]
    assert all(iso11649.is_valid(reference) for reference in references)


def test_a_short_code_gives_its_number_back(recipes):
    numbers = [1, 2, 2**30 - 1, *random.Random(1).sample(range(2**30), 2000)]
    alphabet = [c for c in string.digits + string.ascii_uppercase if c not in "ILOU"]

    def decoded(code):
        return sum(alphabet.index(c) * 32**place for place, c in enumerate(reversed(code)))

    codes = recipes.execute("SELECT n, short_code(n) FROM unnest(%s::bigint[]) AS n", [numbers])
    undo = pow(decoded(recipes.execute("SELECT short_code(1)").fetchone()[0]), -1, 2**30)
    assert [(n, 6) for n in numbers] == [(decoded(code) * undo % 2**30, len(code))
                                         for _, code in codes]


def test_a_range_warns_before_it_runs_out_and_continues_when_extended(recipes):
    warnings = notices_of(recipes)
    recipes.execute("INSERT INTO granted VALUES ('note', 'N', 11, 15, 1)")

    def draw():
        return recipes.execute("SELECT next_granted('note')").fetchone()[0]

    assert [draw() for _ in range(5)] == [f"N0000{number}" for number in range(11, 16)]
    assert [warning.message for warning in warnings] == [
        "numbers left for note: 1", "numbers left for note: 0"]
    with raises_sqlstate("2200H"):
        draw()
    recipes.execute("UPDATE granted SET last = 99 WHERE kind = 'note'")
    assert draw() == "N000016"
    assert len(warnings) == 2


def test_the_formats_of_other_systems_print_and_restart_as_the_table_says(db):
    connection = db.connect()
    days = [datetime.date(2026 + month // 12, month % 12 + 1, 9) for month in range(2, 28)]
    assert {row[0] for row in TABLE} == {"Odoo", "ERPNext", "Dolibarr", "Invoice Ninja"}

    for _, there, template, counter, example, restarts in TABLE:
        drawn = [connection.execute(
            "SELECT text, serialgrain.parse_number(%(template)s, text)"
            " FROM serial_next_text(%(template)s, 'ACME', %(day)s, %(counter)s) AS text",
            {"template": template, "day": day, "counter": counter}).fetchone() for day in days]
        first_text, first = drawn[0]

        assert first_text == example, there
        assert [number == first for _, number in drawn[1:]] == [
            day.month in RESTART_MONTHS[restarts] for day in days[1:]], there

        # add_gapless() refuses a restart pattern under which a text could be printed twice.
        with connection.transaction(force_rollback=True):
            connection.execute(
                "CREATE TABLE bill (tenant text, day date, no text, UNIQUE (tenant, no))")
            connection.execute("SELECT serialgrain.add_gapless('bill', 'no', %s, 'tenant', 'day',"
                               " counter => %s)", [template, counter])
