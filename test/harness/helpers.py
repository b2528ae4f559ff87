"""Waiting, expecting errors and notices, and running clients side by side."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import psycopg

T = TypeVar("T")

LEVELS = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]


def wait_until(predicate: Callable[[], T], timeout: float = 30) -> T:
    """Polls until the predicate gives a true value, and returns that value."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := predicate()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"the condition did not hold within {timeout} seconds")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value


class CaughtError:
    """Once its `with` block has ended, stands for the psycopg error: `.diag`, `str()` and so on."""

    value: psycopg.Error | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.value, name)

    def __str__(self) -> str:
        return str(self.value)


@contextmanager
def raises_sqlstate(sqlstate: str) -> Iterator[CaughtError]:
    caught = CaughtError()
    try:
        yield caught
    except psycopg.Error as error:
        if error.sqlstate != sqlstate:
            raise AssertionError(f"expected {sqlstate}, got {error.sqlstate}: {error}") from error
        caught.value = error
    else:
        raise AssertionError(f"expected {sqlstate}, got no error")


@dataclass(frozen=True)
class Notice:
    """A notice or a warning. `in` searches its message, detail and hint."""

    severity: str
    sqlstate: str
    message: str
    detail: str
    hint: str

    def __contains__(self, text: str) -> bool:
        return any(text in part for part in (self.message, self.detail, self.hint))


def notices_of(connection: psycopg.Connection[Any]) -> list[Notice]:
    """A list that grows by each notice that the connection gets from now on."""
    notices: list[Notice] = []
    # The driver's own object is valid only during the call.
    connection.add_notice_handler(lambda heard: notices.append(Notice(
        heard.severity_nonlocalized or "", heard.sqlstate or "", heard.message_primary or "",
        heard.message_detail or "", heard.message_hint or "")))
    return notices


def run_concurrently(count: int, function: Callable[[int], T]) -> list[T]:
    """Calls function(0) to function(count - 1) at once. Returns the results, or re-raises."""
    start = threading.Barrier(count)
    results: dict[int, T] = {}
    errors: list[BaseException] = []

    def call(index: int) -> None:
        start.wait()
        try:
            results[index] = function(index)
        except BaseException as error:
            errors.append(error)

    # Daemons, so that a stuck client cannot keep an interrupted run from stopping its servers.
    threads = [threading.Thread(target=call, args=[index], daemon=True) for index in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]
    return [results[index] for index in range(count)]
