"""Building and installing the portable edition, and its likeness to the extension's catalog."""

import shutil

import pytest

from editions import CATALOG, OWNER, install_portable, outcome
from harness import CHECKOUT, raises_sqlstate, run

OBJECT_COUNT = """SELECT (SELECT count(*) FROM pg_proc) + (SELECT count(*) FROM pg_class)
                       + (SELECT count(*) FROM pg_namespace)"""


def test_the_build_needs_no_compiler_and_no_server(tmp_path, script):
    for program in ("make", "sed", "cat", "dirname"):
        (tmp_path / program).symlink_to(shutil.which(program))

    result = run(tmp_path / "make", "--silent", "-f", CHECKOUT / "Makefile", "portable",
                 environment={"PATH": str(tmp_path), "PG_CONFIG": "pg_config"}, cwd=tmp_path)

    assert result.stderr == ""
    assert (tmp_path / script.name).read_text() == script.read_text()


def test_it_has_the_functions_tables_and_grants_of_the_extension(portable, extension):
    assert portable.value("SELECT count(*) FROM pg_available_extensions WHERE name ~ 'serial'") == 0
    assert portable.value("SELECT serial_next('a')", user=OWNER) == 1
    assert portable.sql(CATALOG) == extension.sql(CATALOG)


def test_default_privileges_do_not_reach_it(new_database, stock_server, script, extension):
    db = new_database(stock_server)
    db.sql("""
        ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO app WITH GRANT OPTION;
        ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC;
        ALTER DEFAULT PRIVILEGES GRANT CREATE ON SCHEMAS TO app;
        ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
        ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT EXECUTE ON FUNCTIONS TO app""", user=OWNER)
    defaults = """SELECT defaclnamespace, defaclobjtype, unnest(defaclacl)::text
                  FROM pg_default_acl ORDER BY 1, 2, 3"""
    before = db.sql(defaults)

    install_portable(db, script)

    assert db.sql(CATALOG) == extension.sql(CATALOG)
    assert db.sql(defaults) == before


def test_it_refuses_to_install_beside_the_extension(extension, script):
    before = extension.value(OBJECT_COUNT)

    with raises_sqlstate("42710"):
        extension.sql(script.read_text(), user=OWNER)
    # Not even a psql that carries on after errors leaves anything behind.
    extension.server.run("psql", "-X", "-U", OWNER, "-f", script, extension.name)
    assert extension.value(OBJECT_COUNT) == before


def test_the_extension_refuses_to_install_beside_it(new_database, extension_server, script):
    db = new_database(extension_server)
    install_portable(db, script)

    with raises_sqlstate("42P06"):
        db.sql("CREATE EXTENSION serialgrain")
    # The loaded library leaves it alone.
    assert db.sql("SELECT serial_next_batch('a', 2)", user=OWNER) == [(1,), (2,)]


def test_a_late_failure_leaves_nothing(new_database, stock_server, script):
    db = new_database(stock_server)
    db.sql("CREATE SCHEMA serialgrain_internal")
    before = db.value(OBJECT_COUNT)

    result = db.server.run("psql", "-X", "-U", OWNER, "-f", script, db.name)

    assert "already exists" in result.stderr and len(result.stderr) < 1000
    assert db.value(OBJECT_COUNT) == before


def test_it_does_not_replace_a_function_of_the_users(new_database, stock_server, script):
    db = new_database(stock_server)
    db.sql("CREATE FUNCTION serial_next(name text) RETURNS bigint RETURN 7", user=OWNER)

    with raises_sqlstate("42710"):
        db.sql(script.read_text(), user=OWNER)


def test_it_joins_the_callers_transaction_and_keeps_its_path(new_database, stock_server, script):
    db = new_database(stock_server)
    with db.connect(OWNER, autocommit=False) as connection:
        connection.execute("SET LOCAL search_path = elsewhere")
        connection.execute(script.read_text())
        assert connection.execute("SHOW search_path").fetchall() == [("elsewhere",)]
        assert connection.execute("SELECT public.serial_next('a')").fetchall() == [(1,)]
        connection.rollback()

    assert db.value("SELECT to_regnamespace('serialgrain')") is None


def test_its_schema_may_be_chosen_and_renamed(new_database, stock_server, script, tmp_path):
    db = new_database(stock_server)
    db.sql("CREATE SCHEMA early; CREATE TABLE t (no int UNIQUE)", user=OWNER)
    run("make", "-f", CHECKOUT / "Makefile", "portable", "SCHEMA=early", cwd=tmp_path)

    install_portable(db, tmp_path / script.name)
    db.sql("""ALTER SCHEMA early RENAME TO tools; SELECT serialgrain.add_gapless('t', 'no');
              INSERT INTO t DEFAULT VALUES; SELECT tools.serial_gapless_now()""", user=OWNER)

    assert db.sql("SELECT no, tools.serial_gapless_next('a') FROM t", user=OWNER) == [(1, 1)]


def test_the_owner_sets_the_time_zone_and_a_session_overrides_it(portable):
    portable.sql("""
        CREATE TABLE t (at timestamptz, number text UNIQUE);
        SELECT serialgrain_portable.set_time_zone('Pacific/Kiritimati');
        SELECT serialgrain.add_gapless('t', 'number', '{YYYY}-{#}', date_column => 'at');
        INSERT INTO t VALUES ('2026-12-31 20:00Z')""", user=OWNER)
    is_today_in = "SELECT serialgrain.today() = (now() AT TIME ZONE '%s')::date"

    assert portable.value("SELECT number FROM t") == "2027-1"
    assert portable.value(is_today_in % "Pacific/Kiritimati", user="app")
    assert portable.value(
        "SET serialgrain.time_zone = 'Etc/GMT+12';" + is_today_in % "Etc/GMT+12", user="app")
    with raises_sqlstate("22023"):
        portable.sql("SELECT serialgrain_portable.set_time_zone('Nowhere')", user=OWNER)
    with raises_sqlstate("42501"):
        portable.sql("SELECT serialgrain_portable.set_time_zone('UTC')", user="app")


def test_backslashes_in_its_functions_mean_the_same_in_every_session(portable):
    session = portable.connect(OWNER)
    if outcome(session, "SET standard_conforming_strings = off") != []:
        pytest.skip("this version of PostgreSQL has only conforming strings")

    session.execute("""
        CREATE TABLE t (a text, b text, sum int, number text, UNIQUE (a, b, number));
        SELECT serialgrain.add_gapless('t', 'number', 'T{{{#}', 'a, b', sealed => 'sum');
        INSERT INTO t VALUES ('x', '{y}')""")

    assert portable.sql("SELECT number, name FROM t, serialgrain.gapless_status") == [
        ("T{1", "{=public.t.number}T{{{#}{+{{y}}}{@x}")]
