"""Dumps of the releases restore into this version, and users' grants survive every step."""

import re

import pytest

from harness import Failure, raises_sqlstate
from releases import each_history, each_release, with_histories
from shop import ROLES

# What each of the shop's roles may do with each of the extension's functions, tables and views.
# A function goes by its name alone, as it may gain arguments.
RIGHTS = """
    WITH roles (role) AS (VALUES ('app'), ('billing'), ('reader'))
    SELECT pronamespace::regnamespace::text, proname, role, 'EXECUTE'
    FROM roles, pg_proc JOIN pg_depend ON classid = 'pg_proc'::regclass AND objid = pg_proc.oid
    WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'serialgrain')
        AND has_function_privilege(role, pg_proc.oid, 'EXECUTE')
    UNION ALL
    SELECT 'serialgrain', relname, role, privilege
    FROM roles, pg_class, unnest('{SELECT, UPDATE}'::text[]) AS privilege
    WHERE relnamespace = 'serialgrain'::regnamespace AND relkind IN ('r', 'v')
        AND has_table_privilege(role, pg_class.oid, privilege)
"""


def dump(db, *options):
    return db.server.run("pg_dump", *options, db.name).stdout


def restore(db, script, *options, **environment):
    db.server.run("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", *options, "--file=-", db.name,
                  input=script, environment=environment)


@pytest.fixture
def target(start_server):
    """An empty database on a server of this version."""
    server = start_server({"serialgrain.settle_after": "1h"})
    server.sql(ROLES)
    return server.create_database("restored", extension=False, owner="owner")


@each_history
def test_a_dump_restores_into_an_empty_database(shop, target):
    shop.db.server.restart()
    restore(target, dump(shop.db))

    shop.db = target
    assert not shop.awaits_update()
    shop.assert_continues()
    shop.assert_passes_the_audit()


@each_release
def test_the_databases_owner_can_restore_a_dump(shop, target):
    shop.db.server.restart()
    restore(target, dump(shop.db, "--username=owner", "--no-acl"), "--username=owner")
    target.sql("GRANT owner TO app, reader")

    shop.db = target
    shop.assert_continues()


@each_release
@pytest.mark.parametrize("options", [[], ["--inserts"]], ids=["copy", "inserts"])
def test_pg_restore_takes_a_dump_of_busy_counters(shop, target, options, tmp_path):
    dump(shop.db, "--format=custom", "--file", tmp_path / "dump", *options)
    target.server.run("pg_restore", "--exit-on-error", "--dbname", target.name, tmp_path / "dump")

    shop.db = target
    shop.assert_continues(may_skip=True)


@each_release
def test_a_dump_raises_names_that_exist(shop, target):
    """Its rows may lack newer columns, and must be merged all the same."""
    shop.db.server.restart()
    restore(target, dump(shop.db, "--schema-only"))
    with target.connect() as session:
        for table, position in (("counters", "reserved"), ("gapless_counters", "last")):
            session.cursor().executemany(
                f"INSERT INTO serialgrain.{table} (name, {position}) VALUES (%s, 1)",
                shop.db.sql(f"SELECT name FROM serialgrain.{table}"))

    restore(target, dump(shop.db, "--data-only"), "--single-transaction",
            PGOPTIONS="-c serialgrain.protect=off")

    shop.db = target
    shop.assert_continues()


@each_release
def test_a_dump_lowers_no_name_that_exists(shop, installation):
    script = dump(shop.db, "--data-only", "--exclude-table=public.*")
    assert "COPY serialgrain.counters (name, reserved, used_at" in script
    shop.switch_library(installation)
    shop.update()
    shop.assert_continues()

    restore(shop.db, script)

    shop.assert_continues(may_skip=True)


@each_history
@pytest.mark.parametrize("update_first", [False, True], ids=["old dump", "update and dump"])
def test_grants_survive(shop, released, installation, target, update_first):
    """The grant on all functions names internal ones too, which a later version need not have.

    An update that granted anything on these objects would make pg_dump take ours for its own.
    """
    shop.db.sql("""
        GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA serialgrain TO app;
        GRANT EXECUTE ON FUNCTION serial_gapless TO app;
        GRANT SELECT, UPDATE ON ALL TABLES IN SCHEMA serialgrain TO app;
        GRANT USAGE ON SCHEMA serialgrain TO app;
        REVOKE EXECUTE ON FUNCTION serialgrain.format_number FROM PUBLIC;
    """)
    manual = "".join(page.read_text() for page in released.source.glob("docs/*.md"))
    documented = {right for right in shop.db.sql(RIGHTS)
                  if re.search(rf"[`.]{right[1]}\b", manual)}
    assert ("serialgrain", "advance", "app", "EXECUTE") in documented

    def assert_has_the_grants(db):
        assert documented - set(db.sql(RIGHTS)) == set()
        for call in ("serialgrain.format_number('{#}', 1)", "serial_next('orders')"):
            with raises_sqlstate("42501"):
                db.sql(f"SELECT {call}", user="reader")

    if update_first:
        shop.switch_library(installation)
        shop.update()
        assert_has_the_grants(shop.db)
    restore(target, dump(shop.db))

    assert_has_the_grants(target)
    shop.db = target
    shop.assert_continues(may_skip=True)


def test_views_and_grants_outlast_a_change_of_signature(shop, installation, target):
    """audit() has gained a column, and rename_scope() and delete_scope() an argument."""
    shop.db.sql("""
        CREATE VIEW checked AS SELECT * FROM serialgrain.audit('bill');
        CREATE VIEW renamed AS SELECT serialgrain.rename_scope('nobody', 'anybody');
        CREATE FUNCTION checked_rows() RETURNS numeric
            RETURN (SELECT sum(rows) FROM serialgrain.audit('bill'));
        GRANT EXECUTE ON FUNCTION serialgrain.rename_scope, serialgrain.delete_scope TO app;
    """, user="owner")
    queries = ["TABLE checked", "TABLE renamed", "SELECT checked_rows()"]
    before = [shop.db.sql(query, user="owner") for query in queries]
    shop.switch_library(installation)
    shop.update()
    restore(target, dump(shop.db))

    for db in shop.db, target:
        assert [db.sql(query, user="owner") for query in queries] == before
        for call in "rename_scope('nobody', 'anybody')", "delete_scope('nobody')":
            assert db.value(f"SELECT serialgrain.{call}", user="app") == 0
            with raises_sqlstate("42501"):
                db.sql(f"SELECT serialgrain.{call}", user="reader")


@with_histories(("0.1.0",))
def test_a_dump_role_needs_a_grant_on_the_new_tables(shop, installation):
    shop.db.sql("GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader", user="owner")
    dump(shop.db, "--username=reader")
    shop.switch_library(installation)
    shop.update()

    with pytest.raises(Failure, match="permission denied for table"):
        dump(shop.db, "--username=reader")
    shop.db.sql("GRANT SELECT ON ALL TABLES IN SCHEMA serialgrain TO reader", user="owner")
    assert "COPY serialgrain.skips" in dump(shop.db, "--username=reader")
