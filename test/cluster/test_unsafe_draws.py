"""Calls of serial_gapless_next() and its kin that would leave a gap or print a number twice."""

import pytest

from harness import raises_sqlstate

TABLES = """
    CREATE TABLE voucher (key int UNIQUE, number text DEFAULT serial_gapless_text('V-{####}'));
    CREATE VIEW every_voucher AS TABLE voucher;
    CREATE DOMAIN drawn AS bigint DEFAULT serial_gapless_next('a');
    CREATE TABLE ticket (key int UNIQUE, number drawn);
    CREATE TABLE copy (key int UNIQUE, number text)"""
NEXT = "serial_gapless_next('a')"
SKIP = "ON CONFLICT DO NOTHING"


@pytest.mark.parametrize("statement", [
    f"INSERT INTO voucher VALUES (1) {SKIP}",
    f"INSERT INTO voucher VALUES (1, DEFAULT), (2, 'x') {SKIP}",
    "INSERT INTO voucher VALUES (1) ON CONFLICT (key) DO UPDATE SET key = 1",
    f"INSERT INTO every_voucher VALUES (1) {SKIP}",
    f"INSERT INTO ticket VALUES (1) {SKIP}",
    f"INSERT INTO copy VALUES (1, 'V-' || (SELECT {NEXT})) {SKIP}",
    f"INSERT INTO copy SELECT n, n FROM serial_gapless_batch('a', 2) AS n {SKIP}",
    f"WITH a AS (SELECT 1, {NEXT}), b AS (TABLE a) INSERT INTO copy TABLE b {SKIP}",
    f"WITH a AS (SELECT 1, {NEXT}), b AS (INSERT INTO copy TABLE a {SKIP}) SELECT",
    f"""INSERT INTO copy WITH RECURSIVE a (key, n) AS (
            SELECT 1, 0::bigint UNION ALL SELECT key + 1, {NEXT} FROM a WHERE key < 3)
        TABLE a {SKIP}""",
])
def test_an_upsert_cannot_draw_its_values(db, statement):
    db.sql(TABLES)
    with raises_sqlstate("0A000") as error:
        db.sql(statement)
    assert "add_gapless" in error.diag.message_hint


@pytest.mark.parametrize("statement, table, numbers", [
    (f"INSERT INTO voucher VALUES (1, 'given') {SKIP}", "voucher", ["given"]),
    (f"""INSERT INTO copy VALUES (1) ON CONFLICT (key) DO UPDATE SET number = {NEXT}""",
     "copy", ["1"]),
    (f"""WITH issued AS (INSERT INTO voucher DEFAULT VALUES RETURNING number)
         INSERT INTO copy SELECT 1, number FROM issued {SKIP}""", "voucher", ["V-0001", "V-0002"]),
    (f"""WITH n AS (SELECT {NEXT}), other AS (INSERT INTO copy VALUES (1) {SKIP})
         INSERT INTO ticket (number) TABLE n""", "ticket", [1, 2]),
    ("""MERGE INTO voucher USING (SELECT) AS s ON key = 1
        WHEN NOT MATCHED THEN INSERT VALUES (1)""", "voucher", ["V-0001"]),
])
def test_a_draw_whose_number_is_always_stored_is_allowed(db, statement, table, numbers):
    db.sql(f"{TABLES}; {statement}; {statement}")
    assert [number for number, in db.sql(f"SELECT number FROM {table} ORDER BY 1")] == numbers


def test_the_hinted_way_leaves_no_gap(db):
    db.sql("""CREATE TABLE voucher (key int UNIQUE, number text UNIQUE);
              SELECT serialgrain.add_gapless('voucher', 'number', 'V-{####}')""")
    for key in (1, 1, 2):
        db.sql(f"INSERT INTO voucher VALUES ({key}) {SKIP}")
    assert db.sql("TABLE voucher ORDER BY key") == [(1, "V-0001"), (2, "V-0002")]


def test_a_counter_that_restarts_within_a_printed_period_is_refused(db):
    call = "SELECT serial_gapless_text(%s, '', '2016-01-10', '{YYYY:jul}')"
    with raises_sqlstate("22023") as error:
        db.sql(call, ["INV/{YYYY}/{#}"])
    assert "twice" in error.diag.message_primary
    assert db.value(call, ["INV/{YYYY}/{MM}/{#}"]) == "INV/2016/01/1"


def test_texts_that_are_meant_to_repeat_can_be_drawn_by_name(db):
    call = """SELECT serialgrain.format_number('A{###}', serial_gapless_next(
                  serialgrain.counter_name('A{###}', '', %s, 'queue-{YYYY}{DDD}')))"""
    days = ["2026-03-01", "2026-03-01", "2026-03-02"]
    assert [db.value(call, [day]) for day in days] == ["A001", "A002", "A001"]
