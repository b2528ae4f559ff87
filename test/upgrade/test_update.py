"""From each release, as docs/upgrading.md says: install the files, restart, ALTER EXTENSION."""

import re
import threading

import pytest

from harness import Database, code_block_with, raises_sqlstate, run_concurrently, wait_until
from regress import assert_same_lines
from releases import each_history, each_release, release
from shop import ROLES, Shop

# Queries without their SELECT, and the result of the last. None leaves a counter behind.
CALLS = {
    "serialgrain.peek('imported')": 5002,
    "serialgrain.advance('spare', 9); serialgrain.reset('spare', 4); serialgrain.forget('spare')":
        True,
    "serialgrain.gapless_advance('vouchers', 900); serial_gapless_next('vouchers')": 901,
    "serialgrain.add_gapless('slip', 'number'); count(*) FROM serialgrain.audit('slip')": 0,
    "serialgrain.drop_gapless('bill', 'number');"
    " count(*) FROM pg_trigger WHERE tgrelid = 'bill'::regclass": 0,
    "serialgrain.catch_up('bill')": 0,
    "sum(rows) FILTER (WHERE ok) FROM serialgrain.audit('bill')": 6,
    "sum(rows) FILTER (WHERE ok) FROM serialgrain.audit('reminder')": 4,
    "sum(rows) FILTER (WHERE ok) FROM serialgrain.audit('invoice')": 8,
    "serialgrain.rename('vouchers', 'coupons')": True,
    "serialgrain.rename_scope('HR', 'IT')": 1,
    "serialgrain.delete_scope('HR')": 1,
    "serialgrain.counter_name('A{YY}-{##}', 'acme', '2026-03-01')": "A26-{#}{@acme}",
    "serialgrain.format_number('A{##}', 7)": "A07",
    "serialgrain.parse_number('A{##}', 'A07')": 7,
    "serialgrain.time_zone()": "UTC",
    "last FROM serialgrain.gapless_status WHERE scope = 'zeta'": 62,
    "errors FROM serialgrain.stats": 0,
}


@each_history
def test_the_new_library_serves_the_database_before_and_after_the_update(shop, installation):
    shop.switch_library(installation)
    assert shop.awaits_update()
    shop.assert_continues()
    shop.db.server.crash()
    shop.assert_continues(may_skip=True)

    shop.update()
    assert not shop.awaits_update()
    shop.assert_continues()
    shop.db.server.restart()
    shop.assert_continues()
    shop.db.server.crash()
    shop.assert_continues(may_skip=True)
    shop.assert_passes_the_audit()


@each_release
@pytest.mark.parametrize("update_first", [False, True])
def test_nothing_repeats_after_a_crash_of_the_old_library(shop, installation, update_first):
    shop.switch_library(installation, "immediate")
    if update_first:
        shop.update()
    shop.assert_continues(may_skip=True)
    shop.assert_continues()


@each_release
def test_the_old_library_can_come_back_before_the_update(shop, installation, released):
    shop.switch_library(installation)
    shop.assert_continues()
    shop.switch_library(released)
    shop.assert_continues()


@each_release
def test_a_rolled_back_update_changes_nothing(shop, installation):
    shop.switch_library(installation)
    shop.assert_continues()
    shop.db.sql("BEGIN; ALTER EXTENSION serialgrain UPDATE; ROLLBACK", user="owner")

    assert shop.awaits_update()
    shop.assert_continues()


@each_history
def test_an_update_under_load_skips_nothing(shop, installation):
    shop.switch_library(installation)
    db = shop.db
    db.server.configure({"serialgrain.wait_timeout": "2min"})
    order, entry = "INSERT INTO orders DEFAULT VALUES", "INSERT INTO entry DEFAULT VALUES"
    new_name = "SELECT serial_next(gen_random_uuid()::text)"
    loads = [order, entry, f"{order}; {entry}", f"{entry}; SELECT serial_gapless_now(); {order}",
             f"{new_name}; {entry}"]
    gapless = ["entry"]
    if shop.version() != "0.1.0":
        gapless.append("daybook")
        booking = "INSERT INTO daybook (book) VALUES (1)"
        loads += [booking, f"{order}; {booking}", f"SELECT serial_gapless_next('load'); {order}"]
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

    assert not shop.awaits_update()
    assert db.value("SELECT max(no) - count(*) FROM orders") == 0
    for table in gapless:
        assert db.value(f"SELECT array_agg(number ORDER BY number) FROM {table}") == db.value(
            f"SELECT array_agg(place) FROM (SELECT row_number() OVER () FROM {table}) AS t (place)")
    assert db.sql("TABLE serialgrain.skips") == []


@each_release
def test_new_sql_on_the_old_library_says_to_restart(
    scratch_installation, start_server, history, released, installation
):
    files = scratch_installation(released.postgres, released)
    shop = Shop(start_server(installation=files), history)
    server = shop.db.server
    files.take_files(installation)

    for attempt in (shop.update, lambda: server.sql("CREATE EXTENSION serialgrain")):
        with raises_sqlstate("55000") as error:
            attempt()
        assert "Restart the server" in error.diag.message_hint
    assert shop.version() == history[-1]
    shop.assert_continues()

    server.restart()
    shop.update()
    shop.assert_continues()


@each_release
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


def test_the_rest_works_or_asks_for_the_update(shop, installation):
    """Each function and view of the latest release, beside the draws that the shop makes."""
    shop.db.sql("CREATE TABLE slip (number integer UNIQUE)", user="owner")
    shop.switch_library(installation)

    for state in ("before the update", "after it"):
        for script, result in CALLS.items():
            with shop.db.connect("owner", autocommit=False) as session:
                with shop.may_ask_for_the_update():
                    for query in script.split(";"):
                        cursor = session.execute(f"SELECT {query}")
                    assert cursor.fetchone() == (result,), (state, script)
                session.rollback()
        shop.update()
    shop.assert_continues()


@each_release
def test_old_counters_can_be_renamed(shop, installation):
    shop.switch_library(installation)
    shop.assert_continues()
    shop.update()

    assert shop.db.value("SELECT serialgrain.rename_scope('a}{@b', 'apex')", user="owner") == 2
    shop.db.sql("INSERT INTO invoice VALUES (NULL, NULL, 'apex', '2026-03-01', true)")
    assert shop.db.value("SELECT number FROM invoice WHERE tenant = 'apex'") == "INV-2026-00004"
    assert shop.db.value("SELECT serial_next_text('P{YY}-{###}', 'apex', '2026-03-01')") == (
        "P26-004")
    assert shop.db.sql("SELECT name FROM serialgrain.status WHERE scope = 'apex'",
                       user="reader") == [("P26-{#}{@apex}",)]


def test_the_grants_for_a_tables_owner_still_suffice(shop, installation):
    shop.db.sql("CREATE SCHEMA billing AUTHORIZATION billing")
    shop.switch_library(installation)
    shop.update()

    with shop.db.connect("billing") as session:
        session.execute("CREATE TABLE slip (number text UNIQUE); INSERT INTO slip VALUES ('L7')")
        session.execute("SELECT serialgrain.add_gapless('slip', 'number', 'L{#}')")
        session.execute("INSERT INTO slip DEFAULT VALUES")
        session.execute("SELECT serialgrain.catch_up('slip')")
        assert session.execute("SELECT last, ok FROM serialgrain.audit('slip')").fetchall() == [
            (8, True)]
        session.execute("SELECT serialgrain.drop_gapless('slip', 'number')")


@each_release
def test_a_stored_trigger_stamps_as_the_writer_and_skips_rules(shop, installation):
    shop.db.sql("""
        CREATE TABLE signed (number integer UNIQUE, stamped_by text);
        GRANT INSERT ON signed TO app;
        CREATE TRIGGER number AFTER INSERT ON signed
            FOR EACH ROW EXECUTE FUNCTION serial_gapless('number', '{#}', 'counter=signed');
        CREATE FUNCTION sign() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN NEW.stamped_by := current_user; RETURN NEW; END';
        CREATE TRIGGER sign BEFORE UPDATE ON signed FOR EACH ROW EXECUTE FUNCTION sign();
    """, user="owner")
    insert = "INSERT INTO signed DEFAULT VALUES"
    shop.db.sql(insert, user="app")
    shop.db.sql("CREATE RULE frozen AS ON UPDATE TO signed DO INSTEAD NOTHING", user="owner")

    shop.switch_library(installation)
    shop.db.sql(insert, user="app")
    shop.update()
    shop.db.sql(insert, user="app")

    assert shop.db.sql("TABLE signed ORDER BY 1") == [(1, "owner"), (2, "app"), (3, "app")]


@each_release
def test_a_stored_trigger_gets_its_series_as_the_manual_says(shop, installation):
    move = code_block_with("docs/upgrading.md", "alter_gapless", language="pgsql")
    shop.switch_library(installation)
    shop.update()
    # The rows then stop short of the counter, which must go on all the same.
    shop.db.sql("DELETE FROM invoice WHERE tenant = 'acme' AND number = 'INV-2026-00002'")

    shop.db.sql(move, user="owner")

    shop.db.sql("INSERT INTO invoice VALUES (NULL, NULL, 'acme', '2026-03-01', true)", user="app")
    assert shop.db.sql("SELECT last, missing::text FROM serialgrain.audit('invoice') WHERE NOT ok",
                       user="owner") == [(3, "{[2,3)}")]
    with raises_sqlstate("23001"):
        shop.db.sql("DELETE FROM invoice", user="owner")


@each_release
def test_alter_gapless_gives_stored_triggers_the_full_form_and_continues_them(shop, installation):
    shop.switch_library(installation)
    shop.update()
    db = shop.db
    alter = "SELECT serialgrain.alter_gapless('{}', 'number'{})".format
    db.sql("DELETE FROM invoice WHERE issued_on < '2026-01-01'")  # an archived year
    archived = ("SELECT last, rows FROM serialgrain.audit('invoice')"
                " WHERE counter LIKE '%INV-2025-%'")
    assert db.sql(archived) == []

    with raises_sqlstate("55000"):
        db.sql(alter("sale", ""), user="owner")  # it counts together with refund
    db.sql(";".join([alter("invoice", ""), alter("ledger", ""),
                     *(alter(table, ", series => 'till'") for table in ("sale", "refund"))]),
           user="owner")

    assert db.sql("SELECT series, template, scope, date_column, condition, protect"
                  " FROM serialgrain.series WHERE relation = 'invoice'::regclass") == [
        ("public.invoice.number", "INV-{YYYY}-{#####}", "tenant", "issued_on",
         "(new.posted AND (new.number IS NULL))", False)]
    assert db.sql(archived) == [(2, 0)]
    shop.assert_continues_under_new_names()
    assert db.sql("UPDATE ledger SET number = NULL WHERE number = 1 RETURNING number") == [(1,)]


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


@each_history
@pytest.mark.parametrize("user, schema", [("postgres", "public"), ("owner", '"Odd schema"')])
def test_an_updated_catalog_equals_a_fresh_one(start_server, history, installation, user, schema):
    server = start_server(installation=release(history[0]))
    server.sql(ROLES)

    def create(name):
        db = server.create_database(name, extension=False, owner="owner")
        db.sql(f"CREATE SCHEMA IF NOT EXISTS {schema};"
               f" CREATE EXTENSION serialgrain SCHEMA {schema}", user=user)
        return db

    updated = create("updated")
    for files in (*map(release, history[1:]), installation):
        server.stop()
        server.installation = files
        server.start()
        updated.sql("ALTER EXTENSION serialgrain UPDATE", user=user)
    fresh = catalog(create("fresh"))

    assert any(line.startswith("GRANT") and "serial_next" in line for line in fresh)
    assert_same_lines(fresh, catalog(updated))


def test_the_documented_way_to_uninstall_keeps_the_rows(shop, installation):
    shop.switch_library(installation)
    shop.update()

    with raises_sqlstate("2BP01"):
        shop.db.sql("DROP EXTENSION serialgrain", user="owner")
    shop.db.sql("DROP EXTENSION serialgrain CASCADE", user="owner")
    shop.db.server.configure({"shared_preload_libraries": ""})
    shop.db.server.restart()

    assert shop.db.sql("SELECT nspname FROM pg_namespace WHERE nspname ~ 'serialgrain'") == []
    assert shop.db.sql("TABLE orders") == [(1,), (2,)]
    assert shop.db.sql("DELETE FROM daybook RETURNING number") == [(1,), (2,)]
