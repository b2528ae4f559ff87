"""Building and installing the portable edition, and its likeness to the extension's catalog."""

import shutil

import pytest

from editions import OWNER, install_portable
from harness import CHECKOUT, Failure, raises_sqlstate, run

OURS = "(%s::regnamespace::text = 'serialgrain' OR %s LIKE 'serial\\_%%')"

# The owner's own entries are left out, as that is a different role in each edition.
GRANTS = """ARRAY(
    SELECT concat_ws(' ', grantee::regrole, privilege_type, is_grantable)
    FROM aclexplode(coalesce(%s, acldefault('%s', %s))) WHERE grantee <> %s ORDER BY 1)"""

CATALOG = f"""
    SELECT oid::regprocedure::text, pg_get_function_arguments(oid), pg_get_function_result(oid),
           {GRANTS % ("proacl", "f", "proowner", "proowner")}
    FROM pg_proc WHERE {OURS % ("pronamespace", "proname")} AND proname <> 'batch_support'
    UNION ALL
    SELECT oid::regclass::text, relkind::text, ARRAY(
               SELECT concat_ws(' ', attname, atttypid::regtype, attnotnull) FROM pg_attribute
               WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum)::text,
           {GRANTS % ("relacl", "r", "relowner", "relowner")}
    FROM pg_class AS c WHERE {OURS % ("relnamespace", "relname")}
    UNION ALL
    SELECT nspname, '', '', {GRANTS % ("nspacl", "n", "nspowner", "nspowner")}
    FROM pg_namespace WHERE nspname = 'serialgrain'
    ORDER BY 1"""

OBJECT_COUNT = """SELECT (SELECT count(*) FROM pg_proc) + (SELECT count(*) FROM pg_class)
                       + (SELECT count(*) FROM pg_namespace)"""


def test_the_build_needs_only_make_and_sed(tmp_path, script):
    for program in ("make", "sed"):
        (tmp_path / program).symlink_to(shutil.which(program))

    result = run(tmp_path / "make", "--silent", "-f", CHECKOUT / "Makefile", "portable",
                 environment={"PATH": str(tmp_path), "PG_CONFIG": "pg_config"}, cwd=tmp_path)

    assert result.stderr == ""
    assert (tmp_path / script.name).read_text() == script.read_text()


def test_a_native_part_without_a_counterpart_fails_only_this_build(tmp_path, installation):
    shutil.copytree(CHECKOUT / "sql", tmp_path / "sql")
    for name in ("Makefile", "serialgrain.control"):
        shutil.copy(CHECKOUT / name, tmp_path)
    (tmp_path / "sql/0.2.0/99_new_native.sql").write_text("-- new\n")

    with pytest.raises(Failure, match="sql/portable/0.2.0/99_new.sql"):
        run("make", "portable", cwd=tmp_path)
    run("make", f"PG_CONFIG={installation.postgres.pg_config}", "sql/serialgrain--0.2.0.sql",
        cwd=tmp_path)
    assert (tmp_path / "sql/serialgrain--0.2.0.sql").read_text().endswith("-- new\n")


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


def test_it_refuses_to_install_beside_either_edition(either, script):
    before = either.value(OBJECT_COUNT)

    with raises_sqlstate("42710"):
        either.sql(script.read_text(), user=OWNER)
    # Not even a psql that carries on after errors leaves anything behind.
    either.server.run("psql", "-X", "-U", OWNER, "-f", script, either.name)
    assert either.value(OBJECT_COUNT) == before


def test_the_extension_refuses_to_install_beside_it(new_database, extension_server, script):
    db = new_database(extension_server)
    install_portable(db, script)

    with raises_sqlstate("42P06"):
        db.sql("CREATE EXTENSION serialgrain")
    # The loaded library leaves it alone.
    assert db.sql("SELECT serial_next_batch('a', 2)", user=OWNER) == [(1,), (2,)]


def test_a_late_failure_leaves_nothing(new_database, stock_server, script):
    db = new_database(stock_server)
    db.sql("CREATE FUNCTION serial_gapless_next(text, bigint, bigint) RETURNS int RETURN 1")
    before = db.value(OBJECT_COUNT)

    result = db.server.run("psql", "-X", "-U", OWNER, "-f", script, db.name)

    assert "already exists" in result.stderr and len(result.stderr) < 1000
    assert db.value(OBJECT_COUNT) == before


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
