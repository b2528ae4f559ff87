"""What a hand-written serial_gapless trigger can declare, and what CREATE TRIGGER warns of."""

import pytest

from harness import raises_sqlstate

DOCUMENT = """
    CREATE {kind} TABLE {name} (
        id int, tenant text DEFAULT 'a', kind text DEFAULT '', format text,
        at timestamptz DEFAULT '2026-12-31 20:00Z', number text {key})"""


def numbered(arguments, name="document", kind="", key="", trigger="number"):
    return DOCUMENT.format(name=name, kind=kind, key=key) + ";" + on(name, arguments, trigger)


def on(table, arguments, trigger="number"):
    return (f"CREATE TRIGGER {trigger} AFTER INSERT ON {table}"
            f" FOR EACH ROW EXECUTE FUNCTION serial_gapless('number', {arguments})")


def numbers(db):
    return [number for number, in db.sql("SELECT number FROM document ORDER BY id")]


def warnings_from(db, script):
    connection, warnings = db.connect(), []
    connection.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    connection.execute(script)
    return warnings


def test_a_row_is_dated_in_the_zone_that_it_was_written_in(db):
    db.sql(numbered("'{YYYY}-{#}', 'date=at'") + """;
        CREATE FUNCTION add_in_auckland() RETURNS void LANGUAGE sql
            SET serialgrain.time_zone = 'Pacific/Auckland' AS 'INSERT INTO document VALUES (1)'""")
    db.sql("SELECT add_in_auckland(); INSERT INTO document VALUES (2);"
           " SET serialgrain.time_zone = 'Asia/Tokyo'")
    assert numbers(db) == ["2027-1", "2026-1"]


@pytest.mark.parametrize("zone", ["Pacific/Auckland", "13", "<+13>-13"])
def test_a_declared_zone_overrides_the_setting(db, zone):
    db.sql(numbered(f"'{{YYYY}}-{{#}}', 'date=at', 'zone={zone}'"))
    db.sql("SET serialgrain.time_zone = 'America/Lima'; INSERT INTO document VALUES (1)")
    assert numbers(db) == ["2027-1"]


def test_a_series_several_scopes_and_the_rows_own_template(db):
    db.sql(numbered("'{#}', 'series=s', 'scope=tenant', 'scope2=kind', 'template=format'"))
    db.sql("""INSERT INTO document (id, kind, format) VALUES
              (1, '', 'A{#:7..}'), (2, 'credit', 'A{#}'), (3, '', 'A{##}'),
              (4, 'x', '{scope:2}/{#}')""")
    assert numbers(db) == ["A7", "A1", "A08", "x/1"]
    assert db.value("SELECT name FROM serialgrain.gapless_counters WHERE first = 7") == (
        "{=s}A{#}{+}{@a}")
    for template, sqlstate in [(None, "22004"), ("A", "22023"), ("{YYYY}-{#}", "22023")]:
        with raises_sqlstate(sqlstate):
            db.sql("INSERT INTO document (format) VALUES (%s)", [template])


@pytest.mark.parametrize("option", [
    "stamp=nobody", "order=random", "order=date", "scope2=kind", "scope9=kind", "zone=Mars/Base",
    "scope=number", "template=number"])
def test_a_bad_option_fails_the_first_insert(db, option):
    db.sql(numbered(f"'{{#}}', '{option}'"))
    with raises_sqlstate("22023") as error:
        db.sql("INSERT INTO document VALUES (1)")
    assert "misdeclared" in error.diag.message_primary


@pytest.mark.parametrize("key", ["UNIQUE", "UNIQUE INITIALLY DEFERRED"])
def test_a_jammed_series_names_its_cure(db, key):
    db.sql(numbered("'{#}', 'series=s'", key=key) + "; INSERT INTO document (number) VALUES ('1')")
    with raises_sqlstate("23505") as error:
        db.sql("INSERT INTO document VALUES (1)")
    assert "serialgrain.catch_up('public.document')" in error.diag.message_hint


@pytest.mark.parametrize("table_is_new", [True, False])
def test_rows_that_truncate_triggers_write(db, table_is_new):
    db.sql(numbered("'{#}'") + """;
        CREATE FUNCTION add() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF TG_WHEN = 'BEFORE' THEN
                INSERT INTO document (id) SELECT generate_series(100, 400);
            ELSE
                INSERT INTO document (id) VALUES (2), (3);
            END IF;
            RETURN NULL;
        END $$;
        CREATE TRIGGER early BEFORE TRUNCATE ON document EXECUTE FUNCTION add();
        CREATE TRIGGER late AFTER TRUNCATE ON document EXECUTE FUNCTION add();"""
           + ("" if table_is_new else "COMMIT;") + "TRUNCATE document")
    assert db.sql("SELECT id, number FROM document ORDER BY id") == [(2, "1"), (3, "2")]


@pytest.mark.parametrize("kind", ["UNLOGGED", "TEMPORARY"])
def test_a_table_that_can_lose_its_rows_warns(db, kind):
    assert warnings_from(db, numbered("'{#}'", kind=kind)) == [
        'table "document" is temporary or unlogged, so its gapless series can have gaps']


def test_a_series_that_another_table_has_warns(db):
    assert warnings_from(db, numbered("'I-{YYYY}-{###}', 'scope=tenant'")) == []
    assert warnings_from(db, "CREATE SCHEMA other; " + numbered(
        "'I-{yyyy}-{#####}', 'scope=kind'", name="other.document")) == [
        'gapless trigger "number" shares its series with table public.document']
    for index, own in enumerate(["'J-{YYYY}-{###}', 'scope=tenant'", "'I-{YYYY}-{###}'",
                                 "'I-{YYYY}-{###}', 'scope=tenant', 'counter=own-{YYYY}'"]):
        assert warnings_from(db, numbered(own, name=f"own{index}")) == []


def test_a_second_trigger_on_a_column_warns_and_a_partitions_copy_does_not(db):
    assert warnings_from(db, f"""
        CREATE TABLE parted (id int, number text) PARTITION BY LIST (id);
        CREATE TABLE one PARTITION OF parted FOR VALUES IN (1);
        {on('parted', "'A{#}'")};
        CREATE TABLE two PARTITION OF parted FOR VALUES IN (2)""") == []
    assert warnings_from(db, on("parted", "'B{#}'", "again")) == [
        'column "number" of "parted" already has gapless trigger "number"']
