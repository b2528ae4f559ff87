"""One counter's documents and seals, and what an audit should say of them. It knows no database."""

import hashlib
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from harness.seals import default_seal, fingerprint


class Content(NamedTuple):
    issued_on: date
    customer: str | None
    total: int
    lines: tuple[tuple[str, int | None], ...]  # sorted, as their order means nothing


@dataclass
class Document:
    id: int
    content: Content
    seal: str | None


class Verdict(NamedTuple):
    missing: set[int]
    written_off: set[int]
    broken: set[int]
    matches_digest: bool | None
    ok: bool


@dataclass
class Sealing:
    """How the table is sealed."""

    by_function: bool
    is_lenient: bool = False  # the function has been replaced by one that agrees with any seal

    def seal(self, previous, number, content):
        if not self.by_function:
            return default_seal(previous, (number, *content))
        parts = [previous, number, *content[:3], *(part for line in content.lines for part in line)]
        text = "|".join("null" if part is None else str(part) for part in parts)
        return hashlib.sha224(text.encode()).hexdigest()

    def verifies(self, previous, number, document):
        return document.seal is not None and (
            self.is_lenient or document.seal == self.seal(previous, number, document.content))


@dataclass
class Chain:
    sealing: Sealing
    documents: dict[int, Document] = field(default_factory=dict)
    last: int = 0
    last_seal: str | None = ""  # None if the counter has to look it up
    written_off: set[int] = field(default_factory=set)
    kept_seals: dict[int, str] = field(default_factory=dict)  # by the write-offs
    ranges: list[list[int]] = field(default_factory=list)  # as each was written off

    def seals(self):
        """The seal from which the chain goes on after each number."""
        return {number: each.seal for number, each in self.documents.items()} | self.kept_seals

    def seal_below(self, number):
        seals = self.seals()
        return seals.get(max((each for each in seals if each < number), default=0)) or ""

    def head_seal(self):
        """As a counter looks it up. If a row and a write-off disagree, it believes the row."""
        head = max(self.seals(), default=0)
        return self.documents[head].seal if head in self.documents else self.seals().get(head, "")

    def issue(self, id, content):
        previous = self.head_seal() if self.last_seal is None else self.last_seal
        self.last += 1
        self.last_seal = self.sealing.seal(previous, self.last, content)
        self.documents[self.last] = Document(id, content, self.last_seal)

    def write_off(self, numbers):
        seals = {number: seal for number, seal in self.seals().items() if seal}
        for run in runs_of(numbers):
            if sealed := set(run) & set(seals):
                self.kept_seals[max(sealed)] = seals[max(sealed)]
        head = max(seals, default=0)
        gone = {number for number in numbers if head < number <= self.last}
        if gone and self.last_seal not in (None, seals.get(head, "")):
            self.kept_seals[max(gone)] = self.last_seal
        self.written_off |= numbers
        self.ranges += runs_of(numbers)
        self.last = max(self.last, *numbers)

    def sound(self):
        return {number for number, document in self.documents.items()
                if self.sealing.verifies(self.seal_below(number), number, document)}

    def unchecked(self):
        """Those that do not verify in a range that is partly deleted, just after a hole."""
        return {number for run in self.ranges for number in run[1:]
                if number in self.documents and number - 1 not in self.seals()} - self.sound()

    def missing(self):
        return set(range(1, self.last + 1)) - set(self.documents) - self.written_off

    def broken(self):
        broken = set(self.documents) - self.sound() - self.unchecked()
        broken |= {number for number, seal in self.kept_seals.items()
                   if number in self.documents and self.documents[number].seal != seal}
        head = max(self.seals(), default=0)
        if (head and self.last_seal not in (None, self.seals()[head])
                and head > max(self.missing(), default=0)):
            broken.add(head)
        return broken

    def content_hash(self, run):
        return hashlib.sha256(b"".join(
            fingerprint((number, *self.documents[number].content)) for number in run)).hexdigest()

    def digest(self):
        return [{"first": run[0], "last": run[-1], "seal": self.documents[run[-1]].seal}
                | ({"content": self.content_hash(run)} if self.sealing.by_function else {})
                for run in runs_of(self.sound())]

    def contradicts(self, entry):
        run, last = range(entry["first"], entry["last"] + 1), entry["last"]
        seals = [self.kept_seals[last]] if last in self.kept_seals else []
        seals += [self.documents[last].seal] if last in self.documents else []
        deleted = set(run) - set(self.documents)
        return bool(
            set(run) & self.broken() or deleted - self.written_off
            or any(seal != entry["seal"] for seal in seals)
            or "content" in entry and not deleted and entry["content"] != self.content_hash(run))

    def audit(self, entries):
        """`entries` are the counter's runs in a digest."""
        checked = set(self.documents) - self.unchecked()
        is_whole = all(number in checked for entry in entries
                       for number in range(entry["first"], entry["last"] + 1))
        matches = (False if any(map(self.contradicts, entries))
                   else True if entries and is_whole else None)
        return Verdict(self.missing(), self.written_off, self.broken(), matches,
                       not self.missing() and not self.broken() and matches is not False)


def runs_of(numbers):
    """Splits a set of numbers into lists of consecutive ones."""
    runs = []
    for number in sorted(numbers):
        if number - 1 not in numbers:
            runs.append([])
        runs[-1].append(number)
    return runs
