"""The kinds of transaction that clients run, and the client that runs them."""

import random
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

import psycopg

from harness import LEVELS, Connection, Server

from . import documents, sales
from .errors import caused_by_a_fault
from .ledger import TENANTS, Account

SCHEMA = """
    CREATE TABLE logged (number bigint);
    CREATE UNLOGGED TABLE unlogged (number bigint);
    CREATE TABLE invoice (number bigint UNIQUE);
    SELECT serialgrain.add_gapless('invoice', 'number', protect => false);
    CREATE TABLE voucher (number bigint PRIMARY KEY DEFAULT serial_gapless_next('vouchers'));
    CREATE TABLE bill (
        id text PRIMARY KEY DEFAULT gen_random_uuid(),
        place bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
        tenant text NOT NULL,
        issued_on date NOT NULL DEFAULT '2026-03-01',
        number text UNIQUE
    );
    SELECT serialgrain.add_gapless('bill', 'number', '{scope}-{YY}-{####:1000..}',
        scope => 'tenant', date_column => 'issued_on');
""" + sales.SCHEMA + documents.SCHEMA
DRAW = "SELECT serial_next(%(name)s) FROM generate_series(1, %(count)s)"

# Is given a counter and a count, and returns the numbers that it drew from it and committed.
Kind = Callable[[Connection, Account, int], list[int]]


def bare_select(session: Connection, account: Account, count: int, query: str = DRAW) -> list[int]:
    return [row[0] for row in session.execute(query, {"name": account.name, "count": count})]


def batch(session: Connection, account: Account, count: int) -> list[int]:
    numbers = bare_select(session, account, count, "SELECT serial_next_batch(%(name)s, %(count)s)")
    assert numbers == list(range(numbers[0], numbers[0] + count)), f"a batch has holes: {numbers}"
    return numbers


def logged_insert(session: Connection, account: Account, count: int) -> list[int]:
    return bare_select(session, account, count, f"INSERT INTO logged {DRAW} RETURNING number")


def unlogged_insert(session: Connection, account: Account, count: int) -> list[int]:
    return bare_select(session, account, count, f"INSERT INTO unlogged {DRAW} RETURNING number")


def draw_inside(
    session: Connection, account: Account, count: int, start: str, end: str
) -> list[int]:
    # Not Connection.transaction(), which would swallow an error in its rollback.
    session.execute(start)
    numbers = bare_select(session, account, count)
    session.execute(end)
    return numbers


def undone_savepoint(session: Connection, account: Account, count: int) -> list[int]:
    return draw_inside(session, account, count, "BEGIN ISOLATION LEVEL SERIALIZABLE; SAVEPOINT s",
                       "ROLLBACK TO s; COMMIT")


def rollback(session: Connection, account: Account, count: int) -> list[int]:
    draw_inside(session, account, count, "BEGIN", "ROLLBACK")
    account.forfeit(count)
    return []


def idle_advance(session: Connection, account: Account, count: int) -> list[int]:
    """Moves nothing, but ends the lease."""
    session.execute("SELECT serialgrain.advance(%s, 0)", [account.name])
    return bare_select(session, account, count)


def invoice(session: Connection, account: Account, count: int) -> list[int]:
    return draw_inside(session, account, count,
                       "BEGIN; INSERT INTO invoice DEFAULT VALUES", "COMMIT")


def migration(session: Connection, account: Account, count: int) -> list[int]:
    return draw_inside(session, account, count,
                       "BEGIN; LOCK TABLE serialgrain.counters IN EXCLUSIVE MODE", "COMMIT")


def edit(session: Connection, account: Account, count: int) -> list[int]:
    session.execute("UPDATE serialgrain.counters SET reserved = reserved + 1 WHERE name = %s",
                    [account.name])
    return bare_select(session, account, count)


def within_range(session: Connection, account: Account, count: int) -> list[int]:
    """Races the other clients to a ceiling just ahead. Whoever comes too late takes nothing."""
    ceiling = account.highest + 2
    try:
        [(number,)] = session.execute("SELECT serial_next_between(%s, 1, %s)",
                                      [account.name, ceiling])
    except psycopg.errors.SequenceGeneratorLimitExceeded:
        return bare_select(session, account, count)
    account.require(number <= ceiling, f"{number} is above its range, which ends at {ceiling}")
    return [number]


def voucher(session: Connection, account: Account, count: int) -> list[int]:
    return draw_inside(session, account, count, "BEGIN; INSERT INTO voucher DEFAULT VALUES;"
                       " SAVEPOINT s; INSERT INTO voucher DEFAULT VALUES", "ROLLBACK TO s; COMMIT")


def bill(session: Connection, account: Account, count: int) -> list[int]:
    """Writes to several series at once, and now and then changes its mind."""
    level = random.choice(LEVELS)
    session.execute(f"BEGIN ISOLATION LEVEL {level}")
    tenants = random.choices(TENANTS, k=min(count, 5))
    rows = session.execute("INSERT INTO bill (tenant) SELECT unnest(%s::text[]) RETURNING id",
                           [tenants]).fetchall()
    if random.random() < 0.1:
        session.execute("ROLLBACK")
        return []
    session.execute("COMMIT")
    numbered = session.execute("SELECT number, id FROM bill WHERE id = ANY (%s)",
                               [[row for row, in rows]]).fetchall()
    account.require(len(numbered) == len(rows) and all(number for number, _ in numbered),
                    f"committed bills lack their numbers: {numbered}")
    account.bills.acknowledge(numbered)
    return []


def read_bills(session: Connection, account: Account, count: int) -> list[int]:
    """Under group commit it can see a bill that is not on disk yet, and must then wait for it."""
    account.bills.acknowledge(
        session.execute("SELECT number, id FROM bill ORDER BY place DESC LIMIT 5").fetchall())
    return []


def delete_bill(session: Connection, account: Account, count: int) -> list[int]:
    with suppress(psycopg.errors.RestrictViolation):
        deleted = session.execute("DELETE FROM bill WHERE place = (SELECT max(place) FROM bill)")
        account.require(deleted.rowcount == 0, "a protected bill was deleted")
    return []


# These move a counter on purpose, so they leave gaps that nothing explains.
EDITING_KINDS: list[Kind] = [migration, edit]
BILLING_KINDS: list[Kind] = [bill, read_bills, delete_bill]
MIGRATING_KINDS: list[Kind] = [sales.migrate_sales, sales.import_sales]
SELLING_KINDS: list[Kind] = [sales.sell, sales.save_sale, sales.audit_sales, *MIGRATING_KINDS]
POSTING_KINDS: list[Kind] = [documents.issue_documents, documents.post_drafts, documents.write_line]
SEALING_KINDS: list[Kind] = [*POSTING_KINDS, documents.write_off, documents.audit_documents]
KINDS: list[Kind] = [bare_select, batch, logged_insert, unlogged_insert, undone_savepoint, rollback,
                     idle_advance, within_range, invoice, voucher, *BILLING_KINDS, *EDITING_KINDS,
                     *SELLING_KINDS, *SEALING_KINDS]


def take_turn(session: Connection, account: Account, kind: Kind, count: int) -> None:
    with account.turn() as floor:
        try:
            numbers = kind(session, account, count)
        except psycopg.Error:
            if kind not in BILLING_KINDS + SELLING_KINDS + SEALING_KINDS:
                account.forfeit(count)
            raise
        if numbers:
            account.acknowledge(numbers, floor)


def run_client(
    primary: Callable[[], Server], accounts: Sequence[Account], kinds: Sequence[Kind],
    counts: Sequence[int], stop: threading.Event,
) -> None:
    """Draws from these counters of one database until told to stop."""
    session = None
    # A few names are busy enough for leases, and the many others force evictions.
    weights = [1 / rank**2 + 0.01 for rank in range(1, len(accounts) + 1)]
    while not stop.is_set():
        [account] = random.choices(accounts, weights)
        try:
            if session is None or session.closed:
                session = primary().connect(account.database, application_name="client",
                                            prepare_threshold=None)
            session.rollback()  # what a cancel left open
            take_turn(session, account, random.choice(kinds), random.choice(counts))
        except psycopg.Error as error:
            if not caused_by_a_fault(error):
                raise
            stop.wait(0.01)
    if session is not None:
        session.close()
