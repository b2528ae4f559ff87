"""A table that has numbers already, and writers, moves in to add_gapless."""

import pytest

from harness import LEVELS, code_block_with, raises_sqlstate, wait_until
from invoicing import ADD_GAPLESS, ISSUE, TABLE, assert_whole, faults, issue, numbers
from support import Load, in_background, reserved

BY_HAND = """
    SET check_function_bodies = off;
    CREATE TRIGGER number AFTER INSERT OR UPDATE ON invoice FOR EACH ROW WHEN (NEW.number IS NULL)
    EXECUTE FUNCTION serial_gapless('number', 'INV-{YYYY}-{###}', 'scope=tenant', 'date=day')"""
DROP_GAPLESS = "SELECT serialgrain.drop_gapless('invoice', 'number')"
DRAW = "serial_next_text('INV-{YYYY}-{###}', 'acme', '2026-03-01')"
COUNTER_TABLE = """
    CREATE TABLE counter AS SELECT 0 AS last;
    CREATE FUNCTION number() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        UPDATE counter SET last = last + 1 RETURNING 'INV-2026-' || last INTO NEW.number;
        RETURN NEW;
    END $$;
    CREATE TRIGGER number BEFORE INSERT ON invoice FOR EACH ROW EXECUTE FUNCTION number()"""

# How each numbers the rows, and how it is removed.
EARLIER = {
    "a hand-written trigger": (BY_HAND, DROP_GAPLESS),
    "serial_next_text": (f"ALTER TABLE invoice ALTER number SET DEFAULT {DRAW}",
                         "ALTER TABLE invoice ALTER number DROP DEFAULT"),
    "a counter table": (COUNTER_TABLE, "DROP TRIGGER number ON invoice"),
}


@pytest.mark.parametrize("earlier", EARLIER)
def test_a_live_table_moves_in_with_no_repeat_and_no_gap(db, earlier):
    set_up, remove = EARLIER[earlier]
    db.sql(f"{TABLE}; {set_up}")
    with Load(db, ISSUE) as load:
        heard = db.notices(f"{remove}; {ADD_GAPLESS}")
        load.progress()
    assert heard == []
    assert assert_whole(db) == len(load.numbers)


def test_a_busy_counter_is_continued_after_its_position_and_not_its_lease(start_server):
    db = start_server({"serialgrain.settle_after": "1h"}).create_database("shop")
    db.sql(f"{TABLE}; INSERT INTO invoice (number) SELECT {DRAW} FROM generate_series(1, 100)")
    assert db.value(f"SELECT {DRAW}") == "INV-2026-101"
    assert reserved(db, "INV-2026-{#}{@acme}") > 101
    with raises_sqlstate("55000") as error:
        db.sql(ADD_GAPLESS)
    assert "stands at 101" in error.diag.message_detail
    db.sql(f"{ADD_GAPLESS[:-1]}, continue_from => 'counters')")
    issue(db)
    assert numbers(db)[-1] == "INV-2026-102"


def test_an_earlier_counter_is_continued_past_deleted_rows_but_only_once(db):
    db.sql(f"{TABLE}; {BY_HAND}")
    issue(db, 3), issue(db, 2, "zeta")
    db.sql(f"""{DROP_GAPLESS}; DELETE FROM invoice WHERE id > 2;
        INSERT INTO invoice (tenant, posted) VALUES ('zeta', false); {ADD_GAPLESS}""")
    assert faults(db) == [{"scope": "acme", "missing": "{[3,4)}"},
                          {"scope": "zeta", "missing": "{[1,3)}"}]

    db.sql(f"UPDATE serialgrain.gapless_counters SET last = 50 WHERE name LIKE 'INV%';"
           f" {DROP_GAPLESS}; {ADD_GAPLESS}; UPDATE invoice SET posted = true")
    issue(db)
    assert numbers(db)[2:] == ["INV-2026-003", "INV-2026-004"]


def test_a_first_number_that_was_missing_stays_missing(db):
    db.sql(f"{TABLE}; {BY_HAND}")
    issue(db, 5)
    db.sql("DELETE FROM invoice WHERE id < 3")
    before = faults(db)
    db.sql(f"{DROP_GAPLESS}; {ADD_GAPLESS}")
    assert faults(db) == before == [{"scope": "acme", "missing": "{[1,3)}"}]


@pytest.mark.parametrize("earlier", ["a hand-written trigger", "serial_next_text"])
@pytest.mark.parametrize("turns", [("credit", "invoice"), ("invoice", "credit"),
                                   ("invoice", "credit", "invoice")], ids=" ".join)
def test_two_tables_that_share_a_counter_can_move(db, earlier, turns):
    def on(table, query):
        return query.replace("invoice", table)

    set_up, remove = EARLIER[earlier]
    move = f"{remove}; {ADD_GAPLESS[:-1]}, series => 'documents')"
    if earlier == "serial_next_text" and turns[-1] == "credit":
        # The first table to move cannot tell who holds the counter's last number.
        move = f"{move[:-1]}, continue_from => 'counters')"
    for table in "invoice", "credit":
        db.sql(on(table, f"{TABLE}; {set_up}"))
    for table in turns:
        db.sql(on(table, ISSUE))

    with db.connect(autocommit=False) as connection:
        connection.execute(move)
        db.sql(on("credit", ISSUE))
        connection.execute(on("credit", move))
    db.sql(f"{on('credit', ISSUE)}; {ISSUE}")
    assert assert_whole(db) == len(turns) + 3


@pytest.mark.parametrize("index, suits", [
    ("UNIQUE INDEX ON invoice (number, tenant) INCLUDE (day)", True),
    ("UNIQUE INDEX ON invoice (tenant, number) WHERE number IS NOT NULL", True),
    ("UNIQUE INDEX ON invoice (tenant, number) WHERE posted", False),
    ("UNIQUE INDEX ON invoice (number) INCLUDE (tenant)", False),
    ("UNIQUE INDEX ON invoice (lower(tenant), number)", False),
    ("UNIQUE INDEX ON invoice (tenant, number, day)", False),
    ("UNIQUE INDEX ON invoice (id) INCLUDE (tenant, number)", False),
    ("INDEX ON invoice (tenant, number)", False),
])
def test_an_index_counts_only_if_it_stops_repeats_and_nothing_else(db, index, suits):
    db.sql(f"""{TABLE}; ALTER TABLE invoice DROP CONSTRAINT invoice_tenant_number_key;
        CREATE {index}""")
    if not suits:
        with raises_sqlstate("55000") as error:
            db.sql(ADD_GAPLESS)
        db.sql(error.diag.message_hint)
    db.sql(ADD_GAPLESS)
    issue(db), issue(db, tenant="zeta")
    assert assert_whole(db) == 2


def test_the_manuals_import_is_safe_beside_a_writer(db):
    db.sql("""CREATE TABLE invoice (tenant text, issued_on date, number text,
            UNIQUE (tenant, number));
        SELECT serialgrain.add_gapless('invoice', 'number', 'INV-{YYYY}-{#####}',
            scope => 'tenant', date_column => 'issued_on')""")
    recipe = code_block_with("docs/gapless.md", "INV-2026-00040")
    before, commit, _ = recipe.partition("COMMIT;")
    importer, writer = db.connect(), db.connect()
    importer.execute("SET default_transaction_isolation = 'repeatable read'")
    importer.execute(before)
    written = in_background(writer.execute, "INSERT INTO invoice VALUES ('beta', '2026-02-01')")
    wait_until(lambda: written.done() or db.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
    importer.execute(commit)
    written.result()
    assert db.value("SELECT number FROM invoice WHERE issued_on = '2026-02-01'") == "INV-2026-00043"


def test_the_rows_of_a_writer_whom_it_waited_for_count(db):
    db.sql(TABLE)
    writer, mover = db.connect(autocommit=False), db.connect()
    writer.execute("INSERT INTO invoice (number) VALUES ('INV-2026-001')")
    move = in_background(mover.execute, ADD_GAPLESS)
    db.wait_until_blocked(mover)
    writer.commit()
    move.result()
    issue(db)
    assert assert_whole(db) == 2


def test_a_writer_who_has_read_the_table_does_not_deadlock_with_the_move(db):
    db.sql(f"{TABLE}; {ADD_GAPLESS}")
    writer, mover = db.connect(autocommit=False), db.connect()
    writer.execute("TABLE invoice")
    move = in_background(mover.execute, f"{DROP_GAPLESS}; {ADD_GAPLESS}")
    db.wait_until_blocked(mover)
    writer.execute(ISSUE)
    writer.commit()
    move.result()
    assert assert_whole(db) == 1


@pytest.mark.parametrize("level", LEVELS[1:])
def test_a_snapshot_that_could_hide_rows_is_refused(db, level):
    db.sql(TABLE)
    mover = db.connect()
    mover.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT")
    db.sql("INSERT INTO invoice (number) VALUES ('INV-2026-001')")
    with raises_sqlstate("0A000") as error:
        mover.execute(ADD_GAPLESS)
    assert "READ COMMITTED" in error.diag.message_hint


def test_what_is_left_as_it_was_shows_in_the_audit(db):
    db.sql(f"""{TABLE}; INSERT INTO invoice (posted, number)
        VALUES (true, {DRAW}), (true, 'old 7'), (true, NULL), (true, NULL), (false, NULL)""")
    with raises_sqlstate("22023"):
        db.sql(ADD_GAPLESS)
    assert db.notices(f"{ADD_GAPLESS[:-1]}, ignore_unreadable => true)") == []
    assert numbers(db) == ["INV-2026-001", "old 7", None, None, None]
    assert faults(db) == [{"scope": "acme", "unreadable": 1, "unnumbered": 2}]


def test_the_audit_names_an_inheritance_child_that_was_left_out(db):
    db.sql(f"{TABLE}; CREATE TABLE heir () INHERITS (invoice);"
           f" INSERT INTO heir (id, number) VALUES (1, 'INV-2026-001'); {ADD_GAPLESS}")
    with raises_sqlstate("55000") as error:
        faults(db)
    assert "public.heir" in error.diag.message_primary
    assert "series => 'public.invoice.number'" in error.diag.message_hint


def test_a_child_is_covered_only_by_its_parents_series_for_each_column(db):
    add = "SELECT serialgrain.add_gapless('{}', '{}', series => '{}')".format
    db.sql(f"""CREATE TABLE invoice (number int UNIQUE, code int UNIQUE);
        {add('invoice', 'number', 'numbers')};
        CREATE TABLE heir (UNIQUE (number), UNIQUE (code)) INHERITS (invoice);
        INSERT INTO heir VALUES (1, 1)""")

    def hint_after(change):
        with raises_sqlstate("55000") as error:
            db.sql(f"{change}; SELECT serialgrain.audit('invoice')")
        return error.diag.message_hint

    assert "series => 'numbers'" in hint_after(add("heir", "number", ""))
    db.sql(add("heir", "number", "numbers"))
    assert assert_whole(db) == 1
    assert "series => 'codes'" in hint_after(add("invoice", "code", "codes"))


def test_a_scope_of_citext_in_pg_catalog_is_continued_in_lower_case(db):
    db.sql(f"""CREATE EXTENSION citext SCHEMA pg_catalog;
        {TABLE.replace("tenant text", "tenant citext")};
        INSERT INTO invoice (tenant, number) VALUES ('Acme', 'INV-2026-001'); {ADD_GAPLESS}""")
    issue(db, tenant="Acme")
    assert assert_whole(db) == 2
