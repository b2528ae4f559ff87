"""What the tests of the portable edition share."""

import re
from pathlib import Path

import psycopg

from harness import CHECKOUT, Connection, Database

OWNER = "owner"
ROLES = f"""
    CREATE ROLE {OWNER} LOGIN CREATEDB; CREATE ROLE app LOGIN; CREATE ROLE other LOGIN;
    CREATE ROLE manager LOGIN IN ROLE app, other"""

INVOICES = """
    CREATE TABLE invoice (id int, tenant text DEFAULT 'a', posted boolean DEFAULT true,
                          number int, note text, UNIQUE (tenant, number));
    SELECT serialgrain.add_gapless('invoice', 'number', scope => 'tenant',
                                   condition => 'NEW.posted');
"""
NUMBERS = "SELECT id, number FROM invoice ORDER BY id"


def install_portable(db: Database, script: Path) -> None:
    db.server.run("psql", "-X", "-U", OWNER, "-v", "ON_ERROR_STOP=1", "-f", script, db.name)


def documented(heading: str) -> str:
    """The text under a heading of docs/portable.md."""
    page = (CHECKOUT / "docs/portable.md").read_text()
    return re.split(r"^## ", page.split(f"\n## {heading}\n")[1], flags=re.MULTILINE)[0]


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
