"""A rename reads the rows that it is about, and no others."""

import pytest

from harness import wait_until
from support import draw, in_background, value

TABLES = ["counters", "gapless_counters", "skips"]
ROWS_READ = """
    SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_xact_all_tables
    WHERE schemaname = 'serialgrain'"""


def fill(db, scopes):
    for table, values in zip(TABLES, ["5", "5", "1, 2"]):
        db.sql(f"INSERT INTO serialgrain.{table} SELECT format('T{{#}}{{@%s}}', scope), {values}"
               f" FROM generate_series(1, {scopes}) AS scope")


def names(db, table):
    return [name for name, in db.sql(f"SELECT name FROM serialgrain.{table} ORDER BY name")]


@pytest.mark.parametrize("call", [
    "rename_scope('7', 'seven')", "delete_scope('7')", "rename('T{#}{@7}', 'T{#}{@seven}')"])
def test_other_scopes_are_not_read(db, call):
    fill(db, 1000)
    session = db.connect(autocommit=False)
    assert value(session, f"SELECT serialgrain.{call}")
    assert value(session, ROWS_READ) < 50
    session.commit()
    for table in TABLES:
        assert "T{#}{@7}" not in names(db, table)
        assert ("T{#}{@seven}" in names(db, table)) == ("rename" in call)


def test_a_first_row_that_is_not_yet_committed_is_found(db):
    writer = db.connect(autocommit=False)
    writer.execute("SELECT serial_gapless_next('T{#}{@old}')")
    renaming = in_background(db.value, "SELECT serialgrain.rename_scope('old', 'new')")
    wait_until(lambda: renaming.done() or db.value(
        "SELECT count(*) FROM pg_locks WHERE NOT granted"))
    writer.commit()
    assert renaming.result() == 1
    assert names(db, "gapless_counters") == ["T{#}{@new}"]


def test_rows_that_have_left_a_scope_are_not_counted_again(db):
    draw(db, "T{#}{@a}", 3)
    session = db.connect()
    session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert [value(session, "SELECT serialgrain.rename_scope(%s, %s)", list(move))
            for move in ("ab", "ac", "ba", "bc", "ac")] == [1, 0, 1, 0, 1]
    session.execute("COMMIT")
    assert draw(db, "T{#}{@c}") == 4


def test_without_the_indexes_the_tables_are_read(db):
    """That is how version 0.2.0 of the SQL has them."""
    db.sql("DROP INDEX serialgrain.counters_scope, serialgrain.gapless_counters_scope,"
           " serialgrain.skips_scope, serialgrain.skips_name")
    fill(db, 3)
    db.sql("SELECT serialgrain.rename_scope('1', 'a'), serialgrain.delete_scope('2'),"
           " serialgrain.rename('T{#}{@3}', 'b')")
    for table in TABLES:
        assert names(db, table) == ["T{#}{@a}", "b"]
