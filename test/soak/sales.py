"""An application's life around one partitioned table: saves, audits and migrations.

Each transaction takes its locks in an order that cannot deadlock on a table with no numbering. So
any deadlock is the extension's, and fails the soak like any other error that no fault explains.
"""

import random

import psycopg

from harness import LEVELS, Connection, Failure

from .ledger import Account

ADD = "SELECT serialgrain.add_gapless('sale', 'number', scope => 'shop')"
SCHEMA = f"""
    CREATE TABLE sale (
        batch int DEFAULT 0,
        id bigserial,
        shop text NOT NULL DEFAULT 'corner',
        lines int NOT NULL DEFAULT 0,
        note text,
        number bigint,
        PRIMARY KEY (batch, id)
    ) PARTITION BY LIST (batch);
    CREATE INDEX ON sale (shop, number);
    CREATE TABLE live_sale PARTITION OF sale (UNIQUE (shop, number)) FOR VALUES IN (0);
    CREATE TABLE sale_line (
        batch int DEFAULT 0, id bigint, FOREIGN KEY (batch, id) REFERENCES sale);
    {ADD};
"""
MIGRATIONS = [
    "ALTER TABLE sale ALTER note SET DEFAULT 'none'",
    "ALTER TABLE sale ALTER note TYPE text USING lower(note)",  # a rewrite
    f"SELECT serialgrain.drop_gapless('sale', 'number'); {ADD}",
    "SELECT serialgrain.catch_up('sale')",
]
MAX_IMPORTS = 20  # in an episode


def sell(session: Connection, account: Account, count: int) -> list[int]:
    session.execute("INSERT INTO sale DEFAULT VALUES")
    return []


def save_sale(session: Connection, account: Account, count: int) -> list[int]:
    """Adds a line and then names every column, as an ORM does. A stale object has no number."""
    latest = session.execute(
        "SELECT id, shop, number FROM sale WHERE batch = 0 ORDER BY id DESC LIMIT 1").fetchone()
    if latest is None:
        return sell(session, account, count)
    row, shop, number = latest
    session.execute("BEGIN")
    session.execute("INSERT INTO sale_line (id) VALUES (%s)", [row])
    saved = session.execute(
        "UPDATE sale SET id = %(id)s, shop = %(shop)s, lines = lines + 1, number = %(number)s"
        " WHERE batch = 0 AND id = %(id)s RETURNING number",
        {"id": row, "shop": shop, "number": random.choice([number, None])}).fetchall()
    session.execute("COMMIT")
    account.require(saved == [(number,)], f"a save turned the number {number} into {saved}")
    return []


def audit_sales(session: Connection, account: Account, count: int) -> list[int]:
    """Only a snapshot that is older than a migration excuses it from answering."""
    level = random.choice(LEVELS)
    session.execute(f"BEGIN ISOLATION LEVEL {level}")
    session.execute("SELECT")
    try:
        require_whole(session)
        session.execute("COMMIT")
    except psycopg.errors.SerializationFailure:
        if level == LEVELS[0]:
            raise
        session.execute("ROLLBACK")
    return []


def migrate_sales(session: Connection, account: Account, count: int) -> list[int]:
    session.execute(random.choice(MIGRATIONS))
    return []


def import_sales(session: Connection, account: Account, count: int) -> list[int]:
    """Attaches a partition that holds the next numbers. Its locks leave audits free to run."""
    session.execute("BEGIN; LOCK sale_line, sale IN SHARE ROW EXCLUSIVE MODE")
    [(batch, last)] = session.execute(
        "SELECT coalesce(max(batch), 0) + 1, coalesce(max(number), 0) FROM sale")
    if batch <= MAX_IMPORTS:
        session.execute(f"""
            CREATE TABLE import_{batch} (LIKE sale INCLUDING DEFAULTS);
            INSERT INTO import_{batch} (batch, number)
                SELECT {batch}, {last} + generate_series(1, {count});
            ALTER TABLE sale ATTACH PARTITION import_{batch} FOR VALUES IN ({batch});
            SELECT serialgrain.catch_up('sale')""")
    session.execute("COMMIT")
    return []


def require_whole(session: Connection) -> None:
    if faulty := session.execute("SELECT * FROM serialgrain.audit('sale') WHERE NOT ok").fetchall():
        raise Failure(f"the audit of the sales in {session.info.dbname} finds {faulty}")


def check_and_clear(session: Connection) -> None:
    """Call it while no client runs. Every migration reads the whole table, so that starts again."""
    require_whole(session)
    [(rows, numbers, last, saves, lines, imports)] = session.execute("""
        SELECT count(*), count(DISTINCT number), coalesce(max(number), 0), coalesce(sum(lines), 0),
               (SELECT count(*) FROM sale_line), coalesce(max(batch), 0)
        FROM sale""")
    if not rows == numbers == last or saves != lines:
        raise Failure(f"{rows} sales in {session.info.dbname} have {numbers} numbers up to {last},"
                      f" and count {saves} of their {lines} lines")
    with session.transaction():
        session.execute("SET LOCAL serialgrain.protect = off; TRUNCATE sale_line, sale")
        for batch in range(1, imports + 1):
            session.execute(f"ALTER TABLE sale DETACH PARTITION import_{batch};"
                            f" DROP TABLE import_{batch}")
        session.execute("SELECT serialgrain.delete_scope('corner')")
