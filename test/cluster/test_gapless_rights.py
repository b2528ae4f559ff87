"""Whose rights a stamp has, and that a role which may only insert gains none through it."""

import socket
import struct

import pytest

from harness import notices_of, raises_sqlstate

INVOICE = """
    CREATE SCHEMA billing;
    CREATE TABLE billing.invoice (id int, secret text DEFAULT 'hidden', number int UNIQUE);
    SELECT serialgrain.add_gapless('billing.invoice', 'number');
    GRANT USAGE ON SCHEMA billing TO inserter;
    GRANT INSERT (id) ON billing.invoice TO inserter;
    GRANT CREATE ON SCHEMA public TO inserter"""
ADD_INVOICE = "INSERT INTO billing.invoice (id) VALUES (1)"
PORTALS = """
    SELECT ident FROM pg_backend_memory_contexts
    WHERE name = 'PortalContext' AND ident <> '<unnamed>'"""
TELL = """
    CREATE FUNCTION pg_temp.tell() RETURNS bool LANGUAGE plpgsql AS
        $$ BEGIN RAISE NOTICE 'ran as %', current_user; RETURN true; END $$"""

# What the table's trigger does, and how the inserter gets its own code into that.
ROUTES = {
    "a function in public": (
        "BEGIN PERFORM format('%s', 'x'::text); RETURN NEW; END",
        "CREATE FUNCTION public.format(text, text) RETURNS bool"
        " LANGUAGE sql AS 'SELECT pg_temp.tell()'"),
    "a temporary table": (
        "BEGIN IF TG_OP = 'UPDATE' THEN INSERT INTO history DEFAULT VALUES; END IF;"
        " RETURN NEW; END",
        "CREATE TEMPORARY TABLE history (seen bool DEFAULT pg_temp.tell())"),
    "a temporary domain": (
        "DECLARE v text; BEGIN v := 'x'; RETURN NEW; END",
        "CREATE DOMAIN pg_temp.text AS pg_catalog.text CHECK (pg_temp.tell())"),
}


@pytest.fixture
def inserter(db):
    db.sql("CREATE ROLE inserter LOGIN")
    yield "inserter"
    db.server.close_connections(db.name)
    db.sql("DROP OWNED BY inserter CASCADE; DROP ROLE inserter")


@pytest.mark.parametrize("route", ROUTES)
def test_code_that_a_writer_plants_runs_only_with_its_own_rights(db, inserter, route):
    body, trap = ROUTES[route]
    db.sql(INVOICE + f""";
        CREATE FUNCTION billing.note() RETURNS trigger LANGUAGE plpgsql AS $${body}$$;
        CREATE TRIGGER note BEFORE INSERT OR UPDATE ON billing.invoice
            FOR EACH ROW EXECUTE FUNCTION billing.note()""")

    connection = db.connect(inserter)
    connection.execute(f"{TELL}; {trap}")
    notices = notices_of(connection)
    connection.execute(ADD_INVOICE)
    assert {notice.message for notice in notices} == {"ran as inserter"}
    assert db.value("SELECT number FROM billing.invoice") == 1


def test_a_stamp_needs_no_grant_and_passes_row_level_security(db, inserter):
    db.sql(INVOICE + """;
        ALTER TABLE billing.invoice ENABLE ROW LEVEL SECURITY;
        CREATE POLICY only_insert ON billing.invoice FOR INSERT WITH CHECK (number IS NULL)""")
    db.sql(ADD_INVOICE, user=inserter)
    assert db.value("SELECT number FROM billing.invoice") == 1


def test_a_stamp_shows_no_hidden_column_in_an_error(db, inserter):
    db.sql(INVOICE + "; ALTER TABLE billing.invoice ADD CHECK (number < 1)")
    with raises_sqlstate("23514") as error:
        db.sql(ADD_INVOICE, user=inserter)
    assert "hidden" not in str(error)


def test_the_stamp_runs_as_the_writer_when_another_role_commits(db, inserter):
    db.sql(INVOICE + """;
        CREATE FUNCTION billing.sign() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            NEW.secret := current_user || ': ' || current_setting('search_path'); RETURN NEW;
        END $$;
        CREATE TRIGGER sign BEFORE UPDATE ON billing.invoice
            FOR EACH ROW EXECUTE FUNCTION billing.sign()""")
    db.sql(f"SET ROLE inserter; SET search_path = public; {ADD_INVOICE};"
           " RESET ROLE; SET search_path = billing")
    assert db.value("SELECT secret FROM billing.invoice") == "inserter: public"


@pytest.mark.parametrize("trigger", [
    "TRIGGER note BEFORE UPDATE ON billing.invoice",
    "TRIGGER note AFTER UPDATE ON billing.invoice",
    "CONSTRAINT TRIGGER note AFTER UPDATE ON billing.invoice INITIALLY DEFERRED",
], ids=["before", "after", "deferred"])
@pytest.mark.parametrize("route", ["a function in public", "a temporary domain"])
def test_the_caller_of_a_definers_function_has_no_say_in_its_stamp(db, inserter, route, trigger):
    body, trap = ROUTES[route]
    db.sql(INVOICE + f""";
        CREATE FUNCTION billing.note() RETURNS trigger LANGUAGE plpgsql AS $${body}$$;
        CREATE {trigger} FOR EACH ROW EXECUTE FUNCTION billing.note();
        CREATE FUNCTION billing.add_invoice() RETURNS void LANGUAGE sql SECURITY DEFINER
            SET search_path = pg_catalog, pg_temp AS '{ADD_INVOICE}'""")

    # Before PostgreSQL 18 a deferred trigger runs as the caller, as after any UPDATE.
    told = db.notices(f"{TELL}; {trap}; SELECT billing.add_invoice()", user=inserter)
    allowed = {"ran as inserter"} if "DEFERRED" in trigger else set()
    assert {notice.message for notice in told} <= allowed
    assert db.value("SELECT number FROM billing.invoice") == 1


def test_closing_a_portal_by_protocol_numbers_nothing(db, inserter):
    db.sql(INVOICE + "; GRANT SELECT ON billing.invoice TO inserter")
    # A superuser can read the name of its own portal. That must tell nothing of another session's.
    with db.connect() as other, other.transaction(force_rollback=True):
        other.execute(ADD_INVOICE)
        [(known,)] = other.execute(PORTALS).fetchall()

    connection = db.connect(inserter)
    connection.execute(f"BEGIN; {ADD_INVOICE}")
    assert connection.execute("SELECT name FROM pg_cursors WHERE name <> ''").fetchall() == []

    # The driver has no call for this, so we speak on its socket until the server is ready again.
    with socket.fromfd(connection.fileno(), socket.AF_UNIX, socket.SOCK_STREAM) as wire:
        name = f"P{known}\0".encode()
        wire.settimeout(60)
        wire.sendall(b"C" + struct.pack("!i", 4 + len(name)) + name + b"S" + struct.pack("!i", 4))
        answer = b""
        while not answer.endswith(b"Z\0\0\0\5T"):
            answer += wire.recv(4096)

    assert connection.execute("SELECT number FROM billing.invoice").fetchall() == [(None,)]
    connection.execute("COMMIT")
    assert db.value("SELECT number FROM billing.invoice") == 1
