"""Mutated lists go to add_gapless(sealed => ...), and are compared with a parser in Python."""

import re
from random import Random

import psycopg
import pytest
from psycopg.sql import SQL, Identifier

from harness import raises_sqlstate
from harness.seals import default_seal
from mutations import HANG_GUARD, SEEDS, mutate_text

INPUTS_A_SEED = 150
DOCUMENTED = {"22023", "42703", "42P01", "42501", "0A000"}

# The text columns of the table and of those that can be its lines. Each holds its own name.
COLUMNS = {
    ("public", "doc"): ["total", "Total", "net sum", "a,b", "f(x)", 'say "hi"', "größe", "line",
                        "select", " pad ", "sealed=total", "it's", "back\\slash", "x" * 63],
    ("public", "line"): ["item", "price", "Price", "a,b"],
    ("public", "Odd (line)"): ["item", "lines=1"],
    ("annex", "line"): ["item", "note"],
    ("annex", "part"): ["item"],
}
DOCUMENT, *LINES = COLUMNS
UNFIT = """
    ALTER TABLE doc ADD weight float;
    CREATE TABLE loose (item text);
    CREATE TABLE twice (one int REFERENCES doc, other int REFERENCES doc, item text)"""

CORPUS = [
    "total", 'total, "Total", net sum', "total, line(item, price)", 'line(Price,"a,b"),line',
    '"a,b", "f(x)", "say ""hi""", größe', 'annex.line(note), public . "line" ( ITEM )',
    '"Odd (line)"(item, lines=1), " pad "', "select,\n\tsealed=total, it's, back\\slash",
    "part(item), " + "x" * 63, "weight", "seal", "loose(item)", "twice(item)", "doc(total)",
]
PIECES = [*',,,(()).""\' \t\n\r\f\\;*%$=\x01\u00a0\U0001f9fe', '""', "()", "--", "%s", "%1$I", "U&",
          "public.", "annex.", ", total", ", item", ", line(item)", *CORPUS]

STATE = """
    SELECT (SELECT count(*) FROM pg_trigger), (SELECT count(*) FROM pg_index),
           (SELECT count(*) FROM serialgrain.series),
           (SELECT count(*) FROM serialgrain.gapless_counters)"""
ADD = "SELECT serialgrain.add_gapless('doc', 'number', sealed => %s, seal_column => 'seal')"

BLANKS = " \t\r\n"
LETTERS = r"A-Za-z_\x80-\U0010ffff"
IDENTIFIER = rf'[{BLANKS}\f]*("(?:[^"]|"")+"|[{LETTERS}][{LETTERS}0-9$]*)[{BLANKS}\f]*'


class Unfit(Exception):
    pass


def split(text):
    """At the commas that are outside quotes and parentheses."""
    parts, depth, is_quoted = [""], 0, False
    for character in text:
        is_quoted ^= character == '"'
        depth += 0 if is_quoted else (character == "(") - (character == ")")
        if character == "," and not is_quoted and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return parts


def identifiers(spelling):
    """The one or two names that SQL reads in it."""
    match = re.fullmatch(rf"{IDENTIFIER}(?:\.{IDENTIFIER})?", spelling)
    return tuple(name[1:-1].replace('""', '"') if name[0] == '"' else name.encode().lower().decode()
                 for name in (match.groups() if match else ()) if name)


def column_of(table, spelling):
    exact = () if re.search("[()]", spelling) else (spelling.strip(BLANKS),)
    for name in (exact, identifiers(spelling)):
        if len(name) == 1 and name[0] in COLUMNS[table]:
            return name[0]
    if identifiers(spelling) in [("id",), ("number",)] and table == DOCUMENT:
        return identifiers(spelling)[0]
    raise Unfit


def parse(text):
    """Returns each item as a table and its columns."""
    items = []
    for item in split(text) if text else []:
        if match := re.fullmatch(r'((?:"[^"]*"|[^"(])*)\((.*)\)\s*', item, re.DOTALL | re.ASCII):
            name = identifiers(match[1])
            tables = [table for table in LINES if name in (table, table[1:])]
            if not tables or tables[0] in dict(items):
                raise Unfit
            items.append((tables[0], [column_of(tables[0], each) for each in split(match[2])]))
        else:
            items.append((DOCUMENT, [column_of(DOCUMENT, item)]))
    named = [(table, column) for table, columns in items for column in columns]
    if len(set(named)) < len(named):
        raise Unfit
    return items


def create_table(session, table, keys, columns):
    session.execute(SQL("CREATE TABLE {} ({}, {})").format(Identifier(*table), SQL(keys), SQL(
        ", ").join(SQL("{} text DEFAULT {}").format(Identifier(name), name) for name in columns)))


@pytest.fixture
def session(db):
    connection = db.connect()
    connection.execute(f"{HANG_GUARD}; CREATE SCHEMA annex")
    create_table(connection, DOCUMENT, "id int PRIMARY KEY DEFAULT 1, number int UNIQUE, seal text",
                 COLUMNS[DOCUMENT])
    for table in LINES:
        create_table(connection, table, "parent_key int DEFAULT 1 REFERENCES doc", COLUMNS[table])
    connection.execute(UNFIT)
    return connection


def check_accepted(session, text):
    """The view gives the same list back, and a document is sealed by it."""
    items = parse(text)
    [(stored,)] = session.execute("SELECT sealed FROM serialgrain.series")
    assert parse(stored) == items

    for table in COLUMNS:
        session.execute(SQL("INSERT INTO {} DEFAULT VALUES").format(Identifier(*table)))
    session.execute("SELECT serial_gapless_now()")
    values = [[columns] if table != DOCUMENT else columns[0] if columns[0] in COLUMNS[table] else 1
              for table, columns in items]
    assert session.execute("SELECT seal FROM doc").fetchall() == [
        (default_seal("", [1, None, *values]),)]


def is_accepted(session, text):
    with session.transaction(force_rollback=True):
        try:
            session.execute(ADD, [text])
        except psycopg.Error as error:
            assert error.sqlstate in DOCUMENTED
            with pytest.raises(Unfit):
                parse(text)
            return False
        check_accepted(session, text)
    return True


@pytest.mark.parametrize("seed", SEEDS)
def test_a_list_is_sealed_as_written_or_refused(session, seed):
    random, corpus, outcomes = Random(seed), list(CORPUS), set()
    before = session.execute(STATE).fetchall()
    for _ in range(INPUTS_A_SEED):
        text = random.choice(corpus)
        for _ in range(random.choice([0, 1, 1, 1, 1, 1, 2, 4])):
            text = mutate_text(random, text, PIECES)
        print(repr(text))
        outcomes.add(accepted := is_accepted(session, text))
        corpus += [text] * accepted
        assert session.execute(STATE).fetchall() == before
    assert outcomes == {True, False}


def test_a_list_may_have_16000_bytes(session):
    text = "größe".ljust(16000 - 2)
    assert is_accepted(session, text)
    with raises_sqlstate("22023"):
        session.execute(ADD, [text + " "])


def test_a_list_may_have_200_columns(session):
    names = [f"c{number}" for number in range(101)]
    for table in ("doc", "line"):
        session.execute(f"ALTER TABLE {table} " + ", ".join(f"ADD {name} int" for name in names))
    own = ", ".join(names[:100])
    with raises_sqlstate("22023"):
        session.execute(ADD, [f"{own}, line({', '.join(names)})"])
    session.execute(ADD, [f"{own}, line({own})"])
    assert session.execute("SELECT sealed FROM serialgrain.series").fetchall() == [
        (f"{own}, public.line({own})",)]


@pytest.mark.parametrize("unit", ["a", " ", "a ", '"', '"a"', '"a" ', "a,", '",",', "a(", "a(a),",
                                  "a.", "é", "a" * 78 + ",", '"a" ' * 19 + "(a),"])
def test_long_repetitive_lists_do_not_stall_the_regular_expressions(session, unit):
    for size in (15990, 1_000_000):
        body = unit * (size // len(unit.encode()))
        for text in (body, f"{body}a", f'{body}"', f"line({body}a)", f"line({body}", f"{body}a(a)"):
            with pytest.raises(psycopg.Error) as error:
                session.execute(ADD, [text])
            assert error.value.sqlstate in ({"22023"} if size > 16000 else DOCUMENTED)
