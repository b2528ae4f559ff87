"""Every number that a committed transaction drew, kept where no fault of the server reaches it."""

import threading
from collections.abc import Sequence

from harness import Failure


class Account:
    """The record of one counter."""

    def __init__(self, database: str, name: str) -> None:
        self.database = database
        self.name = name
        self.highest = 0
        self.acknowledged = 0
        self._seen = bytearray()
        self._audited_at = 0
        self._requested = 0  # since the last audit
        self._lock = threading.Lock()

    def require(self, condition: bool, complaint: str) -> None:
        if not condition:
            raise Failure(f"counter {self.name} in {self.database}: {complaint}")

    def request(self, count: int) -> int:
        """Call before a draw. Returns the number that it must exceed."""
        with self._lock:
            self._requested += count
            return self.highest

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

    def audit(self, position: int, may_skip: bool) -> None:
        """Call while nobody draws."""
        moved = position - self._audited_at
        self.require(position >= self.highest, f"it stands at {position}, below {self.highest}")
        self.require(may_skip or moved <= self._requested,
                     f"it moved by {moved}, though only {self._requested} numbers were asked for")
        self._audited_at = position
        self._requested = 0
