"""An application's role needs the grants that it needs with the extension, and gains no others."""

import pytest

from editions import INVOICES, NUMBERS, OWNER, outcome
from harness import raises_sqlstate

CALLS = {
    "serial_next": "('a')",
    "serial_next_batch": "('a', 2)",
    "serial_next_between": "('a', 5)",
    "serial_next_text": "('T{#}')",
    "serial_gapless_next": "('g')",
    "serial_gapless_batch": "('g', 2)",
    "serial_gapless_text": "('G{#}')",
    "serial_gapless_now": "()",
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
HAND_WRITTEN = """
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
    # These only read the caller's own pending rows, or stamp one for which a pass has a number.
    assert {name for name, _, is_public in definers if is_public} == {
        "begins_run", "latest_version", "number_being_stamped", "stamp_in_turn"}


@pytest.mark.parametrize("statement", [
    "SELECT serialgrain_portable.draw('a')",
    "SELECT serialgrain_portable.hold('a')",
    "SELECT serialgrain_portable.rename('a', 'b')",
    "SELECT serialgrain_portable.number_rows(false, '')",
    "INSERT INTO serialgrain_portable.pass (is_commit) VALUES (true)",
    "INSERT INTO serialgrain_portable.pass (caller) VALUES ('owner')",
    "INSERT INTO serialgrain_portable.pending (writer) VALUES ('owner')",
    "INSERT INTO serialgrain_portable.pending (is_claimed) VALUES (true)",
    "INSERT INTO serialgrain_portable.turns (pending_id) VALUES (1)",
    "SELECT serialgrain_portable.take_turn(1)",
    "DELETE FROM serialgrain_portable.pending",
    "TABLE serialgrain_portable.pending",
])
def test_the_internals_give_an_application_nothing(portable, statement):
    with raises_sqlstate("42501"):
        portable.sql(statement, user="app")


def test_a_made_up_pending_row_numbers_nothing_of_anothers(portable):
    portable.sql("CREATE TABLE invoice (id int, number int); INSERT INTO invoice VALUES (1);"
                 + HAND_WRITTEN.split(";")[1] + "; GRANT INSERT (id) ON invoice TO app", user=OWNER)
    make_up = """
        INSERT INTO serialgrain_portable.pending
            (trigger_id, relation, file, version, old_number, zone)
        SELECT oid, tgrelid, pg_relation_filenode(tgrelid), '%s', %s, 'UTC'
        FROM pg_trigger WHERE tgname = 'fill'"""

    portable.sql(make_up % ("(0,1)", "NULL"), user="app")
    with raises_sqlstate("42501"):
        portable.sql("INSERT INTO invoice (id) VALUES (2);" + make_up % ("(0,2)", "'7'"),
                     user="app")

    assert portable.sql(NUMBERS) == [(1, None)]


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
            SET LOCAL serialgrain_portable.stamping = '{1, "(0,1)", number, 9}';
            UPDATE invoice SET number = 9""", user="app")


@pytest.mark.parametrize("grants", [
    "GRANT INSERT ON invoice TO app",
    "GRANT SELECT, INSERT, UPDATE ON invoice TO app",
    """GRANT SELECT, INSERT, UPDATE ON invoice TO app;
       ALTER TABLE invoice ENABLE ROW LEVEL SECURITY;
       CREATE POLICY add ON invoice FOR INSERT WITH CHECK (true)""",
], ids=["insert", "update", "policy"])
def test_the_stamp_runs_as_the_writer_whatever_its_grants(either, grants):
    either.sql(INVOICES + WATCH_STAMPS + grants, user=OWNER)
    relations = either.value("SELECT count(*) FROM pg_class")

    either.sql("INSERT INTO invoice (id) VALUES (1), (2)", user="app")

    assert either.sql(NUMBERS) == [(1, 1), (2, 2)]
    assert either.sql("TABLE history") == [("app",), ("app",)]
    assert either.value("SELECT count(*) FROM pg_class") == relations


@pytest.mark.parametrize("partitioned", [False, True], ids=["plain", "partitioned"])
@pytest.mark.parametrize("condition", ["ready(NEW)", """to_jsonb(NEW) - 'number' = '{"id": 2}'"""])
def test_a_condition_on_the_whole_row_needs_no_grant(either, condition, partitioned):
    owner = either.connect(OWNER)
    owner.execute("CREATE TABLE invoice (id int, number int)" + partitioned * """
        PARTITION BY LIST (id); CREATE TABLE rest PARTITION OF invoice DEFAULT""")
    owner.execute("""
        CREATE FUNCTION ready(invoice) RETURNS boolean LANGUAGE plpgsql
            AS 'BEGIN RETURN $1.id = 2; END';
        GRANT INSERT ON invoice TO app""")
    owner.execute("SELECT serialgrain.add_gapless('invoice', 'number', condition => %s)",
                  [condition])

    either.sql("INSERT INTO invoice (id) VALUES (1), (2)", user="app")

    assert either.sql(NUMBERS) == [(1, None), (2, 1)]


def test_a_failed_stamp_shows_the_writer_no_hidden_column(either):
    either.sql(INVOICES + """
        ALTER TABLE invoice ADD CHECK (number > 1), ALTER note SET DEFAULT 'secret';
        GRANT INSERT (id) ON invoice TO app""", user=OWNER)

    with raises_sqlstate("23514") as error:
        either.sql("INSERT INTO invoice (id) VALUES (1)", user="app")
    assert "secret" not in str(error)


def test_the_stamp_runs_as_the_writer_when_another_role_commits(either):
    either.sql(INVOICES + WATCH_STAMPS + "GRANT INSERT ON invoice TO app", user=OWNER)

    either.sql("SET ROLE app; INSERT INTO invoice (id) VALUES (1); RESET ROLE", user="manager")

    assert either.sql("TABLE history") == [("app",)]


def test_a_definers_rows_and_the_callers_are_each_stamped_as_their_writer(either):
    either.sql(INVOICES + WATCH_STAMPS + """
        GRANT INSERT ON invoice TO app;
        CREATE FUNCTION bill(int) RETURNS void SECURITY DEFINER LANGUAGE sql
            AS 'INSERT INTO invoice (id) VALUES ($1)'""", user=OWNER)

    either.sql("SELECT bill(1); INSERT INTO invoice (id) VALUES (2); SELECT bill(3)", user="app")

    assert either.sql(NUMBERS) == [(1, 1), (2, 2), (3, 3)]
    assert sorted(either.sql("TABLE history")) == [("app",), (OWNER,), (OWNER,)]


def test_a_definers_row_is_numbered_for_a_member_who_may_not_become_the_definer(either, request):
    if int(either.value("SHOW server_version_num")) < 160000:
        pytest.skip("every member may SET ROLE before PostgreSQL 16")
    either.sql("GRANT other TO app WITH SET FALSE")
    request.addfinalizer(lambda: either.sql("REVOKE other FROM app"))
    either.sql(INVOICES + "GRANT INSERT ON invoice TO app, other", user=OWNER)
    either.sql("""
        CREATE FUNCTION bill(int) RETURNS void SECURITY DEFINER LANGUAGE sql
            AS 'INSERT INTO invoice (id) VALUES ($1)';
        ALTER FUNCTION bill OWNER TO other""")

    either.sql("SELECT bill(1); INSERT INTO invoice (id) VALUES (2)", user="app")

    assert either.sql(NUMBERS) == [(1, 1), (2, 2)]


def test_a_hand_written_trigger_stamps_as_the_owner_and_not_under_the_writers_path(either):
    either.sql(HAND_WRITTEN + WATCH_STAMPS + """
        CREATE CONSTRAINT TRIGGER watch_late AFTER UPDATE ON invoice INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION watch();
        GRANT INSERT ON invoice TO app""", user=OWNER)

    either.sql("CREATE TEMP TABLE history (role text); GRANT ALL ON history TO PUBLIC;"
               "INSERT INTO invoice VALUES (1)", user="app")

    assert either.sql("TABLE public.history")[0] == (OWNER,)
    assert either.value("SELECT count(*) FROM public.history") == 2


@pytest.mark.parametrize("set_up", [INVOICES, HAND_WRITTEN], ids=["add_gapless", "hand-written"])
def test_another_owners_table_gets_numbers_and_none_of_the_database_owners_rights(either, set_up):
    either.sql("""
        GRANT CREATE ON SCHEMA public TO app;
        GRANT EXECUTE ON FUNCTION serial_gapless, serialgrain.add_gapless, serialgrain.list_counters
            TO app""", user=OWNER)
    either.sql(set_up + WATCH_STAMPS + f"""
        CREATE FUNCTION not_as_owner(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
            AS $$ BEGIN ASSERT current_user <> '{OWNER}'; RETURN $1; END $$;
        CREATE INDEX ON invoice ((number + not_as_owner(1)));
        GRANT ALL ON invoice TO {OWNER}, other;
        REVOKE SELECT ON invoice FROM other""", user="app")

    either.sql("INSERT INTO invoice (id) VALUES (1)", user="app")
    either.sql("INSERT INTO invoice (id) VALUES (2)", user="other")

    assert either.sql(NUMBERS) == [(1, 1), (2, 2)]
    assert either.sql("SELECT count(*), bool_or(role = %s) FROM history", [OWNER]) == [(2, False)]
