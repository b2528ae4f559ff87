"""A database of numbered tables beside its model: how to write to both, and how to compare them.

It uses nothing but the SQL that both editions have, and PostgreSQL's own programs.
"""

import itertools
import json
import random
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date

from psycopg import ClientCursor

from harness import notices_of
from series_model import PERIODS, AuditLine, Format, Row, Series

FORMATS = [Format(*parts) for parts in itertools.product("AB", PERIODS, (1, 4))]
DEFAULT_COUNTER = "orders"


@dataclass(eq=False)
class Table:
    kind: str  # "gapless", "serial", or "default" for DEFAULT serial_next(...)
    schema: str
    name: str
    is_partitioned: bool  # by year, so that no unique index stands behind its numbers
    formats: list[Format | None]  # all that it has had, with the present one last
    scope: str = "tenant"
    day: str = "issued_on"
    number: str = "no"
    scopes: list[str] = field(default_factory=lambda: ["acme", "bolt"])
    years: list[int] = field(default_factory=lambda: [2025, 2026])
    rows: dict[int, Row] = field(default_factory=dict)
    series: Series | None = None
    named_after: str = ""  # the column whose name its series has
    is_sealed: bool = False
    lines: str | None = None  # the name of the table of its sealed lines
    item: str = "item"  # their column
    digest: str | None = None  # as of the last check

    def __str__(self):
        return f"{self.schema}.{self.name}"

    @property
    def column(self):
        return f"{self}.{self.number}"

    @property
    def format(self):
        return self.formats[-1]

    def document(self, row):
        return json.dumps({self.scope: row.scope, self.day: str(row.day)})

    def seal(self, id):
        if self.is_sealed:
            lines = [(item + 1,) for item in range(id % 3)]
            self.series.seal(self.rows[id], [id, lines] if self.lines else [id])

    def number_row(self, id):
        row = self.rows[id]
        row.format = self.format
        row.number = self.series.take(row.key)
        self.seal(id)


class Office:
    """`new_database(with_serialgrain)` makes an empty database, which `user` owns."""

    def __init__(self, seed, new_database, user):
        self.random = random.Random(seed)
        self.new_database = new_database
        self.user = user
        self.ids = itertools.count(1)
        self.db = None
        self.move_to(new_database(True))
        self.sql("CREATE SCHEMA shop")
        is_sealed = seed % 2 == 0
        self.tables = [
            self.create_table("gapless", "invoice", False, is_sealed),
            self.create_table("gapless", "receipt", True, is_sealed),
            self.create_table("serial", "ticket", self.maybe()),
            self.create_table("default", "orders", self.maybe()),
        ]

    # The database

    def move_to(self, db):
        if self.db:
            self.db.drop()
        self.db = db
        self.connection = db.connect(self.user, cursor_factory=ClientCursor)
        self.notices = notices_of(self.connection)

    def sql(self, statement, *values):
        # pytest shows this with a failure, as the steps that led to it.
        cursor = self.connection.cursor()
        print(f"{cursor.mogrify(statement, values or None)};")
        cursor.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else []

    def run(self, program, *arguments, **options):
        print("--", program, *arguments)
        result = self.db.server.run(program, "-U", self.user, *arguments, **options)
        assert "WARNING" not in (result.stderr or "")
        return result.stdout

    @contextmanager
    def transaction(self, lifted=False, ending="COMMIT"):
        self.sql("BEGIN; SET LOCAL serialgrain.protect = off" if lifted else "BEGIN")
        yield
        self.sql(ending)

    # Choices

    def maybe(self, chance=0.5):
        return self.random.random() < chance

    def new_name(self, stem):
        return f"{stem}_{next(self.ids)}"

    def tables_of(self, *kinds):
        return [table for table in self.tables if table.kind in kinds]

    def schemas(self):
        return sorted({table.schema for table in self.tables})

    def new_row(self, table, year=None):
        pick = self.random.choice
        day = date(year or pick(table.years), pick([1, 12]), pick([1, 31]))
        return Row(pick(table.scopes), day, format=table.format)

    # Tables

    def create_table(self, kind, name, is_partitioned, is_sealed=False):
        table = Table(kind, "shop", name, is_partitioned,
                      [None if kind == "default" else self.random.choice(FORMATS)],
                      is_sealed=is_sealed)
        table.series, table.named_after = Series([table.rows]), table.column
        number = f"bigint DEFAULT serial_next('{DEFAULT_COUNTER}')" if kind == "default" else "text"
        self.sql(f"CREATE TABLE {table} (id int, tenant text, issued_on date, posted boolean,"
                 f" no {number}, seal text)"
                 f" {'PARTITION BY RANGE (issued_on)' if is_partitioned else ''}")
        for year in table.years if is_partitioned else []:
            self.sql(f"CREATE TABLE {table}_{year} PARTITION OF {table} {bounds_of(year)}")
        self.sql(f"CREATE {'' if is_partitioned else 'UNIQUE'} INDEX ON {table}"
                 f" ({'no' if kind == 'default' else 'tenant, no'})")
        if is_sealed and not is_partitioned:
            table.lines = f"{name}_line"
            self.sql(f"ALTER TABLE {table} ADD PRIMARY KEY (id);"
                     f" CREATE TABLE shop.{table.lines} (id int REFERENCES {table}, item int)")
        if kind != "default":
            self.add_series(table)
        return table

    def add_series(self, table):
        more = ", condition => 'NEW.posted'" if table.kind == "gapless" else ""
        if table.is_sealed:
            lines = f", {table.lines}({table.item})" if table.lines else ""
            more += f", sealed => 'id{lines}', seal_column => 'seal'"
        self.sql(f"SELECT serialgrain.add_{table.kind}(%s, %s, %s, scope => %s, date_column => %s,"
                 f" formerly => %s{more})", str(table), table.number, table.format.template,
                 table.scope, table.day, [earlier.template for earlier in table.formats[:-1]])

    # Writes

    def insert(self, table, rows, into=None, posted=True):
        """Rows that have a number bring it along. Returns the rows by their new ids."""
        by_id = {next(self.ids): row for row in rows}
        values = [value for id, row in by_id.items()
                  for value in (id, row.scope, row.day, posted, row.text) if value is not None]
        statement = f"INSERT INTO {into or table} VALUES " + ", ".join(
            f"(%s, %s, %s, %s, {'%s' if row.text else 'DEFAULT'})" for row in rows)
        if table.lines:
            statement = (f"WITH new AS ({statement} RETURNING id)"
                         f" INSERT INTO {table.schema}.{table.lines}"
                         " SELECT id, generate_series(1, mod(id, 3)) FROM new")
        self.sql(statement, *values)
        return by_id

    def write(self, table):
        """One transaction of an application's."""
        rows = [self.new_row(table) for _ in range(self.random.randint(1, 4))]
        drafts = [id for id, row in table.rows.items() if row.number is None]
        if table.kind != "default" and self.maybe(0.3):
            expected = table.format.print(rows[0].day, table.series.next_number(rows[0].key))
            assert self.sql("SELECT serialgrain.preview(%s, %s)",
                            str(table), table.document(rows[0])) == [(expected,)]

        if table.kind == "gapless" and self.maybe(0.1):
            table.rows.update(self.insert(table, rows[:1], posted=False))
        elif drafts and self.maybe(0.3):
            self.sql(f"UPDATE {table} SET posted = true WHERE id = %s", drafts[0])
            table.number_row(drafts[0])
        elif self.maybe(0.15):
            with self.transaction(ending="ROLLBACK"):
                self.insert(table, rows)
            for row in rows if table.kind != "gapless" else []:
                table.series.take(row.key)
        else:
            for id, row in self.insert(table, rows).items():
                table.rows[id] = row
                table.number_row(id)

    # Checks

    def check_rows(self, table):
        held = self.connection.execute(
            f"SELECT id, {table.scope}, {table.number}::text, seal FROM {table} ORDER BY id"
        ).fetchall()
        numbers = [(scope if table.format else "", text) for _, scope, text, _ in held if text]
        assert len(set(numbers)) == len(numbers), f"{table} holds a number twice: {held}"
        expected = sorted((id, row.scope, row.text, row.seal) for id, row in table.rows.items())
        assert held == expected, f"{table} {differences(held, expected)}"

        # Two formats print one number differently, so the texts alone do not tell.
        counted = [(row.key, row.number) for row in table.rows.values() if row.number]
        assert len(set(counted)) == len(counted), f"{table} counts a number twice: {held}"
        assert not [notice for notice in self.notices if notice.severity == "WARNING"]

    def check_audit(self, table):
        lines = self.connection.execute("""
            SELECT scope, first, last, rows, missing, written_off, broken, ok,
                rebuilt_at IS NOT NULL,
                isempty(repeated) AND unreadable = 0 AND unnumbered = 0
                    AND (matches_digest IS NOT FALSE OR NOT isempty(broken))
            FROM serialgrain.audit(%s, digest => %s)""", [str(table), table.digest]).fetchall()
        assert all(line[-1] for line in lines), f"the audit of {table} is {lines}"
        found = sorted((AuditLine(*line[:4], *map(numbers_in, line[4:7]), *line[7:9])
                        for line in lines), key=repr)
        expected = sorted(table.series.audit(), key=repr)
        assert found == expected, f"the audit of {table} {differences(found, expected)}"
        if table.is_sealed:
            [(table.digest,)] = self.connection.execute(
                "SELECT serialgrain.digest(%s)::text", [str(table)])

    def check(self, table):
        self.check_rows(table)
        if table.kind == "gapless":
            self.check_audit(table)


def bounds_of(year):
    return f"FOR VALUES FROM ('{year}-01-01') TO ('{year + 1}-01-01')"


def numbers_in(multirange):
    return [number for part in multirange for number in range(part.lower, part.upper)]


def multirange_of(numbers):
    return "{%s}" % ",".join(f"[{number},{number}]" for number in sorted(numbers))


def differences(found, expected):
    return (f"has {[each for each in found if found.count(each) > expected.count(each)]}, and the"
            f" model {[each for each in expected if expected.count(each) > found.count(each)]}")
