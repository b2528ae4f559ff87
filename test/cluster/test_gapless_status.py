"""gapless_status shows each counter once, with the draws of the transaction that reads it."""

import pytest

from harness import LEVELS
from invoicing import ACME, INVOICES, ISSUE, assert_whole, issue, new_role

STATUS = "SELECT name, first, last FROM serialgrain.gapless_status ORDER BY name"
DRAW = "SELECT serial_gapless_next('a')"


def status(session):
    return session.execute(STATUS).fetchall()


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("earlier", [0, 1])
def test_a_stamp_shows_once_after_another_has_committed(db, level, earlier):
    db.sql(INVOICES)
    issue(db, earlier)
    session = db.connect()
    session.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT")
    issue(db)
    session.execute(f"{ISSUE}; SELECT serial_gapless_now()")
    assert status(session) == [(ACME, 1, earlier + 2)]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("others", [0, 2])
def test_a_draw_shows_at_once_and_follows_savepoints(db, level, others):
    session = db.connect()
    session.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT")
    db.sql(f"{DRAW} FROM generate_series(1, %s)", [others])
    session.execute(DRAW)
    assert status(session) == [("a", 1, others + 1)]

    session.execute(f"SAVEPOINT s; {DRAW}; SELECT serial_gapless_next('b', 10)")
    assert status(session) == [("a", 1, others + 2), ("b", 10, 10)]
    session.execute("ROLLBACK TO s")
    assert status(session) == [("a", 1, others + 1)]
    assert db.sql(STATUS) == ([("a", 1, others)] if others else [])


def test_a_counter_that_the_transaction_has_lowered_shows_as_lowered(db):
    db.sql("SELECT serialgrain.gapless_advance('a', 50)")
    assert db.sql(f"""SELECT serialgrain.gapless_advance('a', 60);
                      UPDATE serialgrain.gapless_counters SET first = 1, last = 5;
                      {STATUS}""") == [("a", 1, 5)]


def test_a_grant_on_the_view_is_enough_to_read_it(db):
    watcher = new_role(db, "watcher")
    db.sql(f"{DRAW}; GRANT SELECT ON serialgrain.gapless_status TO {watcher}")
    assert db.sql(STATUS, user=watcher) == [("a", 1, 1)]


def test_many_early_stamps_are_counted_without_a_write_of_the_counter_for_each(db):
    db.sql(INVOICES)
    session = db.connect()
    session.execute("""BEGIN; DO $$ BEGIN
        FOR turn IN 1..3000 LOOP
            BEGIN
                INSERT INTO invoice DEFAULT VALUES;
                PERFORM serial_gapless_now(), 1 / (turn % 100);
            EXCEPTION WHEN division_by_zero THEN
            END;
        END LOOP;
    END $$""")
    assert status(session) == [(ACME, 1, 2970)]
    [(writes,)] = session.execute("SELECT n_tup_upd FROM pg_stat_xact_user_tables"
                                  " WHERE relname = 'gapless_counters'")
    assert writes <= 1000
    session.execute("COMMIT")
    assert assert_whole(db) == 2970
