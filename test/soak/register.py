"""What the clients of one database know of its sealed documents, and the checks against that."""

import random
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from harness import Failure
from harness.seals import default_seal

# By id: a line's price, whether a document is posted, or None for a row that does not exist.
States = Mapping[str, int | None]


class Document(NamedTuple):
    id: str
    tenant: str
    number: int | None
    seal: str | None
    total: int
    is_archived: bool


class Register:
    """Only one client at a time writes a row, so the order of its states is known."""

    def __init__(self) -> None:
        self.tally: Counter[str] = Counter()
        self._lock = threading.Lock()
        self.clear()

    def clear(self) -> None:
        self.digests: list[Any] = []
        self._possible: defaultdict[str, set[int | None]] = defaultdict(lambda: {None})
        self._seen: dict[str, tuple[int, str]] = {}
        self._drafts: deque[tuple[str, list[str]]] = deque(maxlen=3)

    def count(self, what: str, how_many: int = 1) -> None:
        with self._lock:
            self.tally[what] += how_many

    def attempt(self, states: States) -> None:
        """Call it before the commit, whose outcome a fault can hide."""
        with self._lock:
            for row, state in states.items():
                self._possible[row].add(state)

    def acknowledge(self, states: States) -> None:
        with self._lock:
            self._possible.update({row: {state} for row, state in states.items()})

    def note_seal(self, document: str, number: int | None, seal: str | None) -> None:
        if number is None or seal is None:
            raise Failure(f"the posted document {document} has the number {number} and seal {seal}")
        self._seen[document] = (number, seal)

    def offer(self, draft: str, lines: list[str]) -> None:
        """Lets other clients write the lines of a draft that is about to be posted."""
        with self._lock:
            self._drafts.append((draft, lines))

    def claim_line(self) -> tuple[str, str | None, list[str]] | None:
        """A recent draft, perhaps one of its lines, and the list to which to return that."""
        with self._lock:
            if not self._drafts:
                return None
            draft, lines = random.choice(self._drafts)
            return draft, lines.pop() if lines and random.random() < 0.6 else None, lines

    def audit(
        self, documents: Sequence[Document], lines: Sequence[Sequence[Any]],
        written_off: set[tuple[str, int]], heads: Mapping[str, tuple[int, str | None]],
    ) -> None:
        """`heads` has the last number and seal of each tenant's counter."""
        stored = {line: price for _, line, price in lines}
        stored |= {document.id: document.number is not None for document in documents}
        for row in {*stored, *self._possible}:
            if stored.get(row) not in self._possible[row]:
                raise Failure(f"{row} is {stored.get(row)}, and not one of {self._possible[row]}")

        sealed = {document.id: (document.number, document.seal) for document in documents}
        for document, seen in self._seen.items():
            if sealed[document] != seen:
                raise Failure(f"{document} had {seen}, and now has {sealed[document]}")

        lines_of = defaultdict(list)
        for document, *line in lines:
            lines_of[document].append(line)
        numbered = [document for document in documents if document.number]
        for tenant in {*heads, *(document.tenant for document in numbered)}:
            chain = sorted((each for each in numbered if each.tenant == tenant),
                           key=lambda each: each.number or 0)
            on_record = {number for owner, number in written_off if owner == tenant}
            check_chain(chain, lines_of, on_record, *heads.get(tenant, (0, None)))

        seals = {(document.tenant, document.number): document.seal for document in numbered}
        for digest in self.digests:
            for counter, runs in digest["counters"].items():
                for run in runs:
                    if seals.get((tenant_of(counter), run["last"])) != run["seal"]:
                        raise Failure(f"no document bears out the digest's {run} of {counter}")
        self.count("seals", len(numbered))
        self.count("digests", len(self.digests))
        self.count("numbers written off", len(written_off))
        self.clear()


def tenant_of(counter: str) -> str:
    return counter.rpartition("{@")[2].rstrip("}")


def check_chain(
    chain: Sequence[Document], lines_of: Mapping[str, Sequence[Any]], written_off: set[int],
    last: int, last_seal: str | None,
) -> None:
    """Each seal covers the lines that are stored, and so every one that was acknowledged."""
    previous = ""
    for document in chain:
        previous = default_seal(
            previous, [document.number, None, document.total, lines_of[document.id]])
        if document.seal != previous:
            raise Failure(f"the seal of {document} with {lines_of[document.id]} is not {previous}")
    if last_seal not in (None, previous):
        raise Failure(f"a counter keeps the seal {last_seal}, and its chain ends in {previous}")

    live = [document.number or 0 for document in chain if not document.is_archived]
    if sorted([*live, *written_off]) != list(range(1, last + 1)):
        raise Failure(f"a counter stands at {last}, with {live} held and {written_off} written off")
