"""What a numbered table should hold, and which number should come next. It knows no database."""

from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

# How a template shows each of the times at which its numbers can restart.
PERIODS = {"never": ("", ""), "yearly": ("{YYYY}-", "%Y-"), "monthly": ("{YYYY}-{MM}-", "%Y-%m-")}


class Format(NamedTuple):
    prefix: str
    restarts: str
    width: int

    @property
    def template(self):
        return f"{self.prefix}-{PERIODS[self.restarts][0]}{{{'#' * self.width}}}"

    def period(self, day):
        return day.strftime(PERIODS[self.restarts][1])

    def print(self, day, number):
        return f"{self.prefix}-{self.period(day)}{number:0{self.width}}"


class Key(NamedTuple):
    """Which counter of a series. Formats that restart at the same times share their counters."""

    scope: str
    period: str


@dataclass
class Row:
    scope: str
    day: date
    number: int | None = None  # a draft has none
    format: Format | None = None  # a column default has none

    @property
    def key(self):
        return Key(self.scope, self.format.period(self.day)) if self.format else Key("", "")

    @property
    def text(self):
        if self.number is None:
            return None
        return self.format.print(self.day, self.number) if self.format else str(self.number)


@dataclass
class Counter:
    first: int
    last: int
    is_rebuilt: bool = False


class AuditLine(NamedTuple):
    scope: str
    first: int | None
    last: int | None
    rows: int
    missing: list[int]
    ok: bool
    is_rebuilt: bool


@dataclass
class Series:
    """The counters, and the rows of each table that draws from them, by id."""

    tables: list[dict[int, Row]]
    counters: dict[Key, Counter] = field(default_factory=dict)

    def numbered_rows(self):
        return [row for rows in self.tables for row in rows.values() if row.number is not None]

    def held(self, key):
        return [row.number for row in self.numbered_rows() if row.key == key]

    def keys_held(self):
        return {row.key for row in self.numbered_rows()}

    def last_known(self, key):
        counter = self.counters.get(key)
        return max([counter.last if counter else 0, *self.held(key)])

    def next_number(self, key):
        counter, held = self.counters.get(key), self.held(key)
        if counter and counter.last + 1 not in held:
            return counter.last + 1
        return max(held, default=0) + 1

    def take(self, key):
        number = self.next_number(key)
        if self.held(key) and (key not in self.counters or self.counters[key].last + 1 != number):
            self.catch_up([key])
            self.counters[key].is_rebuilt = True
        self.counters.setdefault(key, Counter(number, number)).last = number
        return number

    def catch_up(self, keys=None, is_rebuilt=True):
        """Raises those counters, or else all, to their rows. `is_rebuilt` marks those it starts."""
        for key in self.keys_held() if keys is None else keys:
            lowest, highest = min(self.held(key)), max(self.held(key))
            counter = self.counters.setdefault(key, Counter(lowest, highest, is_rebuilt))
            counter.first, counter.last = min(counter.first, lowest), max(counter.last, highest)

    def has_issued(self, key):
        counter = self.counters.get(key)
        return bool(self.held(key) or counter and counter.last >= counter.first)

    def start_at(self, key, number):
        starts = [number, *self.held(key)]
        if key in self.counters and self.has_issued(key):
            starts.append(self.counters[key].first)
        self.counters[key] = Counter(min(starts), number - 1)

    def audit(self):
        lines = []
        for key in self.keys_held() | set(self.counters):
            counter, held = self.counters.get(key), self.held(key)
            first, last = (counter.first, counter.last) if counter else (None, None)
            issued = range(first, last + 1) if counter else range(min(held), max(held) + 1)
            missing = [number for number in issued if number not in held]
            lines.append(AuditLine(
                key.scope, first, last, len(held), missing,
                ok=bool(counter) and sorted(held) == list(issued),
                is_rebuilt=bool(counter) and counter.is_rebuilt))
        return lines
