"""A counter that is started must follow every table of its series, whatever state that is in."""

import pytest

from harness import raises_sqlstate
from mishaps import fails_until_hint_is_run
from support import value

LOSE_COUNTERS = "DELETE FROM serialgrain.gapless_counters; DELETE FROM serialgrain.counters"
PARTITIONED = """
    CREATE TABLE invoice (year int DEFAULT 2, number int) PARTITION BY LIST (year);
    CREATE INDEX ON invoice (number);
    CREATE TABLE closed PARTITION OF invoice FOR VALUES IN (1);
    CREATE TABLE open PARTITION OF invoice FOR VALUES IN (2);
    SELECT serialgrain.add_gapless('invoice', 'number');
    INSERT INTO invoice (year) VALUES (1), (1)"""
TICKETS = """
    CREATE TABLE ticket (tenant text, number int, UNIQUE (tenant, number));
    SELECT serialgrain.add_serial('ticket', 'number', scope => 'tenant');
    INSERT INTO ticket VALUES ('a')"""

BY_HAND = """
    SET check_function_bodies = off;
    CREATE TRIGGER stamp AFTER INSERT ON {} FOR EACH ROW
        EXECUTE FUNCTION serial_gapless('number', '{}')"""


def add(table, kind="gapless"):
    return f"SELECT serialgrain.add_{kind}('{table}', 'number', series => 'sales')"


@pytest.mark.parametrize("kind", ["gapless", "serial"])
@pytest.mark.parametrize("call", ["SELECT serialgrain.alter_{kind}('receipt', 'number')",
                                  "SELECT serialgrain.drop_{kind}('receipt', 'number'); {add}"])
def test_setting_one_table_up_does_not_start_a_lost_counter_below_the_others(db, kind, call):
    for table in ("receipt", "invoice"):
        db.sql(f"CREATE TABLE {table} (number int UNIQUE); {add(table, kind)}")
    db.sql("INSERT INTO receipt DEFAULT VALUES")
    db.sql("INSERT INTO invoice VALUES (NULL), (NULL)")
    db.sql(LOSE_COUNTERS)
    db.sql(call.format(kind=kind, add=add("receipt", kind)))
    db.sql("INSERT INTO receipt DEFAULT VALUES")
    assert db.value("SELECT max(number) FROM receipt") == 4


@pytest.mark.parametrize("change", ["ALTER number SET NOT NULL", "ALTER number SET DEFAULT 0",
                                    "SET UNLOGGED"])
def test_a_table_that_can_take_no_more_numbers_still_shows_those_that_it_has(db, change):
    db.sql(PARTITIONED)
    db.sql(f"ALTER TABLE closed {change}; {LOSE_COUNTERS}")
    db.sql("INSERT INTO invoice DEFAULT VALUES")
    assert db.value("SELECT number FROM open") == 3


def test_an_import_goes_along_when_its_scope_is_renamed(db):
    db.sql(TICKETS)
    db.sql("""INSERT INTO ticket VALUES ('a', 100); UPDATE ticket SET tenant = 'b';
              SELECT serialgrain.rename_scope('a', 'b', 'ticket')""")
    assert db.value("INSERT INTO ticket VALUES ('b') RETURNING number") == 101


def test_an_import_does_not_outlive_a_restart(db):
    db.sql(TICKETS)
    db.sql("""INSERT INTO ticket VALUES ('a', 100); DELETE FROM ticket;
              SELECT serialgrain.restart('ticket')""")
    assert db.value("INSERT INTO ticket VALUES ('a') RETURNING number") == 1


def test_hand_written_triggers_that_differ_only_in_width_are_rebuilt_together(db):
    for table, template in (("invoice", "N{###}"), ("receipt", "N{#####}")):
        db.sql(f"CREATE TABLE {table} (number text UNIQUE); {BY_HAND.format(table, template)}")
    db.sql("INSERT INTO invoice VALUES (NULL), (NULL)")
    db.sql(LOSE_COUNTERS)
    db.sql("INSERT INTO receipt DEFAULT VALUES")
    assert db.value("SELECT number FROM receipt") == "N00003"


@pytest.mark.parametrize("kind", ["TEMP", "UNLOGGED"])
def test_a_first_draw_does_not_wait_for_a_staging_table_with_its_default(db, kind):
    loader = db.connect()
    loader.execute(f"CREATE {kind} TABLE staging (no bigint DEFAULT serial_next('orders'))")
    loader.execute("BEGIN; TRUNCATE staging")
    drawer = db.connect()
    drawer.execute("SET lock_timeout = '2s'")
    assert value(drawer, "SELECT serial_next('orders')") == 1


def test_a_first_number_does_not_wait_for_another_sessions_temporary_table(db):
    loader = db.connect()
    loader.execute(f"CREATE TEMP TABLE staging (number int); {BY_HAND.format('staging', '{#}')}")
    loader.execute("BEGIN; TRUNCATE staging")
    db.sql(f"CREATE TABLE invoice (number int UNIQUE); {BY_HAND.format('invoice', '{#}')}")
    db.sql("SET lock_timeout = '2s'; INSERT INTO invoice DEFAULT VALUES")
    assert db.value("SELECT number FROM invoice") == 1


RESTORED = """CREATE TABLE orders (no bigint DEFAULT serial_next('orders'));
              INSERT INTO orders VALUES (1), (2)"""


def test_a_new_column_continues_after_a_table_that_the_same_transaction_has_restored(db):
    db.sql(f"""{RESTORED}; CREATE TABLE quotes AS SELECT 1 AS id;
               ALTER TABLE quotes ADD no bigint DEFAULT serial_next('orders')""")
    assert db.value("SELECT no FROM quotes") == 3


def test_a_new_column_cannot_start_a_counter_that_its_own_table_has_drawn_from(db):
    add_column = "ALTER TABLE orders ADD other bigint DEFAULT serial_next('orders')"
    db.sql(RESTORED)
    with raises_sqlstate("55006") as caught:
        db.sql(add_column)
    db.sql(caught.diag.message_hint)
    db.sql(add_column)
    assert db.sql("SELECT other FROM orders ORDER BY 1") == [(3,), (4,)]


@pytest.mark.parametrize("change, drawn", [
    ("ALTER no TYPE int USING coalesce(no, serial_next('orders'))", "no"),
    ("ALTER no SET STATISTICS 5, ADD other bigint DEFAULT serial_next('orders')", "other")])
def test_a_column_that_is_being_altered_is_not_taken_for_an_empty_one(db, change, drawn):
    db.sql(f"{RESTORED}, (NULL)")
    fails_until_hint_is_run(db, f"ALTER TABLE orders {change}", "55006")
    assert db.value(f"SELECT count(*) FROM orders WHERE {drawn} = 3") == 1


def test_one_statement_can_renumber_a_column_and_give_it_the_default(db):
    db.sql("""CREATE TABLE orders AS SELECT 'old' AS no;
              ALTER TABLE orders ALTER no TYPE bigint USING serial_next('orders'),
                  ALTER no SET DEFAULT serial_next('orders');
              INSERT INTO orders DEFAULT VALUES""")
    assert db.sql("TABLE orders ORDER BY no") == [(1,), (2,)]
