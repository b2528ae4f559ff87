"""start_at, preview, counter_of and restart: the functions that take a table and a document."""

import pytest

from harness import LEVELS, raises_sqlstate
from invoicing import ACME, INVOICES, LIFT, assert_whole, audit, faults, issue, numbers
from mishaps import column, fails_until_hint_is_run

DOCUMENT = """'{"tenant": "acme", "day": "2026-03-01"}'"""
PREVIEW = f"SELECT serialgrain.preview('invoice', {DOCUMENT})"
TICKETS = """CREATE TABLE ticket (n int UNIQUE); SELECT serialgrain.add_serial('ticket', 'n')"""
NEXT_TICKET = "INSERT INTO ticket DEFAULT VALUES RETURNING n"


def start_at(number):
    return f"SELECT serialgrain.start_at('invoice', {DOCUMENT}, {number})"


def test_a_series_starts_at_the_given_number(db):
    db.sql("""CREATE TABLE t (day date, n text UNIQUE);
        SELECT serialgrain.add_gapless('t', 'n', 'INV{YYYY}{MM}{#####}', date_column => 'day');
        SELECT serialgrain.start_at('t', '{"day": "2026-05-10"}', 144);
        INSERT INTO t VALUES ('2026-05-31'), ('2026-06-01')""")
    assert column(db, "SELECT n FROM t ORDER BY n") == ["INV20260500144", "INV20260600001"]
    assert faults(db, "t") == []


def test_a_mistyped_start_can_be_corrected(db):
    db.sql(f"{INVOICES}; {start_at(41010)}")
    db.sql(start_at(4101))
    issue(db, 3)
    db.sql(f"{LIFT}; DELETE FROM invoice WHERE id = 2")
    assert faults(db) == [{"scope": "acme", "missing": "{[4102,4103)}"}]


def test_rows_below_a_counters_first_number_fail_the_audit(db):
    db.sql(f"{INVOICES}; {start_at(41010)}")
    db.sql("UPDATE serialgrain.gapless_counters SET last = 4100")
    issue(db, 3)
    assert audit(db)[0]["ok"] is False


@pytest.mark.parametrize("level", LEVELS)
def test_a_deleted_latest_number_can_be_freed(db, level):
    db.sql(INVOICES)
    issue(db, 3)
    db.sql(f"""BEGIN ISOLATION LEVEL {level}; {LIFT}; DELETE FROM invoice WHERE id = 3;
               {start_at(3)}; COMMIT""")
    issue(db)
    assert assert_whole(db) == 3


@pytest.mark.parametrize("level", LEVELS)
def test_a_number_that_is_held_cannot_be_given_again_whatever_the_snapshot(db, level):
    db.sql(INVOICES)
    with db.connect() as session:
        session.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT count(*) FROM invoice")
        issue(db, 3)
        with raises_sqlstate("22023"):
            session.execute(start_at(3))


def test_a_counter_that_has_issued_numbers_does_not_just_go_up(db):
    db.sql(INVOICES)
    issue(db)
    fails_until_hint_is_run(db, start_at(5), "22023")
    issue(db)
    assert db.sql("SELECT written_off::text, last, ok FROM serialgrain.audit('invoice')") == [
        ("{[2,5)}", 5, True)]


@pytest.mark.parametrize("number", [0, -1, 9, 2**31])
def test_a_start_must_be_in_the_columns_range(db, number):
    db.sql("CREATE TABLE t (n int UNIQUE); SELECT serialgrain.add_gapless('t', 'n', '{#:10..}')")
    with raises_sqlstate("22023"):
        db.sql(f"SELECT serialgrain.start_at('t', '{{}}', {number})")


def test_a_serial_column_goes_up_freely_and_down_with_its_transaction(db):
    db.sql(f"{TICKETS}; SELECT serialgrain.start_at('ticket', '{{}}', 50)")
    assert [db.value(NEXT_TICKET), db.value(NEXT_TICKET)] == [50, 51]
    lowering = "DELETE FROM ticket WHERE n > 50; SELECT serialgrain.start_at('ticket', '{}', 51)"
    db.sql(f"BEGIN; {lowering}; ROLLBACK")
    assert db.value(NEXT_TICKET) == 52
    db.sql(lowering)
    assert db.value("SELECT serialgrain.preview('ticket')") == "51"
    assert db.value(NEXT_TICKET) == 51
    db.sql("SELECT serialgrain.start_at('ticket', '{}', 900)")
    assert db.value(NEXT_TICKET) == 900


@pytest.mark.parametrize("mishap", [
    "SELECT 1", "DELETE FROM serialgrain.gapless_counters",
    "UPDATE serialgrain.gapless_counters SET last = 1"])
def test_a_preview_is_what_the_next_row_gets_and_takes_nothing(db, mishap):
    db.sql(INVOICES)
    assert db.value(PREVIEW) == "INV-2026-001"
    issue(db, 2)
    db.sql(mishap)
    before = db.sql("TABLE serialgrain.gapless_counters")
    assert db.value(f"SET TRANSACTION READ ONLY; {PREVIEW}") == "INV-2026-003"
    assert db.sql("TABLE serialgrain.gapless_counters") == before
    issue(db)
    assert numbers(db)[-1] == "INV-2026-003"


def test_a_document_is_read_as_its_row_would_be(db):
    db.sql("""CREATE EXTENSION citext;
        CREATE TABLE t (who citext, rate numeric(4, 1), at timestamptz, n text, note jsonb,
                        UNIQUE (who, rate, n));
        SELECT serialgrain.add_gapless('t', 'n', '{MM}-{#}', 'who, rate', 'at',
                                       time_zone => 'Europe/Warsaw');
        INSERT INTO t VALUES ('Acme', 7, '2026-08-01 00:30+02')""")
    name = db.value("SELECT name FROM serialgrain.gapless_counters")
    assert db.value("SELECT serialgrain.counter_of('t', to_jsonb(t)) FROM t") == name
    assert db.value("""SELECT serialgrain.counter_of('t',
        '{"who": "ACME", "rate": "7.04", "at": "2026-07-31T22:30Z"}')""") == name


@pytest.mark.parametrize("document", [
    "[]", '"acme"', "null", "{}", '{"tenant": "acme"}', '{"tenant": null, "day": "2026-03-01"}',
    '{"tenant": ["acme"], "day": "2026-03-01"}', '{"tenant": "acme", "day": "soon"}',
    '{"tenant": "acme", "day": "2026-02-30"}', '{"tenant": "acme", "day": 1.5}',
    '{"tenant": "acme", "day": "2026-03-01", "tenat": "x"}'])
def test_a_malformed_document_is_refused_and_changes_nothing(db, document):
    db.sql(INVOICES)
    for call in ("preview('invoice', %s)", "counter_of('invoice', %s)",
                 "start_at('invoice', %s, 5)"):
        with raises_sqlstate("22023") as error:
            db.sql(f"SELECT serialgrain.{call}", [document])
        assert "document" in error.diag.message_primary
    assert db.sql("TABLE serialgrain.gapless_counters") == []


def test_one_of_two_numbered_columns_must_be_named(db):
    db.sql("""CREATE TABLE t (a text UNIQUE, b text UNIQUE);
              SELECT serialgrain.add_gapless('t', 'a', 'A{#}'),
                     serialgrain.add_serial('t', 'b', 'B{#}')""")
    with raises_sqlstate("22023"):
        db.sql("SELECT serialgrain.preview('t')")
    assert db.sql("""SELECT serialgrain.preview('t', '{}', 'a'),
                            serialgrain.preview('t', number_column => 'b')""") == [("A1", "B1")]


def test_a_restart_needs_empty_tables_and_touches_no_other_series(db):
    db.sql(f"{INVOICES}; {TICKETS}; {NEXT_TICKET}")
    issue(db, 2)
    with raises_sqlstate("55000"):
        db.sql("SELECT serialgrain.restart('invoice')")
    assert db.value(f"SELECT serialgrain.counter_of('invoice', {DOCUMENT})") == ACME
    assert db.value(f"{LIFT}; DELETE FROM invoice; SELECT serialgrain.restart('invoice')") == 1
    issue(db)
    assert numbers(db) == ["INV-2026-001"]
    assert db.value(NEXT_TICKET) == 2


def test_a_serial_column_can_be_restarted_again_and_again_in_one_transaction(db):
    db.sql(f"{TICKETS}; {NEXT_TICKET}")
    with db.connect(autocommit=False) as session:
        for _ in range(3):
            session.execute("TRUNCATE ticket; SELECT serialgrain.restart('ticket')")
            assert session.execute(NEXT_TICKET).fetchone() == (1,)
        session.rollback()
    assert db.value(NEXT_TICKET) == 2
