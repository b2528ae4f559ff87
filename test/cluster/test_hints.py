"""A hint that has a statement in a sentence cures its error too."""

import re

from harness import raises_sqlstate
from invoicing import ADD_GAPLESS, INVOICES, ISSUE, TABLE, assert_whole, issue


def statement_in(error):
    return re.search(r"\b(SELECT|SET|CREATE) .*(?=\.$)", error.diag.message_hint)[0]


def test_a_text_that_only_an_expression_index_finds_taken(db):
    db.sql(f"""{INVOICES}; ALTER TABLE invoice DROP CONSTRAINT invoice_tenant_number_key;
               CREATE UNIQUE INDEX ON invoice (lower(number))""")
    issue(db, 2)
    db.sql("UPDATE serialgrain.gapless_counters SET last = 1")
    with raises_sqlstate("23505") as error:
        issue(db)
    db.sql(statement_in(error))
    issue(db)
    assert assert_whole(db) == 3


def test_a_protected_row(db):
    db.sql(f"{INVOICES}; {ISSUE}")
    with raises_sqlstate("23001") as error:
        db.sql("DELETE FROM invoice")
    assert db.sql(f"{statement_in(error)}; DELETE FROM invoice RETURNING id") == [(1,)]


def test_an_isolation_level_that_hides_rows(db):
    db.sql(f"""{TABLE}; INSERT INTO invoice (number) VALUES ('INV-2026-001');
               ALTER DATABASE {db.name} SET default_transaction_isolation = serializable""")
    with raises_sqlstate("0A000") as error:
        db.sql(ADD_GAPLESS)
    db.sql(f"{statement_in(error)}; {ADD_GAPLESS}")
    assert assert_whole(db) == 1


def test_a_function_of_the_library_without_its_extension(db):
    db.sql("""DROP EXTENSION serialgrain;
              CREATE FUNCTION draw(text) RETURNS bigint
                  LANGUAGE C AS 'serialgrain', 'serial_next'""")
    with raises_sqlstate("42P01") as error:
        db.sql("SELECT draw('a')")
    db.sql(statement_in(error))
    assert db.value("SELECT draw('a')") == 1
