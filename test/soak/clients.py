"""The kinds of transaction that clients run, and the client that runs them."""

import random
import threading
from collections.abc import Callable, Sequence

import psycopg

from harness import Connection, Server

from .ledger import Account

SCHEMA = """
    CREATE TABLE logged (number bigint);
    CREATE UNLOGGED TABLE unlogged (number bigint);
    CREATE TABLE invoice (number bigint UNIQUE);
    CREATE TRIGGER number AFTER INSERT ON invoice
        FOR EACH ROW WHEN (NEW.number IS NULL) EXECUTE FUNCTION serial_gapless('number', '{#}');
"""
DRAW = "SELECT serial_next(%(name)s) FROM generate_series(1, %(count)s)"

# Is given a name and a count, and returns the numbers that it drew and committed.
Kind = Callable[[Connection, str, int], list[int]]


def bare_select(session: Connection, name: str, count: int, query: str = DRAW) -> list[int]:
    return [row[0] for row in session.execute(query, {"name": name, "count": count})]


def batch(session: Connection, name: str, count: int) -> list[int]:
    numbers = bare_select(session, name, count, "SELECT serial_next_batch(%(name)s, %(count)s)")
    assert numbers == list(range(numbers[0], numbers[0] + count)), f"a batch has holes: {numbers}"
    return numbers


def logged_insert(session: Connection, name: str, count: int) -> list[int]:
    return bare_select(session, name, count, f"INSERT INTO logged {DRAW} RETURNING number")


def unlogged_insert(session: Connection, name: str, count: int) -> list[int]:
    return bare_select(session, name, count, f"INSERT INTO unlogged {DRAW} RETURNING number")


def draw_between(session: Connection, name: str, count: int, start: str, end: str) -> list[int]:
    # Not Connection.transaction(), which would swallow an error in its rollback.
    session.execute(start)
    numbers = bare_select(session, name, count)
    session.execute(end)
    return numbers


def undone_savepoint(session: Connection, name: str, count: int) -> list[int]:
    return draw_between(session, name, count, "BEGIN ISOLATION LEVEL SERIALIZABLE; SAVEPOINT s",
                        "ROLLBACK TO s; COMMIT")


def rollback(session: Connection, name: str, count: int) -> list[int]:
    draw_between(session, name, count, "BEGIN", "ROLLBACK")
    return []


def idle_advance(session: Connection, name: str, count: int) -> list[int]:
    """Moves nothing, but ends the lease."""
    session.execute("SELECT serialgrain.advance(%s, 0)", [name])
    return bare_select(session, name, count)


def invoice(session: Connection, name: str, count: int) -> list[int]:
    return draw_between(session, name, count, "BEGIN; INSERT INTO invoice DEFAULT VALUES", "COMMIT")


def migration(session: Connection, name: str, count: int) -> list[int]:
    return draw_between(session, name, count,
                        "BEGIN; LOCK TABLE serialgrain.counters IN EXCLUSIVE MODE", "COMMIT")


def edit(session: Connection, name: str, count: int) -> list[int]:
    session.execute("UPDATE serialgrain.counters SET reserved = reserved + 1 WHERE name = %s",
                    [name])
    return bare_select(session, name, count)


SKIPPING_KINDS: list[Kind] = [migration, edit]
KINDS: list[Kind] = [bare_select, batch, logged_insert, unlogged_insert, undone_savepoint,
                     rollback, idle_advance, invoice, *SKIPPING_KINDS]


def caused_by_a_fault(error: psycopg.Error) -> bool:
    """A lost connection, or the class "operator intervention". Notably not a timeout's 55P03."""
    if error.sqlstate is None:
        return isinstance(error, psycopg.OperationalError)
    return error.sqlstate.startswith("57")


def run_client(
    server: Server, accounts: Sequence[Account], kinds: Sequence[Kind], stop: threading.Event
) -> None:
    """Draws from these counters of one database until told to stop."""
    session = None
    # A few names are busy enough for leases, and the many others force evictions.
    weights = [1 / rank**2 + 0.01 for rank in range(1, len(accounts) + 1)]
    while not stop.is_set():
        [account] = random.choices(accounts, weights)
        count = random.choice([1, 1, 1, 3, 50])
        try:
            if session is None or session.closed:
                session = server.connect(account.database, application_name="client",
                                         prepare_threshold=None)
            session.rollback()  # what a cancel left open
            floor = account.request(count)
            if numbers := random.choice(kinds)(session, account.name, count):
                account.acknowledge(numbers, floor)
        except psycopg.Error as error:
            if not caused_by_a_fault(error):
                raise
            stop.wait(0.01)
    if session is not None:
        session.close()
