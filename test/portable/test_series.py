"""A series belongs to its table, where plain SQL goes other ways about that than the extension.

The random programs of test_differential.py compare the rest.
"""

import pytest

from editions import INVOICES, NUMBERS, OWNER, RESTORING, WRITE, outcome
from harness import raises_sqlstate, run_concurrently

INSERT = "INSERT INTO invoice (id) VALUES (1)"
THREE = "INSERT INTO invoice (id) VALUES (1), (1), (1)"
LOSE_COUNTERS = "DELETE FROM serialgrain.gapless_counters; DELETE FROM serialgrain.counters"
TICKETS = """CREATE TABLE invoice (id int, tenant text DEFAULT 'a', number int NOT NULL,
                                   UNIQUE (tenant, number));
             SELECT serialgrain.add_serial('invoice', 'number', scope => 'tenant');"""
COUNTER = "'{=public.invoice.number}{#}{@a}'"
HIDING_POLICY = f"""
    GRANT {WRITE} ON invoice TO app; ALTER TABLE invoice ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON invoice USING (id = 2);"""


@pytest.fixture
def shared(portable):
    """Other roles may have tables too, which the edition's owner cannot read."""
    portable.sql("GRANT CREATE ON SCHEMA public TO app, other", user=OWNER)
    return portable


def highest(db):
    return db.value("SELECT max(number) FROM invoice")


@pytest.mark.parametrize("set_up", [INVOICES, TICKETS], ids=["gapless", "serial"])
@pytest.mark.parametrize("mishap", [LOSE_COUNTERS, """
    UPDATE serialgrain.gapless_counters SET last = 1; UPDATE serialgrain.counters SET reserved = 1
    """], ids=["lost", "behind"])
def test_a_counter_continues_after_its_rows(portable, set_up, mishap):
    portable.sql(f"{set_up} GRANT {WRITE} ON invoice TO app; {THREE}", user=OWNER)
    portable.sql(mishap)

    run_concurrently(3, lambda _: portable.sql(INSERT, user="app"))

    assert highest(portable) == 6


@pytest.mark.parametrize("set_up", [INVOICES, TICKETS], ids=["gapless", "serial"])
def test_a_lost_counter_continues_after_rows_that_a_policy_hides(either, set_up):
    either.sql(set_up + HIDING_POLICY + THREE, user=OWNER)
    either.sql(LOSE_COUNTERS)

    either.sql("INSERT INTO invoice (id) VALUES (2)", user="app")

    assert highest(either) == 4


def test_a_text_that_a_policy_hides_is_cured_by_the_hint(portable):
    portable.sql(INVOICES + HIDING_POLICY + THREE, user=OWNER)
    portable.sql("UPDATE serialgrain.gapless_counters SET last = 1")
    with raises_sqlstate("55000") as error:
        portable.sql("INSERT INTO invoice (id) VALUES (2)", user="app")

    portable.sql(error.diag.message_hint, user=OWNER)

    portable.sql("INSERT INTO invoice (id) VALUES (2)", user="app")
    assert highest(portable) == 4


def test_another_owners_counter_is_rebuilt_by_its_writer(shared):
    shared.sql(INVOICES + f"""
        CREATE FUNCTION not_as_owner(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
            AS $$ BEGIN ASSERT current_user <> '{OWNER}'; RETURN $1; END $$;
        CREATE STATISTICS planned ON (id + not_as_owner(1)) FROM invoice;
        GRANT SELECT ON invoice TO {OWNER}; {THREE}""", user="app")
    shared.sql("SET serialgrain.protect = off; DELETE FROM invoice WHERE number = 1", user="app")
    shared.sql(LOSE_COUNTERS)

    shared.sql(INSERT, user="app")

    audit = "SELECT first, last, ok, rebuilt_at IS NULL FROM serialgrain.audit('invoice')"
    assert shared.sql(audit, user="app") == [(2, 4, True, False)]


@pytest.mark.parametrize("draw", [
    f"serial_gapless_next({COUNTER})", f"serial_gapless_batch({COUNTER}, 1)"])
def test_a_lost_counter_that_cannot_be_rebuilt_is_not_drawn_from_by_name(shared, draw):
    shared.sql(INVOICES + THREE, user="app")
    shared.sql(LOSE_COUNTERS)

    with raises_sqlstate("42501"):
        shared.sql(f"SELECT {draw}", user=OWNER)

    shared.sql("SELECT serialgrain.catch_up('invoice')", user="app")
    assert shared.value(f"SELECT {draw}", user=OWNER) == 4


@pytest.mark.parametrize("kind", ["gapless", "serial"])
def test_an_attached_partitions_numbers_are_not_issued_again(either, kind):
    either.sql(f"""
        CREATE TABLE invoice (id int, number int) PARTITION BY LIST (id);
        CREATE TABLE new PARTITION OF invoice FOR VALUES IN (1); CREATE INDEX ON invoice (number);
        SELECT serialgrain.add_{kind}('invoice', 'number'); {INSERT}""", user=OWNER)
    either.sql("""CREATE TABLE old AS SELECT 0 AS id, generate_series(2, 3) AS number;
                  ALTER TABLE invoice ATTACH PARTITION old DEFAULT""", user=OWNER)

    either.sql(INSERT, user=OWNER)

    assert either.sql(f"{NUMBERS}, number") == [(0, 2), (0, 3), (1, 1), (1, 4)]


@pytest.mark.parametrize("name", ["orders", "Zoë's \\"])
def test_a_default_continues_after_its_column(either, name):
    literal = "'" + name.replace("'", "''") + "'"
    either.sql(f"""CREATE TABLE invoice (id int, number int DEFAULT serial_next({literal}));
                   INSERT INTO invoice VALUES (1, 3)""", user=OWNER)

    either.sql(INSERT, user=OWNER)
    either.sql("ALTER TABLE invoice ADD code int UNIQUE DEFAULT serial_next('code')", user=OWNER)

    assert either.sql("SELECT number, code FROM invoice ORDER BY 1") == [(3, 1), (4, 2)]


def test_a_new_counter_does_not_wait_for_the_table_of_another(portable):
    portable.sql("CREATE TABLE invoice (number int DEFAULT serial_next('orders'))", user=OWNER)
    locker = portable.connect(OWNER)
    locker.execute("BEGIN; LOCK invoice")

    assert portable.value("SET lock_timeout = '2s'; SELECT serial_next('tickets')") == 1


@pytest.mark.parametrize("set_up, column", [
    (INVOICES, "tenant"), (INVOICES, "number"), (TICKETS, "tenant"), (TICKETS, "number")])
def test_a_renamed_column_is_cured_by_the_hint(portable, set_up, column):
    portable.sql(set_up + INSERT, user=OWNER)
    portable.sql(f"ALTER TABLE invoice RENAME {column} TO new_name", user=OWNER)
    with raises_sqlstate("42703") as error:
        portable.sql(INSERT, user=OWNER)

    portable.sql(error.diag.message_hint, user=OWNER)

    portable.sql(INSERT, user=OWNER)
    preview = "SELECT serialgrain.preview('invoice', jsonb_build_object(%s::text, 'a'))"
    assert portable.value(preview, ["new_name" if column == "tenant" else "tenant"]) == "3"
    assert portable.value("SELECT condition FROM serialgrain.series") in (None, "new.posted")


@pytest.mark.parametrize("protect", [True, False])
def test_no_row_goes_unnumbered_after_a_cascade_took_the_trigger(portable, protect):
    portable.sql(f"""{INVOICES} {INSERT};
        SELECT serialgrain.alter_gapless('invoice', 'number', protect => {protect})""", user=OWNER)
    portable.sql("ALTER TABLE invoice DROP posted CASCADE", user=OWNER)
    with raises_sqlstate("55000") as error:
        portable.sql(INSERT, user=OWNER)

    portable.sql(f"""{error.diag.message_hint}
        SELECT serialgrain.add_gapless('invoice', 'number', scope => 'tenant');
        {INSERT}""", user=OWNER)

    assert highest(portable) == 2


def test_a_clone_is_cured_by_the_hint(portable):
    portable.sql(INVOICES + THREE, user=OWNER)
    dump = portable.server.run("pg_dump", "-t", "invoice", portable.name).stdout
    portable.sql("CREATE SCHEMA clone; ALTER TABLE invoice SET SCHEMA clone", user=OWNER)
    portable.server.run("psql", "-X", "-v", "ON_ERROR_STOP=1", portable.name, input=dump)
    with raises_sqlstate("55000") as error:
        portable.sql("INSERT INTO clone.invoice DEFAULT VALUES", user=OWNER)

    portable.sql(error.diag.message_hint, user=OWNER)

    portable.sql(f"INSERT INTO clone.invoice DEFAULT VALUES; {INSERT}", user=OWNER)
    assert (highest(portable), portable.value("SELECT max(number) FROM clone.invoice")) == (4, 4)


def test_an_owner_needs_no_grant_for_its_own_series(shared):
    shared.sql(INVOICES + THREE, user="app")
    app = shared.connect("app")

    assert [outcome(app, f"SELECT {call}") for call in (
        """serialgrain.start_at('invoice', '{"tenant": "b"}', 7), 1""",
        "serialgrain.rename_scope('b', 'c', 'invoice')",
        """serialgrain.preview('invoice', '{"tenant": "c"}')""",
        "serialgrain.delete_scope('c', 'invoice')",
        "serialgrain.catch_up('invoice')",
    )] == [["|1"], ["1"], ["7"], ["1"], ["0"]]


def test_a_serial_tables_writer_needs_only_insert(either):
    either.sql(TICKETS + "GRANT INSERT ON invoice TO app", user=OWNER)

    either.sql(f"INSERT INTO invoice (number) VALUES (40); {INSERT}", user="app")

    assert highest(either) == 41


def test_only_a_tables_owner_decides_which_series_it_recalls(either):
    either.sql(INVOICES + "SELECT serialgrain.drop_gapless('invoice', 'number')", user=OWNER)
    remembered = either.sql("TABLE serialgrain.dropped_series")

    either.sql("""INSERT INTO serialgrain.dropped_series
                  SELECT relation, column_number, unnest('{other, ""}'::text[]), templates, patterns
                  FROM serialgrain.dropped_series""", user="app")

    assert either.sql("TABLE serialgrain.dropped_series") == remembered != []


@pytest.mark.parametrize("mode", ["SHARE", "ACCESS EXCLUSIVE"])
def test_no_role_can_lock_others_out_of_the_dropped_series(either, mode):
    with raises_sqlstate("42501"):
        either.sql(f"BEGIN; LOCK serialgrain.dropped_series IN {mode} MODE; COMMIT", user="app")


@pytest.mark.parametrize("role", ["origin", "replica"])
def test_a_dropped_series_is_forgotten_once_it_is_recalled_or_its_table_is_gone(either, role):
    drop = "SELECT serialgrain.drop_gapless('{}', 'number');"
    add = "SELECT serialgrain.add_gapless('{}', 'number');"
    for table, then in (("gone", "DROP TABLE gone"), ("kept", ""), ("back", add.format("back"))):
        either.sql(f"""SET session_replication_role = {role};
                       CREATE TABLE {table} (number int UNIQUE);
                       {add.format(table)} {drop.format(table)} {then}""")

    assert either.sql("SELECT series FROM serialgrain.dropped_series") == [("public.kept.number",)]


def test_a_series_stays_its_tables_during_a_migration(shared):
    shared.sql(f"{INVOICES} {THREE}", user=OWNER)
    shared.sql("SELECT serialgrain.drop_gapless('invoice', 'number')", user=OWNER)

    assert outcome(shared.connect("app"),
                   STRANGERS_TRIGGER + "INSERT INTO mine DEFAULT VALUES") == "42501"


STRANGERS_TRIGGER = """
    CREATE TABLE mine (tenant text DEFAULT 'a', number int) PARTITION BY LIST (tenant);
    CREATE TABLE part PARTITION OF mine DEFAULT;
    CREATE TRIGGER t AFTER INSERT ON mine FOR EACH ROW EXECUTE FUNCTION
        serial_gapless('number', '{#}', 'scope=tenant', 'series=public.invoice.number');"""
HAND_WRITTEN = RESTORING + """CREATE TABLE mine (number int);
    CREATE TRIGGER t AFTER INSERT ON mine FOR EACH ROW
        EXECUTE FUNCTION serial_gapless('number', '{#}');"""


@pytest.mark.parametrize("statement", [
    f"SELECT serialgrain.gapless_raise({COUNTER}, 1, 9, NULL)",
    f"SELECT serialgrain.gapless_advance({COUNTER}, 9)",
    f"SELECT serialgrain_internal.hold_counter({COUNTER})",
    f"SELECT serialgrain_internal.delete_counters('public.invoice.number', {COUNTER})",
    "SELECT serialgrain_internal.delete_counters('public.invoice.number', NULL)",
    f"SELECT serialgrain_portable.request('cover', jsonb_build_object('name', {COUNTER}))",
    """SELECT serialgrain_portable.request('change_scope', '{"old": "a"}')""",
    f"""SELECT serialgrain_portable.request(
            'change_scope', jsonb_build_object('old', 'a', 'name', {COUNTER}))""",
    "SELECT serialgrain.delete_scope('a', 'invoice')",
    STRANGERS_TRIGGER + "INSERT INTO mine DEFAULT VALUES",
    STRANGERS_TRIGGER + """
        CREATE OR REPLACE TRIGGER t AFTER INSERT ON mine
            EXECUTE FUNCTION serial_gapless('number', '');
        INSERT INTO part DEFAULT VALUES""",
    HAND_WRITTEN + "INSERT INTO mine DEFAULT VALUES",
    HAND_WRITTEN + "SELECT serialgrain.gapless_raise('receipts', 1, 9, NULL)",
], ids=range(13))
def test_another_owner_cannot_reach_counters_that_are_not_its_own(shared, statement):
    shared.sql(INVOICES + THREE + "; GRANT ALL ON FUNCTION serialgrain.gapless_advance TO app",
               user=OWNER)
    app = shared.connect("app")

    assert outcome(app, statement) == "42501"
    assert outcome(app, "TABLE serialgrain_internal.readable_counters") == []
    assert shared.sql("SELECT last FROM serialgrain.gapless_status") == [(3,)]
