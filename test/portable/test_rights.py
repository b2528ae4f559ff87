"""Each role needs the grants that the manual names, and gains no others."""

import pytest

from editions import INVOICES, NUMBERS, OWNER, RESTORING, STAMP_OWN_ENTRIES, WRITE, outcome
from harness import raises_sqlstate

CALLS = {
    "serial_next": "('a')",
    "serial_next_batch": "('a', 2)",
    "serial_next_between": "('a', 5)",
    "serial_next_text": "('T{#}')",
    "serial_gapless_next": "('g')",
    "serial_gapless_batch": "('g', 2)",
    "serial_gapless_text": "('G{#}')",
    "serialgrain.peek": "('a')",
    "serialgrain.advance": "('a', 9)",
    "serialgrain.reset": "('a')",
    "serialgrain.forget": "('a')",
    "serialgrain.gapless_advance": "('g', 9)",
    "serialgrain.rename": "('g', 'h')",
    "serialgrain.rename_scope": "('x', 'y')",
    "serialgrain.delete_scope": "('x')",
}

# The history is found through the search path.
WATCH_STAMPS = """
    CREATE TABLE history (role text);
    GRANT INSERT ON history TO PUBLIC;
    CREATE FUNCTION watch() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO history VALUES (current_user); RETURN NEW; END';
    CREATE TRIGGER watch BEFORE UPDATE ON invoice FOR EACH ROW EXECUTE FUNCTION watch();
"""
BILL = """
    CREATE FUNCTION bill(int) RETURNS void SECURITY DEFINER LANGUAGE sql
        AS 'INSERT INTO public.invoice (id) VALUES ($1)';
"""
HAND_WRITTEN = RESTORING + """
    CREATE TABLE invoice (id int, number int);
    CREATE TRIGGER fill AFTER INSERT OR UPDATE ON invoice FOR EACH ROW WHEN (NEW.number IS NULL)
        EXECUTE FUNCTION serial_gapless('number', '{#}');
"""


def test_each_function_needs_its_own_grant_and_no_other(either):
    app = either.connect("app")
    for function, arguments in CALLS.items():
        assert outcome(app, f"SELECT {function}{arguments}") == "42501", function
        either.sql(f"GRANT EXECUTE ON FUNCTION {function} TO app", user=OWNER)
        assert isinstance(outcome(app, f"SELECT {function}{arguments}"), list), function
        either.sql(f"REVOKE EXECUTE ON FUNCTION {function} FROM app", user=OWNER)


def test_what_runs_as_the_owner_has_a_pinned_path_and_little_of_it_is_public(portable):
    definers = portable.sql("""
        SELECT proname, 'search_path=pg_catalog, pg_temp' = ANY (proconfig),
               has_function_privilege('app', oid, 'EXECUTE')
        FROM pg_proc WHERE prosecdef AND pronamespace <> 'pg_catalog'::regnamespace""")

    assert all(is_pinned for _, is_pinned, _ in definers)
    # These act only on the pending rows of the caller's transaction, read the catalog, date a
    # transaction, or add a partition's guard. The last two are triggers.
    assert {name for name, _, is_public in definers if is_public} == {
        "queue", "finish", "follows_own", "follow_in_partition", "hold_counters", "compiled",
        "serve_as_owner", "is_since_recovery", "guard_new_partition", "fill_number",
        "replace_dropped_series"}


@pytest.mark.parametrize("statement", [
    "SELECT serialgrain_portable.draw('a')",
    "SELECT serialgrain_portable.hold('a')",
    "SELECT serialgrain_portable.rename(NULL, 'a', 'b', false)",
    "INSERT INTO serialgrain_portable.requests VALUES ('owner', 'delete', '{}')",
    "INSERT INTO serialgrain_portable.pending (writer) VALUES ('owner')",
    "INSERT INTO serialgrain_portable.pending (number) VALUES ('7')",
    "UPDATE serialgrain_portable.own_pending SET number = '7'",
    "INSERT INTO serialgrain_portable.pending (seal) VALUES ('mine')",
    "UPDATE serialgrain_portable.own_pending SET previous = 'mine'",
    "DELETE FROM serialgrain_portable.own_pending",
    "TABLE serialgrain_portable.pending",
    "BEGIN; LOCK serialgrain_portable.pending",
    "BEGIN; LOCK serialgrain_portable.own_pending",
])
def test_the_internals_give_an_application_nothing(portable, statement):
    with raises_sqlstate("42501"):
        portable.sql(statement, user="app")


@pytest.mark.parametrize("ending", ["COMMIT", STAMP_OWN_ENTRIES])
def test_a_made_up_pending_row_gets_no_number_for_a_role_that_may_not_write(portable, ending):
    portable.sql(INVOICES + "INSERT INTO invoice (id, posted) VALUES (1, false);"
                 "GRANT SELECT, INSERT ON invoice TO app", user=OWNER)

    with raises_sqlstate("42501"):
        portable.sql(f"""
            INSERT INTO serialgrain_portable.pending (trigger_id, relation, file, version)
            SELECT oid, tgrelid, pg_relation_filenode(tgrelid), '(0,1)'
            FROM pg_trigger WHERE tgname = 'gapless_stamp_number';
            {ending}""", user="app")


def test_a_caller_cannot_keep_a_definers_row_from_its_number(portable):
    portable.sql(INVOICES + BILL, user=OWNER)

    portable.sql(f"SELECT bill(1); {STAMP_OWN_ENTRIES}; SELECT serialgrain_portable.queue()",
                 user="app")

    assert portable.sql(NUMBERS) == [(1, 1)]


def test_only_the_owners_own_session_lifts_the_protection(either):
    either.sql(INVOICES + """
        INSERT INTO invoice (id) VALUES (1);
        GRANT ALL ON invoice TO app;
        CREATE FUNCTION purge() RETURNS void SECURITY DEFINER LANGUAGE sql AS 'DELETE FROM invoice'
        """, user=OWNER)
    app = either.connect("app")
    app.execute("SET serialgrain.protect = off")

    assert outcome(app, "DELETE FROM invoice") == "23001"
    assert outcome(app, "SELECT purge()") == "23001"
    either.sql("SET serialgrain.protect = off; SELECT purge()", user=OWNER)
    assert either.sql(NUMBERS) == []


def test_a_number_by_hand_cannot_pass_for_a_stamp(portable):
    portable.sql(INVOICES + "GRANT ALL ON invoice TO app", user=OWNER)

    # The setting is as the stamp of this first pending row would leave it.
    with raises_sqlstate("428C9"):
        portable.sql("""
            INSERT INTO invoice (id) VALUES (1);
            SET LOCAL serialgrain_portable.stamping = 1;
            UPDATE invoice SET number = 9""", user="app")


@pytest.mark.parametrize("set_up", [INVOICES, HAND_WRITTEN], ids=["add_gapless", "hand-written"])
def test_the_stamp_runs_as_the_writer_with_the_grants_of_the_hint(portable, set_up):
    portable.sql(set_up + WATCH_STAMPS + "GRANT INSERT ON invoice TO app", user=OWNER)
    with raises_sqlstate("42501") as error:
        portable.sql("INSERT INTO invoice (id) VALUES (1)", user="app")
    portable.sql(error.diag.message_hint, user=OWNER)

    portable.sql("INSERT INTO invoice (id) VALUES (1), (2)", user="app")

    assert portable.sql(NUMBERS) == [(1, 1), (2, 2)]
    assert portable.sql("TABLE history") == [("app",), ("app",)]


@pytest.mark.parametrize("partitioned", [False, True], ids=["plain", "partitioned"])
@pytest.mark.parametrize("condition", ["ready(NEW)", """to_jsonb(NEW) - 'number' = '{"id": 2}'"""])
def test_a_condition_can_read_the_whole_row(either, condition, partitioned):
    owner = either.connect(OWNER)
    owner.execute(f"CREATE TABLE invoice (id int, number int {'UNIQUE' * (not partitioned)})"
                  + partitioned * """
        PARTITION BY LIST (id); CREATE TABLE rest PARTITION OF invoice DEFAULT""")
    owner.execute("""
        CREATE INDEX ON invoice (number);
        CREATE FUNCTION ready(invoice) RETURNS boolean LANGUAGE plpgsql
            AS 'BEGIN RETURN $1.id = 2; END';
        GRANT SELECT, INSERT, UPDATE ON invoice TO app""")
    owner.execute("SELECT serialgrain.add_gapless('invoice', 'number', condition => %s)",
                  [condition])

    either.sql("INSERT INTO invoice (id) VALUES (1), (2)", user="app")

    assert either.sql(NUMBERS) == [(1, None), (2, 1)]


def test_the_stamp_runs_as_the_writer_when_another_role_commits(either):
    either.sql(INVOICES + WATCH_STAMPS + f"GRANT {WRITE} ON invoice TO app", user=OWNER)

    either.sql("SET ROLE app; INSERT INTO invoice (id) VALUES (1); RESET ROLE", user="manager")

    assert either.sql("TABLE history") == [("app",)]


def test_a_definers_rows_and_the_callers_are_each_stamped_as_their_writer(either):
    either.sql(INVOICES + WATCH_STAMPS + BILL + f"GRANT {WRITE} ON invoice TO app", user=OWNER)

    either.sql("SELECT bill(1); INSERT INTO invoice (id) VALUES (2); SELECT bill(3)", user="app")

    assert either.sql(NUMBERS) == [(1, 1), (2, 2), (3, 3)]
    assert sorted(either.sql("TABLE history")) == [("app",), (OWNER,), (OWNER,)]


def test_a_definers_stamp_has_its_path_and_needs_no_grant_of_the_caller(either):
    either.sql(INVOICES + WATCH_STAMPS + BILL + """
        ALTER FUNCTION bill SET search_path = public, pg_temp;
        CREATE CONSTRAINT TRIGGER watch_late AFTER UPDATE ON invoice INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION watch()""", user=OWNER)

    either.sql("CREATE TEMP TABLE history (role text); GRANT ALL ON history TO PUBLIC;"
               "SELECT bill(1)", user="app")

    # Before PostgreSQL 18 the deferred trigger runs as the caller, and finds the caller's table.
    keeps_role = either.value("SELECT current_setting('server_version_num')::int >= 180000")
    assert either.sql("TABLE public.history") == [(OWNER,)] * (1 + keeps_role)


def test_another_owners_table_gets_numbers_and_none_of_the_database_owners_rights(either):
    either.sql("""
        GRANT CREATE ON SCHEMA public TO app;
        CREATE FUNCTION number_now() RETURNS bigint SECURITY DEFINER RETURN serial_gapless_now()
        """, user=OWNER)
    either.sql(INVOICES + WATCH_STAMPS + f"""
        CREATE FUNCTION not_as_owner(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
            AS $$ BEGIN ASSERT current_user <> '{OWNER}'; RETURN $1; END $$;
        CREATE INDEX ON invoice ((number + not_as_owner(1)));
        GRANT ALL ON invoice TO {OWNER}, other""", user="app")

    early = "BEGIN; INSERT INTO invoice DEFAULT VALUES; SELECT number_now(); ROLLBACK"
    assert outcome(either.connect("app"), early) in ([], "0A000")
    either.sql("INSERT INTO invoice (id) VALUES (1)", user="other")

    assert either.sql(NUMBERS) == [(1, 1)]
    assert either.sql("TABLE history") == [("other",)]


@pytest.mark.parametrize("condition, change, is_custom", [
    ("NEW.posted AND NEW.state <> 'draft' AND lower(NEW.tenant) IN ('a', 'b')",
     "CREATE INDEX ON invoice (lower(tenant)) WHERE posted", False),
    ("NEW.posted", "ALTER TABLE invoice ADD CHECK (id > 0 OR not_as_auditor(1) > 0)", False),
    ("not_as_auditor(NEW.id) > 0", "", True),
    ("NEW.id::checked > 0", "", True),
    ("query_to_xml('SELECT public.not_as_auditor(1)', true, true, '') IS NOT NULL", "", True),
    ("NEW.posted", "CREATE INDEX ON invoice ((id + not_as_auditor(1)))", True),
    ("NEW.posted", "CREATE STATISTICS s ON (id + not_as_auditor(1)) FROM invoice", True),
], ids=["plain", "check", "function", "domain", "query", "index", "statistics"])
def test_only_the_owner_audits_custom_code(portable, condition, change, is_custom):
    portable.sql("""
        CREATE FUNCTION not_as_auditor(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
            AS $$ BEGIN ASSERT current_user = 'owner'; RETURN $1; END $$;
        CREATE DOMAIN checked AS int CHECK (not_as_auditor(VALUE) > 0);
        CREATE TYPE state AS ENUM ('draft', 'open');
        CREATE TABLE invoice (id int DEFAULT 1, tenant text DEFAULT 'a', posted bool DEFAULT true,
                              state state DEFAULT 'open', number int UNIQUE);
        GRANT SELECT ON invoice TO other;""" + change, user=OWNER)
    portable.sql("SELECT serialgrain.add_gapless('invoice', 'number', condition => %s)",
                 [condition], user=OWNER)
    portable.sql("INSERT INTO invoice DEFAULT VALUES", user=OWNER)
    audit = "SELECT rows, ok FROM serialgrain.audit('invoice')"
    portable.sql(f"""CREATE FUNCTION own_audit(OUT bigint, OUT boolean) SECURITY DEFINER
                     LANGUAGE sql AS $${audit}$$""", user=OWNER)

    for role, before in (("other", ""), ("postgres", ""), ("postgres", f"SET ROLE {OWNER};")):
        assert outcome(portable.connect(role), before + audit) == (
            "42501" if is_custom else ["1|t"]), role
    assert outcome(portable.connect(OWNER), audit) == ["1|t"]
    assert outcome(portable.connect("other"), "SELECT * FROM own_audit()") == ["1|t"]
