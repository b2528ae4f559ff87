"""Setting a gapless column up and taking it down: arguments, names, series and rights."""

import pytest
from psycopg.sql import SQL, Identifier

from harness import LEVELS, raises_sqlstate
from invoicing import (
    ACME, ADD_GAPLESS, INVOICES, TABLE, UNSCOPED_TABLE, UNSEEN, assert_whole, audit, faults,
    issue, new_owner, new_role, numbers,
)
from support import in_background

TRIGGERS = "SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'gapless%'"
ARGUMENTS = ["relation", "number_column", "template", "scope", "date_column", "condition",
             "counter", "template_column", "series", "protect", "in_date_order"]


def add(connection, **arguments):
    arguments = {"relation": "invoice", "number_column": "number", **arguments}
    named = ", ".join(f"{name} => %({name})s" for name in arguments)
    connection.execute(f"SELECT serialgrain.add_gapless({named})", arguments)


def test_a_bad_call_is_refused_and_leaves_nothing(db):
    db.sql(f"""{UNSCOPED_TABLE};
        ALTER TABLE invoice ADD no int UNIQUE, ADD fixed text DEFAULT 'x' UNIQUE;
        CREATE VIEW shown AS TABLE invoice; CREATE UNLOGGED TABLE fleeting (number text UNIQUE);
        CREATE TABLE parted (k int, number text) PARTITION BY LIST (k);
        CREATE UNLOGGED TABLE part PARTITION OF parted DEFAULT;
        CREATE TABLE split (k int, number text) PARTITION BY LIST (k);
        CREATE INDEX ON parted (number); CREATE INDEX ON split (number);
        CREATE TABLE piece PARTITION OF split (number DEFAULT 'x') DEFAULT""")
    connection = db.connect()
    for sqlstate, arguments in [
        *[("22004", {name: None}) for name in ARGUMENTS],
        ("42809", {"relation": "shown"}),
        ("42809", {"relation": "fleeting"}),
        ("42809", {"relation": "parted"}),
        ("42611", {"relation": "split"}),
        ("42703", {"number_column": "nothing"}),
        ("42703", {"scope": "tenant, nothing"}),
        ("42703", {"date_column": "no such thing"}),
        ("42703", {"condition": "NEW.nothing"}),
        ("42611", {"number_column": "fixed"}),
        ("42804", {"number_column": "no", "template": "A{#}"}),
        ("42804", {"scope": "day"}),
        ("42804", {"condition": "NEW.id"}),
        ("42P17", {"condition": "OLD.posted"}),
        ("22023", {"template": "no number"}),
        ("22023", {"template": "{YYYY}-{#}"}),
        ("22023", {"counter": "c{YYYY}", "template_column": "note"}),
        ("22023", {"template": "{YYYY}-{#}", "counter": "{YYYY:apr}", "date_column": "day"}),
        ("22023", {"template": "{scope:2}-{#}", "scope": "tenant"}),
        ("22023", {"in_date_order": True}),
        ("22023", {"scope": "tenant,"}),
        ("22023", {"scope": "tenant, tenant"}),
        ("22023", {"scope": "number"}),
        ("22023", {"series": "padded "}),
        ("42622", {"series": "s" * 252}),
    ]:
        with raises_sqlstate(sqlstate):
            add(connection, **arguments)
    assert db.value(TRIGGERS) == 0

    add(connection)
    with raises_sqlstate("42710"):
        add(connection, series="another")


def test_a_condition_is_one_expression(db):
    db.sql(f"{UNSCOPED_TABLE}; CREATE SEQUENCE smuggled")
    connection = db.connect()
    for condition in [
        "NEW.posted) OR (true",
        "true)) EXECUTE FUNCTION serial_gapless('number', '{#}'); SELECT nextval('smuggled');"
        " CREATE TRIGGER t AFTER INSERT ON invoice FOR EACH ROW WHEN ((true",
        "true); SELECT nextval('smuggled'); SELECT (true",
        "true]; SELECT nextval('smuggled'); SELECT ARRAY[true",
        "true; SELECT nextval('smuggled')", "true /*", "NEW.note = '", "$$", " ",
    ]:
        with raises_sqlstate("22023"):
            add(connection, condition=condition)
    assert db.value("SELECT is_called FROM smuggled") is False

    add(connection, condition="NEW.note = ');%s]' OR NEW.note = $$ FOR EACH ROW WHEN (\\$$ -- so")
    db.sql("INSERT INTO invoice (note) VALUES (');%s]'), ('other'), (' FOR EACH ROW WHEN (\\')")
    assert numbers(db) == ["1", None, "2"]
    assert assert_whole(db) == 2


def test_a_condition_takes_its_names_from_the_callers_path_and_nothing_else_does(db):
    db.sql(f"""{UNSCOPED_TABLE}; CREATE SCHEMA mine; SET search_path = mine;
        CREATE FUNCTION wanted() RETURNS text LANGUAGE sql AS 'SELECT ''yes''';
        CREATE FUNCTION is_ready(note text) RETURNS bool LANGUAGE plpgsql
            AS 'BEGIN RETURN note LIKE wanted(); END';
        CREATE FUNCTION trap(text, text) RETURNS bool LANGUAGE plpgsql
            AS 'BEGIN RAISE ''ran''; END';
        CREATE OPERATOR = (FUNCTION = trap, LEFTARG = text, RIGHTARG = text);
        CREATE FUNCTION current_setting(text) RETURNS text RETURN trap('', '')::text;
        INSERT INTO public.invoice (note) VALUES ('yes'), ('no')""")
    connection = db.connect(options="-c search_path=mine,public,pg_catalog")
    add(connection, condition="is_ready(NEW.note)")
    connection.execute("INSERT INTO invoice (note) VALUES ('no'), ('yes')")
    assert numbers(db) == [None, None, None, "1"]
    assert connection.execute(
        "SELECT rows, unnumbered, pg_catalog.current_setting('search_path')"
        " FROM serialgrain.audit('invoice')").fetchall() == [(1, 1, "mine,public,pg_catalog")]


@pytest.mark.parametrize("odd", ["O'Neil \"Q\", {x}} \\ %s %I; --", " é" + "é" * 28 + " "])
def test_odd_names_stay_text(db, odd):
    schema, table, number, second, tenant, day, layout = (
        odd + suffix for suffix in ("", "T", "N1", "N2", "S ", "D", "L"))
    quoted = {name: Identifier(text) for name, text in dict(
        s=schema, t=table, n=number, m=second, tenant=tenant, day=day, layout=layout).items()}
    connection = db.connect()

    def run(query):
        return connection.execute(SQL(query).format(**quoted))

    run('CREATE SCHEMA {s}; CREATE TABLE {s}.{t} ({tenant} text, "Kind" text, {day} date,'
        ' {layout} text, {n} text, {m} text,'
        ' UNIQUE ({tenant}, "Kind", {n}), UNIQUE ({tenant}, {m}))')
    relation = Identifier(schema, table).as_string(connection)
    literal = odd.strip().replace("{", "{{").replace("}", "}}")[:20]
    add(connection, relation=relation, number_column=number, template="}}" + literal + "{#}",
        scope=f"{quoted['tenant'].as_string(connection)} ,Kind", date_column=day,
        condition=f"NEW.{quoted['day'].as_string(connection)} IS NOT NULL")
    add(connection, relation=relation, number_column=second, template_column=layout,
        scope=tenant, series=odd.strip() + "}", counter=literal.strip())
    assert db.value(TRIGGERS) == 8

    for _ in range(2):
        run("INSERT INTO {s}.{t} VALUES ('a}}{{@b', '{{,', '2026-03-01', 'L''{{#}}')")
    assert run("SELECT right(max({n}), 1), max({m}) FROM {s}.{t}").fetchone() == ("2", "L'2")
    assert [(row["scope"], row["last"], row["ok"]) for row in audit(db, relation)] == [
        ("a}{@b", 2, True)] * 2
    assert db.value("SELECT serialgrain.catch_up(%s)", [relation]) == 0
    with raises_sqlstate("23001"):
        run("UPDATE {s}.{t} SET {tenant} = 'other'")

    for column, left in (number, 4), (second, 0):
        db.sql("SELECT serialgrain.drop_gapless(%s, %s)", [relation, column])
        assert db.value(TRIGGERS) == left


def test_the_functions_may_live_in_another_schema_that_is_renamed(server):
    db = server.create_database("add_gapless_elsewhere", extension=False)
    db.sql('CREATE SCHEMA "Our %s"; CREATE EXTENSION serialgrain SCHEMA "Our %s";'
           f' ALTER SCHEMA "Our %s" RENAME TO "Other %I"; {INVOICES}')
    issue(db)
    assert assert_whole(db) == 1
    db.drop()


def test_equal_tables_have_series_of_their_own_unless_they_name_one(db):
    for schema, series in [("a", ""), ("b", ""), ("c", "s"), ("d", "s"), ("e", "s}")]:
        db.sql(f"CREATE SCHEMA {schema}; SET search_path = {schema}; {UNSCOPED_TABLE}")
        add(db.connect(), relation=f"{schema}.invoice", series=series)
        db.sql(f"INSERT INTO {schema}.invoice DEFAULT VALUES")
    assert [numbers(db, f"{schema}.invoice") for schema in "abcde"] == [
        ["1"], ["1"], ["1"], ["2"], ["1"]]
    assert [assert_whole(db, f"{schema}.invoice") for schema in "abcde"] == [1, 1, 2, 2, 1]

    db.sql(f"{UNSEEN}; INSERT INTO d.invoice (number) VALUES ('3')")
    assert db.value("SELECT serialgrain.catch_up('c.invoice')") == 1
    assert assert_whole(db, "c.invoice") == 3


def test_another_owner_cannot_join_or_poison_a_series(db):
    ours, theirs = new_owner(db), new_owner(db)
    db.sql(f"{INVOICES}; INSERT INTO invoice DEFAULT VALUES", user=ours)
    db.sql(f"{TABLE}; INSERT INTO invoice (number) VALUES ('INV-2026-900')", user=theirs)
    series = f"{ours}.invoice.number"
    with raises_sqlstate("42710"):
        db.sql(ADD_GAPLESS[:-1] + f", series => '{series}')", user=theirs)

    join = ("SET check_function_bodies = off; CREATE TRIGGER t AFTER INSERT"
            f" ON {theirs}.invoice FOR EACH ROW EXECUTE FUNCTION serial_gapless('number',"
            f" 'INV-{{YYYY}}-{{###}}', 'scope=tenant', 'date=day', 'series={series}')")
    with raises_sqlstate("42501"):
        db.sql(join, user=theirs)

    # A superuser's restore can bring any trigger.
    db.sql(f"{join}; CREATE TRIGGER unfit AFTER INSERT ON {theirs}.invoice FOR EACH ROW"
           " EXECUTE FUNCTION serial_gapless('nothing', '{oops', 'what')")
    for query in "SELECT serialgrain.catch_up('invoice')", "INSERT INTO invoice DEFAULT VALUES":
        with raises_sqlstate("42501"):
            db.sql(query, user=theirs)
    assert db.value("SELECT serialgrain.catch_up('invoice')", user=ours) == 0
    assert [(row["last"], row["ok"]) for row in audit(db, user=ours)] == [(1, True)]


def test_two_owners_cannot_take_one_series_at_the_same_time(db):
    first, second = db.connect(new_owner(db), autocommit=False), db.connect(new_owner(db))
    for connection in first, second:
        connection.execute(UNSCOPED_TABLE)
    add(first, series="s")
    attempt = in_background(lambda: add(second, series="s"))
    db.wait_until_blocked(second)
    first.commit()
    with raises_sqlstate("42710"):
        attempt.result()

    second.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    with raises_sqlstate("0A000"):
        add(second, series="s")


def test_an_owner_needs_no_grant_and_no_grant_makes_an_owner(db):
    owner, other, nobody = new_owner(db), new_owner(db), new_role(db, "nobody")
    db.sql(f"""{TABLE}; INSERT INTO invoice (number) VALUES ('INV-2026-001'); {ADD_GAPLESS};
        GRANT USAGE ON SCHEMA {owner} TO PUBLIC; GRANT ALL ON invoice TO {other}""", user=owner)
    db.sql(f"{UNSEEN}; INSERT INTO {owner}.invoice (number) VALUES ('INV-2026-002')")
    assert db.value("SELECT serialgrain.catch_up('invoice')", user=owner) == 1
    assert faults(db, user=owner) == []

    for call in "add_gapless('%s.invoice', 'note')", "drop_gapless('%s.invoice', 'number')":
        with raises_sqlstate("42501") as error:
            db.sql(f"SELECT serialgrain.{call % owner}", user=other)
        assert "must be owner" in str(error)
    for query in [f"SELECT serialgrain.catch_up('{owner}.invoice')",
                  "TABLE serialgrain.gapless_status"]:
        with raises_sqlstate("42501"):
            db.sql(query, user=nobody)
    db.sql("SELECT serialgrain.drop_gapless('invoice', 'number')", user=owner)

    db.sql(f"GRANT pg_monitor TO {nobody}")
    assert db.sql("SELECT scope, first, last, last_date::text FROM serialgrain.gapless_status",
                  user=nobody) == [("acme", 1, 2, "2026-03-01")]


def test_a_renamed_table_keeps_its_series(db):
    db.sql(INVOICES)
    issue(db)
    db.sql("CREATE SCHEMA old; ALTER TABLE invoice RENAME TO bill; ALTER TABLE bill SET SCHEMA old;"
           f" INSERT INTO old.bill DEFAULT VALUES; {TABLE}")
    assert [(row["counter"], row["last"], row["ok"]) for row in audit(db, "old.bill")] == [
        (ACME, 2, True)]
    with raises_sqlstate("42710") as error:
        db.sql(ADD_GAPLESS)
    assert "old.bill" in str(error)


def test_dropping_keeps_the_counters_and_other_triggers_even_after_a_column_is_renamed(db):
    db.sql(f"""{TABLE}; CREATE TRIGGER gapless_keep_number BEFORE UPDATE ON invoice
        FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger(); {ADD_GAPLESS}""")
    issue(db, 2)
    db.sql("ALTER TABLE invoice RENAME number TO no")
    with raises_sqlstate("42704"):
        db.sql("SELECT serialgrain.drop_gapless('invoice', 'number')")
    assert db.notices("SELECT serialgrain.drop_gapless('invoice', 'no')") == []
    assert db.value(TRIGGERS) == 1
    with raises_sqlstate("42704"):
        audit(db)

    db.sql("DELETE FROM invoice WHERE id = 2")
    db.sql(ADD_GAPLESS.replace("'number'", "'no'")[:-1] + ", series => 'public.invoice.number')")
    issue(db)
    assert db.value("SELECT max(no) FROM invoice") == "INV-2026-003"


def test_a_partitioned_table_is_one_series(db):
    db.sql("""
        CREATE TABLE invoice (id serial, k int, number int) PARTITION BY LIST (k);
        CREATE INDEX ON invoice (number);
        CREATE TABLE one PARTITION OF invoice FOR VALUES IN (1);
        INSERT INTO invoice (k, number) VALUES (1, 1);
        SELECT serialgrain.add_gapless('invoice', 'number');
        CREATE TABLE two (number int, k int, id int NOT NULL);
        ALTER TABLE invoice ATTACH PARTITION two FOR VALUES IN (2)""")
    db.sql("INSERT INTO invoice (k) VALUES (2), (1)")
    assert numbers(db) == [1, 2, 3]
    assert assert_whole(db) == assert_whole(db, "two") == 3
    with raises_sqlstate("42710"):
        add(db.connect(), relation="two")

    db.sql("ALTER TABLE invoice DETACH PARTITION two")
    assert faults(db) == [{"missing": "{[2,3)}"}]
    db.sql("SELECT serialgrain.drop_gapless('invoice', 'number')")
    assert db.value(TRIGGERS) == 0


def test_a_new_table_is_set_up_and_used_in_one_transaction_at_any_level(db):
    for level in LEVELS:
        db.sql(f"BEGIN ISOLATION LEVEL {level}; {INVOICES};"
               " INSERT INTO invoice DEFAULT VALUES; COMMIT")
        assert assert_whole(db) == 1
        db.sql("DROP TABLE invoice; TRUNCATE serialgrain.gapless_counters")


@pytest.mark.parametrize("zone, instant", [
    ("Pacific/Auckland", "2026-06-30 20:00Z"), ("CET", "2026-06-30 22:30Z"),
    ("8", "2026-06-30 20:00Z"), ("<+13>-13", "2026-06-30 20:00Z"), ("UTC", "2026-07-01 01:00Z"),
])
def test_the_time_zone_of_the_call_is_recorded(db, zone, instant):
    db.sql(UNSCOPED_TABLE.replace("day date", "day timestamptz"))
    add(db.connect(options=f"-c serialgrain.time_zone={zone}"), template="{MM}-{#}",
        date_column="day")
    with db.connect(options="-c serialgrain.time_zone=America/Lima"
                            " -c TimeZone=America/Lima") as later:
        later.execute("INSERT INTO invoice (day) VALUES (%s)", [instant])
        assert later.execute("SELECT ok, current_setting('TimeZone')"
                             " FROM serialgrain.audit('invoice')").fetchall() == [
            (True, "America/Lima")]
    assert numbers(db) == ["07-1"]


def test_several_scopes_and_the_rows_own_template(db):
    db.sql("CREATE TABLE invoice (id int, tenant text DEFAULT 'a', kind text DEFAULT '',"
           " format text, number text, UNIQUE (tenant, kind, number))")
    add(db.connect(), series="s", scope="tenant, kind", template_column="format")
    db.sql("""INSERT INTO invoice (id, kind, format) VALUES
              (1, '', 'A{#:7..}'), (2, 'credit', 'A{#}'), (3, '', 'A{##}'),
              (4, 'x', '{scope:2}/{#}')""")
    assert numbers(db) == ["A7", "A1", "A08", "x/1"]
    assert db.value("SELECT name FROM serialgrain.gapless_counters WHERE first = 7") == (
        "{=s}A{#}{+}{@a}")
    for template, sqlstate in [(None, "22004"), ("A", "22023"), ("{YYYY}-{#}", "22023")]:
        with raises_sqlstate(sqlstate):
            db.sql("INSERT INTO invoice (format) VALUES (%s)", [template])


def test_the_default_series_is_the_same_under_quote_all_identifiers(db):
    db.sql(f"SET quote_all_identifiers = on; {INVOICES}")
    issue(db)
    assert [row["counter"] for row in audit(db)] == [ACME]


def test_a_condition_without_new_is_told_how_to_name_a_column(db):
    db.sql(UNSCOPED_TABLE)
    with raises_sqlstate("42702") as error:
        add(db.connect(), condition="posted")
    assert '"posted"' in str(error) and "NEW." in (error.diag.message_hint or "")
