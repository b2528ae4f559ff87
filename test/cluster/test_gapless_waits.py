"""Nothing that can wait, or that runs a user's query, happens while a commit holds a counter."""

import pytest

from harness import raises_sqlstate, wait_until
from support import in_background, value

BOOKING = """
    CREATE TABLE booking (room int, number int UNIQUE, {constraint});
    SELECT serialgrain.add_gapless('booking', 'number')"""
EXCLUSION = "EXCLUDE USING btree (room WITH =)"


def book(room):
    return f"INSERT INTO booking VALUES ({room})"


def book_without_waiting(db, room):
    db.sql(f"SET lock_timeout = '10s'; {book(room)}")


@pytest.mark.parametrize("included, more", [
    ("", ""),
    ("INCLUDE (number)", ""),
    ("", "ALTER TABLE booking ADD code int UNIQUE;"
         " SELECT serialgrain.add_gapless('booking', 'code')"),
])
def test_a_deferrable_key_is_left_to_the_later_insert(db, included, more):
    db.sql(BOOKING.format(constraint=f"UNIQUE (room) {included} INITIALLY DEFERRED") + ";" + more)
    first, idle = db.connect(autocommit=False), db.connect(autocommit=False)
    first.execute(f"SET lock_timeout = '10s'; {book(1)}")
    idle.execute(book(1))
    first.commit()
    book_without_waiting(db, 2)
    with raises_sqlstate("23505"):
        idle.commit()
    assert db.sql("SELECT room, number FROM booking ORDER BY room") == [(1, 1), (2, 2)]


@pytest.mark.parametrize("how", ["early", "by a trigger"])
def test_a_deferrable_key_is_still_checked_where_nobody_else_would(db, how):
    db.sql(BOOKING.format(constraint="UNIQUE (room) INITIALLY DEFERRED") + ";" + book(1))
    if how == "early":
        script = f"{book(1)}; SELECT serial_gapless_now()"
    else:
        script = book(2)
        db.sql("""
            CREATE FUNCTION move() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN NEW.room := 1; RETURN NEW; END';
            CREATE TRIGGER move BEFORE UPDATE ON booking FOR EACH ROW EXECUTE FUNCTION move()""")
    with raises_sqlstate("23505"):
        db.sql(script)


def test_a_key_that_an_earlier_stamps_trigger_changed_is_still_checked(db):
    db.sql(BOOKING.format(constraint="UNIQUE (room) INITIALLY DEFERRED") + """;
        CREATE FUNCTION move() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN UPDATE booking SET room = 1 WHERE room = 2; RETURN NULL; END';
        CREATE TRIGGER move AFTER UPDATE OF number ON booking
            FOR EACH ROW EXECUTE FUNCTION move()""")
    with raises_sqlstate("23505"):
        db.sql("INSERT INTO booking VALUES (1), (2)")


def test_a_commit_waits_for_an_exclusion_before_it_takes_the_counter(db):
    db.sql(BOOKING.format(constraint=f"{EXCLUSION} INITIALLY DEFERRED"))
    first, idle = db.connect(autocommit=False), db.connect(autocommit=False)
    first.execute(book(1))
    idle.execute(book(1))
    commit = in_background(first.commit)
    db.wait_until_blocked(first)
    book_without_waiting(db, 2)
    idle.rollback()
    commit.result()
    assert db.sql("SELECT * FROM booking ORDER BY room") == [(1, 2), (2, 1)]


def test_an_exclusion_that_comes_after_that_wait_fails_the_commit(db):
    db.sql(BOOKING.format(constraint=f"{EXCLUSION} INITIALLY DEFERRED"))
    holder, first, late = (db.connect(autocommit=False) for _ in range(3))
    holder.execute(f"{book(9)}; SELECT serial_gapless_now()")
    first.execute(f"SET lock_timeout = '20s'; {book(1)}")
    commit = in_background(first.commit)
    db.wait_until_blocked(first)
    late.execute(book(1))
    holder.commit()
    with raises_sqlstate("40001"):
        commit.result()
    late.commit()
    assert db.sql("SELECT * FROM booking ORDER BY room") == [(1, 2), (9, 1)]


def test_an_insert_that_waits_for_an_exclusion_does_not_stop_the_series(db):
    db.sql(BOOKING.format(constraint=EXCLUSION))
    first, second = (db.connect(options="-c deadlock_timeout=200s") for _ in range(2))
    first.execute(f"BEGIN; {book(1)}")
    insert = in_background(second.execute, book(1))
    db.wait_until_blocked(second)
    commit = in_background(first.execute, "COMMIT")
    db.wait_until_blocked(first)
    book_without_waiting(db, 2)
    second.cancel()
    commit.result()
    with raises_sqlstate("57014"):
        insert.result()
    assert db.sql("SELECT * FROM booking ORDER BY room") == [(1, 2), (2, 1)]


def test_a_cursor_with_hold_runs_its_query_before_the_counter_is_held(db):
    db.sql(BOOKING.format(constraint="CHECK (true)") + """;
        CREATE FUNCTION counter_locks() RETURNS bigint LANGUAGE sql AS $$
            SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()
            AND relation = 'serialgrain.gapless_counters'::regclass $$""")
    connection = db.connect()
    # The server drops portals in the order of their names' hashes.
    for name in range(30):
        connection.execute(f"BEGIN; {book(name)};"
                           f" DECLARE c{name} CURSOR WITH HOLD FOR SELECT counter_locks(); COMMIT")
        assert value(connection, f"FETCH c{name}") == 0
    assert db.value("SELECT max(number) FROM booking") == 30


def test_prepare_still_refuses_a_cursor_with_hold(start_server):
    db = start_server({"max_prepared_transactions": 1}).create_database("shop")
    db.sql(BOOKING.format(constraint="CHECK (true)"))
    for name in range(10):
        with raises_sqlstate("0A000"):
            db.sql(f"BEGIN; {book(1)}; DECLARE c{name} CURSOR WITH HOLD FOR SELECT 1;"
                   " PREPARE TRANSACTION 'one'")


def test_monitoring_can_describe_the_locks_of_a_held_counter(db):
    db.sql(BOOKING.format(constraint="CHECK (true)"))
    holder = db.connect(autocommit=False)
    holder.execute(f"{book(1)}; SELECT serial_gapless_now()")
    locks = db.sql("SELECT locktype, relation::regclass::text,"
                   " pg_describe_object(classid, objid, objsubid) FROM pg_locks WHERE pid = %s",
                   [holder.info.backend_pid])
    assert ("page", "serialgrain.gapless_counters", None) in locks


def test_a_logged_wait_within_a_stamp_reads_no_catalog(db):
    db.sql("""
        CREATE TABLE booking (room int, number int, UNIQUE (room, number)) PARTITION BY LIST (room);
        CREATE INDEX ON booking (number);
        CREATE TABLE any_room PARTITION OF booking DEFAULT;
        SELECT serialgrain.add_gapless('booking', 'number', protect => false)""")
    by_hand, locker = db.connect(autocommit=False), db.connect(autocommit=False)
    writer = db.connect(options="-c log_lock_waits=on -c deadlock_timeout=10ms")
    writer.execute(book(1))  # fills its caches
    by_hand.execute("INSERT INTO booking VALUES (1, 2)")
    writer.execute(f"BEGIN; {book(1)}")
    locker.execute("LOCK pg_inherits")
    commit = in_background(writer.execute, "COMMIT")
    wait_until(lambda: f"process {writer.info.backend_pid} still waiting for ShareLock"
               in db.server.log())
    locker.rollback()
    by_hand.rollback()
    commit.result()
    assert db.value("SELECT max(number) FROM booking") == 2


def test_another_unique_index_on_the_counters_is_an_error_and_no_loop(db):
    db.sql("CREATE UNIQUE INDEX ON serialgrain.gapless_counters (lower(name));"
           " SELECT serial_gapless_next('a')")
    with raises_sqlstate("23505"):
        db.sql("SET statement_timeout = '20s'; SELECT serial_gapless_next('A')")
