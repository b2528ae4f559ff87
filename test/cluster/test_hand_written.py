"""Hand-written serial_gapless triggers: stored ones go on, and new ones are refused."""

import pytest

from harness import raises_sqlstate
from invoicing import (
    INVOICES, ISSUE, TABLE, assert_whole, audit, faults, issue, new_owner, new_role, numbers,
)

RESTORING = "SET check_function_bodies = off"
YEARLY = "'INV-{YYYY}-{###}', 'scope=tenant', 'date=day'"


def by_hand(arguments="'{#}'", table="invoice", when="true", firing="AFTER INSERT OR UPDATE"):
    return (f"CREATE TRIGGER by_hand {firing} ON {table} FOR EACH ROW WHEN ({when})"
            f" EXECUTE FUNCTION serial_gapless('number', {arguments})")


def restore(db, *statements):
    db.sql(";".join([RESTORING, *statements]))


def test_tables_go_on_from_the_counter_that_they_share(db):
    restore(db, TABLE, TABLE.replace("invoice", "credit"),
            "INSERT INTO serialgrain.gapless_counters VALUES ('INV-2026-{#}{@acme}', 41)",
            by_hand(YEARLY), by_hand("'INV-{yyyy}-{#}', ' Date = day ', 'SCOPE=tenant'", "credit"))
    db.sql(f"{ISSUE}; INSERT INTO credit DEFAULT VALUES; {ISSUE}")
    assert (numbers(db), numbers(db, "credit")) == (
        ["INV-2026-042", "INV-2026-044"], ["INV-2026-43"])
    assert db.sql("SELECT name, last FROM serialgrain.gapless_counters") == [
        ("INV-2026-{#}{@acme}", 44)]


@pytest.mark.parametrize("option", ["", ", 'stamp=owner'", ", 'stamp=writer'"])
def test_the_stamp_runs_as_the_writer_and_skips_rules(db, option):
    writer = new_role(db, "writer")
    restore(db, TABLE, by_hand(f"'{{#}}'{option}"), f"""
        CREATE FUNCTION sign() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN NEW.note := current_user; RETURN NEW; END';
        CREATE TRIGGER sign BEFORE UPDATE ON invoice FOR EACH ROW EXECUTE FUNCTION sign();
        CREATE RULE frozen AS ON UPDATE TO invoice DO INSTEAD NOTHING;
        GRANT INSERT ON invoice TO {writer}""")
    db.sql("INSERT INTO invoice DEFAULT VALUES", user=writer)
    assert db.sql("SELECT number, note FROM invoice") == [("1", writer)]


def test_a_number_that_null_overwrites_comes_back_even_if_the_row_then_leaves_when(db):
    restore(db, TABLE, by_hand(when="NEW.posted AND NEW.number IS NULL"))
    issue(db, 3)
    db.sql("UPDATE invoice SET number = NULL WHERE id = 1")
    db.sql("""UPDATE invoice SET number = NULL WHERE id > 1;
        UPDATE invoice SET note = 'again' WHERE id = 2;
        UPDATE invoice SET posted = false WHERE id = 3""")
    db.sql(f"{ISSUE}; SELECT serial_gapless_now(); UPDATE invoice SET number = NULL WHERE id = 4")
    assert numbers(db) == ["1", "2", "3", "4"]


def test_a_truncated_rows_number_does_not_come_back_to_the_row_in_its_place(db):
    """A new table is truncated within its file, where other rows then take the same addresses."""
    restore(db, TABLE, by_hand(), """
        INSERT INTO invoice (number) VALUES ('77'); UPDATE invoice SET number = NULL;
        TRUNCATE invoice; INSERT INTO invoice (number) VALUES ('88'), (NULL)""")
    assert numbers(db) == ["88", "89"]


def test_a_condition_on_old_is_asked_again_of_the_write_that_met_it(db):
    restore(db, TABLE, by_hand(when="NEW.posted AND NOT OLD.posted", firing="AFTER UPDATE"))
    db.sql("INSERT INTO invoice (posted) VALUES (false), (false)")
    db.sql("UPDATE invoice SET posted = true; UPDATE invoice SET posted = (id = 2)")
    assert numbers(db) == [None, "1"]


def test_a_row_is_dated_in_the_zone_that_it_was_written_in(db):
    restore(db, "CREATE TABLE invoice (id int, at timestamptz DEFAULT '2026-12-31 20:00Z',"
                " number text)", by_hand("'{YYYY}-{#}', 'date=at'"))
    db.sql("""
        CREATE FUNCTION add_in_auckland() RETURNS void LANGUAGE sql
            SET serialgrain.time_zone = 'Pacific/Auckland' AS 'INSERT INTO invoice VALUES (1)';
        SELECT add_in_auckland(); INSERT INTO invoice VALUES (2);
        SET serialgrain.time_zone = 'Asia/Tokyo'""")
    assert numbers(db) == ["2027-1", "2026-1"]


def test_new_partitions_get_the_trigger(db):
    restore(db, "CREATE TABLE invoice (id int, number int) PARTITION BY LIST (id)", by_hand())
    db.sql("""CREATE TABLE one PARTITION OF invoice FOR VALUES IN (1);
        CREATE TABLE two (number int, id int);
        ALTER TABLE invoice ATTACH PARTITION two FOR VALUES IN (2);
        INSERT INTO invoice VALUES (2), (1)""")
    assert numbers(db) == [2, 1]


def test_a_temporary_table_takes_no_number_in_a_read_only_transaction(db):
    connection = db.connect()
    connection.execute(f"{RESTORING}; CREATE TEMPORARY TABLE invoice (number int); {by_hand()}")
    with raises_sqlstate("25006"):
        connection.execute("BEGIN READ ONLY; INSERT INTO invoice DEFAULT VALUES; COMMIT")
    assert db.sql("TABLE serialgrain.gapless_counters") == []


def test_a_restored_trigger_that_cannot_work_fails_the_write(db):
    for sqlstate, trigger in [
        ("39P01", by_hand(firing="BEFORE INSERT")),
        ("39P01", by_hand(firing="AFTER INSERT OR DELETE")),
        ("42703", by_hand("'{#}', 'scope=nothing'")),
        ("22023", by_hand().replace(", '{#}'", "")),
        *(("22023", by_hand(f"'{{#}}', {options}")) for options in [
            "'tenant'", "'colour=red'", "'order=random'", "'order=date'", "'scope2=note'",
            "'scope9=note'", "'zone=Mars/Base'", "'scope=number'", "'template=number'",
            "'date=day', 'date=day'"]),
    ]:
        with raises_sqlstate(sqlstate):
            restore(db, TABLE, trigger, ISSUE)


def test_the_audit_covers_the_counters_that_have_rows_in_any_table_that_shares_them(db):
    for table, template in [("invoice", "I{{{MON}-{###}"), ("credit", "I{{{MON}-{#}"),
                            ("other", "I{{{MM}-{###}")]:
        restore(db, TABLE.replace("invoice", table),
                by_hand(f"'{template}', 'scope=tenant', 'date=day'", table, "NEW.posted"))
        db.sql(f"INSERT INTO {table} (tenant) VALUES ('acme'), ('zeta'), ('')")
    assert assert_whole(db) == 6

    db.sql("DELETE FROM invoice WHERE tenant <> 'acme'; DELETE FROM credit WHERE tenant = '';"
           " INSERT INTO credit (number) VALUES ('I{MAR-3')")
    assert db.value("SELECT serialgrain.catch_up('invoice')") == 1
    assert faults(db) == [{"scope": "zeta", "missing": "{[1,2)}"}]
    assert [row["scope"] for row in audit(db)] == ["acme", "zeta"]


@pytest.mark.parametrize("trigger", [
    by_hand("'{YYYY}-{#}'"), by_hand("'{#}', 'template=note'"),
    by_hand(when="NOT OLD.posted", firing="AFTER UPDATE"),
], ids=["no date column", "templates with no series", "a condition on OLD"])
def test_a_trigger_that_says_too_little_cannot_be_audited(db, trigger):
    restore(db, TABLE, trigger)
    with raises_sqlstate("0A000") as error:
        audit(db)
    assert error.diag.message_hint


def test_a_new_one_is_refused_and_the_hint_does_what_was_meant(db):
    db.sql("""CREATE SCHEMA "Odd's";
        CREATE TABLE "Odd's".invoice (id serial, tenant text DEFAULT 'acme', "a, b" int DEFAULT 7,
            day date, status text, number text, UNIQUE (tenant, "a, b", number))""")
    table = '''"Odd's".invoice'''
    with raises_sqlstate("0A000") as error:
        db.sql(by_hand("'I''{YY}{MM}-{#}', 'scope=tenant', 'scope2=a, b', 'date=day',"
                       " 'counter=c{YYYY}', 'order=date'", table,
                       "NEW.status <> 'draft' AND NEW.number IS NULL"))

    db.sql(error.diag.message_hint)
    db.sql(f"""INSERT INTO {table} (day, status)
        VALUES ('2026-04-01', 'paid'), ('2026-03-01', 'posted'), ('2026-05-01', 'draft')""")
    assert numbers(db, table) == ["I'2604-2", "I'2603-1", None]
    assert assert_whole(db, table) == 2


def test_a_schema_diff_tool_can_copy_the_triggers_of_add_gapless(db):
    db.sql(INVOICES)
    issue(db)
    definitions = db.sql("SELECT pg_get_triggerdef(oid) FROM pg_trigger")
    db.sql("SELECT serialgrain.drop_gapless('invoice', 'number')")
    for definition, in definitions:
        if " ON public.invoice " in definition:
            db.sql(definition)
    issue(db)
    assert assert_whole(db) == 2
    with raises_sqlstate("23001"):
        db.sql("DELETE FROM invoice")


def test_the_right_to_add_triggers_is_not_enough(db):
    """An audit would run the trigger's condition as the owner."""
    owner, other = new_owner(db), new_owner(db, "other")
    db.sql(f"{TABLE}; GRANT USAGE ON SCHEMA {owner} TO {other}; GRANT ALL ON invoice TO {other}",
           user=owner)
    for arguments in "'{#}'", "'{#}', 'series=s'":
        with raises_sqlstate("42501") as error:
            db.sql(f"{RESTORING}; {by_hand(arguments, f'{owner}.invoice')}", user=other)
        assert "must be owner" in str(error)


def test_a_look_alike_schema_is_not_asked_to_refuse_one(db):
    """Until its update, a database has no serialgrain_internal, and others may take the name."""
    db.sql(f"""{TABLE}; ALTER SCHEMA serialgrain_internal RENAME TO absent;
        CREATE SCHEMA serialgrain_internal;
        CREATE FUNCTION serialgrain_internal.refuse_hand_written(oid) RETURNS void
            LANGUAGE plpgsql AS $$ BEGIN RAISE 'ran as %', current_user; END $$""")
    db.sql(by_hand())
    issue(db)
    assert numbers(db) == ["1"]
