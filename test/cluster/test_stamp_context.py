"""The table's triggers find a stamp to be like any UPDATE by the row's writer."""

import pytest

from harness import wait_until
from invoicing import new_role

INVOICE = """
    CREATE TABLE invoice (id int PRIMARY KEY, number int UNIQUE);
    SELECT serialgrain.add_gapless('invoice', 'number', protect => false)"""
TRIGGERS = {
    "before": "TRIGGER note BEFORE UPDATE ON invoice",
    "after": "TRIGGER note AFTER UPDATE ON invoice",
    "deferred": "CONSTRAINT TRIGGER note AFTER UPDATE ON invoice INITIALLY DEFERRED",
}


def note_updates(db, when, options=""):
    db.sql(f"""{INVOICE};
        CREATE TABLE seen (role name, path text);
        GRANT ALL ON invoice, seen TO PUBLIC;
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql {options} AS $$ BEGIN
            INSERT INTO public.seen VALUES (current_user, current_setting('search_path'));
            RETURN NEW;
        END $$;
        CREATE {TRIGGERS[when]} FOR EACH ROW EXECUTE FUNCTION note()""")


@pytest.mark.parametrize("caller", ["another role", "the definer"])
@pytest.mark.parametrize("when", TRIGGERS)
def test_a_definers_stamp_has_the_definers_path(db, when, caller):
    definer = new_role(db, "definer")
    note_updates(db, when)
    db.sql(f"""
        CREATE FUNCTION issue() RETURNS void SECURITY DEFINER SET search_path = pg_catalog, pg_temp
            LANGUAGE sql AS 'INSERT INTO public.invoice VALUES (1)';
        ALTER FUNCTION issue OWNER TO {definer}""")
    user = definer if caller == "the definer" else new_role(db, "clerk")
    db.sql("SELECT issue()", user=user)

    [(role, path)] = db.sql("TABLE seen")
    # Before PostgreSQL 18 a deferred trigger runs as the session's role, and needs that one's path.
    if when == "deferred" and role == user:
        assert path == db.value("SHOW search_path")
    else:
        assert (role, path) == (definer, "pg_catalog, pg_temp")


@pytest.mark.parametrize("ending", ["COMMIT", "SELECT serial_gapless_now(); COMMIT",
                                    "SET search_path = pg_catalog; COMMIT"])
@pytest.mark.parametrize("when", TRIGGERS)
def test_a_trigger_can_set_its_role(db, when, ending):
    keeper = new_role(db, "keeper")
    note_updates(db, when, f"SET role = {keeper}")
    db.sql(f"BEGIN; INSERT INTO invoice VALUES (1); {ending}")
    assert db.sql("SELECT number, role FROM invoice, seen") == [(1, keeper)]


def test_a_subscriber_that_numbers_rows_can_apply_a_truncate(start_server):
    server = start_server({"wal_level": "logical"})
    source, copy = server.create_database("source"), server.create_database("copy")
    source.sql("CREATE TABLE invoice (id int PRIMARY KEY); CREATE PUBLICATION p FOR TABLE invoice")
    source.sql("SELECT pg_create_logical_replication_slot('s', 'pgoutput')")
    copy.sql(f"{INVOICE}; ALTER TABLE invoice ENABLE ALWAYS TRIGGER gapless_stamp_number")
    copy.sql(f"CREATE SUBSCRIPTION s CONNECTION '{server.conninfo('source')}' PUBLICATION p"
             " WITH (create_slot = false, copy_data = false, disable_on_error = true)")

    source.sql("INSERT INTO invoice VALUES (1), (2); TRUNCATE invoice;"
               " INSERT INTO invoice VALUES (3)")
    wait_until(lambda: copy.value("SELECT EXISTS (TABLE invoice) OR NOT subenabled"
                                  " FROM pg_subscription"))
    assert copy.sql("TABLE invoice") == [(3, 1)]
