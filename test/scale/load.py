"""Clients that keep drawing in the background, and remember what was committed."""

import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import psycopg

from harness import wait_until

PAUSE_SECONDS = 0.005  # leaves the processors to the servers
LOST_CONNECTION = (None, "57P01", "57P02", "57P03")


class Client(threading.Thread):
    """Repeats one statement, and connects again after an error that it was told to expect."""

    def __init__(
        self, conninfo: str, query: str, params: Any = None, expected: Collection[str | None] = ()
    ) -> None:
        super().__init__(daemon=True)
        self.conninfo, self.query, self.params, self.expected = conninfo, query, params, expected
        self.values: list[Any] = []  # the first column of every committed result
        self.errors = 0
        self.unexpected: psycopg.Error | None = None
        self.stopping = threading.Event()

    def run(self) -> None:
        while not self.stopping.wait(10 * PAUSE_SECONDS):
            try:
                with psycopg.connect(self.conninfo, autocommit=True) as session:
                    while not self.stopping.wait(PAUSE_SECONDS):
                        self.values += [row[0] for row in session.execute(self.query, self.params)]
            except psycopg.Error as error:
                self.errors += 1
                if error.sqlstate not in self.expected:
                    self.unexpected = error
                    return

    def check(self) -> None:
        if self.unexpected:
            raise self.unexpected


def await_progress(clients: Sequence[Client], count: int = 50, timeout: float = 30) -> None:
    """Waits until each client has committed that many more values."""
    goals = [len(client.values) + count for client in clients]
    for client, goal in zip(clients, goals):
        wait_until(lambda: len(client.values) >= goal or client.unexpected, timeout)
        client.check()


@contextmanager
def under_load(clients: Sequence[Client]) -> Iterator[None]:
    """Every client commits work both before the block and after it."""
    with ExitStack() as cleanup:
        for client in clients:
            client.start()
            cleanup.callback(client.stopping.set)
        await_progress(clients)
        yield
        await_progress(clients)
    for client in clients:
        client.join()
        client.check()


def assert_rising(numbers: Sequence[Any]) -> None:
    for earlier, later in zip(numbers, numbers[1:]):
        assert earlier < later, f"{later} came after {earlier}"


def assert_unique(*series: Sequence[Any]) -> None:
    assert_rising(sorted(number for numbers in series for number in numbers))
