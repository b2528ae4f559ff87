"""Leaving the extension and coming back, by the commands in docs/portable.md."""

import os
import re
import shutil

import pytest

from editions import OWNER, documented
from harness import raises_sqlstate, run, wait_until

SHOP = r"""
    CREATE TABLE orders (
        no bigint DEFAULT serial_next('orders'), code text DEFAULT serial_next_text('O-{###}'),
        receipt bigint DEFAULT serial_gapless_next('receipts'),
        seat bigint DEFAULT serial_next_between('seats', 1, 3, true));
    CREATE TABLE invoice (tenant text, day timestamptz, posted boolean, number text)
        PARTITION BY LIST (tenant);
    CREATE TABLE invoice_a PARTITION OF invoice FOR VALUES IN ('a');
    CREATE TABLE invoice_rest PARTITION OF invoice DEFAULT;
    CREATE UNIQUE INDEX ON invoice (tenant, number);
    SET serialgrain.time_zone = 'Pacific/Auckland';
    SELECT serialgrain.add_gapless('invoice', 'number', 'INV-{YYYY}-{###}', 'tenant', 'day',
                                   'NEW.posted', in_date_order => true);
    CREATE TABLE credit (number int);
    CREATE TRIGGER fill AFTER INSERT ON credit FOR EACH ROW
        EXECUTE FUNCTION serial_gapless('number', '{#}');
    CREATE VIEW busiest AS SELECT name FROM serialgrain.status ORDER BY last_issued DESC;
    CREATE TABLE note AS SELECT 'COMMENT ON EXTENSION serialgrain IS a row' AS text;
    INSERT INTO serialgrain.skips VALUES ('orders', 0, 1);
    GRANT INSERT ON orders, invoice, credit TO app;
    GRANT SELECT ON serialgrain.gapless_status TO app;
    GRANT EXECUTE ON FUNCTION
        serial_next, serial_next_text, serial_gapless_next, serial_next_between TO app"""

SELL = """
    INSERT INTO orders DEFAULT VALUES; INSERT INTO orders DEFAULT VALUES;
    INSERT INTO invoice SELECT unnest('{a, b}'::text[]), '2026-12-31 20:00Z', true;
    INSERT INTO invoice VALUES ('a', now(), false);
    INSERT INTO credit DEFAULT VALUES"""


def move(heading, old, new, new_user, script, directory, replace=("", "")):
    (commands,) = re.findall(r"^```sh\n(.*?)^```", documented(heading), re.MULTILINE | re.DOTALL)
    shutil.copy(script, directory)
    programs = old.server.installation.program("psql").parent
    result = run("bash", "-e", "-o", "pipefail", "-c", commands.replace(*replace), cwd=directory,
                 environment={
                     "PATH": f"{programs}:{os.environ['PATH']}",
                     "PSQLRC": os.devnull,
                     "OLD": old.server.conninfo(old.name, OWNER),
                     "NEW": new.server.conninfo(new.name, new_user)})
    assert result.stderr == ""


def sell_and_check(db, sale):
    """After the nth sale, on whichever edition, every series is as if there had been only one."""
    db.sql(SELL, user="app")

    assert db.sql("SELECT * FROM orders ORDER BY no") == [
        (n, f"O-{n:03}", n, (n - 1) % 3 + 1) for n in range(1, 2 * sale + 1)]
    assert db.sql("SELECT tenant, number FROM invoice WHERE posted ORDER BY 1, 2") == [
        (tenant, f"INV-2027-{n:03}") for tenant in "ab" for n in range(1, sale + 1)]
    for table, counters in (("invoice", 2), ("credit", 1)):
        assert db.sql("SELECT first, last, rows, ok FROM serialgrain.audit(%s)", [table],
                      user=OWNER) == [(1, sale, sale, True)] * counters
    assert db.value("SELECT count(*) FROM serialgrain.gapless_status", user="app") == 4
    assert db.sql("SELECT (SELECT count(*) FROM note), count(*) FROM serialgrain.skips") == [(1, 1)]
    with raises_sqlstate("23001"):
        db.sql("DELETE FROM invoice", user=OWNER)
    with raises_sqlstate("42501"):
        db.sql("SELECT serialgrain.reset('orders')", user="app")


def test_a_database_moves_out_and_back_in(extension, new_database, stock_server, script, tmp_path):
    away, later = new_database(stock_server), new_database(stock_server)
    back = new_database(extension.server)
    extension.sql(SHOP, user=OWNER)
    sell_and_check(extension, 1)
    wait_until(lambda: extension.value(
        "SELECT every(reserved = last_issued) FROM serialgrain.status"))

    move("Leaving the extension", extension, away, OWNER, script, tmp_path)
    sell_and_check(away, 2)

    move("Coming back", away, later, OWNER, script, tmp_path,
         replace=("-c 'CREATE EXTENSION serialgrain'", f"-f {script.name}"))
    sell_and_check(later, 3)

    move("Coming back", later, back, "postgres", script, tmp_path)
    sell_and_check(back, 4)
    assert back.value("SELECT to_regnamespace('serialgrain_portable')") is None
    assert back.sql("""SELECT DISTINCT lanname FROM pg_proc JOIN pg_language AS l ON l.oid = prolang
                       WHERE proname ^@ 'serial_'""") == [("c",)]


def test_the_portable_edition_is_dumped_and_restored_like_any_schema(portable, new_database):
    copy = new_database(portable.server)
    portable.sql(SHOP, user=OWNER)
    sell_and_check(portable, 1)

    dump = portable.server.run("pg_dump", "-U", OWNER, portable.name).stdout
    copy.server.run("psql", "-X", "-U", OWNER, "-v", "ON_ERROR_STOP=1", copy.name, input=dump)

    sell_and_check(copy, 2)


@pytest.mark.parametrize("form, restore", [
    ("plain", ["psql", "-X", "-v", "ON_ERROR_STOP=1", "-f"]), ("custom", ["pg_restore"])])
def test_restored_counters_merge_with_those_that_exist(portable, tmp_path, form, restore):
    portable.sql("SELECT serialgrain.advance(name, 5), serialgrain.gapless_advance(name, 5)"
                 " FROM unnest('{low, high, new}'::text[]) AS name")
    portable.server.run("pg_dump", "--data-only", "-n", "serialgrain", "--format", form,
                        "-f", tmp_path / "dump", portable.name)
    portable.sql("""
        TRUNCATE serialgrain.counters, serialgrain.gapless_counters;
        INSERT INTO serialgrain.counters VALUES ('low', 1), ('high', 9);
        INSERT INTO serialgrain.gapless_counters VALUES ('low', 1), ('high', 9)""")

    portable.server.run(*restore, tmp_path / "dump", "-U", OWNER, "-d", portable.name)

    assert portable.sql("SELECT serial_next(name), serial_gapless_next(name)"
                        " FROM unnest('{low, high, new}'::text[]) AS name") == [
        (6, 6), (10, 10), (6, 6)]


def test_a_dump_of_a_busy_counter_continues_above_it_and_notes_the_skip(start_server, portable):
    busy = start_server({"serialgrain.settle_after": "1h"}).create_database("busy")
    busy.sql("SELECT max(serial_next('a')) FROM generate_series(1, 400)")
    dump = busy.server.run("pg_dump", busy.name).stdout

    portable.server.run("psql", "-X", "-U", OWNER, "-v", "ON_ERROR_STOP=1", portable.name,
                        input=re.sub(r"(?m)^.*EXTENSION.*$", "", dump))

    ((after, through),) = portable.sql("SELECT after, through FROM serialgrain.skips")
    assert after <= 400 < through
    assert portable.sql("SELECT serial_next(name), leased_from FROM serialgrain.counters") == [
        (through + 1, None)]
