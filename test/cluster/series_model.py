"""What a numbered table should hold, and which number should come next. It knows no database."""

from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from chain_model import runs_of
from harness.seals import default_seal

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
    seal: str | None = None
    previous: str | None = None  # the seal from which its own was made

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
    written_off: list[int]
    broken: list[int]
    ok: bool
    is_rebuilt: bool


@dataclass
class Series:
    """The counters, and the rows of each table that draws from them, by id."""

    tables: list[dict[int, Row]]
    counters: dict[Key, Counter] = field(default_factory=dict)
    # The numbers that are written off, each with its seal if the write-off has kept that.
    write_offs: dict[Key, dict[int, str | None]] = field(default_factory=dict)

    def numbered_rows(self):
        return [row for rows in self.tables for row in rows.values() if row.number is not None]

    def held(self, key):
        return [row.number for row in self.numbered_rows() if row.key == key]

    def accounted_for(self, key):
        return [*self.held(key), *self.write_offs.get(key, {})]

    def keys_held(self):
        return {row.key for row in self.numbered_rows()}

    def last_known(self, key):
        counter = self.counters.get(key)
        return max([counter.last if counter else 0, *self.accounted_for(key)])

    def next_number(self, key):
        counter, held = self.counters.get(key), self.accounted_for(key)
        if counter and counter.last + 1 not in held:
            return counter.last + 1
        return max(held, default=0) + 1

    def take(self, key):
        number = self.next_number(key)
        counter = self.counters.get(key)
        if self.accounted_for(key) and (not counter or counter.last + 1 != number):
            self.catch_up([key])
            self.counters[key].is_rebuilt = True
        self.counters.setdefault(key, Counter(number, number)).last = number
        return number

    def catch_up(self, keys=None, is_rebuilt=True):
        """Raises those counters, or else all, to their rows. `is_rebuilt` marks those it starts."""
        for key in self.keys_held() if keys is None else keys:
            lowest, highest = min(self.accounted_for(key)), max(self.accounted_for(key))
            counter = self.counters.setdefault(key, Counter(lowest, highest, is_rebuilt))
            counter.first, counter.last = min(counter.first, lowest), max(counter.last, highest)

    def has_issued(self, key):
        counter = self.counters.get(key)
        return bool(self.accounted_for(key) or counter and counter.last >= counter.first)

    def start_at(self, key, number):
        starts = [number, *self.accounted_for(key)]
        if key in self.counters and self.has_issued(key):
            starts.append(self.counters[key].first)
        self.counters[key] = Counter(min(starts), number - 1)

    def write_off(self, key, numbers):
        if self.accounted_for(key):
            self.catch_up([key])
        counter = self.counters.setdefault(key, Counter(min(numbers), 0))
        counter.first, counter.last = min(counter.first, *numbers), max(counter.last, *numbers)

        seals, kept = self.seals(key), self.write_offs.setdefault(key, {})
        kept.update(dict.fromkeys(numbers))
        for run in runs_of(numbers):
            if sealed := set(run) & set(seals):
                kept[max(sealed)] = seals[max(sealed)]

    def kept_seals(self, key):
        return {number: seal for number, seal in self.write_offs.get(key, {}).items() if seal}

    def sealed_rows(self, key):
        return {row.number: row for row in self.numbered_rows() if row.key == key and row.seal}

    def seals(self, key):
        own = {number: row.seal for number, row in self.sealed_rows(key).items()}
        return own | self.kept_seals(key)

    def seal(self, row, values):
        """The chain goes on from its highest seal, whatever has become of the counter."""
        seals, rows = self.seals(row.key), self.sealed_rows(row.key)
        head = max(seals, default=0)
        row.previous = rows[head].seal if head in rows else seals.get(head, "")
        row.seal = default_seal(row.previous, [row.text, row.day, *values])

    def broken(self, key):
        """Only where a chore has parted the rows from their write-offs."""
        seals = {0: "", **self.seals(key)}
        return sorted(number for number, row in self.sealed_rows(key).items()
                      if row.previous != seals[max(each for each in seals if each < number)]
                      or row.seal != seals[number])

    def missing(self, key):
        counter, held = self.counters.get(key), self.held(key) or [0]
        first, last = (counter.first, counter.last) if counter else (min(held) or 1, max(held))
        return sorted(set(range(first, last + 1)) - set(self.accounted_for(key)))

    def keys(self):
        return self.keys_held() | set(self.counters) | set(self.write_offs)

    def audit(self):
        lines = []
        for key in self.keys():
            counter, held = self.counters.get(key), self.held(key)
            first, last = (counter.first, counter.last) if counter else (None, None)
            missing, broken = self.missing(key), self.broken(key)
            lines.append(AuditLine(
                key.scope, first, last, len(held), missing, sorted(self.write_offs.get(key, {})),
                broken, is_rebuilt=bool(counter) and counter.is_rebuilt,
                ok=not missing and not broken and all(
                    counter and first <= number <= last for number in held)))
        return lines
