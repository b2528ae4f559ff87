"""Leaving the extension and coming back, with scripts/move-edition."""

import os
import subprocess

import pytest

from editions import CATALOG, OWNER, dump, outcome
from harness import CHECKOUT
from shop import SHOP, sell_and_check

MOVER = "mover"
OTHER_OWNERS = """
    ALTER TABLE invoice OWNER TO other; ALTER TABLE invoice_a OWNER TO other;
    ALTER TABLE invoice_rest OWNER TO other; ALTER TABLE orders OWNER TO other;
    GRANT SELECT, DELETE, TRUNCATE ON invoice, invoice_a TO owner"""
RIGHTS = """SELECT oid::regclass::text, relowner::regrole::text, relacl::text FROM pg_class
            WHERE relnamespace = 'public'::regnamespace
            UNION ALL SELECT nspname, '', nspacl::text FROM pg_namespace WHERE nspname = 'public'
            ORDER BY 1"""
BOOKS = """
    CREATE TABLE bill (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, at timestamptz,
                       total numeric, number text UNIQUE, seal text);
    CREATE TABLE line (bill int REFERENCES bill ON DELETE CASCADE, item text);
    SELECT serialgrain.add_gapless('bill', 'number', '{YYYY}-{#}', date_column => 'at',
        time_zone => 'Asia/Tokyo', sealed => 'total, line(item)', seal_column => 'seal');
    CREATE TABLE entry (number int UNIQUE, seal text);
    CREATE FUNCTION link(document entry, previous text) RETURNS text
        RETURN md5(previous || document.number);
    SELECT serialgrain.add_gapless('entry', 'number', seal_column => 'seal',
                                   seal_function => 'link');
    CREATE TABLE slip (posted boolean, number int UNIQUE);
    SELECT serialgrain.add_gapless('slip', 'number', condition => 'NEW.posted', protect => false);
    GRANT ALL ON bill, line, entry TO app"""
ISSUE = """
    WITH new AS (INSERT INTO bill (at, total) VALUES ('2026-12-31 20:00Z', 9.90) RETURNING id)
    INSERT INTO line SELECT id, 'bolt' FROM new;
    INSERT INTO entry DEFAULT VALUES"""


def move(old, new, user=MOVER):
    programs = old.server.installation.program("psql").parent
    return subprocess.run(
        [CHECKOUT / "scripts/move-edition", old.server.conninfo(old.name, user),
         new.server.conninfo(new.name, user)],
        env={"PATH": f"{programs}:{os.environ['PATH']}"}, capture_output=True, text=True,
        timeout=300, check=False)


@pytest.mark.parametrize("user", [MOVER, "postgres"])
def test_a_database_moves_out_and_back_in(extension, new_database, stock_server, user):
    away, back = new_database(stock_server), new_database(extension.server)
    extension.sql(SHOP + f""";
        ALTER DATABASE {extension.name} SET serialgrain.time_zone = 'Asia/Tokyo';
        REVOKE USAGE ON SCHEMA public FROM PUBLIC; GRANT USAGE ON SCHEMA public TO app, other;
        SELECT lo_from_bytea(7, 'scan')""", user=OWNER)
    extension.sql(OTHER_OWNERS)
    if user != MOVER:
        # Only the owner of the extension's functions can take a right from PUBLIC.
        extension.sql("REVOKE EXECUTE ON FUNCTION serialgrain.parse_number FROM PUBLIC")
    sell_and_check(extension, 1)

    for sale, old, new in ((2, extension, away), (3, away, back)):
        result = move(old, new, user)

        assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
        sell_and_check(new, sale)
        assert new.sql("SELECT serialgrain.time_zone(), lo_get(7)") == [("Asia/Tokyo", b"scan")]
        assert new.sql(CATALOG) == extension.sql(CATALOG)
        assert new.sql(RIGHTS) == extension.sql(RIGHTS)

    languages = """SELECT lanname, proowner::regrole::text
                   FROM pg_proc JOIN pg_language AS l ON l.oid = prolang
                   WHERE proname = 'serial_next'"""
    assert away.sql(languages) == [("plpgsql", OWNER)]
    assert back.sql(languages) == [("c", "postgres")]
    assert back.value("SELECT to_regnamespace('serialgrain_portable')") is None


def test_chains_and_write_offs_move_out_and_back_in(extension, new_database, stock_server):
    """The first database stays behind, and shows what the others should have."""
    away, back = new_database(stock_server), new_database(extension.server)
    extension.sql(BOOKS, user=OWNER)
    extension.sql(f"""ALTER DATABASE {extension.name} SET serialgrain.time_zone = 'Asia/Tokyo';
                      ALTER TABLE bill OWNER TO other; ALTER TABLE line OWNER TO other""")
    for _ in range(3):
        extension.sql(ISSUE, user="app")
    extension.sql("""
        SELECT serialgrain.write_off('bill', counter, '{[1,1],[3,5]}', 'archived')
        FROM serialgrain.audit('bill');
        DELETE FROM bill WHERE id <> 2""", user="other")
    digest = extension.value("SELECT serialgrain.digest('bill')::text")

    for old, new in ((extension, away), (away, back)):
        assert move(old, new).stderr == ""

        for db in (extension, new):
            db.sql(ISSUE, user="app")
        for query in ("TABLE bill ORDER BY id", "TABLE entry ORDER BY number",
                      "TABLE serialgrain.write_offs",
                      "TABLE serialgrain.gapless_counters ORDER BY 1"):
            assert new.sql(query) == extension.sql(query), query
        assert new.sql("SELECT matches_digest, ok FROM serialgrain.audit('bill', NULL, %s)",
                       [digest], user="other") == [(True, True)]
        assert new.value("SELECT ok FROM serialgrain.audit('entry')", user=OWNER)
        for change in ("UPDATE bill SET total = 0", "DELETE FROM line"):
            assert outcome(new.connect("app"), change) == "23001"
    assert back.value("SELECT max(number) FROM bill") == "2027-7"


def test_the_functions_keep_their_schema_and_a_namesake_comes_along(
        extension_server, stock_server, new_database):
    first, away, back = map(new_database, (extension_server, stock_server, extension_server))
    first.sql("""
        CREATE SCHEMA "My tools"; CREATE EXTENSION serialgrain SCHEMA "My tools";
        CREATE FUNCTION serial_next_order() RETURNS bigint RETURN "My tools".serial_next('order')
        """, user=OWNER)

    for number, old, new in ((1, first, away), (2, away, back)):
        assert move(old, new).stderr == ""
        assert new.value("SELECT serial_next_order()") == number


@pytest.mark.parametrize("in_source, in_target, reason", [
    ("", "CREATE TABLE orders ()", 'relation "orders" already exists'),
    ("CREATE VIEW serialgrain.mine AS SELECT 1", "", "view serialgrain.mine is not part of"),
    ("CREATE FUNCTION serial_next(int) RETURNS int RETURN 1", "", "would be left behind"),
    ("ALTER TABLE note ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY", "",
     "row-level security"),
    ("COMMENT ON SCHEMA serialgrain_portable IS 'serialgrain 0.2.0'", "", "update it to"),
    ("ALTER SCHEMA serialgrain_portable RENAME TO gone", "", "neither edition"),
], ids=["clash", "own view", "overload", "hidden rows", "older version", "not installed"])
def test_a_failure_changes_neither_side_and_says_why(
        portable, new_database, extension_server, in_source, in_target, reason):
    target = new_database(extension_server)
    portable.sql(f"{SHOP}; {in_source}", user=OWNER)
    target.sql(in_target, user=OWNER)
    before = dump(portable), dump(target)

    result = move(portable, target)

    assert result.returncode != 0 and reason in result.stderr
    assert (dump(portable), dump(target)) == before


def test_a_counter_that_is_in_use_stops_the_move(start_server, new_database, stock_server):
    busy = start_server({"serialgrain.settle_after": "1h"}).create_database("busy")
    busy.sql("SELECT max(serial_next('a')) FROM generate_series(1, 400)")

    result = move(busy, new_database(stock_server), "postgres")

    assert result.returncode != 0 and 'counter "a" is in use' in result.stderr
