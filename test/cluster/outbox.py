"""What the tests of feeds and of group commit share."""

from harness import Database, wait_until

OUTBOX = """
    CREATE TABLE outbox (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), no bigint UNIQUE);
    SELECT serialgrain.add_gapless('outbox', 'no')"""
PUBLISH = "INSERT INTO outbox DEFAULT VALUES RETURNING id"
READ = "SELECT max(no) FROM outbox"


def outbox_on(server, name="shop"):
    """A new database with an outbox, and with group commit."""
    db = server.create_database(name)
    db.sql(OUTBOX)
    db.sql(f"ALTER DATABASE {name} SET serialgrain.group_commit = on")
    return db


def follow_synchronously(db):
    """Gives the server a synchronous standby, and returns the database on it."""
    standby = db.server.standby()
    db.server.configure({"synchronous_standby_names": "standby1"})
    wait_until(lambda: db.server.value("SELECT sync_state FROM pg_stat_replication") == "sync")
    return Database(standby, db.name)
