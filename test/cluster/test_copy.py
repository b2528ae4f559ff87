"""COPY of a name that exists keeps the higher position, and nothing else is merged."""

import pytest

from harness import LEVELS, raises_sqlstate, run_concurrently, wait_until
from support import draw, in_background

STORE = "serialgrain.counters (name, reserved)"


def copy_in(connection, rows, table=STORE):
    with connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


@pytest.mark.parametrize("level", LEVELS)
def test_the_worker_may_write_the_row_after_the_snapshot(db, level):
    draw(db)
    connection = db.connect()
    connection.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT")
    db.sql("SELECT serialgrain.advance('a', 100), serialgrain.advance('b', 900)")
    copy_in(connection, [("a", 500), ("b", 500)])
    connection.execute("COMMIT")
    assert (draw(db, "a"), draw(db, "b")) == (501, 901)


def test_a_row_that_is_not_yet_committed_is_waited_for(db):
    first = db.connect(autocommit=False)
    first.execute("INSERT INTO serialgrain.counters VALUES ('a', 1)")
    copying = in_background(copy_in, db.connect(), [("a", 500)])
    wait_until(lambda: db.value("SELECT count(*) FROM pg_locks WHERE NOT granted"))
    first.commit()
    copying.result()
    assert draw(db) == 501


def test_a_row_that_keeps_moving_is_not_taken_for_absent(db):
    """A lookup reads the index before the table, and misses a version committed in between."""
    # The index makes each update move its row. The snapshot keeps the old versions, which a lookup
    # must then visit, and with many sessions some lookups are interrupted while they do.
    db.sql("CREATE INDEX ON serialgrain.counters (reserved)")
    old_snapshot = db.connect()
    old_snapshot.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")

    def copy_while_it_moves(name):
        db.sql("INSERT INTO serialgrain.counters VALUES (%s, 0)", [name])
        updating = in_background(db.sql, f"""
            DO $$ BEGIN
                FOR turn IN 1..1000 LOOP
                    UPDATE serialgrain.counters SET reserved = turn WHERE name = '{name}';
                    COMMIT;
                END LOOP;
            END $$""")
        connection = db.connect()
        while not updating.done():
            copy_in(connection, [(name, 0)])
        updating.result()
        return draw(db, name)

    assert run_concurrently(8, lambda index: copy_while_it_moves(str(index))) == [1001] * 8


def test_a_name_may_come_twice(db):
    copy_in(db.connect(), [("a", 5), ("a", 9), ("b", 2), ("a", 7), ("b", 3)])
    assert (draw(db, "a"), draw(db, "b")) == (10, 4)


def test_the_later_use_is_kept(db):
    db.sql("INSERT INTO serialgrain.counters VALUES ('a', 9, '2020-06-01'), ('b', 1, '2024-06-01')")
    copy_in(db.connect(), [("a", 5, "2022-06-01"), ("b", 5, "2022-06-01")],
            "serialgrain.counters (name, reserved, used_at)")
    assert db.sql("SELECT reserved, extract(year FROM used_at) FROM serialgrain.counters"
                  " ORDER BY name") == [(9, 2022), (5, 2024)]


@pytest.mark.parametrize("position, sqlstate", [(-5, "23514"), (None, "23502")])
def test_a_bad_row_is_refused(db, position, sqlstate):
    draw(db)
    with raises_sqlstate(sqlstate):
        copy_in(db.connect(), [("a", position)])


def test_an_insert_is_not_merged(db):
    draw(db)
    with raises_sqlstate("23505"):
        db.sql("INSERT INTO serialgrain.counters VALUES ('a', 50)")
    db.sql("INSERT INTO serialgrain.counters VALUES ('a', 50) ON CONFLICT DO NOTHING")
    assert draw(db) == 2


def test_an_insert_during_a_copy_into_a_table_of_the_same_name_is_not_merged(db):
    db.sql("""
        CREATE TABLE public.counters (name text);
        CREATE FUNCTION mirror() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO serialgrain.counters VALUES (NEW.name, 50) ON CONFLICT DO NOTHING;
            RETURN NEW;
        END $$;
        CREATE TRIGGER mirror BEFORE INSERT ON counters FOR EACH ROW EXECUTE FUNCTION mirror()""")
    draw(db)
    copy_in(db.connect(), [("a",)], "public.counters")
    assert draw(db) == 2


def test_the_merge_does_nothing_as_a_statement_trigger(db):
    db.sql("CREATE TRIGGER again BEFORE INSERT ON serialgrain.counters"
           " EXECUTE FUNCTION serialgrain_internal.merge_copy()")
    copy_in(db.connect(), [("a", 5)])
    assert draw(db) == 6
