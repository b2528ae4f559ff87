"""Functions that read a series, beside migrations of its tables."""

import pytest

from harness import LEVELS, raises_sqlstate
from support import in_background

ADD = "SELECT serialgrain.add_gapless('{}', 'number', series => 'sales')"
PARTITIONED = """
    CREATE TABLE invoice (year int DEFAULT 1, number int) PARTITION BY LIST (year);
    CREATE INDEX ON invoice (number);
    CREATE TABLE first PARTITION OF invoice (UNIQUE (number)) FOR VALUES IN (1)"""
THREE_ROWS = "INSERT INTO {} SELECT FROM generate_series(1, 3)"
INVOICES = f"""
    {PARTITIONED}; CREATE TABLE second AS SELECT 2 AS year, generate_series(4, 5) AS number;
    {ADD.format('invoice')}; {THREE_ROWS.format('invoice')}"""
RECEIPTS = f"CREATE TABLE receipt (number int UNIQUE); {ADD.format('receipt')}"
AUDIT = "SELECT rows, last, ok FROM serialgrain.audit('invoice')"
CATCH_UP = "SELECT serialgrain.catch_up('invoice')"
DROP = "SELECT serialgrain.drop_gapless('invoice', 'number')"
ATTACH = f"ALTER TABLE invoice ATTACH PARTITION second FOR VALUES IN (2); {CATCH_UP}"

# What each does, and what an audit finds after it.
MIGRATIONS = {
    "attach": (ATTACH, (5, 5, True)),
    "detach": ("ALTER TABLE invoice DETACH PARTITION first", (0, 3, False)),
    "rewrite": ("ALTER TABLE invoice ADD noise float DEFAULT random()", (3, 3, True)),
    "add again": (f"{DROP}; {ADD.format('invoice')}", (3, 3, True)),
    "drop a sibling": ("DROP TABLE receipt", (3, 3, True)),
    "rename a sibling": ("ALTER TABLE receipt RENAME TO bill", (3, 3, True)),
    "replace a sibling": (f"DROP TABLE receipt; {RECEIPTS}; {THREE_ROWS.format('receipt')};"
                          " SELECT serial_gapless_now()", (6, 6, True)),
}
BEFORE = (3, 3, True)


def start_waiting(db, query):
    session = db.connect()
    answer = in_background(lambda: session.execute(query).fetchall())
    db.wait_until_blocked(session)
    return answer


@pytest.mark.parametrize("call", [AUDIT, CATCH_UP, DROP, "SELECT * FROM serialgrain.audit('first')",
                                  "SELECT serialgrain.add_gapless('invoice', 'other')"])
def test_a_call_that_queues_behind_a_migration_does_not_deadlock_with_it(db, call):
    db.sql(INVOICES)
    db.sql("ALTER TABLE invoice ADD other int; CREATE INDEX ON invoice (other)")
    reader, migrator = db.connect(), db.connect()
    reader.execute("BEGIN; TABLE invoice")
    migration = in_background(migrator.execute, "ALTER TABLE invoice ADD note text")
    db.wait_until_blocked(migrator)
    answer = start_waiting(db, call)
    reader.execute("COMMIT")
    migration.result()
    assert len(answer.result()) == 1


@pytest.mark.parametrize("migration", MIGRATIONS)
def test_an_audit_that_waits_for_a_migration_sees_its_result(db, migration):
    statements, after = MIGRATIONS[migration]
    db.sql(f"{INVOICES}; {RECEIPTS}")
    migrator = db.connect()
    migrator.execute(f"BEGIN; LOCK receipt; {statements}")
    answer = start_waiting(db, AUDIT)
    migrator.execute("COMMIT")
    assert answer.result() == [after]


@pytest.mark.parametrize("migration", MIGRATIONS)
def test_a_catch_up_that_waits_for_a_migration_has_nothing_to_do(db, migration):
    db.sql(f"{INVOICES}; {RECEIPTS}")
    migrator = db.connect()
    migrator.execute(f"BEGIN; LOCK invoice, receipt; {MIGRATIONS[migration][0]}")
    answer = start_waiting(db, CATCH_UP)
    migrator.execute("COMMIT")
    assert answer.result() == [(0,)]


def test_a_partition_that_arrives_during_an_audit_raises_no_false_alarm(db):
    """A draft in the series' first table holds the audit up after it has taken its snapshot."""
    db.sql(f"""
        CREATE TABLE draft (number int UNIQUE);
        SELECT serialgrain.add_gapless('draft', 'number', series => 'sales',
                                       condition => 'pg_advisory_xact_lock_shared(1) IS NULL');
        INSERT INTO draft DEFAULT VALUES; {INVOICES}""")
    migrator = db.connect()
    migrator.execute("BEGIN; SELECT pg_advisory_xact_lock(1)")
    answer = start_waiting(db, AUDIT)
    migrator.execute(f"{ATTACH}; COMMIT")
    assert answer.result() == [BEFORE]


@pytest.mark.parametrize("level", LEVELS[1:])
@pytest.mark.parametrize("migration", MIGRATIONS)
def test_an_audit_under_an_older_snapshot_is_right_or_asks_for_a_retry(db, migration, level):
    db.sql(f"{INVOICES}; {RECEIPTS}")
    auditor = db.connect()
    auditor.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT")
    db.sql(MIGRATIONS[migration][0])
    if migration in ("attach", "rename a sibling"):
        assert auditor.execute(AUDIT).fetchall() == [BEFORE]
    else:
        with raises_sqlstate("40001"):
            auditor.execute(AUDIT)
