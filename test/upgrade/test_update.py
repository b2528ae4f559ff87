"""From 0.1.0, as docs/upgrading.md says: install the files, restart, ALTER EXTENSION."""

import difflib
import re
import threading

import pytest

from harness import Database, raises_sqlstate, run_concurrently, wait_until
from shop import Shop


def test_the_new_library_serves_the_database_before_and_after_the_update(shop, installation):
    shop.switch_library(installation)
    assert shop.version() == "0.1.0"
    shop.assert_continues()
    shop.db.server.crash()
    shop.assert_continues(may_skip=True)

    shop.update()
    assert shop.version() == shop.db.value("SHOW serialgrain.library_version")
    shop.assert_continues()
    shop.db.server.restart()
    shop.assert_continues()
    shop.db.server.crash()
    shop.assert_continues(may_skip=True)


@pytest.mark.parametrize("update_first", [False, True])
def test_nothing_repeats_after_a_crash_of_the_old_library(shop, installation, update_first):
    shop.switch_library(installation, "immediate")
    if update_first:
        shop.update()
    shop.assert_continues(may_skip=True)
    shop.assert_continues()


def test_the_old_library_can_come_back_before_the_update(shop, installation, released):
    shop.switch_library(installation)
    shop.assert_continues()
    shop.switch_library(released)
    shop.assert_continues()


def test_a_rolled_back_update_changes_nothing(shop, installation):
    shop.switch_library(installation)
    shop.assert_continues()
    shop.db.sql("BEGIN; ALTER EXTENSION serialgrain UPDATE; ROLLBACK", user="owner")

    assert shop.version() == "0.1.0"
    shop.assert_continues()


def test_an_update_under_load_skips_nothing(shop, installation):
    shop.switch_library(installation)
    db = shop.db
    db.server.configure({"serialgrain.wait_timeout": "2min"})
    order, entry = "INSERT INTO orders DEFAULT VALUES", "INSERT INTO entry DEFAULT VALUES"
    new_name = "SELECT serial_next(gen_random_uuid()::text)"
    loads = [order, entry, f"{order}; {entry}", f"{entry}; SELECT serial_gapless_now(); {order}",
             f"{new_name}; {entry}"]
    commits = [0] * len(loads)
    done = threading.Event()

    def let_each_client_commit():
        before = list(commits)
        wait_until(lambda: done.is_set() or all(a > b + 20 for a, b in zip(commits, before)), 120)

    def play(part):
        try:
            if part == len(loads):
                let_each_client_commit()
                shop.update()
                let_each_client_commit()
                return
            with db.connect("app") as session:
                while not done.is_set():
                    session.execute(loads[part])
                    commits[part] += 1
        finally:
            done.set()

    run_concurrently(len(loads) + 1, play)

    assert shop.version() != "0.1.0"
    assert db.value("SELECT max(no) - count(*) FROM orders") == 0
    assert db.value("SELECT max(number) - count(*) FROM entry") == 0
    assert db.sql("TABLE serialgrain.skips") == []


def test_new_sql_on_the_old_library_says_to_restart(
    scratch_installation, start_server, released, installation
):
    files = scratch_installation(released.postgres, released)
    shop = Shop(start_server(installation=files))
    server = shop.db.server
    files.take_files(installation)

    for attempt in (shop.update, lambda: server.sql("CREATE EXTENSION serialgrain")):
        with raises_sqlstate("55000") as error:
            attempt()
        assert "Restart the server" in error.diag.message_hint
    assert shop.version() == "0.1.0"
    shop.assert_continues()

    server.restart()
    shop.update()
    shop.assert_continues()


def test_a_standby_that_was_restarted_first_follows_the_update(shop, installation):
    standby = shop.db.server.standby()
    standby.stop()
    standby.installation = installation
    standby.start()
    shop.assert_continues()

    shop.switch_library(installation)
    shop.update()
    shop.assert_continues()
    written = shop.db.value("SELECT pg_current_wal_lsn()")
    wait_until(lambda: standby.value("SELECT pg_last_wal_replay_lsn() >= %s", [written]))
    shop.db.server.stop("immediate")
    standby.promote()

    shop.db = Database(standby, "shop")
    shop.assert_continues(may_skip=True)


def test_a_released_trigger_gives_way_to_add_gapless(shop, installation):
    shop.switch_library(installation)
    shop.update()
    audit = "SELECT bool_and(ok), sum(rows) FROM serialgrain.audit('invoice')"
    assert shop.db.sql(audit, user="owner") == [(True, 8)]

    shop.db.sql("""
        DROP TRIGGER number ON invoice;
        SELECT serialgrain.add_gapless('invoice', 'number', 'INV-{YYYY}-{#####}',
            scope => 'tenant', date_column => 'issued_on', condition => 'NEW.posted');
    """, user="owner")
    shop.assert_continues()
    assert shop.db.sql(audit, user="owner") == [(True, 12)]


def catalog(db):
    """Every object of the extension, with its owner, comment and grants.

    A dump for pg_upgrade lists them all. It also gives their OIDs and ages, which may differ.
    """
    script = db.server.run("pg_dump", "--binary-upgrade", "--schema-only", db.name).stdout
    script = re.sub(r"binary_upgrade_set_next_.*|rel(frozen|minm)xid = '\d+'|'\{[\d,]+\}'"
                    r"|oid = '\d+'|\\(un)?restrict .*", "", script)
    dumped_tables = db.value("SELECT extconfig::regclass[]::text FROM pg_extension"
                             " WHERE extname = 'serialgrain'")
    return [*script.splitlines(), dumped_tables]


@pytest.mark.parametrize("user, schema", [("postgres", "public"), ("owner", '"Odd schema"')])
def test_an_updated_catalog_equals_a_fresh_one(shop, installation, user, schema):
    def create(name):
        db = shop.db.server.create_database(name, extension=False, owner="owner")
        db.sql(f"CREATE SCHEMA IF NOT EXISTS {schema};"
               f" CREATE EXTENSION serialgrain SCHEMA {schema}", user=user)
        return db

    updated = create("updated")
    shop.switch_library(installation)
    updated.sql("ALTER EXTENSION serialgrain UPDATE", user=user)
    fresh = catalog(create("fresh"))

    assert any(line.startswith("GRANT") and "serial_next" in line for line in fresh)
    assert "\n".join(difflib.unified_diff(fresh, catalog(updated), lineterm="")) == ""


def test_the_documented_way_to_uninstall_keeps_the_rows(shop, installation):
    shop.switch_library(installation)
    shop.update()
    shop.db.sql("CREATE TABLE bill (number integer UNIQUE);"
                " SELECT serialgrain.add_gapless('bill', 'number')", user="owner")
    shop.db.sql("INSERT INTO bill DEFAULT VALUES")

    with raises_sqlstate("2BP01"):
        shop.db.sql("DROP EXTENSION serialgrain", user="owner")
    shop.db.sql("DROP EXTENSION serialgrain CASCADE", user="owner")
    shop.db.server.configure({"shared_preload_libraries": ""})
    shop.db.server.restart()

    assert shop.db.value("SELECT to_regnamespace('serialgrain')") is None
    assert shop.db.sql("TABLE orders") == [(1,), (2,)]
    assert shop.db.sql("DELETE FROM bill RETURNING number") == [(1,)]
