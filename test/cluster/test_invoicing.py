"""An invoicing service under load, through crashes and backups; and the manual's recipes."""

import random
import threading

import psycopg
import pytest

from harness import LEVELS, Database, code_block_with, raises_sqlstate, wait_until
from invoicing import (
    ADD_GAPLESS, INVOICES, ISSUE, TABLE, assert_whole, audit, faults, issue, new_role, numbers,
)
from support import LAZY_WAL, Load, draw, in_background

SERVICE = """
    CREATE TABLE tenant (name text PRIMARY KEY, layout text NOT NULL);
    INSERT INTO tenant VALUES
        ('acme', 'INV-{YYYY}-{#####}'),
        ('bolt', '{scope:2}/{YY:apr}-{YY:apr+1}/{####:1000..}'),
        ('cafe', '{YYYY:jul}.{#:501..}');
    CREATE TYPE kind AS ENUM ('invoice', 'credit');
    CREATE TABLE invoice (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        tenant text NOT NULL REFERENCES tenant DEFAULT current_setting('app.tenant'),
        kind kind NOT NULL, day date NOT NULL, layout text NOT NULL, posted bool NOT NULL,
        number text, UNIQUE (tenant, kind, number));
    ALTER TABLE invoice ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON invoice USING (tenant = current_setting('app.tenant'));
    GRANT SELECT ON tenant, invoice TO app;
    GRANT INSERT ON invoice TO app;

    SELECT serialgrain.add_gapless('invoice', 'number', scope => 'tenant, kind',
        date_column => 'day', template_column => 'layout', condition => 'NEW.posted')"""
WRITE = """
    INSERT INTO invoice (kind, day, posted, layout)
    SELECT %s, %s, %s, layout FROM tenant WHERE name = current_setting('app.tenant') RETURNING id"""


def test_a_multi_tenant_service_stays_whole_under_load_and_through_a_crash(start_server):
    server = start_server({**LAZY_WAL, "deadlock_timeout": "100ms"})
    server.sql("CREATE ROLE owner LOGIN; CREATE ROLE app LOGIN")
    db = server.create_database("shop", owner="owner")
    db.sql(SERVICE, user="owner")
    posted = []

    def write(connection, chance):
        """Two tenants in one transaction, so that counters are wanted in either order."""
        connection.execute(f"BEGIN ISOLATION LEVEL {chance.choice(LEVELS)}")
        written = []
        for tenant in chance.choices(["acme", "bolt", "cafe"], k=2):
            connection.execute("SELECT set_config('app.tenant', %s, true)", [tenant])
            row = [chance.choice(["invoice", "credit"]),
                   chance.choice(["2026-03-31", "2026-07-01"]), chance.random() < 0.9]
            written += connection.execute(WRITE, row).fetchone() * row[2]
        if chance.random() < 0.2:
            connection.execute("ROLLBACK")
        else:
            connection.execute("COMMIT")
            posted.extend(written)

    def client(connection, seed, stop):
        """Any error but a lost connection fails the test."""
        chance = random.Random(seed)
        try:
            while not stop.is_set():
                write(connection, chance)
        except psycopg.Error:
            if not connection.broken:
                raise

    for crashes in True, False:
        stop, target = threading.Event(), len(posted) + 400
        clients = [in_background(client, db.connect("app"), seed + target, stop)
                   for seed in range(6)]
        while len(posted) < target and not any(each.done() for each in clients):
            assert faults(db, user="owner") == []
        if crashes:
            server.crash()
        stop.set()
        for each in clients:
            each.result()
        assert faults(db, user="owner") == []

    assert db.value("SELECT count(number) FROM invoice WHERE id = ANY (%s)",
                    [posted]) == len(posted)
    report = audit(db, user="owner")
    assert [(row["scope"], row["first"]) for row in report if "{+credit}" in row["counter"]] == [
        ("cafe", 501), ("cafe", 501), ("acme", 1), ("bolt", 1000), ("bolt", 1000)]
    assert sum(row["last"] - row["first"] + 1 for row in report) == db.value(
        "SELECT count(*) FROM invoice WHERE posted")
    assert db.sql("SET app.tenant = bolt; SELECT min(number) FROM invoice"
                  " GROUP BY kind, day ORDER BY 1",
                  user="app") == [("credit/25-26/1000",), ("credit/26-27/1000",),
                                  ("invoice/25-26/1000",), ("invoice/26-27/1000",)]


def assert_goes_on(db, count):
    """The series is whole, continues, and is still protected and in date order."""
    assert assert_whole(db) == count
    db.sql("INSERT INTO invoice (id) VALUES (0)")
    assert assert_whole(db) == count + 1
    with raises_sqlstate("23001"):
        db.sql("DELETE FROM invoice")
    with raises_sqlstate("23514"):
        db.sql("INSERT INTO invoice (id, day) VALUES (-1, '2026-01-01')")


ORDERED = f"{TABLE}; {ADD_GAPLESS[:-1]}, in_date_order => true)"


def test_a_dump_carries_the_series_and_what_the_audit_knows(db, server, tmp_path):
    owner = new_role(db, "owner")
    source = server.create_database(f"{db.name}_source", owner=owner)
    source.sql(ORDERED, user=owner)
    issue(source, 3)
    server.run("pg_dump", "-U", owner, "-Fc", "-f", tmp_path / "archive", source.name)

    def restore(target, *options, **more):
        server.run("pg_restore", "-U", owner, "-e", "-d", target.name, *options,
                   tmp_path / "archive", **more)

    whole = server.create_database(f"{db.name}_whole", extension=False, owner=owner)
    restore(whole)
    assert audit(whole) == audit(source)
    assert_goes_on(whole, 3)

    data_only = server.create_database(f"{db.name}_data", owner=owner)
    data_only.sql(ORDERED, user=owner)
    restore(data_only, "--data-only", environment={"PGOPTIONS": "-c serialgrain.protect=off"})
    assert_goes_on(data_only, 3)
    for database in source, whole, data_only:
        database.drop()


def test_a_standby_can_audit_and_continues_the_series_when_promoted(start_server):
    primary = start_server(LAZY_WAL).create_database("shop")
    primary.sql(ORDERED)
    standby = Database(primary.server.standby(), "shop")
    primary.server.configure({"synchronous_standby_names": "standby1"})
    wait_until(lambda: primary.value("SELECT sync_state FROM pg_stat_replication") == "sync")

    with Load(primary, ISSUE, until_disconnected=True) as load:
        wait_until(lambda: assert_whole(standby))
        primary.server.stop("immediate")
    standby.server.promote()
    survivors = standby.value("SELECT count(*) FROM invoice")
    assert survivors >= len(load.numbers)
    assert_goes_on(standby, survivors)


def test_the_series_continues_after_a_logical_cut_over(start_server):
    old = start_server({"wal_level": "logical"}).create_database("shop")
    new = start_server({"wal_retrieve_retry_interval": "50ms"}).create_database("shop")
    for db in old, new:
        db.sql(ORDERED)
    old.sql("CREATE PUBLICATION everything FOR ALL TABLES")

    with Load(old, ISSUE, clients=2) as load:
        new.sql(f"CREATE SUBSCRIPTION everything CONNECTION '{old.server.conninfo('shop')}'"
                " PUBLICATION everything")
        wait_until(lambda: new.value("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel"),
                   timeout=120)
        load.progress()
    wait_until(lambda: new.value("SELECT count(*) FROM invoice") == len(load.numbers), timeout=120)
    assert_goes_on(new, len(load.numbers))


def test_a_subscription_needs_no_superuser_if_it_runs_as_its_owner(installation, start_server):
    if installation.postgres.major < 16:
        pytest.skip("only a superuser can subscribe before PostgreSQL 16")
    old = start_server({"wal_level": "logical"}).create_database("shop")
    old.sql(f"{ORDERED}; CREATE PUBLICATION everything FOR ALL TABLES")
    server = start_server({"wal_retrieve_retry_interval": "50ms"})
    server.sql("CREATE ROLE shopkeeper LOGIN IN ROLE pg_create_subscription")
    new = server.create_database("shop", owner="shopkeeper")
    new.sql(ORDERED, user="shopkeeper")

    # Such an owner must have the publisher ask for a password.
    old.sql("CREATE ROLE sender LOGIN REPLICATION PASSWORD 'secret' IN ROLE pg_read_all_data")
    rules = old.server.data_dir / "pg_hba.conf"
    rules.write_text("local all sender scram-sha-256\n" + rules.read_text())
    old.server.configure({})

    issue(old, 2)
    new.sql("CREATE SUBSCRIPTION everything"
            f" CONNECTION '{old.server.conninfo('shop', 'sender')} password=secret'"
            " PUBLICATION everything", user="shopkeeper")
    wait_until(lambda: "cannot SET ROLE" in server.log())
    new.sql("ALTER SUBSCRIPTION everything SET (run_as_owner = true)", user="shopkeeper")
    wait_until(lambda: new.value("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel"),
               timeout=120)

    issue(old)
    assert draw(old, count=100) == 100
    wait_until(lambda: new.sql("SELECT reserved, leased_from FROM serialgrain.counters")
               == [(100, None)])
    assert draw(new) == 101
    assert_goes_on(new, 3)


def test_the_manuals_way_to_free_a_number_frees_only_the_latest(db):
    recipe = code_block_with("docs/gapless.md", "serialgrain.start_at").replace("issued_on", "day")
    db.sql(INVOICES.replace("{###}", "{#####}"))
    issue(db, 2)

    db.sql(recipe)
    issue(db, 2)
    with raises_sqlstate("22023"):
        db.sql(recipe)

    assert numbers(db) == ["INV-2026-00001", "INV-2026-00002", "INV-2026-00003"]
    assert assert_whole(db) == 3
