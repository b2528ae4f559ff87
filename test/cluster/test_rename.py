"""rename, rename_scope and delete_scope beside other sessions. sql/rename.sql has the rest."""

import pytest

from harness import LEVELS, Server, raises_sqlstate, wait_until
from support import (
    Load, assert_one_to_n, draw, in_background, pair_with_gapless, reserved, value, wait_for_wait,
    worker_pid,
)

OLD, NEW = "T{#}{@old}", "T{#}{@new}"
RENAME = "SELECT serialgrain.rename_scope('old', 'new')"
DELETE = "SELECT serialgrain.delete_scope('old')"
SKIPS = "SELECT name, after, through FROM serialgrain.skips ORDER BY name, after"
LONG_LEASES = {"serialgrain.settle_after": "1h", "serialgrain.wait_timeout": "2min",
               "max_prepared_transactions": 2, "fsync": False}


@pytest.fixture(scope="module")
def leasing_server(installation):
    with Server(installation, LONG_LEASES) as server:
        yield server


@pytest.fixture
def busy(leasing_server):
    """OLD has issued 1000 numbers, and has an open lease on more."""
    database = leasing_server.create_database("busy")
    lease(database, OLD)
    yield database
    database.drop()


def lease(db, name):
    assert draw(db, name, 1000) == 1000
    assert reserved(db, name) > 1000


def gapless(db, name):
    return db.value("SELECT serial_gapless_next(%s)", [name])


@pytest.mark.parametrize("level", LEVELS)
def test_a_busy_tenant_is_renamed_with_its_rows_and_skips_nothing(db, level):
    """Its writers take a shared lock on the tenant, which stops them for just as long as needed."""
    db.sql("""
        CREATE TABLE tenant (id int PRIMARY KEY, name text);
        INSERT INTO tenant VALUES (1, 'name 0');
        CREATE TABLE invoice (tenant text, ticket bigint, number bigint, UNIQUE (tenant, number));
        SELECT serialgrain.add_gapless('invoice', 'number', scope => 'tenant');
        CREATE FUNCTION write() RETURNS bigint LANGUAGE sql AS $$
            LOCK tenant IN ROW SHARE MODE;
            INSERT INTO invoice SELECT name, serial_next_text('{#}', name)::bigint FROM tenant
                RETURNING ticket $$""")
    admin = db.connect()

    with Load(db, "SELECT write()") as load:
        for turn in range(5):
            admin.execute(f"BEGIN ISOLATION LEVEL {level}; LOCK tenant IN EXCLUSIVE MODE")
            assert value(admin, "SELECT serialgrain.rename_scope(%s, %s)",
                         [f"name {turn}", f"name {turn + 1}"]) == 2
            admin.execute(f"""SET LOCAL serialgrain.protect = off;
                UPDATE tenant SET name = 'name {turn + 1}';
                UPDATE invoice SET tenant = 'name {turn + 1}';
                COMMIT""")
            load.progress(60)

    assert_one_to_n(load.numbers)
    assert db.sql("SELECT scope, rows, ok FROM serialgrain.audit('invoice')") == [
        ("name 5", len(load.numbers), True)]
    assert db.sql("SELECT scope FROM serialgrain.status") == [("name 5",)]
    assert db.sql(SKIPS) == []


@pytest.mark.parametrize("query", [
    "SELECT ARRAY[serial_next('a')]", "SELECT ARRAY(SELECT serial_next_batch('a', 40))"])
def test_draws_that_go_on_during_renames_neither_repeat_nor_skip(db, query):
    """Each rename cuts the series where it stands, and the old name starts again."""
    admin = db.connect()
    ends = []

    with Load(db, query, clients=3) as load:
        for turn in range(40):
            load.progress(10)
            assert value(admin, "SELECT serialgrain.rename('a', %s)", [f"part {turn}"])
            ends.append(value(admin, "SELECT serialgrain.peek(%s)", [f"part {turn}"]))
    ends.append(db.value("SELECT serialgrain.peek('a')") or 0)

    drawn = sorted(number for numbers in load.numbers for number in numbers)
    assert drawn == sorted(number for end in ends for number in range(1, end + 1))
    assert db.sql(SKIPS) == []


def test_renames_and_deletes_that_roll_back_under_load_change_nothing(db):
    admin = db.connect(autocommit=False)
    db.sql("SELECT serialgrain.advance(%s, 0)", [OLD])
    pair_with_gapless(db, OLD)

    with Load(db, f"SELECT serial_next('{OLD}')", clients=2) as ordinary, \
            Load(db, f"SELECT serial_gapless_next('{OLD}')", clients=2) as at_once:
        for query in [RENAME, DELETE] * 10:
            assert value(admin, query) == 2
            admin.rollback()
            ordinary.progress(10)

    assert_one_to_n(ordinary.numbers)
    assert_one_to_n(at_once.numbers)
    assert db.sql("SELECT name FROM serialgrain.counters UNION ALL"
                  " SELECT name FROM serialgrain.gapless_counters") == [(OLD,), (OLD,)]
    assert db.sql(SKIPS) == []


@pytest.mark.parametrize("level", LEVELS[1:])
def test_counters_that_are_newer_than_the_snapshot_count(busy, level):
    admin = busy.connect()
    pair_with_gapless(busy, OLD)
    assert gapless(busy, OLD) == 1
    admin.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT 1")
    assert (draw(busy, OLD, 50000), gapless(busy, OLD)) == (51000, 2)
    assert (draw(busy, "U{#}{@old}"), gapless(busy, "V{#}{@old}"), draw(busy, "in use")) == (1,) * 3

    with raises_sqlstate("42710"), admin.transaction():
        admin.execute("SELECT serialgrain.rename(%s, 'in use')", [OLD])
    assert value(admin, RENAME) == 4
    admin.execute("COMMIT")

    assert (draw(busy, NEW), gapless(busy, NEW)) == (51001, 3)
    assert (draw(busy, "U{#}{@new}"), gapless(busy, "V{#}{@new}")) == (2, 2)


@pytest.mark.parametrize("ending, expected", [("COMMIT", [1, 1001]), ("ROLLBACK", [1001, 1])])
@pytest.mark.parametrize("prepared", [False, True])
def test_only_those_names_wait_until_the_rename_is_decided(busy, prepared, ending, expected):
    lease(busy, "T{#}{@other}")
    admin, sessions = busy.connect(), [busy.connect(), busy.connect()]
    admin.execute(f"BEGIN; {RENAME}")
    if prepared:
        admin.execute("PREPARE TRANSACTION 'rename'")

    answers = [in_background(value, session, "SELECT serial_next(%s)", [name])
               for session, name in zip(sessions, [OLD, NEW])]
    for session in sessions:
        wait_for_wait(busy, session)
    assert draw(busy, "T{#}{@other}", 50000) == 51000
    assert (draw(busy, "fresh"), gapless(busy, "also fresh")) == (1, 1)
    admin.execute(f"{ending} PREPARED 'rename'" if prepared else ending)

    assert [answer.result() for answer in answers] == expected
    assert busy.sql(SKIPS) == []


def test_a_waiting_batch_makes_a_rename_skip_nothing(busy):
    admin, batch = busy.connect(autocommit=False), busy.connect()
    admin.execute("SELECT FROM serialgrain.counters FOR UPDATE")
    first = in_background(value, batch, "SELECT serial_next_batch(%s, 1000000) LIMIT 1", [OLD])
    wait_for_wait(busy, batch)

    admin.execute(RENAME)
    admin.commit()

    assert (first.result(), draw(busy, NEW)) == (1, 1001)


@pytest.mark.parametrize("name, outcome", [("U{#}{@old}", 2), (NEW, "42710")])
def test_a_first_row_that_the_worker_is_writing_counts(busy, name, outcome):
    # This index holds the worker up after it has inserted that row, for as long as the test likes.
    busy.sql(f"""
        CREATE FUNCTION gate(name text) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
        BEGIN
            WHILE name = '{name}' AND NOT pg_try_advisory_xact_lock_shared(1) LOOP
                PERFORM pg_sleep(0.005);
            END LOOP;
            RETURN 0;
        END $$;
        CREATE INDEX ON serialgrain.counters (public.gate(name))""")
    gate, admin = busy.connect(autocommit=False), busy.connect()
    gate.execute("SELECT pg_advisory_xact_lock(1)")
    first = in_background(draw, busy, name)
    wait_until(lambda: busy.value(
        "SELECT wait_event = 'PgSleep' FROM pg_stat_activity WHERE pid = %s", [worker_pid(busy)]))

    renamed = in_background(value, admin, RENAME)
    busy.wait_until_blocked(admin)
    gate.commit()

    assert first.result() == 1
    if outcome == "42710":
        with raises_sqlstate(outcome):
            renamed.result()
        assert (draw(busy, OLD), draw(busy, NEW)) == (1001, 2)
    else:
        # The waiting draw came either before the rename or after it.
        assert renamed.result() == outcome
        assert draw(busy, "U{#}{@new}") + draw(busy, name) == 3


def test_a_rename_waits_for_a_gapless_holder_that_still_draws_and_starts_counters(busy):
    pair_with_gapless(busy, OLD)
    holder, admin = busy.connect(autocommit=False), busy.connect()
    holder.execute("SELECT serial_gapless_next(%s)", [OLD])
    renamed = in_background(value, admin, RENAME)
    busy.wait_until_blocked(admin)

    assert value(holder, "SELECT serial_next(%s)", [OLD]) == 1001
    holder.execute("SELECT serial_gapless_next('U{#}{@old}')")
    holder.commit()

    assert renamed.result() == 3
    assert (draw(busy, NEW), gapless(busy, NEW), gapless(busy, "U{#}{@new}")) == (1002, 2, 2)


BY_DEFAULT = """ALTER TABLE t ALTER n SET DEFAULT serial_next('N{#}{@b}');
    SELECT serial_next('N{#}{@a}')"""
DRAW_OLD = "INSERT INTO part VALUES ('a', serial_next('N{#}{@a}')) RETURNING n"


@pytest.mark.parametrize("altered", ["t", "part"])
@pytest.mark.parametrize("set_up, rename, insert", [
    (BY_DEFAULT, "rename('N{#}{@a}', 'N{#}{@b}')", DRAW_OLD),
    (BY_DEFAULT, "rename_scope('a', 'b')", DRAW_OLD),
    ("SELECT serialgrain.add_serial('t', 'n', scope => 'tenant'); INSERT INTO t VALUES ('a')",
     "rename_scope('a', 'b')", "INSERT INTO part VALUES ('a') RETURNING n"),
], ids=["a default", "a default's scope", "a series"])
def test_a_rename_that_waits_for_a_migration_lets_that_draw(db, altered, set_up, rename, insert):
    db.sql(f"""CREATE TABLE t (tenant text, n int, UNIQUE (tenant, n)) PARTITION BY LIST (tenant);
        CREATE TABLE part PARTITION OF t DEFAULT; {set_up};
        ALTER TABLE part ALTER n DROP DEFAULT""")
    migration, admin = db.connect(autocommit=False), db.connect()
    migration.execute(f"LOCK {altered}")
    renamed = in_background(value, admin, f"SELECT serialgrain.{rename}::int")
    db.wait_until_blocked(admin)

    assert value(migration, insert) == 2
    migration.commit()

    assert renamed.result() == 1
    assert db.value("INSERT INTO t VALUES ('b') RETURNING n") == 3


def test_a_deleted_counter_whose_new_name_would_be_too_long_stops_no_rename(db):
    long_name = "N" * 247 + "{#}{@a}"
    draw(db, long_name)
    draw(db, "N{#}{@a}")
    db.sql("SELECT serialgrain.forget(%s)", [long_name])

    assert db.value("SELECT serialgrain.rename_scope('a', 'longer')") == 1


def test_of_two_renames_to_one_name_the_second_fails(busy):
    draw(busy, "rival")
    first, second = busy.connect(autocommit=False), busy.connect()
    first.execute(RENAME)
    renamed = in_background(value, second, "SELECT serialgrain.rename('rival', %s)", [NEW])
    busy.wait_until_blocked(second)
    first.commit()

    with raises_sqlstate("42710"):
        renamed.result()
    assert (draw(busy, NEW), draw(busy, "rival")) == (1001, 2)


def test_a_crash_is_accounted_for_under_the_new_name_and_a_rename_survives_one(start_server):
    db = start_server(LONG_LEASES).create_database("crash")
    names = {"noticed": "N{#}{@old}", "unnoticed": OLD, "direct": "D{#}{@old}"}
    for name in [*names.values(), "T{#}{@gone}"]:
        lease(db, name)
    db.server.crash()
    bounds = {kind: reserved(db, name) for kind, name in names.items()}
    assert draw(db, names["noticed"]) == bounds["noticed"] + 1
    draw(db, "T{#}{@gone}")
    lease(db, "L{#}{@old}")
    assert len(db.sql(SKIPS)) == 2

    db.sql(f"""BEGIN; LOCK serialgrain.counters; SELECT serial_next('{names["direct"]}');
               {RENAME}; SELECT serialgrain.delete_scope('gone'); COMMIT""")
    db.server.crash()

    assert [draw(db, f"{letter}{{#}}{{@new}}") for letter in "DLNT"] == [
        bounds["direct"] + 2, 1001, bounds["noticed"] + 2, bounds["unnoticed"] + 1]
    skips = db.sql(SKIPS)
    assert [(name, through) for name, _, through in skips] == [
        ("D{#}{@new}", bounds["direct"]), ("N{#}{@new}", bounds["noticed"]),
        (NEW, bounds["unnoticed"])]
    assert all(after <= 1000 for _, after, _ in skips)


def test_a_subscriber_follows_renames_and_deletes(start_server):
    server = start_server({"wal_level": "logical"})
    source, copy = server.create_database("source"), server.create_database("copy")
    source.sql("CREATE PUBLICATION everything FOR ALL TABLES")
    source.sql("SELECT pg_create_logical_replication_slot('copy', 'pgoutput')")
    copy.sql(f"CREATE SUBSCRIPTION copy CONNECTION $${server.conninfo('source')}$$"
             " PUBLICATION everything WITH (create_slot = false, copy_data = false)")
    for name in [OLD, "T{#}{@gone}"]:
        draw(source, name, 100)
        pair_with_gapless(source, name)
        gapless(source, name)
        source.sql("INSERT INTO serialgrain.skips VALUES (%s, 1, 2, now())", [name])

    source.sql(f"{RENAME}; SELECT serialgrain.delete_scope('gone')")

    wait_until(lambda: copy.sql(SKIPS) == [(NEW, 1, 2)])
    assert copy.sql("SELECT name, reserved FROM serialgrain.counters") == [(NEW, 100)]
    assert copy.sql("SELECT name, last FROM serialgrain.gapless_counters") == [(NEW, 1)]


def test_several_writers_refuse(start_server):
    db = start_server({"serialgrain.node_count": 2}).create_database("nodes")
    for query in [RENAME, DELETE, "SELECT serialgrain.rename('a', 'b')"]:
        with raises_sqlstate("0A000"):
            db.sql(query)


def test_whoever_could_read_the_status_still_can_and_renaming_needs_a_grant(start_server):
    server = start_server()
    server.sql("CREATE ROLE shopkeeper LOGIN; CREATE ROLE reader LOGIN; CREATE ROLE clerk LOGIN;"
               "CREATE ROLE monitor LOGIN IN ROLE pg_monitor")
    db = server.create_database("shop", owner="shopkeeper")
    db.sql("GRANT SELECT ON serialgrain.status TO reader;"
           "GRANT EXECUTE ON FUNCTION serialgrain.actors TO reader;"
           "GRANT EXECUTE ON FUNCTION serialgrain.rename_scope TO clerk", user="shopkeeper")
    draw(db, OLD)

    for query in [RENAME, DELETE, "SELECT serialgrain.rename('a', 'b')"]:
        with raises_sqlstate("42501"):
            db.sql(query, user="reader")
    assert db.value(RENAME, user="clerk") == 1
    for user in ["shopkeeper", "reader", "monitor"]:
        assert db.sql("SELECT scope FROM serialgrain.status", user=user) == [("new",)]
