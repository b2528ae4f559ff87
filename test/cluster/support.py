"""What the tests of counters share."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg

from harness import wait_until

# Nothing but a commit that waits, or the worker's tick, gets WAL out of shared memory.
LAZY_WAL = {"wal_writer_delay": "10s", "bgwriter_lru_maxpages": 0, "autovacuum": False}

ORDERS = "CREATE TABLE orders (no bigint PRIMARY KEY DEFAULT serial_next('orders'))"
PLACE_ORDER = "INSERT INTO orders DEFAULT VALUES RETURNING no"


def value(connection, query, params=None):
    return connection.execute(query, params).fetchone()[0]


def draw(db, name="a", count=1):
    """Draws one at a time, which grows a lease, and returns the last number."""
    return db.value("SELECT max(serial_next(%s)) FROM generate_series(1, %s)", [name, count])


def pair_with_gapless(db, name):
    """Earlier releases let a gapless counter start beside an ordinary one of the same name."""
    db.sql("INSERT INTO serialgrain.gapless_counters (name, first, last) VALUES (%s, 1, 0)", [name])


def reserved(db, name="a"):
    return db.value("SELECT reserved FROM serialgrain.counters WHERE name = %s", [name])


def make_busy(db, name="a", count=1000):
    """Draws, and returns the last number once the lease reaches well beyond it.

    The worker reads its mail in order, so it has extended that lease when it answers the next call.
    """
    last = draw(db, name, count)
    db.sql("SELECT serialgrain.forget('no such counter')")
    assert reserved(db, name) > last
    return last


def worker_pid(db):
    return db.server.value(
        "SELECT pid FROM pg_stat_activity WHERE backend_type = 'serialgrain worker'"
        " AND datname = %s", [db.name])


def wait_for_wait(db, connection):
    """Returns the name of the extension's wait event, once that session is in one."""
    return wait_until(lambda: db.value(
        "SELECT wait_event FROM pg_stat_activity WHERE pid = %s AND wait_event_type = 'Extension'",
        [connection.info.backend_pid]))


def kill_and_recover(server, pid):
    recoveries = server.log().count("ready to accept connections")
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: server.log().count("ready to accept connections") > recoveries)


@contextmanager
def paused(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def in_background(function, *arguments):
    executor = ThreadPoolExecutor(1)
    future = executor.submit(function, *arguments)
    executor.shutdown(wait=False)
    return future


class Load:
    """Clients that repeat a query during a `with` block. `numbers` are the acknowledged results."""

    def __init__(self, db, query, clients=4, until_disconnected=False):
        self.numbers = []
        self._query = query
        self._until_disconnected = until_disconnected
        self._stop = threading.Event()
        self._connections = [db.connect() for _ in range(clients)]

    def __enter__(self):
        self._clients = [in_background(self._repeat, each) for each in self._connections]
        self.progress()
        return self

    def __exit__(self, *exception):
        self._stop.set()
        for client in self._clients:
            client.result()

    def progress(self, count=100):
        target = len(self.numbers) + count
        wait_until(lambda: len(self.numbers) >= target or any(c.done() for c in self._clients))

    def _repeat(self, connection):
        with connection:
            try:
                while not self._stop.is_set():
                    self.numbers.append(value(connection, self._query))
            except psycopg.Error:
                if not (self._until_disconnected and connection.broken):
                    raise


def assert_one_to_n(numbers):
    assert numbers
    assert sorted(numbers) == list(range(1, len(numbers) + 1))
