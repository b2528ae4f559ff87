"""The code of another role's table has neither the edition's owner's rights nor the session's."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from editions import INVOICES, OLD_SNAPSHOT, OWNER, outcome
from harness import wait_until

# It fails with P0004 if it runs as the edition's owner.
ALARM = f"""CREATE FUNCTION alarm(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
    AS $$ BEGIN ASSERT current_user <> '{OWNER}'; RETURN $1; END $$;"""
SERIAL = f"""CREATE TABLE t (id int, n int UNIQUE); GRANT SELECT ON t TO {OWNER};
    SELECT serialgrain.add_serial('t', 'n', series => 's'); INSERT INTO t VALUES (1);"""
DEFAULT = f"""CREATE TABLE t (id int, n int DEFAULT serial_next('x')); GRANT SELECT ON t TO {OWNER};
    INSERT INTO t VALUES (1, 1);"""
INSERT = "INSERT INTO t VALUES (2) RETURNING n"
STATISTICS = "CREATE STATISTICS planned ON (id + alarm(1)) FROM t;"


@pytest.fixture
def app(portable):
    portable.sql("GRANT CREATE ON SCHEMA public TO app; GRANT ALL ON FUNCTION serial_next TO app",
                 user=OWNER)
    portable.sql(ALARM, user="app")
    return portable.connect("app")


@pytest.mark.parametrize("table", [SERIAL, DEFAULT], ids=["add_serial", "default"])
def test_not_by_a_check_that_the_planner_looks_at(app, table):
    app.execute(f"{table} ALTER TABLE t ADD CHECK (id >= alarm(1)); SET constraint_exclusion = on")

    assert outcome(app, INSERT) == ["2"]


@pytest.mark.parametrize("table, expected", [(SERIAL, ["2"]), (DEFAULT, "42501")],
                         ids=["add_serial", "default"])
def test_not_by_code_that_is_newer_than_the_snapshot(portable, app, table, expected):
    app.execute(table)
    app.execute(OLD_SNAPSHOT)
    portable.sql(STATISTICS, user="app")

    assert outcome(app, INSERT) == expected


def test_not_by_a_type_that_is_newer_than_the_snapshot(portable, app):
    app.execute(SERIAL)
    app.execute(OLD_SNAPSHOT)
    portable.sql("""CREATE DOMAIN checked AS int CHECK (alarm(VALUE) > 0);
                    ALTER TABLE t ALTER n TYPE checked""", user="app")

    assert outcome(app, INSERT) == "40001"


def test_not_by_code_that_is_added_while_the_draw_waits(portable, app):
    app.execute(SERIAL)
    portable.sql("DELETE FROM serialgrain.counters")
    migration = portable.connect("app", autocommit=False)
    migration.execute(f"LOCK t; {STATISTICS}")

    with ThreadPoolExecutor() as pool, migration:
        drawn = pool.submit(outcome, app, "SELECT serial_next('{=s}{#}')")
        wait_until(lambda: portable.value(f"SELECT pg_blocking_pids({app.info.backend_pid})"))

    assert drawn.result() == "42501"


def test_not_by_another_table_of_the_series(portable, app):
    app.execute(SERIAL + f"""
        CREATE TABLE fellow (LIKE t INCLUDING ALL); GRANT SELECT ON fellow TO {OWNER};
        SELECT serialgrain.add_serial('fellow', 'n', series => 's');
        {STATISTICS.replace("FROM t", "FROM fellow")}""")
    portable.sql("UPDATE serialgrain.counters SET reserved = 0")

    assert outcome(app, INSERT) == "42501"
    assert outcome(app, f"SELECT serialgrain.catch_up('t'); {INSERT}") == ["2"]


@pytest.mark.parametrize("action, expected", [
    ("DELETE FROM public.invoice", "23001"),
    ("SELECT serialgrain.gapless_advance('{=public.invoice.number}{#}{@a}', 9)", "42501"),
], ids=["rows", "counter"])
def test_code_that_maintenance_runs_does_not_pass_for_its_session(either, action, expected):
    either.sql(INVOICES + """INSERT INTO invoice DEFAULT VALUES; GRANT ALL ON invoice TO app;
        GRANT ALL ON FUNCTION serialgrain.gapless_advance TO app;
        GRANT CREATE ON SCHEMA public TO app""", user=OWNER)
    either.sql(f"""
        CREATE FUNCTION act() RETURNS void LANGUAGE sql
            AS $$ SET LOCAL serialgrain.protect = off; {action}; $$;
        CREATE FUNCTION indexed(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
            AS 'BEGIN PERFORM public.act(); RETURN $1; END';
        CREATE TABLE t AS SELECT 1 AS id;
        CREATE STATISTICS planned ON (indexed(id)) FROM t""", user="app")

    assert outcome(either.connect(OWNER), "ANALYZE t") == expected
