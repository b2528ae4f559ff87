"""What the tests of a series' life share: partial dumps, and hints that are run."""

import uuid

from harness import Database, raises_sqlstate


def dump(db: Database, *options: str) -> str:
    return db.server.run("pg_dump", *options, db.name).stdout


def load(db: Database, script: str, **options):
    return db.server.run("psql", "-X", "-q", "-v", "ON_ERROR_STOP=1", db.name, input=script,
                         **options)


def copy_of(db: Database, *dump_options: str) -> Database:
    """Restores such a dump into a new database that has the extension."""
    copy = db.server.create_database(f"copy_{uuid.uuid4().hex[:8]}")
    load(copy, dump(db, *dump_options).replace("CREATE SCHEMA public;", ""))
    return copy


def fails_until_hint_is_run(db: Database, statement: str, sqlstate: str, user: str = "postgres"):
    """The hint runs in the statement's own session. Returns the error."""
    with db.connect(user) as session:
        with raises_sqlstate(sqlstate) as error:
            session.execute(statement)
        session.execute(error.diag.message_hint)
        session.execute(statement)
    return error


def column(db: Database, query: str, user: str = "postgres") -> list:
    return [value for value, in db.sql(query, user=user)]
