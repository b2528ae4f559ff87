"""serialgrain.skips has a row for each lease that was cut short, and for nothing else."""

import pytest

from harness import Database, Server, raises_sqlstate, wait_until
from support import LAZY_WAL, Load, draw, in_background, make_busy, value, worker_pid

BUSY = {**LAZY_WAL, "serialgrain.settle_after": "1h"}
SKIPS = "SELECT name, after, through FROM serialgrain.skips ORDER BY name, after"
LEASES = "SELECT name, leased_from, reserved FROM serialgrain.counters ORDER BY name"
LOCKED_DRAW = "LOCK serialgrain.counters; SELECT serial_next('a')"


def copy_in(db, rows):
    with db.connect().cursor().copy(
            "COPY serialgrain.counters (name, leased_from, reserved) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


@pytest.fixture(scope="module")
def busy_server(installation):
    """Its leases are never settled for being idle."""
    with Server(installation, {"fsync": False, **BUSY}) as server:
        yield server
        server.check_log()


@pytest.fixture
def busy(busy_server):
    database = busy_server.create_database("busy")
    yield database
    database.drop()


@pytest.fixture
def cut_short(busy):
    """The counter 'a' is as a crash leaves it, with a lease from 40 to 90."""
    copy_in(busy, [("a", 40, 90)])
    return busy


def test_every_gap_of_a_crash_under_load_lies_inside_a_row(start_server):
    db = start_server(BUSY).create_database("shop")
    gaps = []
    for _ in range(3):
        with Load(db, "SELECT serial_next('a')", clients=1, until_disconnected=True) as load:
            db.server.crash()
        gaps.append((load.numbers[-1], draw(db) - 1))

    skips = db.sql(SKIPS)
    assert len(skips) == 3
    for (last_seen, last_skipped), (_, after, through) in zip(gaps, skips):
        # The client may have drawn one more, which went with its transaction.
        assert after <= last_seen + 1 and through == last_skipped


def test_a_quiet_counter_and_a_clean_restart_add_no_row(start_server):
    db = start_server(LAZY_WAL).create_database("shop")
    both = "SELECT serial_next('once'), serial_next('often')"
    draw(db, "once")
    draw(db, "often", 1000)
    wait_until(lambda: db.sql(LEASES) == [("often", None, 1000), ("once", None, 1)])
    db.sql("CHECKPOINT")
    db.server.crash()
    db.server.configure(BUSY)
    assert db.sql(both) == [(2, 1001)]

    db.sql("SELECT pg_terminate_backend(%s)", [worker_pid(db)])
    assert draw(db, "often", 1000) == 2001
    db.server.restart()
    assert db.sql(both) == [(3, 2002)]
    assert db.sql(SKIPS) == []


def test_a_promotion_adds_a_row(start_server):
    primary = start_server(BUSY).create_database("shop")
    last = make_busy(primary)
    standby = Database(primary.server.standby(), "shop")
    standby.server.promote()

    following = draw(standby)
    (name, after, through), = standby.sql(SKIPS)
    assert name == "a" and after <= last < through == following - 1


@pytest.mark.parametrize("use", [
    "SELECT serial_next('a'), serial_next('a')",
    "SELECT serialgrain.advance('a', 500)",
    "SELECT serialgrain.forget('a')",
    LOCKED_DRAW,
    f"{LOCKED_DRAW}; UPDATE serialgrain.counters SET reserved = 500",
    "UPDATE serialgrain.counters SET reserved = 500",
    "DELETE FROM serialgrain.counters",
])
def test_whoever_takes_up_the_row_records_its_skip_once(cut_short, use):
    assert cut_short.value("SELECT serialgrain.peek('a')") == 90
    assert cut_short.sql(SKIPS) == []
    cut_short.sql(use)
    assert cut_short.sql(SKIPS) == [("a", 40, 90)]
    draw(cut_short, count=100)
    assert cut_short.sql(SKIPS) == [("a", 40, 90)]


def test_a_rollback_leaves_the_skip_for_the_next_user(cut_short):
    cut_short.sql(f"BEGIN; {LOCKED_DRAW}; DELETE FROM serialgrain.counters; ROLLBACK")
    assert draw(cut_short) == 91
    assert cut_short.sql(SKIPS) == [("a", 40, 90)]


def test_a_direct_draw_or_an_edit_of_a_live_lease_adds_no_row(busy):
    last = make_busy(busy)
    assert busy.value(LOCKED_DRAW) == last + 1
    make_busy(busy)
    busy.sql("UPDATE serialgrain.counters SET reserved = 5000000")
    assert busy.sql(LEASES) == [("a", None, 5_000_000)]
    assert draw(busy) == 5_000_001
    assert busy.sql(SKIPS) == []


def test_a_locked_table_delays_no_draw_and_loses_no_row(cut_short):
    copy_in(cut_short, [("b", 5, 7)])
    locker = cut_short.connect(autocommit=False)
    locker.execute("LOCK serialgrain.skips")
    assert draw(cut_short, count=100) == 190
    assert cut_short.value("LOCK serialgrain.counters; SELECT serial_next('b')") == 8
    locker.rollback()

    assert (draw(cut_short, count=100), draw(cut_short, "b")) == (290, 9)
    assert cut_short.sql(SKIPS) == [("a", 40, 90), ("b", 5, 8)]


@pytest.mark.parametrize("use, name", [
    ("SELECT serialgrain.rename('a', 'b')", "b"),
    (LOCKED_DRAW, "a"),
    ("UPDATE serialgrain.counters SET used_at = now()", "a"),
])
def test_whoever_takes_over_a_lease_records_its_postponed_skip(cut_short, use, name):
    locker = cut_short.connect(autocommit=False)
    locker.execute("LOCK serialgrain.skips")
    assert draw(cut_short) == 91
    locker.rollback()

    cut_short.sql(use)
    assert cut_short.sql(SKIPS) == [(name, 40, 90)]
    draw(cut_short, name)
    assert cut_short.sql(SKIPS) == [(name, 40, 90)]


@pytest.mark.parametrize("change, cure", [
    ("ADD id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "DROP id"),
    ("ADD note text NOT NULL DEFAULT ''", "DROP note"),
    ("ADD CONSTRAINT once UNIQUE (name)", "DROP CONSTRAINT once"),
    ("ADD CONSTRAINT once EXCLUDE (name WITH =)", "DROP CONSTRAINT once"),
])
def test_an_altered_table_delays_no_draw_and_loses_no_row(cut_short, change, cure):
    cut_short.sql("INSERT INTO serialgrain.skips VALUES ('a', 1, 2)")
    cut_short.sql(f"ALTER TABLE serialgrain.skips {change}")
    assert draw(cut_short) == 91
    assert cut_short.value(LOCKED_DRAW) == 92

    cut_short.sql(f"ALTER TABLE serialgrain.skips {cure}")
    assert draw(cut_short) == 93
    assert cut_short.sql(SKIPS) == [("a", 1, 2), ("a", 40, 92)]


@pytest.mark.parametrize("use, name", [("", "a"), ("SELECT serialgrain.rename('a', 'b')", "b")])
def test_a_lease_is_taken_over_after_an_edit_was_rolled_back(busy, use, name):
    last = make_busy(busy)
    connection = busy.connect(autocommit=False)
    connection.execute(f"""
        SAVEPOINT edit; UPDATE serialgrain.counters SET used_at = now();
        SELECT serialgrain.peek('a'); ROLLBACK TO edit; LOCK serialgrain.counters; {use}""")
    assert value(connection, "SELECT serial_next(%s)", [name]) == last + 1
    connection.commit()
    assert draw(busy, name) == last + 2
    assert busy.sql(SKIPS) == []


def test_a_rename_moves_no_row_without_its_ordinary_counter(cut_short):
    cut_short.sql("SELECT serialgrain.forget('a')")
    assert not cut_short.value("SELECT serialgrain.rename('a', 'b')")
    cut_short.sql("SELECT serial_gapless_next('a')")
    assert cut_short.value("SELECT serialgrain.rename('a', 'b')")
    assert cut_short.sql(SKIPS) == [("a", 40, 90)]


def test_a_rename_that_waits_for_the_table_delays_no_draw(busy):
    draw(busy)
    locker, renamer = busy.connect(autocommit=False), busy.connect()
    locker.execute("LOCK serialgrain.skips IN SHARE MODE")
    renamed = in_background(value, renamer, "SELECT serialgrain.rename('a', 'b')")
    busy.wait_until_blocked(renamer)
    assert draw(busy, count=100) == 101

    locker.rollback()
    assert renamed.result()
    assert draw(busy, "b") == 102


def test_a_dump_carries_the_rows_and_its_restore_adds_one(cut_short):
    last = make_busy(cut_short)
    script = cut_short.server.run("pg_dump", "busy").stdout
    copy = cut_short.server.create_database("copy", extension=False)
    copy.server.run("psql", "-X", "-v", "ON_ERROR_STOP=1", "copy", input=script)

    following = draw(copy)
    earlier, (_, after, through) = copy.sql(SKIPS)
    assert earlier == ("a", 40, 90) and after <= last < through == following - 1
    copy.drop()


def test_a_copy_over_existing_names_keeps_the_lease_of_the_higher_row(busy):
    copy_in(busy, [("both", 40, 90), ("copied", None, 90), ("existing", 40, 90), ("low", None, 90)])
    copy_in(busy, [("both", 100, 200), ("copied", 100, 200), ("existing", None, 70), ("low", 5, 9)])
    busy.sql("SELECT serial_next(name) FROM unnest('{both,copied,existing,low}'::text[]) AS name")
    assert busy.sql(SKIPS) == [
        ("both", 40, 90), ("both", 100, 200), ("copied", 100, 200), ("existing", 40, 90)]


def test_the_rows_replicate_and_a_cut_over_of_a_busy_counter_adds_one(start_server):
    old = start_server({**BUSY, "wal_level": "logical"}).create_database("shop")
    new = start_server().create_database("shop")
    old.sql("CREATE PUBLICATION everything FOR ALL TABLES")
    new.sql(f"CREATE SUBSCRIPTION everything CONNECTION '{old.server.conninfo('shop')}'"
            " PUBLICATION everything")
    wait_until(lambda: new.value("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel"))

    copy_in(old, [("a", 40, 90), ("b", 5, 7)])
    old.sql("SELECT serialgrain.forget('b')")
    last = make_busy(old)
    old.sql("DELETE FROM serialgrain.skips WHERE name = 'b'")
    wait_until(lambda: (new.sql(LEASES), new.sql(SKIPS)) == (old.sql(LEASES), [("a", 40, 90)]))

    following = draw(new)
    _, (_, after, through) = new.sql(SKIPS)
    assert after <= last < through == following - 1


def test_other_nodes_writes_are_ignored_and_a_restore_is_not(start_server):
    db = start_server({"serialgrain.node_id": 1, "serialgrain.node_count": 2}).create_database("a")
    session = db.connect()
    session.execute("SET session_replication_role = replica")
    session.execute("INSERT INTO serialgrain.skips VALUES ('restored', 1, 2)")

    session.execute("SELECT pg_replication_origin_create('peer')")
    session.execute("SELECT pg_replication_origin_session_setup('peer')")
    session.execute("INSERT INTO serialgrain.skips VALUES ('theirs', 1, 2)")
    session.execute("DELETE FROM serialgrain.skips")
    with raises_sqlstate("0A000"):
        db.sql("TRUNCATE serialgrain.skips")
    assert db.sql(SKIPS) == [("restored", 1, 2)]


def test_truncating_the_skips_leaves_direct_positions_alone(busy):
    connection = busy.connect(autocommit=False)
    connection.execute(f"{LOCKED_DRAW}; TRUNCATE serialgrain.skips")
    assert value(connection, "SELECT serial_next('a')") == 2


def test_a_database_without_the_column_and_the_table_is_served(start_server):
    """That is how version 0.1.0 of the SQL has them."""
    db = start_server(BUSY).create_database("shop")
    db.sql("ALTER TABLE serialgrain.counters DROP leased_from;"
           "ALTER EXTENSION serialgrain DROP TABLE serialgrain.skips; DROP TABLE serialgrain.skips")
    last = make_busy(db)
    assert db.value(LOCKED_DRAW) == last + 1
    last = make_busy(db)
    db.server.crash()
    assert draw(db) > last
    db.sql("UPDATE serialgrain.counters SET reserved = 5000000")
    assert draw(db) == 5_000_001
