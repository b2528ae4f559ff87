"""The default seal is a stored format. These tests compute it from the definition in the manual,
and share no code with the extension or with the script that checks an export."""

import re
import sys
from hashlib import sha256

import pytest

from harness import CHECKOUT, code_block_with, code_blocks, raises_sqlstate, run

PAGE = "docs/seals.md"
EXAMPLE = CHECKOUT / "examples/seals"

# For each type, values as they are written and the text that is sealed.
TEXTS = {
    "text": [("", ""), ("-", "-"), ("-,", "-,"), ("1:a,", "1:a,"), (" a ", " a "),
             ("\"\\\n\t'", "\"\\\n\t'"), ("é€😀", "é€😀"), ("e\u0301\u2028", "e\u0301\u2028"),
             ("1.50", "1.50"), ("long" * 5000, "long" * 5000)],
    "varchar(5)": [("a  ", "a  ")],
    "char(5)": [(" a", " a"), ("", ""), ("a\t", "a\t")],
    "name": [("Ab ", "Ab ")],
    "citext": [("MiXed", "MiXed")],
    "mood": [("so so", "so so")],
    "smallint": [("-32768", "-32768"), ("+007", "7")],
    "integer": [("0", "0"), ("100", "100"), ("2147483647", "2147483647")],
    "bigint": [("-9223372036854775808", "-9223372036854775808")],
    "numeric": [("10.500", "10.5"), ("100.00", "100"), ("-0.00", "0"), ("-.5", "-0.5"),
                ("1e30", "1" + "0" * 30), ("1e-30", "0." + "0" * 29 + "1"),
                ("12345678901234567890.1234567890123", "12345678901234567890.1234567890123"),
                ("nan", "NaN"), ("inf", "Infinity"), ("-inf", "-Infinity")],
    "numeric(8, 3)": [("2", "2")],
    "amount": [("1.10", "1.1")],
    "boolean": [("yes", "true"), ("0", "false")],
    "uuid": [("{A0EEBC999C0B4EF8BB6D6BB9BD380A11}", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")],
    "bytea": [("", "\\x"), ("\\x00FF41", "\\x00ff41")],
    "date": [("2026-03-01", "2026-03-01"), ("0001-01-01", "0001-01-01"),
             ("0044-03-15 BC", "0044-03-15 BC"), ("12026-03-01", "12026-03-01"),
             ("infinity", "infinity"), ("-infinity", "-infinity")],
    "timestamp": [("2026-03-01 12:00", "2026-03-01T12:00:00"),
                  ("2026-03-01 12:00:00.500", "2026-03-01T12:00:00.5"),
                  ("1999-12-31 23:59:59.999999", "1999-12-31T23:59:59.999999"),
                  ("0044-03-15 12:00 BC", "0044-03-15T12:00:00 BC"), ("infinity", "infinity")],
    "timestamptz": [("2026-03-01 00:00:00.5+05:45", "2026-02-28T18:15:00.5+00:00"),
                    ("1800-01-01 00:00+00", "1800-01-01T00:00:00+00:00"),
                    ("0044-03-15 12:00+00 BC", "0044-03-15T12:00:00+00:00 BC"),
                    ("-infinity", "-infinity")],
    "jsonb": [('{"bb":1.50,"c":[1e2,null],"a":"\\u00e9\\n"}',
               '{"a": "é\\n", "c": [100, null], "bb": 1.50}'),
              ("null", "null"), ('"a"', '"a"'), ("[]", "[]")],
}

HOSTILE = """
    SET TimeZone = 'Asia/Kathmandu'; SET DateStyle = 'German, DMY'; SET bytea_output = escape;
    SET extra_float_digits = -15; SET IntervalStyle = sql_standard; SET search_path = '';
    SET quote_all_identifiers = on; SET serialgrain.time_zone = 'America/Lima'"""


def field(text):
    if text is None:
        return b"-,"
    data = text if isinstance(text, bytes) else text.encode()
    return str(len(data)).encode() + b":" + data + b","


def chain(contents):
    seals = [""]
    for content in contents:
        seals.append(sha256(seals[-1].encode() + sha256(content).digest()).hexdigest())
    return seals[1:]


def seals_in(db, table="document"):
    return [seal for seal, in db.sql(f"SELECT seal FROM {table} ORDER BY number")]


def create_documents(db, columns, sealed, arguments=""):
    db.sql(f"CREATE TABLE document (number bigint UNIQUE, seal text, {columns})")
    seal_documents(db, sealed, arguments)


def seal_documents(db, sealed, arguments=""):
    db.sql(f"""SELECT serialgrain.add_gapless('document', 'number', sealed => '{sealed}',
                                              seal_column => 'seal' {arguments})""")


def check_export(export, *arguments):
    result = run(sys.executable, "-I", "-S", EXAMPLE / "check_export.py", *arguments, input=export,
                 check=False)
    return result.returncode, result.stdout + result.stderr


COLUMNS = {type_name: f"c{place}" for place, type_name in enumerate(TEXTS)}
VALUES = [(type_name, *pair) for type_name, pairs in TEXTS.items() for pair in pairs]


def write_every_value(db, settings):
    """A document for each value, whose other columns are NULL."""
    db.sql("CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('so so');"
           "CREATE DOMAIN amount AS numeric(6, 2)")
    create_documents(db, ", ".join(f"{name} {kind}" for kind, name in COLUMNS.items()),
                     ", ".join(COLUMNS.values()))
    with db.connect() as session:
        session.execute(settings)
        for type_name, written, _ in VALUES:
            session.execute(f"INSERT INTO public.document ({COLUMNS[type_name]}) VALUES (%s)",
                            [written])


def seals_of_every_value():
    return chain(field(str(number)) + field(None)
                 + b"".join(field(text if other == type_name else None) for other in TEXTS)
                 for number, (type_name, _, text) in enumerate(VALUES, 1))


@pytest.mark.parametrize("writer, auditor", [("", HOSTILE), (HOSTILE, "")],
                         ids=["hostile auditor", "hostile writer"])
def test_every_type_is_sealed_as_defined_whatever_the_settings(db, writer, auditor):
    write_every_value(db, writer)

    for value, seal, expected in zip(VALUES, seals_in(db), seals_of_every_value(), strict=True):
        assert seal == expected, value
    assert seal == "744e329152c8866693cfcd873237908a959e3615e2aa09719ab4c344e8b2a538"
    assert db.value(f"{auditor}; SELECT ok FROM serialgrain.audit('public.document')")


def test_the_script_reads_every_type(db):
    write_every_value(db, "")
    columns = ", ".join(f"{name}::text" if kind in ("jsonb", "char(5)") else name
                        for kind, name in COLUMNS.items())
    export = db.sql(f"""SELECT jsonb_build_array(seal, number, NULL, {columns})::text
                        FROM document ORDER BY number""")

    assert check_export("".join(f"{line}\n" for line, in export)) == (
        0, f"documents: {len(VALUES)}, last seal: {seals_of_every_value()[-1]}\n")


@pytest.mark.parametrize("type_name", ["float8", "money", "interval", "time", "json", "text[]"])
def test_a_type_that_the_manual_does_not_list_is_refused(db, type_name):
    with raises_sqlstate("0A000"):
        create_documents(db, f"value {type_name}", "value")


def test_null_empty_and_shifted_texts_differ_and_columns_go_in_the_order_of_the_list(db):
    create_documents(db, "b text, a text", "a, b")
    db.sql("""INSERT INTO document (a, b)
              VALUES (NULL, ''), ('', NULL), ('xy', ''), ('x', 'y'), ('-', NULL)""")

    assert seals_in(db) == chain([b"1:1,-,-,0:,", b"1:2,-,0:,-,", b"1:3,-,2:xy,0:,",
                                  b"1:4,-,1:x,1:y,", b"1:5,-,1:-,-,"])


@pytest.mark.parametrize("type_name, text", [
    ("date", b"10:2026-03-01,"), ("timestamp", b"19:2026-03-01T00:30:00,"),
    ("timestamptz", b"25:2026-02-28T15:30:00+00:00,")])
def test_the_date_is_the_whole_value_of_its_column(db, type_name, text):
    zone = ", time_zone => 'Asia/Tokyo'" if type_name == "timestamptz" else ""
    create_documents(db, f"day {type_name}", "", f", date_column => 'day' {zone}")
    db.sql(f"{HOSTILE}; INSERT INTO public.document (day) VALUES ('2026-03-01 00:30+09')")

    assert seals_in(db) == chain([b"1:1," + text])


def test_lines_are_sorted_by_their_bytes_and_keep_their_place_in_the_list(db):
    # Some servers are built without ICU, and then have no collation that is sure to differ.
    has_icu = db.value("SELECT count(*) FROM pg_collation WHERE collname = 'und-x-icu'")
    collation = "und-x-icu" if has_icu else "default"
    db.sql(f"""
        CREATE TABLE document (number bigint UNIQUE, seal text, id int PRIMARY KEY, note text);
        CREATE TABLE line (id int REFERENCES document, price int, item text COLLATE "{collation}");
        CREATE TABLE tax (id int REFERENCES document, rate int)""")
    seal_documents(db, "line(item, price), note, tax(rate)")
    lines = ["'b', 1", "'é', 1", "'zz', 1", "'B', 9", "'B', 10", "'ten bytes.', 1", "'b', 1",
             "NULL, NULL"]
    for key, written in enumerate([lines, reversed(lines), [], ["NULL, NULL"]]):
        db.sql(f"INSERT INTO document (id, note) VALUES ({key}, 'n');" + "".join(
            f"INSERT INTO line (id, item, price) VALUES ({key}, {line});" for line in written))

    in_order = field("-,-,10:ten bytes.,1:1,1:B,1:9,1:B,2:10,1:b,1:1,1:b,1:1,2:zz,1:1,2:é,1:1,")
    assert seals_in(db) == chain([
        b"1:1,-," + in_order + b"1:n,0:,", b"1:2,-," + in_order + b"1:n,0:,",
        b"1:3,-,0:,1:n,0:,", b"1:4,-,4:-,-,,1:n,0:,"])


@pytest.fixture
def win1252_db(db):
    """In this encoding € is one byte that sorts before é, and in UTF-8 three that sort after."""
    other = db.server.create_database(
        f"{db.name}_win1252", options="ENCODING 'WIN1252' TEMPLATE template0")
    yield other
    other.drop()


def test_text_is_measured_and_sorted_in_utf8_whatever_the_databases_encoding(win1252_db):
    db = win1252_db
    db.sql("""
        CREATE TYPE mood AS ENUM ('über');
        CREATE TABLE document (number text UNIQUE, seal text, id int PRIMARY KEY, m mood, j jsonb);
        CREATE TABLE line (id int REFERENCES document, item text)""")
    seal_documents(db, "m, j, line(item)", ", template => 'Nº{#}'")
    db.sql("""INSERT INTO document (id, m, j) VALUES (1, 'über', '["ñ"]');
              INSERT INTO line VALUES (1, '€'), (1, 'éa')""")

    assert seals_in(db) == chain(['4:Nº1,-,5:über,6:["ñ"],12:3:éa,3:€,,'.encode()])
    assert db.value("SELECT ok FROM serialgrain.audit('document')")


@pytest.fixture
def invoices(db):
    """The tables of the manual, with eleven more invoices for 2026, and one of another tenant."""
    db.sql(code_blocks(PAGE, "Seal a table")[0])
    db.sql("""
        INSERT INTO invoice SELECT n, 'acme', '2026-04-01', n * 1.50 FROM generate_series(4, 14) n;
        INSERT INTO invoice VALUES (15, 'beta', '2026-04-01', 1);
        INSERT INTO line SELECT n, 'Zoë "' || n, n FROM generate_series(4, 12) AS n""")
    return db


def export(db):
    return db.server.run(
        "psql", "-XqAt", "-v", "tenant=acme", "-v", "year=2026", "-f", EXAMPLE / "export.sql",
        db.name, environment={"PGCLIENTENCODING": "LATIN1", "PGDATESTYLE": "German"}).stdout


def last_seal_in_digest(db):
    counters = db.value("SELECT serialgrain.digest('invoice', 'acme')")["counters"]
    [runs] = [runs for name, runs in counters.items() if "2026" in name]
    return runs[-1]["seal"]


def test_the_manuals_vector(invoices):
    content, seal = code_block_with(PAGE, "6:2026-1,", "text").split()

    assert chain([content.encode()]) == [seal]
    assert invoices.value("SELECT seal FROM invoice WHERE id = 3") == seal


def test_the_script_passes_a_good_export_and_prints_the_digests_seal(invoices):
    assert check_export(export(invoices)) == (
        0, f"documents: 12, last seal: {last_seal_in_digest(invoices)}\n")


def test_the_script_names_what_was_tampered_with(invoices):
    invoices.sql("""
        SET serialgrain.protect = off;
        UPDATE invoice SET total = total + 0.01 WHERE number = '2026-2';
        UPDATE line SET price = 0 WHERE item = 'nut';
        DELETE FROM invoice WHERE number = '2026-4';
        DELETE FROM line WHERE invoice_id = 9;
        UPDATE invoice SET issued_on = '2026-04-02' WHERE number = '2026-9';
        INSERT INTO line VALUES (14, NULL, NULL)""")

    status, output = check_export(export(invoices))

    assert status == 1
    assert re.findall(r"broken: 2026-(\d+)", output) == ["1", "2", "5", "7", "9", "12"]
    assert "last seal" not in output


def test_the_script_goes_on_from_the_seal_that_a_write_off_kept(invoices):
    invoices.sql("""
        SELECT serialgrain.write_off('invoice', counter, '{[1,3]}', 'archived')
        FROM serialgrain.audit('invoice', 'acme') WHERE first_number = '2026-1';
        DELETE FROM invoice WHERE id IN (3, 4, 5)""")
    [kept] = invoices.value("SELECT seals FROM serialgrain.write_offs")

    assert check_export(export(invoices)) == (1, "broken: 2026-4\n")
    assert check_export(export(invoices), kept) == (
        0, f"documents: 9, last seal: {last_seal_in_digest(invoices)}\n")


def test_the_script_does_not_pass_an_empty_export():
    assert check_export("") == (1, "the export is empty\n")


@pytest.mark.parametrize("last_block", range(4), ids=["holes", "void", "archive", "erase"])
def test_each_write_off_of_the_manual_leaves_the_audit_ok(invoices, last_block):
    invoices.sql("""
        CREATE TABLE kept AS SELECT serialgrain.digest('invoice');
        SELECT serialgrain.start_at('invoice', '{"tenant": "acme", "issued_on": "2027-01-01"}', 9)
        """)
    all_ok = "SELECT bool_and(ok) FROM serialgrain.audit('invoice', digest => (TABLE kept))"
    assert not invoices.value(all_ok)

    for block in code_blocks(PAGE, "Write-offs")[:last_block + 1]:
        invoices.sql(block.replace("[2,50]", "[13,50]"))
    invoices.sql("INSERT INTO invoice VALUES (20, 'acme', '2026-05-01', 1)")

    assert invoices.value(all_ok)
    assert invoices.value("SELECT count(*) FROM invoice") == [16, 16, 14, 2][last_block]
    assert invoices.value("SELECT number FROM invoice WHERE id = 20") == (
        "2026-51" if last_block else "2026-13")
