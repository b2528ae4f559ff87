"""A tenant's sealed invoices beside their model: how to change both, and how to compare them.

It uses nothing but the SQL that both editions have.
"""

import itertools
import json
import random
from contextlib import contextmanager
from datetime import date
from typing import NamedTuple

from psycopg import ClientCursor

from chain_model import Chain, Content, Sealing, Verdict
from office import multirange_of, numbers_in

TABLES = """
    CREATE TABLE invoice (
        id int PRIMARY KEY, tenant text NOT NULL, issued_on date NOT NULL, customer text,
        total int, is_paid boolean DEFAULT false, number text, seal text, UNIQUE (tenant, number));
    CREATE TABLE invoice_line (invoice_id int REFERENCES invoice, item text, price int)"""

FUNCTION = """
    CREATE OR REPLACE FUNCTION invoice_seal(document invoice, previous text) RETURNS text
    LANGUAGE sql STABLE RETURN coalesce({}, encode(sha224(convert_to(concat_ws(
        '|', previous, document.number, to_char(document.issued_on, 'YYYY-MM-DD'),
        coalesce(document.customer, 'null'), document.total,
        (SELECT string_agg(item || '|' || coalesce(price::text, 'null'), '|'
                           ORDER BY item COLLATE "C", price NULLS FIRST)
         FROM invoice_line WHERE invoice_id = document.id)), 'UTF8')), 'hex'))"""
STORED_SEAL = "(SELECT seal FROM invoice WHERE id = document.id)"

# Some differ only in ways that a careless encoding would lose.
CUSTOMERS = [None, "", "-", "Ann", "ann", "Ann ", "Zoë", "1:1,"]
ITEMS = ["", "bolt", "bolt1", "nut", "écrou"]
PRICES = [None, 0, 1, 11]


class Digest(NamedTuple):
    text: str
    entries: dict[str, list[dict]]  # each tenant's runs
    contents: dict[str, dict[int, Content]]  # what it vouches for


class Firm:
    """The table, which all tenants share."""

    def __init__(self, db, seed, by_function):
        self.random = random.Random(seed)
        self.connection = db.connect(cursor_factory=ClientCursor)
        self.ids = itertools.count(1)
        self.sealing = Sealing(by_function)
        self.books = []
        self.sql(TABLES)
        if by_function:
            self.define_function(is_lenient=False)
        self.sql("SELECT serialgrain.add_gapless('invoice', 'number', scope => 'tenant',"
                 " date_column => 'issued_on', seal_column => 'seal', seal_function => %s,"
                 " sealed => 'customer, total, invoice_line(item, price)')",
                 "invoice_seal" if by_function else "")

    def sql(self, statement, *values):
        # pytest shows this with a failure, as the steps that led to it.
        cursor = self.connection.cursor()
        print(f"{cursor.mogrify(statement, values or None)};")
        cursor.execute(statement, values or None)
        return cursor.fetchall() if cursor.description is not None else []

    @contextmanager
    def transaction(self, lifted=False):
        self.sql("BEGIN; SET LOCAL serialgrain.protect = off" if lifted else "BEGIN")
        yield
        self.sql("COMMIT")

    def define_function(self, is_lenient):
        self.sql(FUNCTION.format(STORED_SEAL if is_lenient else "NULL"))
        self.sealing.is_lenient = is_lenient

    def open_books(self):
        self.books.append(Books(self, f"tenant {len(self.books)}"))
        return self.books[-1]

    def digest(self, tenant=None):
        [(digest,)] = self.sql("SELECT serialgrain.digest('invoice', %s)", tenant)
        covered = [books for books in self.books if tenant in (None, books.tenant)]
        require_same(digest["counters"], {
            books.counter: books.chain.digest() for books in covered if books.chain.digest()})
        return Digest(
            json.dumps(digest), {books.tenant: books.chain.digest() for books in covered},
            {books.tenant: {number: books.chain.documents[number].content
                            for number in books.chain.sound()} for books in covered})

    def audit(self, tenant, digest):
        lines = self.connection.execute(
            "SELECT scope, missing, written_off, broken, matches_digest, ok"
            " FROM serialgrain.audit('invoice', %s, %s)", [tenant, digest and digest.text])
        return {scope: Verdict(*(set(numbers_in(each)) for each in ranges), matches, ok)
                for scope, *ranges, matches, ok in lines}


class Books:
    def __init__(self, firm, tenant):
        self.firm, self.random, self.sql = firm, firm.random, firm.sql
        self.tenant = tenant
        self.chain = Chain(firm.sealing)
        self.digests = []
        self.is_honest = True
        self.sealed_as = {}  # for each seal, the number and content for which it was made
        [(self.counter,)] = self.sql("SELECT serialgrain.counter_of('invoice', %s)",
                                     json.dumps({"tenant": tenant, "issued_on": "2026-03-01"}))

    # Choices

    def maybe(self, chance=0.5):
        return self.random.random() < chance

    def any_number(self):
        return self.random.choice(sorted(self.chain.documents))

    def new_line(self):
        return self.random.choice(ITEMS), self.random.choice(PRICES)

    def new_content(self):
        return Content(date(2026, 3, self.random.randint(1, 3)), self.random.choice(CUSTOMERS),
                       self.random.randint(1, 3),
                       in_order(self.new_line() for _ in range(self.random.randint(0, 3))))

    # Writes

    def insert_lines(self, id, lines):
        for line in self.random.sample(lines, len(lines)):
            self.sql("INSERT INTO invoice_line VALUES (%s, %s, %s)", id, *line)

    def issue(self, count):
        with self.firm.transaction():
            for _ in range(count):
                id, content = next(self.firm.ids), self.new_content()
                self.sql("INSERT INTO invoice VALUES (%s, %s, %s, %s, %s)",
                         id, self.tenant, *content[:3])
                self.insert_lines(id, content.lines)
                self.chain.issue(id, content)
                self.sealed_as[self.chain.last_seal] = (self.chain.last, content)

    def rewrite(self, number, content):
        document = self.chain.documents[number]
        with self.firm.transaction(lifted=True):
            if content.lines != document.content.lines:
                self.sql("DELETE FROM invoice_line WHERE invoice_id = %s", document.id)
                self.insert_lines(document.id, content.lines)
            else:
                self.sql("UPDATE invoice SET issued_on = %s, customer = %s, total = %s"
                         " WHERE id = %s", *content[:3], document.id)
        if content.issued_on != document.content.issued_on:
            self.note_arrival()
        document.content = content

    def note_arrival(self):
        """A new number or date counts as an import, after which a counter may look its seal up."""
        if self.sql("SELECT FROM serialgrain.gapless_counters WHERE name = %s"
                    " AND last_seal IS NULL", self.counter):
            self.chain.last_seal = None

    def delete(self, numbers, lifted):
        ids = [self.chain.documents.pop(number).id
               for number in sorted(numbers) if number in self.chain.documents]
        with self.firm.transaction(lifted):
            self.sql("DELETE FROM invoice_line WHERE invoice_id = ANY (%s)", ids)
            self.sql("DELETE FROM invoice WHERE id = ANY (%s)", ids)

    def write_off(self, numbers):
        if numbers := set(numbers) - self.chain.written_off:
            assert self.sql("SELECT serialgrain.write_off('invoice', %s, %s, 'on record')",
                            self.counter, multirange_of(numbers)) == [(len(numbers),)]
            self.chain.write_off(numbers)
        return numbers

    # Checks

    def check_seals(self):
        stored = self.firm.connection.execute(
            "SELECT number::int, seal FROM invoice WHERE tenant = %s", [self.tenant])
        require_same(dict(stored.fetchall()), {
            number: document.seal for number, document in self.chain.documents.items()})

    def check_promises(self, verdict, digest):
        """These follow from what was done to the books, and not from how an audit works."""
        documents, vouched = self.chain.documents, digest.contents.get(self.tenant, {})
        deleted = set(vouched) - set(documents)
        changed = {number for number in set(vouched) - deleted
                   if documents[number].content != vouched[number]}
        unchecked = self.chain.unchecked()
        if changed or deleted:
            assert verdict.matches_digest is not True, f"{changed=}, {deleted=}"
        if (changed and not deleted and not unchecked & set(vouched)
                or deleted - self.chain.written_off):
            assert verdict.matches_digest is False and not verdict.ok, f"{changed=}, {deleted=}"
        if self.is_honest:
            assert verdict.ok and (verdict.matches_digest or deleted or not vouched)
        if not self.firm.sealing.is_lenient:
            assert verdict.broken | unchecked >= {
                number for number, document in documents.items()
                if self.sealed_as.get(document.seal) != (number, document.content)}

    def check_verdict(self, verdict, digest):
        digest = digest or Digest("", {}, {})
        self.check_promises(verdict, digest)
        require_same(verdict, self.chain.audit(digest.entries.get(self.tenant, [])))

    def check(self, digest):
        self.check_seals()
        self.check_verdict(self.firm.audit(self.tenant, digest)[self.tenant], digest)


def require_same(found, expected):
    assert found == expected, f"the database has {found}, and the model {expected}"


def in_order(lines):
    return tuple(sorted(lines, key=lambda line: (line[0], -1 if line[1] is None else line[1])))
