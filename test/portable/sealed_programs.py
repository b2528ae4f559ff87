"""Seeded random programs with seals, lines, digests and write-offs. See programs.py."""

import json
from collections.abc import Iterator

from programs import AUDIT_COLUMNS, Values, call, literal, transaction

VALUES = {
    "text": ["", "-,", "é€😀", "a\\b'\"\n", " x "], "varchar(9)": ["", "a "], "char(4)": ["", " a"],
    "name": ["Zoë"], "smallint": [0, -32768], "integer": [7], "bigint": [-2**63],
    "numeric": ["0.00", "-1.500", "1e30", "NaN", "-Infinity", "100"], "numeric(9, 3)": ["1.5"],
    "boolean": [True, False], "uuid": ["A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"],
    "date": ["2026-03-01", "0044-03-15 BC", "infinity", "12345-01-01"],
    "timestamp": ["2026-03-01 12:00:00.5", "0044-03-15 01:02 BC", "-infinity"],
    "timestamptz": ["2026-03-01 00:00:00.000001+05:30", "0044-03-15 01:02Z BC", "infinity",
                    "1880-01-01 00:00Z"],
    "bytea": ["", "\\x005cff"], "mood": ["über", "so so"],
    "jsonb": ['"text"', "null", '{"b": [1.50, "é\\n"], "a": {}}', "1e2"],
    "price": ["2.50"], "instant": ["2026-07-01 12:00Z"], "temper": ["über"], "flag": [True],
}
SETTINGS = {
    "DateStyle": ["ISO", "German, DMY", "SQL, MDY", "Postgres"],
    "TimeZone": ["UTC", "Asia/Kathmandu", "America/St_Johns"], "bytea_output": ["hex", "escape"],
    "extra_float_digits": [-9, 3], "quote_all_identifiers": ["on", "off"],
    "search_path": ["public", "pg_catalog"],
    "IntervalStyle": ["iso_8601", "postgres"], "enable_indexscan": ["on", "off"],
}


def types(v: Values) -> Iterator[str]:
    """Every type that the default seal takes, in documents and in lines, under any settings."""
    names = [f"c{place}" for place in range(len(VALUES))]
    columns = ", ".join(f"{name} {kind}" for name, kind in zip(names, VALUES))
    shuffled = ", ".join(v.sample(names, len(names)))
    yield f"""
        CREATE TYPE mood AS ENUM ('über', 'so so'); CREATE DOMAIN temper AS mood;
        CREATE DOMAIN price AS numeric(6, 2); CREATE DOMAIN instant AS timestamptz;
        CREATE DOMAIN flag AS boolean;
        CREATE TABLE paper (id int PRIMARY KEY, {columns}, number text UNIQUE, seal text);
        CREATE TABLE item (id int REFERENCES paper, {columns})"""
    yield f"""SELECT serialgrain.add_gapless('paper', 'number', 'Nº{{#}}', seal_column => 'seal',
                                             sealed => '{shuffled}, item({shuffled})')"""

    def value(kind: str) -> str:
        if v.random() < 0.15:
            return "NULL"
        return "E" + literal(v.choice(VALUES[kind])).replace("\\", "\\\\")

    def settings() -> str:
        return "; ".join(f"SET {name} = {literal(v.choice(each))}"
                         for name, each in SETTINGS.items())

    for paper in range(12):
        yield settings()
        yield f"SET standard_conforming_strings = {v.choice(['on', 'off'])}"
        yield "; ".join(
            f"INSERT INTO public.{table} VALUES ({paper}, {', '.join(map(value, VALUES))})"
            for table in ["paper"] + ["item"] * v.randrange(4))
        yield settings()
        for name, kind in v.sample(list(zip(names, VALUES)), 4):
            yield (f"UPDATE public.{v.choice(['paper', 'item'])} "
                   f"SET {name} = {value(kind)} WHERE id = {paper}")
        yield f"SELECT number, seal FROM public.paper WHERE id = {paper}"
        yield "SELECT rows, broken, ok FROM serialgrain.audit('public.paper')"


def books(v: Values) -> Iterator[str]:
    """The life of a sealed table: honest work, mishaps, and an owner who tampers."""
    ids = [0]
    is_parted = v.random() < 0.3
    yield f"""
        CREATE TABLE sale (id int, firm text, day date, posted boolean, total numeric, note text,
                           number text, seal text, PRIMARY KEY (firm, id), UNIQUE (firm, number))
            {"PARTITION BY LIST (firm); CREATE TABLE sales PARTITION OF sale DEFAULT" * is_parted};
        CREATE TABLE line (firm text, sale int, price numeric, note text,
                           FOREIGN KEY (firm, sale) REFERENCES sale ON DELETE CASCADE);
        CREATE TABLE kept AS SELECT NULL::jsonb AS digest;
        CREATE FUNCTION chained(document sale, previous text) RETURNS text
            RETURN md5(previous || document.number || trim_scale(document.total));
        GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON sale, line, kept TO app"""
    # Only the owner's own session may audit a seal function, so this one has definers for that.
    yield """CREATE FUNCTION as_owner(query text) RETURNS SETOF text SECURITY DEFINER
                  LANGUAGE plpgsql AS $$ BEGIN RETURN QUERY EXECUTE
                      format('SELECT r::text FROM (%s) AS r', query); END $$;
              CREATE FUNCTION own_digest() RETURNS jsonb SECURITY DEFINER
                  RETURN serialgrain.digest('sale');
              SELECT serialgrain.add_gapless('sale', 'number', 'S-{YYYY}-{##}', 'firm', 'day',
                                             'NEW.posted')"""
    sealing = v.choice([", seal_column => 'seal'"] * 3
                       + [", seal_column => 'seal', seal_function => 'chained'"] * 2 + [""])

    def as_owner(query: str) -> str:
        return "SET LOCAL ROLE app; SELECT " + call("as_owner", query)

    alter = as_owner("SELECT serialgrain.alter_gapless('sale', 'number',"
                     f" sealed => 'total, line(price)'{sealing})")

    def some(column: str = "id") -> str:
        return f"WHERE {column} = {v.randint(max(ids[-1] - 6, 0), ids[-1])}"

    def audit() -> str:
        scope = literal(v.choice([None, None, *"abc"]))
        return as_owner(
            f"SELECT {AUDIT_COLUMNS} FROM kept, serialgrain.audit('sale', {scope}, digest)")

    def insert() -> str:
        ids.append(ids[-1] + 1)
        firm, day = v.choice("aab"), v.choice(["2026-03-01"] * 5 + ["2027-01-01"])
        return (f"INSERT INTO sale VALUES {call('', ids[-1], firm, day, v.random() < 0.7, 5)}"
                + f"; INSERT INTO line VALUES {call('', firm, ids[-1], v.randrange(3))}"
                * v.randrange(3))

    def write() -> str:
        return v.choices(*zip(
            (insert(), 12),
            (f"UPDATE sale SET posted = true {some()}", 3),
            (f"UPDATE sale SET total = {v.choice(['5.0', '6'])} {some()}", 1.5),
            (f"UPDATE sale SET note = 'paid', number = NULL, seal = NULL {some()}", 1),
            (f"UPDATE sale SET seal = 'mine' {some()}", 0.5),
            (f"INSERT INTO line SELECT firm, id, 9 FROM sale {some()}", 1),
            (f"UPDATE line SET {v.choice(['price = 1.0', 'note = 1', 'sale = NULL'])} "
             + some("sale"), 2),
            (f"DELETE FROM line {some('sale')}", 1),
            (f"DELETE FROM sale {some()}", 2),
            (f"TRUNCATE {v.choice(['line', 'sale, line'])}", 0.3),
            ("SELECT serial_gapless_now()", 1),
        ))[0]

    def chore() -> str:
        document = json.dumps({"firm": v.choice("aab"), "day": "2026-03-01"})
        counter = call("serialgrain.counter_of", "sale", document)
        low = v.randint(1, 2 + len(ids) // 8)
        numbers = f"{{[{low},{low + v.randrange(3)}]}}"
        lift = "SET LOCAL serialgrain.protect = off; "
        return v.choices(*zip(
            (f"SELECT serialgrain.write_off('sale', {counter}, '{numbers}', 'void')", 4),
            (as_owner("SELECT serialgrain.write_off('sale', counter, missing, 'lost')"
                      " FROM serialgrain.audit('sale')"), 1),
            (f"DELETE FROM sale WHERE number LIKE '%-0{low}'", 3),
            ("SET LOCAL ROLE app; UPDATE kept SET digest = own_digest() RETURNING digest", 3),
            (lift + write(), 3),
            (lift + f"UPDATE sale SET number = NULL, day = day + 365 {some()}", 0.5),
            (lift + f"UPDATE sale SET number = 'S-2026-{low + 9}', posted = true {some()}", 0.5),
            (alter, 2),
            ("DELETE FROM serialgrain.gapless_counters", 1.5),
            ("SELECT serialgrain.catch_up('sale')", 1),
            ("SELECT " + call("serialgrain.start_at", "sale", document, low + 2), 1),
            ("SELECT " + call("serialgrain.preview", "sale", document), 1),
            ("SELECT " + call("serialgrain.rename_scope", *v.sample("abc", 2),
                              v.choice(["sale", None])), 0.5),
            ("SELECT " + call("serialgrain.delete_scope", v.choice("abc"),
                              v.choice(["sale", None])), 0.5),
        ))[0]

    yield from (insert(), insert(), alter)
    for _ in range(25):
        yield f"SET ROLE {v.choice(['owner', 'app'])}"
        yield from (write(), write())
        yield from transaction(v, "READ COMMITTED", write)
        yield from ("SET ROLE owner", chore(), chore(), audit())
        yield "SELECT id, number, seal FROM sale ORDER BY id"
        yield "SELECT name, first, last, last_seal FROM serialgrain.gapless_counters ORDER BY 1"
        yield """SELECT counter, numbers, written_by, sealed_numbers, seals
                 FROM serialgrain.write_offs ORDER BY 1, 2, 4"""
