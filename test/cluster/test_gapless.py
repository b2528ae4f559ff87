"""Gapless numbers under load, through crashes and across backups. See sql/gapless*.sql too."""

import random

import psycopg
import pytest

from harness import LEVELS, raises_sqlstate, run_concurrently, wait_until
from invoicing import LIFT
from support import LAZY_WAL, in_background, value

INVOICE = """
    CREATE TABLE invoice (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, tenant int, posted bool DEFAULT true,
        note int, number int, UNIQUE (tenant, number));
    SELECT serialgrain.add_gapless('invoice', 'number', scope => 'tenant',
        condition => 'NEW.posted', series => 's')"""
ADD_INVOICE = "INSERT INTO invoice (tenant) VALUES (1)"


def shop_on(server, **options):
    db = server.create_database("shop", **options)
    db.sql(INVOICE, user=options.get("owner", "postgres"))
    return db


def assert_gapless(db):
    """Every series is exactly 1 to N, and its counter says N. Returns the number of invoices."""
    assert db.sql("""
        SELECT * FROM (
            SELECT '{=s}' || serialgrain.counter_name('{#}', tenant::text) AS name,
                   count(*) AS rows, count(DISTINCT number) AS numbers, min(number), max(number)
            FROM invoice GROUP BY tenant) AS series
        FULL JOIN serialgrain.gapless_counters USING (name)
        WHERE (numbers, min, max, last) IS DISTINCT FROM (rows, 1, rows, rows)""") == []
    return db.value("SELECT count(*) FROM invoice")


def pages_touched_by_numbering(connection):
    plan = value(connection, "EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT serial_gapless_now()")
    return plan[0]["Plan"]["Shared Hit Blocks"] + plan[0]["Plan"]["Shared Read Blocks"]


@pytest.mark.parametrize("level", LEVELS)
def test_every_series_is_one_to_n_under_load_and_through_a_crash(start_server, level):
    server = start_server({**LAZY_WAL, "deadlock_timeout": "100ms"})
    db = shop_on(server)
    db.sql("ANALYZE invoice")  # so that reading the whole table looks cheapest to the planner
    committed = []

    def client(seed, transactions):
        """Any error but a lost connection fails the test, a 40P01 or 40001 above all."""
        chance, connection = random.Random(seed), connections[seed]
        try:
            for _ in range(transactions):
                # The tenants in use move on, so clients keep meeting at a counter's first use.
                first = len(committed) // 60
                tenants = chance.choices(range(first, first + 5), k=chance.randint(1, 4))
                connection.execute(f"BEGIN ISOLATION LEVEL {level}")
                for tenant in tenants:
                    connection.execute("INSERT INTO invoice (tenant) VALUES (%s)", [tenant])
                if chance.random() < 0.2:
                    if chance.random() < 0.5:
                        connection.execute("SELECT serial_gapless_now()")
                    connection.execute("ROLLBACK")
                else:
                    connection.execute("COMMIT")
                    committed.extend(tenants)
        except psycopg.Error:
            if not connection.broken:
                raise

    connections = [db.connect() for _ in range(12)]
    load = in_background(run_concurrently, 12, lambda seed: client(seed, 1_000_000))
    wait_until(lambda: len(committed) > 2000 or "ERROR" in server.log() or load.done(), timeout=120)
    server.crash()
    load.result()
    survivors = assert_gapless(db)
    assert survivors >= len(committed)

    acknowledged = len(committed)
    connections = [db.connect() for _ in range(12)]
    run_concurrently(12, lambda seed: client(seed, 30))
    assert assert_gapless(db) - survivors == len(committed) - acknowledged > 0


@pytest.mark.parametrize("level", LEVELS)
def test_drafts_that_are_posted_side_by_side_leave_no_gap(db, level):
    """At SERIALIZABLE, one's lookup and another's stamp conflict on the primary key's page."""
    db.sql(INVOICE)
    db.sql("INSERT INTO invoice (tenant, posted)"
           " SELECT n % 3, false FROM generate_series(1, 400) AS n")

    def post(client):
        connection = db.connect()
        drafts = list(range(client + 1, 401, 8))
        while drafts:
            try:
                connection.execute(f"BEGIN ISOLATION LEVEL {level}")
                connection.execute("UPDATE invoice SET posted = true WHERE id = %s", [drafts[-1]])
                connection.execute("COMMIT")
                drafts.pop()
            except psycopg.errors.SerializationFailure:
                assert level == "SERIALIZABLE"
                connection.execute("ROLLBACK")

    run_concurrently(8, post)
    assert assert_gapless(db) == 400


def test_a_hundred_thousand_rows_over_twenty_thousand_counters_take_linear_work(db):
    db.sql(INVOICE)

    def pages_touched(rows):
        db.sql(f"{LIFT}; TRUNCATE invoice, serialgrain.gapless_counters")
        with db.connect(autocommit=False) as connection:
            connection.execute("INSERT INTO invoice (tenant) SELECT n * 7919 %% (%s / 5)"
                               " FROM generate_series(1::bigint, %s) AS n", [rows, rows])
            pages = pages_touched_by_numbering(connection)
        assert assert_gapless(db) == rows
        return pages

    # A tenfold table has a level more in its indexes.
    assert 15 * pages_touched(10_000) > pages_touched(100_000)
    assert db.value("SELECT count(*) FROM serialgrain.gapless_counters") == 20_000


def test_a_row_that_was_updated_many_times_takes_linear_work(db):
    db.sql(INVOICE)
    with db.connect(autocommit=False) as connection:
        connection.execute(ADD_INVOICE)
        connection.execute(
            "DO $$ BEGIN FOR i IN 1..2000 LOOP UPDATE invoice SET note = i; END LOOP; END $$")
        assert pages_touched_by_numbering(connection) < 5 * 2000
    assert assert_gapless(db) == 1


def test_a_prepared_transaction_is_numbered_and_holds_its_counter(start_server):
    server = start_server({"max_prepared_transactions": 2})
    db = shop_on(server)

    for ending, total in [("ROLLBACK", 1), ("COMMIT", 3)]:
        db.sql(f"BEGIN; {ADD_INVOICE}; PREPARE TRANSACTION 'first'")
        server.crash()
        connection = db.connect()
        second = in_background(connection.execute, ADD_INVOICE)
        db.wait_until_blocked(connection)
        db.sql(f"{ending} PREPARED 'first'")
        second.result()
        assert assert_gapless(db) == total


@pytest.mark.parametrize("sqlstate", ["55P03", "57014"])
def test_a_commit_that_waits_for_a_counter_can_time_out_or_be_cancelled(db, sqlstate):
    db.sql(INVOICE)
    holder, waiter = db.connect(autocommit=False), db.connect()
    holder.execute(ADD_INVOICE)
    holder.execute("SELECT serial_gapless_now()")

    waiter.execute(f"SET lock_timeout = {50 if sqlstate == '55P03' else 0}")
    attempt = in_background(waiter.execute, ADD_INVOICE)
    if sqlstate == "57014":
        db.wait_until_blocked(waiter)
        db.sql("SELECT pg_cancel_backend(%s)", [waiter.info.backend_pid])
    with raises_sqlstate(sqlstate):
        attempt.result()

    holder.commit()
    waiter.execute(ADD_INVOICE)
    assert assert_gapless(db) == 2


def test_numbers_that_a_stamp_draws_in_a_migration_are_stored(server):
    """The installing transaction stores its serial_next() positions at commit, after the stamps."""
    db = server.create_database("gapless_migration", extension=False)
    db.sql(f"""
        CREATE EXTENSION serialgrain; {INVOICE};
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN NEW.note := serial_next(''notes''); RETURN NEW; END';
        CREATE TRIGGER note BEFORE UPDATE ON invoice FOR EACH ROW EXECUTE FUNCTION note();
        {ADD_INVOICE}""")
    assert db.sql("SELECT number, note, serial_next('notes') FROM invoice") == [(1, 1, 2)]
    db.drop()


def test_a_virtual_column_works_in_a_condition_and_is_refused_as_an_argument(db):
    if db.connect().info.server_version < 180000:
        pytest.skip("virtual columns came with PostgreSQL 18")
    db.sql("CREATE TABLE sale (amount int, large bool GENERATED ALWAYS AS (amount > 9),"
           " tenant int GENERATED ALWAYS AS (amount % 2), number text UNIQUE)")
    add = "SELECT serialgrain.add_gapless('sale', 'number', '{}', '{}', condition => 'NEW.large')"

    with raises_sqlstate("0A000"):
        db.sql(add.format("{scope}-{#}", "tenant"))
    db.sql(add.format("{#}", "") + "; INSERT INTO sale VALUES (1), (10)")
    assert db.sql("SELECT number FROM sale ORDER BY amount") == [(None,), ("1",)]


@pytest.mark.parametrize("scope_type, spellings, name", [
    ("citext", ["Acme", "acme", "ACME"], "{=s}{#}{@acme}"),
    ("numeric", ["10.0", "10", "10.00"], "{=s}{#}{@10}"),
    ("bpchar", ["a  ", "a", "a "], "{=s}{#}{@a}"),
])
def test_scopes_that_are_equal_share_a_series(db, scope_type, spellings, name):
    db.sql("CREATE EXTENSION citext;" + INVOICE.replace("tenant int", f"tenant {scope_type}"))
    for spelling in spellings:
        db.sql(f"INSERT INTO invoice (tenant) VALUES ('{spelling}')")
    assert db.sql("SELECT name, last FROM serialgrain.gapless_counters") == [(name, 3)]


def test_another_type_in_the_citext_extension_is_not_taken_for_citext(db):
    db.sql("CREATE EXTENSION citext; CREATE TYPE shop AS ENUM ('Acme');"
           " ALTER EXTENSION citext ADD TYPE shop;" + INVOICE.replace("tenant int", "tenant shop"))
    db.sql("INSERT INTO invoice (tenant) VALUES ('Acme')")
    assert db.sql("SELECT name, last FROM serialgrain.gapless_counters") == [
        ("{=s}{#}{@Acme}", 1)]


def test_a_scope_whose_collation_blurs_values_is_refused(db):
    if not db.value("SELECT count(*) FROM pg_collation WHERE collname = 'und-x-icu'"):
        pytest.skip("a server without ICU has no nondeterministic collations")
    db.sql("CREATE COLLATION blurred"
           " (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    with raises_sqlstate("0A000") as error:
        db.sql(INVOICE.replace("tenant int", "tenant text COLLATE blurred"))
    assert "nondeterministic" in error.diag.message_primary


@pytest.mark.parametrize("user", ["postgres", "owner"])
def test_dump_and_restore_continue_each_series_exactly(start_server, tmp_path, user):
    server = start_server()
    server.sql("CREATE ROLE owner LOGIN")
    add_invoices = "INSERT INTO invoice (tenant) VALUES (1), (1), (2)"
    shop_on(server, owner="owner").sql(add_invoices, user="owner")

    server.run("pg_dump", "-U", user, "-Fc", "-f", tmp_path / "archive", "shop")
    copy = server.create_database("copy", extension=False, owner="owner")
    server.run("pg_restore", "-U", user, "-e", "-d", "copy", tmp_path / "archive")
    copy.sql(add_invoices, user="owner")
    assert assert_gapless(copy) == 6


@pytest.mark.parametrize("settings, sqlstate", [
    ({"shared_preload_libraries": ""}, "55000"),
    ({"serialgrain.node_count": 2}, "0A000"),
])
def test_a_server_that_can_no_longer_keep_the_promise_refuses(start_server, settings, sqlstate):
    db = shop_on(start_server())
    db.server.configure(settings)
    db.server.restart()
    with raises_sqlstate(sqlstate) as error:
        db.sql(ADD_INVOICE)
    assert error.diag.message_hint
    assert db.value("SELECT count(*) FROM invoice") == 0
