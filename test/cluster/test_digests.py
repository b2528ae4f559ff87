"""The audit as a register, for one scope or all, and against a digest."""

import datetime
import json

import pytest

from harness import raises_sqlstate
from mishaps import copy_of
from sealing import (ADD, COUNTER, DROP, LIFT, NUMBERING, SEALED, TABLES, audit, issue, new_role,
                     seals, write_off)


def digest(db, arguments="'invoice'"):
    return db.value(f"SELECT serialgrain.digest({arguments})")


def verdicts(db, kept, table="invoice", scope=None):
    return db.sql("SELECT scope, matches_digest, ok FROM serialgrain.audit(%s, %s, %s)",
                  [table, scope, json.dumps(kept)])


@pytest.fixture
def kept(db):
    db.sql(SEALED)
    issue(db, 4)
    return digest(db)


def test_it_has_each_unbroken_run(db, kept):
    issue(db, 3)
    chain = seals(db)
    write_off(db, "{[2,2]}")
    db.sql(f"DELETE FROM invoice WHERE id = 2; {LIFT}; UPDATE invoice SET total = 0 WHERE id = 5")
    assert digest(db) == {"format": 1, "counters": {COUNTER: [
        {"first": first, "last": last, "seal": chain[last - 1]}
        for first, last in [(1, 1), (3, 4), (6, 7)]]}}


def test_it_stays_valid_through_later_documents_a_rename_and_a_restore(db, kept):
    issue(db)
    issue(db, tenant="b")
    db.sql("ALTER TABLE invoice RENAME TO bill")
    assert verdicts(copy_of(db), kept, "bill") == [("a", True, True), ("b", None, True)]


@pytest.mark.parametrize("change", ["UPDATE invoice SET total = 0 WHERE id = 2",
                                    "DELETE FROM line WHERE invoice_id = 1",
                                    "DELETE FROM invoice WHERE id = 4"])
def test_it_catches_an_owner_who_makes_the_whole_chain_anew(db, kept, change):
    db.sql(f"""{DROP}; {change}; UPDATE invoice SET seal = NULL;
               {ADD.replace("'seal')", "'seal', continue_from => 'rows')")}""")
    assert audit(db) == ("true",)
    assert verdicts(db, kept) == [("a", False, False)]


def test_and_one_who_stops_sealing(db, kept):
    db.sql(f"{DROP}; SELECT serialgrain.add_gapless({NUMBERING})")
    assert verdicts(db, kept) == [("a", False, False)]


@pytest.mark.parametrize("began_with_function", [False, True])
def test_and_one_whose_function_agrees_with_anything(db, kept, began_with_function):
    by_function = f"""{DROP}; CREATE TABLE old AS SELECT id, seal FROM invoice;
        CREATE FUNCTION agree(document invoice, previous text) RETURNS text
            RETURN (SELECT seal FROM old WHERE id = document.id);
        {ADD.replace("'seal')", "'seal', seal_function => 'agree')")}"""
    db.sql(by_function)
    if began_with_function:
        kept = digest(db)
        assert verdicts(db, kept) == [("a", True, True)]
    db.sql(f"{LIFT}; UPDATE line SET price = 0 WHERE invoice_id = 2")
    assert audit(db) == ("true",)
    assert verdicts(db, kept) == [("a", False, False)]


def test_and_one_who_moves_a_document_to_a_table_without_seals(db, kept):
    write_off(db, "{[3,3]}")
    db.sql(f"""CREATE TABLE side (LIKE invoice INCLUDING ALL);
               WITH moved AS (DELETE FROM invoice WHERE id = 3 RETURNING *)
                   INSERT INTO side TABLE moved;
               SELECT serialgrain.alter_gapless('invoice', 'number',
                   series => 'public.invoice.number');
               SELECT serialgrain.add_gapless({NUMBERING.replace('invoice', 'side')},
                                              series => 'public.invoice.number')""")
    assert verdicts(db, kept) == [("a", False, False)]


def test_under_a_function_it_covers_values_of_any_type_whatever_the_settings(db):
    db.sql("""CREATE TABLE doc (number int UNIQUE, rate float, span interval, at timestamptz[],
                  seal text);
              CREATE FUNCTION fixed(doc, text) RETURNS text RETURN 'x';
              SELECT serialgrain.add_gapless('doc', 'number', sealed => 'rate, span, at',
                                             seal_column => 'seal', seal_function => 'fixed')""")
    db.sql("INSERT INTO doc VALUES (NULL, 1.0 / 3, '1 day', ARRAY[now()])")
    kept = digest(db, "'doc'")
    db.sql(f"""ALTER DATABASE {db.name} SET extra_float_digits = -5;
               ALTER DATABASE {db.name} SET IntervalStyle = iso_8601;
               ALTER DATABASE {db.name} SET TimeZone = 'Asia/Tokyo'""")
    assert verdicts(db, kept, "doc") == [(None, True, True)]
    db.sql(f"{LIFT}; UPDATE doc SET rate = 0.3")
    assert verdicts(db, kept, "doc") == [(None, False, False)]


def test_it_stops_vouching_when_a_number_that_was_written_off_is_deleted(db, kept):
    write_off(db, "{[1,1]}")
    assert verdicts(db, kept) == [("a", True, True)]
    db.sql("DELETE FROM invoice WHERE id = 1")
    assert verdicts(db, kept) == [("a", None, True)]


def test_a_counter_that_only_the_digest_has_gets_a_line(db, kept):
    db.sql(f"{LIFT}; DELETE FROM invoice; SELECT serialgrain.restart('invoice')")
    assert verdicts(db, kept) == [("a", False, False)]
    assert verdicts(db, kept, scope="b") == []


def test_without_seals_it_vouches_that_the_rows_are_there(db):
    db.sql(f"{TABLES}; SELECT serialgrain.add_gapless({NUMBERING})")
    issue(db, 2)
    kept = digest(db)
    assert verdicts(db, kept) == [("a", True, True)]
    db.sql(f"{LIFT}; DELETE FROM invoice WHERE id = 2")
    assert verdicts(db, kept) == [("a", False, False)]


def with_runs(*runs):
    return {"format": 1, "counters": {COUNTER: list(runs)}}


@pytest.mark.parametrize("bad", [
    None, 1, "text", [], {}, {"format": 2, "counters": {}}, {"format": "1", "counters": {}},
    {"format": 1, "counters": []}, {"format": 1, "counters": {COUNTER: {}}},
    {"format": 1, "counters": {"": []}}, {"format": 1, "counters": {"x" * 256: []}},
    with_runs(1), with_runs([]), with_runs({"first": 1, "last": 2}),
    *[with_runs({"first": 1, "last": 2, "seal": "x", **fault}) for fault in (
        {"first": 0}, {"first": 3}, {"first": "1"}, {"first": [1]}, {"last": 2.5}, {"last": None},
        {"last": 2**63}, {"seal": 1}, {"seal": ["x"]}, {"content": 1})],
    with_runs({"first": 1, "last": 2, "seal": "x"}, {"first": 2, "last": 3, "seal": "x"}),
], ids=lambda bad: json.dumps(bad)[-50:])
def test_a_malformed_digest_is_refused_even_for_an_empty_table(db, bad):
    db.sql(SEALED)
    with raises_sqlstate("22023"):
        verdicts(db, bad)


def test_the_register(db):
    db.sql("""
        CREATE TABLE doc (tenant int, shop text, day date, number text, UNIQUE (tenant, shop,
            number));
        INSERT INTO doc SELECT 7, 'x', date '2026-03-01' + n, 'D-' || n FROM generate_series(9,
            11) AS n;
        INSERT INTO doc SELECT 7, 'x', '2020-01-01', 'old ' || n FROM generate_series(9, 3,
            -1) AS n;
        SELECT serialgrain.add_gapless('doc', 'number', 'D-{#}', scope => 'tenant, shop',
                                       date_column => 'day', ignore_unreadable => true)""")
    assert db.sql("""SELECT scopes, first_number, last_number, first_date, last_date,
                            unreadable_numbers, ok FROM serialgrain.audit('doc')""") == [
        (["7", "x"], "D-9", "D-11", datetime.date(2026, 3, 10), datetime.date(2026, 3, 12),
         [f"old {n}" for n in range(3, 8)], True)]


@pytest.mark.parametrize("kind, stored, typed", [
    ("text", "a", "a"), ("text", "", ""), ("int", "7", " 007"), ("numeric", "7.5", "7.50"),
    ("char(4)", "a", "a   "),
    ("uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11")])
@pytest.mark.parametrize("index", ["tenant, number", "number, tenant"])
def test_one_scope_as_it_is_typed(db, kind, stored, typed, index):
    other = stored[:-1] + "2"
    db.sql(f"""CREATE TABLE doc (tenant {kind}, number int, seal text, UNIQUE ({index}));
               SELECT serialgrain.add_gapless('doc', 'number', scope => 'tenant',
                   seal_column => 'seal');
               INSERT INTO doc VALUES ('{stored}'), ('{other}'), ('{stored}')""")
    assert db.sql("SELECT coalesce(scope, ''), rows, ok FROM serialgrain.audit('doc', %s)",
                  [typed]) == [(stored, 2, True)]
    assert len(db.value("SELECT serialgrain.digest('doc', %s)", [typed])["counters"]) == 1


def test_a_scope_that_cannot_be_is_refused(db):
    db.sql("""CREATE TABLE doc (tenant int, number int, UNIQUE (tenant, number));
              SELECT serialgrain.add_gapless('doc', 'number', scope => 'tenant');
              CREATE TABLE plain (number int UNIQUE); SELECT serialgrain.add_gapless('plain',
                  'number')""")
    for arguments in ("'doc', 'acme'", "'doc', ''", "'plain', 'acme'"):
        with raises_sqlstate("22023"):
            db.sql(f"SELECT serialgrain.audit({arguments})")


def test_it_is_for_those_who_can_read_every_row(db, kept):
    reader = new_role(db, "GRANT SELECT ON invoice, line TO {}")
    assert db.value("SELECT serialgrain.digest('invoice')", user=reader) == kept
    db.sql("ALTER TABLE invoice ENABLE ROW LEVEL SECURITY")
    for role in (reader, new_role(db)):
        with raises_sqlstate("42501"):
            db.sql("SELECT serialgrain.digest('invoice')", user=role)
