"""What the tests of the portable edition share."""

from pathlib import Path

import psycopg

from harness import Connection, Database

OWNER = "owner"
ROLES = f"""
    CREATE ROLE {OWNER} LOGIN CREATEDB; CREATE ROLE app LOGIN; CREATE ROLE other LOGIN;
    CREATE ROLE anon LOGIN; CREATE ROLE backup LOGIN IN ROLE pg_read_all_data;
    CREATE ROLE manager LOGIN IN ROLE app, other; CREATE ROLE mover LOGIN IN ROLE {OWNER}, other"""

INVOICES = """
    CREATE TABLE invoice (id int, tenant text DEFAULT 'a', posted boolean DEFAULT true,
                          number int, note text, UNIQUE (tenant, number));
    SELECT serialgrain.add_gapless('invoice', 'number', scope => 'tenant',
                                   condition => 'NEW.posted');
"""
# What a writer needs in the portable edition.
WRITE = "SELECT, INSERT, UPDATE (number)"
# A hand-written trigger can be created only as a restore does it.
RESTORING = "SET check_function_bodies = off;"
STAMP_OWN_ENTRIES = "UPDATE serialgrain_portable.own_pending SET step = 'stamp'"
OLD_SNAPSHOT = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1"
NUMBERS = "SELECT id, number FROM invoice ORDER BY id"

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


def install_portable(db: Database, script: Path) -> None:
    db.server.run("psql", "-X", "-U", OWNER, "-v", "ON_ERROR_STOP=1", "-f", script, db.name)


def dump(db: Database, *options: str) -> list[str]:
    lines = db.server.run("pg_dump", *options, db.name).stdout.splitlines()
    return [line for line in lines if not line.startswith("\\")]


def outcome(connection: Connection, statement: str) -> object:
    """The rows of the last result as text, or else the SQLSTATE."""
    try:
        cursor = connection.execute(statement.encode())
    except psycopg.Error as error:
        assert error.sqlstate, error
        return error.sqlstate
    while cursor.nextset():
        pass
    result = cursor.pgresult
    assert result is not None
    cells = [[result.get_value(row, column) for column in range(result.nfields)]
             for row in range(result.ntuples)]
    return ["|".join("NULL" if cell is None else cell.decode() for cell in row) for row in cells]
