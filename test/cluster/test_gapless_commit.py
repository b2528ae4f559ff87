"""Where in a commit the rows are stamped, and what the stamp's triggers may do there."""

import pytest

from harness import raises_sqlstate

ADD_GAPLESS = "SELECT serialgrain.add_gapless('invoice', 'number', series => 's')"
INVOICE = f"CREATE TABLE invoice (id int, number int UNIQUE); {ADD_GAPLESS}"
AUDIT = """
    CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN INSERT INTO audit VALUES (NEW.number); RETURN NULL; END $$"""


def test_a_stamps_trigger_can_write_a_foreign_table(start_server):
    server = start_server()
    server.sql("CREATE TABLE audit (number int)")
    db = server.create_database("shop")
    db.sql(f"""
        {INVOICE}; {AUDIT};
        CREATE TRIGGER audit AFTER UPDATE ON invoice FOR EACH ROW EXECUTE FUNCTION audit();
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER archive FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '{server.host}', port '{server.port}', dbname 'postgres');
        CREATE USER MAPPING FOR CURRENT_USER SERVER archive OPTIONS (user 'postgres');
        CREATE FOREIGN TABLE audit (number int) SERVER archive""")

    db.sql("INSERT INTO invoice VALUES (1)")
    assert server.sql("SELECT * FROM audit") == [(1,)]


@pytest.mark.parametrize("script", [
    "INSERT INTO invoice VALUES (1); INSERT INTO same VALUES (2)",
    "SET lock_timeout = '200ms'; INSERT INTO drawn VALUES (1); SELECT serial_gapless_text('{#}')",
], ids=["the remote session waits", "the local session waits"])
def test_a_lock_timeout_ends_a_wait_for_oneself_through_a_foreign_table(db, script):
    db.sql(f"""
        {INVOICE};
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER itself FOREIGN DATA WRAPPER postgres_fdw OPTIONS (
            host '{db.server.host}', port '{db.server.port}', dbname '{db.name}',
            options '-c lock_timeout=200ms');
        CREATE USER MAPPING FOR CURRENT_USER SERVER itself OPTIONS (user 'postgres');
        CREATE FOREIGN TABLE same (id int) SERVER itself OPTIONS (table_name 'invoice');
        CREATE TABLE voucher (id int, no text DEFAULT serial_gapless_text('{{#}}'));
        CREATE FOREIGN TABLE drawn (id int) SERVER itself OPTIONS (table_name 'voucher')""")

    with raises_sqlstate("55P03"):
        db.sql(script)
    db.sql("INSERT INTO invoice VALUES (3)")
    assert db.sql("SELECT * FROM invoice") == [(3, 1)]


@pytest.mark.parametrize("script", [
    "BEGIN; INSERT INTO invoice VALUES (1), (2); CLOSE ALL; SELECT serial_gapless_now(); COMMIT",
    "BEGIN; INSERT INTO invoice VALUES (1); CLOSE ALL; INSERT INTO invoice VALUES (2); COMMIT",
    "DO $$ BEGIN FOR i IN 1..2 LOOP INSERT INTO invoice VALUES (i); COMMIT; END LOOP; END $$",
    "DO $$ DECLARE i int; BEGIN FOR i IN SELECT generate_series(1, 2) LOOP"
    " INSERT INTO invoice VALUES (i); COMMIT; END LOOP; END $$",
])
def test_every_way_to_commit_numbers_the_rows(db, script):
    db.sql(INVOICE)
    db.sql(script)
    assert db.sql("SELECT * FROM invoice ORDER BY id") == [(1, 1), (2, 2)]


def test_close_all_fails_the_commit_and_takes_no_number(db):
    db.sql(INVOICE)
    with raises_sqlstate("55006") as error:
        db.sql("BEGIN; INSERT INTO invoice VALUES (1); CLOSE ALL; COMMIT")
    assert "serial_gapless_now()" in error.diag.message_hint
    assert db.sql("INSERT INTO invoice VALUES (2); COMMIT; SELECT * FROM invoice") == [(2, 1)]


def test_more_partitions_than_buffers(start_server):
    db = start_server({"shared_buffers": 100}).create_database("shop")
    db.sql("CREATE TABLE invoice (id int, number int) PARTITION BY LIST (id);"
           f" CREATE INDEX ON invoice (number); {ADD_GAPLESS};"
           + "".join(f"CREATE TABLE part{part} PARTITION OF invoice FOR VALUES IN ({part});"
                     for part in range(150)))

    db.sql("INSERT INTO invoice SELECT generate_series(0, 149)")
    assert db.value("SELECT count(*) FROM invoice WHERE number = id + 1") == 150


def test_a_transaction_that_turns_read_only_still_numbers_what_it_wrote(db):
    db.sql(INVOICE)
    db.sql("BEGIN; INSERT INTO invoice VALUES (1); SET TRANSACTION READ ONLY; COMMIT")
    assert db.sql("TABLE invoice") == [(1, 1)]


def test_a_trigger_function_keeps_its_state_from_one_stamp_to_the_next(db):
    db.sql(f"""
        {INVOICE};
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog
            AS 'BEGIN NEW.id := NEW.number; RETURN NEW; END';
        CREATE TRIGGER note BEFORE UPDATE ON invoice FOR EACH ROW EXECUTE FUNCTION note()""")
    db.sql("INSERT INTO invoice SELECT FROM generate_series(1, 50)")
    assert db.value("SELECT count(*) FROM invoice WHERE id = number") == 50


@pytest.mark.parametrize("change, is_refused", [
    ("NEW.day := '2027-01-01'", True), ("NEW.number := 'mine'", True), ("NEW.note := 'x'", False)])
def test_a_stamps_trigger_cannot_change_what_is_protected(db, change, is_refused):
    db.sql(f"""
        CREATE TABLE bill (day date DEFAULT '2026-01-01', note text, number varchar(20) UNIQUE);
        SELECT serialgrain.add_gapless('bill', 'number', '{{YYYY}}-{{#}}', date_column => 'day');
        CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN {change}; RETURN NEW; END $$;
        CREATE TRIGGER meddle BEFORE UPDATE ON bill FOR EACH ROW EXECUTE FUNCTION meddle()""")
    if is_refused:
        with raises_sqlstate("23001"):
            db.sql("INSERT INTO bill DEFAULT VALUES")
    else:
        db.sql("INSERT INTO bill DEFAULT VALUES")
    assert db.sql("SELECT number FROM bill") == ([] if is_refused else [("2026-1",)])


@pytest.mark.parametrize("table_is_new", [True, False])
def test_rows_that_truncate_triggers_write(db, table_is_new):
    db.sql(INVOICE + """;
        CREATE FUNCTION add() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF TG_WHEN = 'BEFORE' THEN
                INSERT INTO invoice SELECT generate_series(100, 400);
            ELSE
                INSERT INTO invoice VALUES (2), (3);
            END IF;
            RETURN NULL;
        END $$;
        CREATE TRIGGER early BEFORE TRUNCATE ON invoice EXECUTE FUNCTION add();
        CREATE TRIGGER late AFTER TRUNCATE ON invoice EXECUTE FUNCTION add();"""
           + ("" if table_is_new else "COMMIT;") + "TRUNCATE invoice")
    assert db.sql("TABLE invoice ORDER BY id") == [(2, 1), (3, 2)]


@pytest.mark.parametrize("key", ["UNIQUE", "UNIQUE INITIALLY DEFERRED"])
def test_a_number_that_is_taken_does_not_jam_the_series(db, key):
    db.sql(f"{INVOICE.replace('UNIQUE', key)}; INSERT INTO invoice VALUES (1)")
    db.sql("SET session_replication_role = replica; INSERT INTO invoice VALUES (2, 2), (3, 3)")
    db.sql("INSERT INTO invoice VALUES (4)")
    assert db.value("SELECT number FROM invoice WHERE id = 4") == 4
