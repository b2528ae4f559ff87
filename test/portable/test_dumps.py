"""Dumping and restoring the portable edition and its counters."""

import re

import pytest

from editions import OWNER
from shop import SHOP, sell_and_check


def test_the_portable_edition_is_dumped_and_restored_like_any_schema(portable, new_database):
    copy = new_database(portable.server)
    portable.sql(SHOP, user=OWNER)
    sell_and_check(portable, 1)

    dump = portable.server.run("pg_dump", "-U", OWNER, portable.name).stdout
    copy.server.run("psql", "-X", "-U", OWNER, "-v", "ON_ERROR_STOP=1", copy.name, input=dump)

    sell_and_check(copy, 2)


def test_a_role_that_only_reads_can_take_a_dump(portable):
    portable.sql(SHOP + "; SELECT serialgrain.drop_gapless('invoice', 'number')", user=OWNER)

    assert "CREATE TABLE" in portable.server.run("pg_dump", "-U", "backup", portable.name).stdout


def test_a_dump_that_leaves_a_numbered_table_out_can_be_restored(portable, new_database):
    copy = new_database(portable.server)
    portable.sql(SHOP, user=OWNER)
    sell_and_check(portable, 1)

    dump = portable.server.run("pg_dump", "-U", OWNER, "-T", "credit", portable.name).stdout
    copy.server.run("psql", "-X", "-U", OWNER, "-v", "ON_ERROR_STOP=1", copy.name, input=dump)

    copy.sql("INSERT INTO invoice VALUES ('a', '2026-12-31 20:00Z', true)", user="app")
    assert copy.value("SELECT max(number) FROM invoice") == "INV-2027-002"


@pytest.mark.parametrize("options", [
    [], ["--inserts"], ["--rows-per-insert=2", "--on-conflict-do-nothing"]], ids=" ".join)
@pytest.mark.parametrize("form, restore", [
    ("plain", ["psql", "-X", "-v", "ON_ERROR_STOP=1", "-f"]), ("custom", ["pg_restore"])])
def test_restored_counters_merge_with_those_that_exist(portable, tmp_path, form, restore, options):
    portable.sql("SELECT serialgrain.advance(name, 5), serialgrain.gapless_advance(upper(name), 5)"
                 " FROM unnest('{low, high, new}'::text[]) AS name")
    portable.server.run("pg_dump", "--data-only", "-n", "serialgrain", "--format", form,
                        *options, "-f", tmp_path / "dump", portable.name)
    portable.sql("""
        TRUNCATE serialgrain.counters, serialgrain.gapless_counters;
        INSERT INTO serialgrain.counters VALUES ('low', 1), ('high', 9);
        INSERT INTO serialgrain.gapless_counters VALUES ('LOW', 1), ('HIGH', 9)""")

    portable.server.run(*restore, tmp_path / "dump", "-U", OWNER, "-d", portable.name)

    assert portable.sql("SELECT serial_next(name), serial_gapless_next(upper(name))"
                        " FROM unnest('{low, high, new}'::text[]) AS name") == [
        (6, 6), (10, 10), (6, 6)]


def test_in_a_script_only_an_upsert_may_lower_a_counter(either):
    session = either.connect(OWNER)
    session.execute("SELECT serialgrain.advance('do update', 50); SET check_function_bodies = off")
    insert = "INSERT INTO serialgrain.counters VALUES ('do update', 7)"

    session.execute(insert)
    assert either.value("SELECT serial_next('do update')") == 51
    session.execute(f"{insert} ON CONFLICT (name) DO UPDATE SET reserved = excluded.reserved")
    assert either.value("SELECT serial_next('do update')") == 8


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
