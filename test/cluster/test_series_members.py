"""A counter that is started must follow every table of its series, whatever state that is in."""

import pytest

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
