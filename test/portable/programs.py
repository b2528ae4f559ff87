"""Seeded random programs: lists of statements, good and bad, for both editions to run.

They keep clear of the differences in test_differences.py. Mainly, an ordinary counter is only
used by a statement that is a transaction of its own, as a rollback would give its numbers back.
"""

import json
from collections.abc import Callable, Iterator
from random import Random

BIGGEST = 2**63 - 1

NAMES = ["a", "b", "c", "T-{#}", "T-{#}{@x}", "T-{#}{@y}", "U{#}{@x}", "T-{####}", "é" * 127]
SCOPES = ["", "x", "y", "a}{@b", "{", "7", "Zoë's", "z" * 245]
DATES = ["2024-02-29", "2024-12-30", "2026-01-01", "2026-04-05", "2026-04-06", "2027-01-03",
         "2026-08-09", "0001-01-01", "9999-12-31", "1911-06-01", "2100-03-01"]
NUMBER_TOKENS = ["{#}", "{###}", "{#!}", "{###!}", "{##:5..}", "{###!:501..503}", "{#:..2}",
                 "{#:003..04}", "{" + "#" * 20 + "!}"]
TOKENS = ["{YYYY}", "{yy}", "{MM}", "{DD}", "{DDD}", "{IYYY}", "{IW}", "{Q}", "{M}", "{d}", "{MON}",
          "{RM}", "{YYYY:apr}", "{YY:Apr6+1}", "{YYYY:jan01}", "{YY:feb28}", "{YYYY+543}",
          "{YY+543}", "{YYYY-1911}", "{YY-01911}", "{YYYY+0}", "{scope}", "{SCOPE:01}", "{scope:2}"]
TEXTS = ["-", "-", "/", "T", "1", "é", "{{", "}}", " ", "%s", "\\", "'", "\n", "I", "#"]
FAULTS = ["{", "}", "{}", "{X}", "{#", "{#:}", "{#:..}", "{#:0..}", "{#:3..2}", "{#!:1..10}",
          "{#!:10..}", "{#:1...2}", "{#:9223372036854775808..}", "{YYYY:feb29}", "{YY:apr0}",
          "{MM:apr}", "{YYYY:apr+2}", "{YYYY+10000}", "{MM+1}", "{scope:9}", "{scope:}", "{#}",
          "{ıw}", "{#!!}", "x" * 512]
LEVELS = ["READ COMMITTED"] * 3 + ["REPEATABLE READ"]

AUDIT_COLUMNS = """counter, scope, first, last, rows, missing, repeated, out_of_order, unreadable,
    unnumbered, ok, scopes, first_number, last_number, first_date, last_date, written_off, broken,
    matches_digest, unreadable_numbers, rebuilt_at IS NULL"""
AUDIT = f"SELECT {AUDIT_COLUMNS} FROM serialgrain.audit('%s')"
COUNTERS = [
    "SELECT name, last_issued, scope FROM serialgrain.status ORDER BY name",
    """SELECT name, scope, first, last, last_date, rebuilt_at IS NULL
       FROM serialgrain.gapless_status ORDER BY name""",
]


def literal(value: object) -> str:
    return "NULL" if value is None else "'" + str(value).replace("'", "''") + "'"


def call(function: str, *arguments: object) -> str:
    return f"{function}({', '.join(map(literal, arguments))})"


class Values(Random):
    def mostly(self, good: list, *bad: object) -> object:
        return self.choice([None, *bad]) if self.random() < 0.04 else self.choice(good)

    def name(self) -> object:
        return self.mostly(NAMES, "", "é" * 128)

    def scope(self) -> object:
        return self.mostly(SCOPES)

    def date(self) -> object:
        return self.mostly(DATES, "infinity", "10000-01-01", "0001-12-31 BC")

    def number(self) -> object:
        return self.mostly([0, 1, 2, 3, 5, 9, 10, 502, 1000], -1, BIGGEST, BIGGEST - 1)

    def count(self) -> object:
        return self.mostly([0, 1, 2, 5], -1, 10**9 + 1)

    def range(self) -> list[object]:
        return [self.mostly([1, 1, 2, 5, 500], 0, BIGGEST),
                self.mostly([6, 20, 505, 5000, BIGGEST], 1, 0)]

    def template(self, numbered: bool = True) -> str:
        pieces = [self.choice(self.choice([TOKENS, TEXTS])) for _ in range(self.randrange(5))]
        pieces += [self.choice(NUMBER_TOKENS)] * (self.random() < (0.97 if numbered else 0.3))
        pieces += [self.choice(FAULTS)] * (self.random() < 0.15)
        self.shuffle(pieces)
        return self.choice(["", "-"]).join(pieces)

    def counter(self) -> object:
        return self.mostly(["", "", self.template(numbered=False)])


def templates(v: Values) -> Iterator[str]:
    for _ in range(120):
        template, day, n = v.template(), v.date(), v.number()
        printed = call("serialgrain.format_number", template, n, day)
        # Something like what the template prints, if it prints a scope.
        plain = template.replace("{scope}", "x-1").replace("{SCOPE:01}", v.choice(["x-1", "y"]))
        similar = call("serialgrain.format_number", plain.replace("{scope:2}", "2"), n, day)
        changed = (f"overlay({similar} PLACING {literal(v.choice(['', '0', '3', '9', 'X']))} "
                   f"FROM {v.randint(1, 9)} FOR {v.randint(0, 1)})")
        yield f"SELECT {printed}"
        yield "SELECT " + call("serialgrain.counter_name", template, v.scope(), day, v.counter())
        for text in (similar, changed):
            yield f"SELECT serialgrain.parse_number({literal(template)}, {text})"


def draws(v: Values) -> Iterator[str]:
    pool = ["T-{####}", "U{#!}", "T-{##:5..7}", v.template(), v.template()]

    def document() -> list[object]:
        return [v.mostly(pool), v.scope(), v.date(), v.mostly(["", "", "", "a", "{YY}"], "{")]

    ordinary: list[Callable[[], str]] = [
        lambda: call("serial_next", v.name()),
        lambda: call("serial_next_batch", v.name(), v.count()),
        lambda: call("serial_next_between", v.name(), *v.range(), v.mostly([False, False, True])),
        lambda: call("serial_next_text", *document()),
        lambda: call("serialgrain.peek", v.name()),
        lambda: call(v.choice(["serialgrain.advance", "serialgrain.reset"]), v.name(), v.number()),
        lambda: call("serialgrain.forget", v.name()),
    ]
    transactional: list[Callable[[], str]] = [
        lambda: call("serial_gapless_next", v.name()),
        lambda: call("serial_gapless_next", v.name(), *v.range()),
        lambda: call("serial_gapless_batch", v.name(), v.count(), *v.range()),
        lambda: call("serial_gapless_text", *document()),
        lambda: call("serialgrain.gapless_advance", v.name(), v.number()),
    ]
    renames: list[Callable[[], str]] = [
        lambda: call("serialgrain.rename", v.name(), v.name()),
        lambda: v.choice([call("serialgrain.rename_scope", v.scope(), v.scope()),
                          call("serialgrain.delete_scope", v.scope())]),
    ]
    for step in range(300):
        if v.random() < 0.1:
            level = v.choice(LEVELS)
            calls = transactional + renames * (level == "READ COMMITTED")
            yield from transaction(v, level, lambda: "SELECT " + v.choice(calls)())
        else:
            yield "SELECT " + v.choice(ordinary + transactional + renames)()
        if step % 20 == 19:
            yield from COUNTERS


def transaction(v: Values, level: str, statement: Callable[[], str]) -> Iterator[str]:
    yield f"BEGIN ISOLATION LEVEL {level}"
    yield "SAVEPOINT s"
    for _ in range(v.randint(1, 6)):
        yield v.choice(["SAVEPOINT s", "ROLLBACK TO s"]) if v.random() < 0.2 else statement()
    yield v.choice(["COMMIT", "COMMIT", "COMMIT", "ROLLBACK"])


def declaration(v: Values, table: str, column: str) -> Iterator[str]:
    """Sets a column up, in one call or as a dump of a hand-written trigger does. Some are wrong."""
    scopes = v.choice([[], ["tenant"], ["tenant"], ["tenant", "kind"], ["amount", "state"],
                       ["code", "part"], ["mail"]])
    date = v.mostly(["day", "day", "instant"], "tenant", "missing")
    template = v.mostly(["{#}", "{#:3..}"] if column == "no" else
                        ["I-{##}", "I-{YYYY}-{##}", "{scope}/{YY:apr}/{#:..30}"], "{X}", "{##}")
    counter = v.mostly(["", "", "", "c", "c{YYYY}"], "{MM}") or ""
    own_template = column == "number" and v.random() < 0.2
    in_date_order = v.random() < 0.2
    condition = v.choice(["", "NEW.posted", "NEW.posted", "NEW.posted AND NEW.tenant <> 'c'"])
    # Only the extension refuses a bad hand-written trigger before the commit.
    is_sound = (date in ("day", "instant") and counter != "{MM}" and template not in (None, "{X}")
                and (scopes or "{scope}" not in str(template)))
    yield f"DROP INDEX IF EXISTS {table}_{column}"
    if v.random() < 0.6 or not is_sound:
        yield (f"CREATE {'UNIQUE' * (table == 'plain')} INDEX {table}_{column} "
               f"ON {table} ({', '.join([*scopes, column])})")
        yield "SELECT " + call(
            "serialgrain.add_gapless", table, column, template, ", ".join(scopes), date or "",
            condition, counter, "form" * own_template, v.choice(["", "", "shared"]),
            v.random() < 0.6, in_date_order, "{}", True, v.choice(["rows", "counters"]))
        return

    options = [f"{key}={scope}" for key, scope in zip(["scope", "scope2"], scopes)]
    options += [f" DATE = {date}"] * bool(date) + [f"counter={counter}"] * bool(counter)
    options += ["template=form"] * own_template + ["order=date"] * in_date_order
    options += v.choices(["stamp=writer", "zone=CET"], k=v.randrange(2))
    events = v.choice(["INSERT OR UPDATE"] * 4 + ["INSERT", "INSERT OR UPDATE OF posted"]
                      + ["UPDATE"] * (table == "plain"))
    if events == "UPDATE":
        condition = "NEW.posted AND NOT OLD.posted"
    yield "SET check_function_bodies = off"
    yield (f"CREATE TRIGGER fill_{column} AFTER {events} ON {table} FOR EACH ROW "
           f"{f'WHEN ({condition}) ' * bool(condition)}EXECUTE FUNCTION "
           + call("serial_gapless", column, template or "", *options))
    yield "RESET check_function_bodies"


def tables(v: Values) -> Iterator[str]:
    columns = """(id int, part int, tenant text, kind text, amount numeric, code char(3),
                  mail citext, state state, day date, instant timestamptz, form text,
                  posted boolean, number label, no smallint)"""
    ids = iter(range(1, 1000))
    yield f"""
        CREATE EXTENSION citext;
        CREATE TYPE state AS ENUM ('open', 'paid');
        CREATE DOMAIN label AS varchar(20) DEFAULT NULL;
        CREATE TABLE plain {columns};
        CREATE TABLE parted {columns} PARTITION BY LIST (part);
        CREATE TABLE part_0 PARTITION OF parted FOR VALUES IN (0);
        CREATE TABLE part_1 PARTITION OF parted FOR VALUES IN (1);
        GRANT SELECT, INSERT, UPDATE, DELETE ON plain, parted TO app;
        GRANT SELECT, INSERT, UPDATE (number, no) ON plain, parted TO other"""

    def values() -> dict[str, object]:
        return {
            "part": v.randrange(2), "tenant": v.mostly(["a", "a", "b", "c"], "{"),
            "kind": v.choice(["", "credit}"]), "amount": v.choice(["1.50", "1.5", "2"]),
            "code": v.choice(["a", "a "]), "mail": v.choice(["Ann", "ann"]),
            "state": v.choice(["open", "paid"]), "day": v.mostly(DATES[2:6], "infinity"),
            "instant": v.choice(["2026-12-31 22:30Z", "2026-12-31 23:30Z", "2026-03-31 22:30Z"]),
            "form": v.mostly(["F{#}", "G-{YYYY}-{###}"], "{"), "posted": v.random() < 0.7,
        }

    def write(table: str) -> str:
        rows = f"WHERE id % 5 = {v.randrange(5)} AND id > {v.randrange(20)}"
        column, value = v.choice(list(values().items()))
        new = ", ".join(call("", next(ids), *values().values()) for _ in range(v.randint(1, 3)))
        return v.choices(*zip(
            (f"INSERT INTO {table} VALUES {new}", 12),
            (f"UPDATE {table} SET {column} = {literal(value)} {rows}", 4),
            (f"UPDATE {table} SET posted = NOT posted {rows}", 3),
            (f"UPDATE {table} SET part = 1 - part {rows} AND number IS NULL", 2),
            (f"UPDATE {table} SET number = NULL, no = NULL {rows}", 2),
            (f"UPDATE {table} SET number = 'I-40', no = 40 {rows} AND id % 2 = 0", 0.5),
            (f"DELETE FROM {table} {rows}", 1.5),
            (f"TRUNCATE {table}", 0.3),
            ("SELECT serial_gapless_now()", 1.5),
            (f"SET CONSTRAINTS ALL {v.choice(['IMMEDIATE', 'IMMEDIATE', 'DEFERRED'])}", 1.5),
            (f"SELECT id, number, no FROM {table} ORDER BY id", 1),
            (f"SET serialgrain.time_zone = {literal(v.choice(['UTC', 'CET', '-3']))}", 1),
            (f"SET serialgrain.protect = {v.choice(['on', 'on', 'off'])}", 0.7),
        ))[0]

    for _ in range(4):
        table, column = v.choice(["plain", "parted"]), v.choice(["number", "number", "no"])
        yield "SELECT " + call("serialgrain.drop_gapless", table, column)
        yield from declaration(v, table, column)
        for _ in range(10):
            yield f"SET ROLE {v.choice(['owner', 'owner', 'app', 'app', 'other'])}"
            yield from transaction(v, v.choice(LEVELS), lambda: write(table))
        yield "SET ROLE owner"
        yield f"SELECT id, number, no FROM {table} ORDER BY id"
        yield from COUNTERS
        yield from (AUDIT % table, f"SELECT serialgrain.catch_up('{table}')", AUDIT % table)


def series(v: Values) -> Iterator[str]:
    """The life of numbered tables: chores that part them from their counters, and the cures."""
    kinds = {"bill": "gapless", "credit": "gapless", "ticket": "serial"}
    forms = ["I-{###}", "N{#}", "I-{YYYY}-{##}", "{YY}/{MM}/{scope}/{#}", "R{YY:apr}-{#:3..}",
             "{RM}.{IYYY}.{##}"]
    texts = ["I-007", "I-7", "I-0007", "N4", "N0", "I-2026-05", "I-2025-09", "i-001", "R25-6",
             "26/04/a/8", "25/13/a/1", "IV.2026.11", ""]
    ids = iter(range(1, 10_000))
    for table in kinds:
        yield f"""CREATE TABLE {table} (id int, tenant text, book int, day date, number text,
                                        UNIQUE (tenant, book, number))"""

    def row() -> dict[str, object]:
        return {"tenant": v.choice("aab"), "book": v.choice([1, 1, 2]), "day": v.choice(DATES[2:6])}

    def insert(table: str, *number: object) -> str:
        return f"INSERT INTO {table} VALUES " + call("", next(ids), *row().values(), *number)

    def options() -> str:
        chosen = [f"formerly => ARRAY[{literal(v.choice(forms))}]", "ignore_unreadable => true",
                  "ignore_unreadable => true", f"series => {literal(v.choice(['shared', '']))}",
                  f"continue_from => {literal(v.choice(['rows', 'counters']))}"]
        return "".join(f", {each}" for each in sorted(set(v.sample(chosen, v.randrange(4)))))

    def add(table: str) -> str:
        return (f"SELECT serialgrain.add_{kinds[table]}('{table}', 'number', "
                f"{literal(v.choice(forms))}, 'tenant, book', 'day'{options()})")

    def lifted(statement: str) -> str:
        return f"SET LOCAL serialgrain.protect = off; {statement}"

    def chore(table: str) -> str:
        document = json.dumps({**row(), **v.choice([{}] * 9 + [{"book": "x"}, {"day": None}])})
        rows = f"WHERE id % 4 = {v.randrange(4)}"
        old, new = v.sample(["a", "b", "c", "1"], 2)
        relation = v.choice([table, table, None])
        return v.choices(*zip(
            (insert(table), 14),
            (lifted(insert(table, v.choice(texts))), 3),
            (lifted(f"DELETE FROM {table} {rows}"), 1),
            (lifted(f"UPDATE {table} SET number = NULL, book = 2 {rows}"), 1.5),
            (lifted(f"UPDATE {table} SET day = day + 300 {rows}"), 0.5),
            (lifted(f"TRUNCATE {table}; SELECT serialgrain.restart('{table}')"), 0.3),
            ("DELETE FROM serialgrain.gapless_counters; DELETE FROM serialgrain.counters", 1),
            ("UPDATE serialgrain.gapless_counters SET last = last - 1 WHERE last > first", 1),
            (f"SELECT serialgrain.alter_{kinds[table]}('{table}', 'number', "
             f"{literal(v.choice(forms + [None]))}{options()})", 1.5),
            (f"SELECT serialgrain.drop_{kinds[table]}('{table}', 'number'); {add(table)}", 0.7),
            ("SELECT " + call("serialgrain.preview", table, document), 2),
            ("SELECT " + call("serialgrain.counter_of", table, document), 1),
            ("SELECT " + call("serialgrain.start_at", table, document, v.randint(1, 9)), 1.5),
            ("SELECT " + call("serialgrain.rename_scope", old, new, relation), 0.7),
            ("SELECT " + call("serialgrain.delete_scope", old, relation), 0.7),
            (f"SELECT serialgrain.catch_up('{table}')", 0.5),
            (AUDIT % table, 1.5),
        ))[0]

    for table in kinds:
        yield from (insert(table, v.choice(texts)), add(table), f"DELETE FROM {table}", add(table))
    for _ in range(120):
        yield chore(v.choice(list(kinds)))
        yield from COUNTERS
    for table in kinds:
        yield f"SELECT id, number FROM {table} ORDER BY id"
    yield "SELECT * FROM serialgrain.series ORDER BY relation::text"
