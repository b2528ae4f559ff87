"""Every number that a committed transaction got, kept where no fault of the server reaches it."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from harness import Failure

from .register import Register

TENANTS = ("acme", "globex", "zenith")


class Bills:
    """Which row had which gapless number, as committed transactions of one database saw it."""

    def __init__(self) -> None:
        self.acknowledged = 0
        self._rows: dict[str, str] = {}  # since the last audit
        self._lock = threading.Lock()

    def acknowledge(self, bills: Iterable[Sequence[str]]) -> None:
        with self._lock:
            for number, row in bills:
                if self._rows.setdefault(number, row) != row:
                    raise Failure(f"the gapless number {number} was given to two rows")

    def audit(self, stored: dict[str, str]) -> None:
        for number, row in self._rows.items():
            if stored.get(number) != row:
                raise Failure(f"the bill {number} was lost, or its number given to another row")
        self.acknowledged += len(self._rows)
        self._rows.clear()


class Account:
    """The record of one ordinary counter."""

    def __init__(self, database: str, name: str, bills: Bills, register: Register) -> None:
        self.database = database
        self.names = [name]  # the last is the present one
        self.bills = bills
        self.register = register
        self.highest = 0
        self.acknowledged = 0
        self.turns = 0
        self.explained = 0  # gaps that lay inside a row of serialgrain.skips
        self._seen = bytearray()
        self._audited_at = 0
        self._forfeited = 0  # asked for and not committed, since the last audit
        self._users = 0
        self._paused = False
        self._lock = threading.Condition()

    @property
    def name(self) -> str:
        return self.names[-1]

    def require(self, condition: bool, complaint: str) -> None:
        if not condition:
            raise Failure(f"counter {self.name} in {self.database}: {complaint}")

    @contextmanager
    def turn(self) -> Iterator[int]:
        """Encloses a transaction that draws. Gives the number that it must exceed."""
        with self._lock:
            self._lock.wait_for(lambda: not self._paused)
            self._users += 1
        try:
            yield self.highest
        finally:
            with self._lock:
                self._users -= 1
                self.turns += 1
                self._lock.notify_all()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stops this counter's writers."""
        with self._lock:
            self._paused = True
            self._lock.wait_for(lambda: self._users == 0)
        try:
            yield
        finally:
            with self._lock:
                self._paused = False
                self._lock.notify_all()

    def forfeit(self, count: int) -> None:
        """Notes numbers of a transaction that rolled back, or whose end is unknown."""
        with self._lock:
            self._forfeited += count

    def acknowledge(self, numbers: Sequence[int], floor: int) -> None:
        """Call after the commit, with the numbers in the order in which they were drawn."""
        with self._lock:
            self._seen.extend(bytes(max(0, max(numbers) + 1 - len(self._seen))))
            for number in numbers:
                self.require(not self._seen[number], f"{number} was issued twice")
                self.require(number > floor, f"{number} was issued after {floor}")
                self._seen[number] = True
                floor = number
            self.highest = max(self.highest, floor)
            self.acknowledged += len(numbers)

    def audit(self, skips: Sequence[tuple[int, int]], was_edited: bool) -> None:
        """Every gap since the last audit lies inside one of the skips, or was rolled back.

        Call it after a draw, while nobody else draws. A fault rolls back the transactions that it
        meets, and their clients cannot know which numbers they had, only how many.
        """
        start = self._audited_at + 1
        covered = self._seen[start:]
        gaps = covered.count(0)
        for after, through in skips:
            low, high = max(after + 1, start) - start, min(through, self.highest) + 1 - start
            if low < high:
                covered[low:high] = b"\1" * (high - low)
        left = covered.count(0)
        self.require(was_edited or left <= self._forfeited,
                     f"{left} numbers from {start + covered.find(0)} to {start + covered.rfind(0)}"
                     f" are missing outside the skips {skips}, and only {self._forfeited} were"
                     " rolled back")
        self.explained += gaps - left
        self._audited_at = self.highest
        self._forfeited = 0
