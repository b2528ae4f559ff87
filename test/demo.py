"""Numbers orders and invoices on a throwaway server, races serialgrain against a counter table,
crashes the server under load, and then catches a changed invoice."""

import argparse
import re
import signal
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import psycopg

from harness import Connection, Database, Server, install, raises_sqlstate, wait_until
from harness.system import run_main

CLIENTS = 8

TOUR = [
    "CREATE EXTENSION serialgrain;",
    "CREATE TABLE orders (no bigint PRIMARY KEY DEFAULT serial_next('orders'), item text);",
    "INSERT INTO orders (item) VALUES ('tea'), ('rice'), ('salt') RETURNING *;",
    "SELECT shop, serial_next(shop) FROM unnest('{north,south,north}'::text[]) AS shop;",
    "SELECT serial_next_batch('orders', 3);",
    "CREATE TABLE invoice (shop text, issued_on date DEFAULT current_date, total numeric,\n"
    "       number text, seal text, UNIQUE (shop, number));",
    "SELECT serialgrain.add_gapless('invoice', 'number', 'INV-{YYYY}-{#####}',\n"
    "       scope => 'shop', date_column => 'issued_on',\n"
    "       sealed => 'total', seal_column => 'seal');",
    "INSERT INTO invoice (shop, total) VALUES ('north', 120), ('south', 80);",
    "BEGIN; INSERT INTO invoice (shop, total) VALUES ('north', 15); ROLLBACK;",
    "INSERT INTO invoice (shop, total) VALUES ('north', 950);",
    "SELECT shop, issued_on, total, number, left(seal, 16) AS seal\n"
    "   FROM invoice ORDER BY shop, number;",
]

SALE = """
    WITH billed AS (INSERT INTO invoice (shop, total) VALUES (%s, 4.50))
    INSERT INTO orders (item) VALUES ('tea') RETURNING no
"""
SALES_BEFORE_THE_CRASH = 1000

AFTER_THE_CRASH = {
    "Each shop's invoices still run from 1 without a gap, and their seals hold:": [
        "SELECT scope, first, last, rows, missing, repeated, broken, ok\n"
        "   FROM serialgrain.audit('invoice') ORDER BY scope;",
    ],
    "Order numbers never repeat, but a crash may skip some. Those are on record:": [
        "SELECT max(no) AS last_before_the_crash FROM orders;",
        "INSERT INTO orders (item) VALUES ('rice') RETURNING no;",
        "SELECT name, after, through FROM serialgrain.skips WHERE name = 'orders';",
    ],
}

CHANGE = "UPDATE invoice SET total = 95 WHERE total = 950;"
AUDIT = "SELECT scope, rows, broken, ok FROM serialgrain.audit('invoice') ORDER BY scope;"

COUNTER_FUNCTION = """
    CREATE FUNCTION {function}(wanted text) RETURNS bigint LANGUAGE plpgsql AS $$
    DECLARE
        number bigint;
    BEGIN
        SELECT last + 1 INTO number FROM counters WHERE name = wanted {locking};
        UPDATE counters SET last = number WHERE name = wanted;
        RETURN number;
    END $$
"""

CONTENDERS = {
    "SELECT, UPDATE": "select_then_update",
    "with FOR UPDATE": "lock_then_update",
    "serialgrain": "serial_next",
}

# Scripts for pgbench.
LOADS = {
    "Each transaction takes one number": """
        INSERT INTO issued VALUES (0, {function}('name 0'));
    """,
    "Each transaction takes numbers from two names, in either order": r"""
        \set first random(0, 1)
        \set second 1 - :first
        BEGIN;
        INSERT INTO issued VALUES (:first, {function}('name ' || :first::int));
        INSERT INTO issued VALUES (:second, {function}('name ' || :second::int));
        COMMIT;
    """,
}


@dataclass(frozen=True)
class Outcome:
    commits_a_second: float
    deadlocks: int
    duplicates: int


def show(database: Database, statements: Sequence[str]) -> None:
    for statement in statements:
        print(f"=> {statement}")
        database.server.run("psql", "--no-psqlrc", "--quiet", "--pset=pager=off",
                            "--pset=footer=off", "-c", statement, database.name, show=True)


def measure(database: Database, script: str, seconds: int) -> Outcome:
    database.sql("TRUNCATE issued, counters;"
                 "INSERT INTO counters VALUES ('name 0', 0), ('name 1', 0)")
    log_start = len(database.server.log())
    report = database.server.run(
        "pgbench", "--no-vacuum", "--protocol=prepared", "--file=-", f"--client={CLIENTS}",
        f"--time={seconds}", database.name, input=script, environment={"LC_ALL": "C"},
    ).stdout
    return Outcome(
        commits_a_second=float(re.findall(r"tps = ([\d.]+)", report)[0]),
        # pgbench's own count leaves out those that end after its time is up.
        deadlocks=database.server.log()[log_start:].count("ERROR:  deadlock detected"),
        duplicates=database.value("SELECT count(*) - count(DISTINCT (name, number)) FROM issued"),
    )


def print_row(label: str, cells: list[str]) -> None:
    print(f"  {label:18}" + "".join(f"{cell:>18}" for cell in cells))


def race(database: Database, seconds: int) -> None:
    database.sql("CREATE TABLE counters (name text PRIMARY KEY, last bigint NOT NULL);"
                 "CREATE TABLE issued (name int, number bigint)")
    database.sql(COUNTER_FUNCTION.format(function="select_then_update", locking=""))
    database.sql(COUNTER_FUNCTION.format(function="lock_then_update", locking="FOR UPDATE"))

    print(f"Now {CLIENTS} clients at once, with fsync on: a counter table that is read and then\n"
          "updated, the same with a row lock, and serialgrain.")
    for title, script in LOADS.items():
        print(f"\n{title}")
        outcomes = []
        for label, function in CONTENDERS.items():
            print(f"  running {label} for {seconds} s ...")
            outcomes.append(measure(database, script.format(function=function), seconds))
        print()
        print_row("", list(CONTENDERS))
        print_row("commits a second", [f"{each.commits_a_second:,.1f}" for each in outcomes])
        print_row("deadlocks", [f"{each.deadlocks:,}" for each in outcomes])
        print_row("duplicates", [f"{each.duplicates:,}" for each in outcomes])


def sell_until_crash(database: Database) -> list[int]:
    """Returns the order numbers that the clients were told."""
    acknowledged: list[int] = []

    def sell(connection: Connection, shop: str) -> None:
        try:
            while True:
                acknowledged.append(connection.execute(SALE, [shop]).fetchall()[0][0])
        except psycopg.Error:
            if not connection.broken:
                raise

    with ThreadPoolExecutor(CLIENTS) as pool:
        try:
            clients = [pool.submit(sell, database.connect(), shop)
                       for shop in ["north", "south"] * (CLIENTS // 2)]
            wait_until(lambda: len(acknowledged) >= SALES_BEFORE_THE_CRASH
                       or any(client.done() for client in clients), timeout=300)
        finally:
            database.server.stop("immediate")
    for client in clients:
        client.result()
    return acknowledged


def crash(database: Database) -> None:
    print(f"\nNow {CLIENTS} clients write orders with their invoices, and the server crashes.")
    acknowledged = sell_until_crash(database)
    database.server.start()
    kept = {no for no, in database.sql("SELECT no FROM orders")}
    print(f"It has recovered. Of {len(acknowledged):,} acknowledged sales, "
          f"{len(set(acknowledged) - kept)} are lost.\n")
    for caption, statements in AFTER_THE_CRASH.items():
        print(caption)
        show(database, statements)


def tamper(database: Database) -> None:
    print("An invoice that has its number cannot be changed:")
    print(f"=> {CHANGE}")
    with raises_sqlstate("23001") as error:
        database.sql(CHANGE)
    print(f"ERROR:  {error.diag.message_primary}\n")
    print("The table's owner can lift that protection, but the audit then names the invoice:")
    show(database, [f"SET serialgrain.protect = off; {CHANGE}", AUDIT])


def open_prompt(database: Database) -> None:
    print("The server is removed when you leave, with \\q.")
    # At the prompt, Ctrl-C is for psql.
    signal.signal(signal.SIGINT, lambda *_: None)
    database.server.run("psql", database.name, show=True, check=False)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("--psql", action="store_true", help="open a prompt after the tour")
    parser.add_argument("--seconds", type=int, default=4, help="the length of each run")
    options = parser.parse_args()
    if options.seconds < 1:
        parser.error("--seconds must be at least 1")

    with Server(install()) as server:
        database = server.create_database("demo", extension=False)
        print(f"Started a throwaway PostgreSQL {server.value('SHOW server_version').split()[0]}.\n")
        show(database, TOUR)
        if options.psql:
            open_prompt(database)
        else:
            race(database, options.seconds)
            crash(database)
            tamper(database)


if __name__ == "__main__":
    run_main(main)
