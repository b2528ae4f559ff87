"""An audit runs a table's condition as its owner, and lends neither side the other's rights."""

import pytest

from harness import raises_sqlstate
from invoicing import TABLE, audit, faults, new_owner, new_role

# The table's one row meets each of these, and has no number.
CUSTOM_CONDITIONS = [
    "is_mine(NEW.note)", "### NEW.note", "NEW.note::checked = 'yes'", "is_ready(NEW)",
]


@pytest.fixture
def owner(db):
    """It has a table, and code that fails if another role runs it."""
    role = new_owner(db)
    db.sql("CREATE EXTENSION citext")
    db.sql(f"""
        {TABLE}; INSERT INTO invoice (note) VALUES ('yes');
        CREATE TYPE state AS ENUM ('draft', 'posted');
        ALTER TABLE invoice ADD state state DEFAULT 'posted', ADD word citext;
        CREATE FUNCTION is_mine(text) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS $$
            BEGIN ASSERT current_user = '{role}'; RETURN $1 = 'yes'; END $$;
        CREATE FUNCTION is_ready(invoice) RETURNS bool RETURN is_mine($1.note);
        CREATE OPERATOR ### (FUNCTION = is_mine, RIGHTARG = text);
        CREATE DOMAIN checked AS text CHECK (is_mine(VALUE))""", user=role)
    return role


@pytest.fixture
def reader(db, owner):
    role = new_role(db, "reader")
    db.sql(f"GRANT pg_monitor TO {role}; GRANT USAGE ON SCHEMA {owner} TO {role};"
           f" GRANT SELECT ON {owner}.invoice TO {role}")
    return role


@pytest.fixture(params=["superuser", "reader"])
def auditor(request, reader):
    return "postgres" if request.param == "superuser" else reader


def set_condition(db, owner, condition):
    db.sql("SELECT serialgrain.add_gapless('invoice', 'number', scope => 'tenant',"
           " condition => %s)", [condition], user=owner)


def drop_condition(db, owner):
    db.sql("SELECT serialgrain.drop_gapless('invoice', 'number')", user=owner)


def define_step(db, owner, statement):
    db.sql("CREATE OR REPLACE FUNCTION step() RETURNS bool LANGUAGE plpgsql"
           f" AS $step$ BEGIN {statement}; RETURN true; END $step$", user=owner)


def unnumbered(connection, owner):
    return connection.execute(
        f"SELECT sum(unnumbered) FROM serialgrain.audit('{owner}.invoice')").fetchone()[0]


def test_anyone_can_audit_custom_code_and_it_runs_as_the_owner(db, owner, auditor):
    conditions = [*CUSTOM_CONDITIONS, "NEW.note = ANY ('{yes}'::checked[])",
                  "query_to_xml('SELECT is_mine('''')', true, true, '') IS NOT NULL",
                  "NEW.tableoid <> 0 AND is_mine(NEW.note)", f"current_user = '{owner}'"]
    if db.server.installation.postgres.major >= 17:
        conditions.append("JSON_VALUE(to_jsonb(NEW.note), '$' RETURNING checked) = 'yes'")
    for condition in conditions:
        set_condition(db, owner, condition)
        with db.connect(auditor, options=f"-c search_path={owner}") as connection:
            assert unnumbered(connection, owner) == 1, condition
        drop_condition(db, owner)


def test_a_readers_search_path_has_no_say_in_the_owners_code(db, owner, reader):
    db.sql("CREATE SCHEMA other; GRANT USAGE ON SCHEMA other TO PUBLIC;"
           " CREATE FUNCTION other.is_mine(text) RETURNS bool RETURN false")
    define_step(db, owner, "RETURN is_mine('yes')")
    set_condition(db, owner, "step()")
    assert unnumbered(db.connect(reader, options="-c search_path=other"), owner) == 1


def test_a_condition_cannot_leave_its_role_or_leave_work_for_the_auditor(db, owner, auditor):
    db.sql("""
        CREATE TABLE later (id int); CREATE TABLE receipt (no int UNIQUE);
        SELECT serialgrain.add_gapless('receipt', 'no');
        CREATE FUNCTION check_role() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN RAISE 'ran as %', current_user; END $$;
        CREATE CONSTRAINT TRIGGER later AFTER INSERT ON later INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION check_role()""", user=owner)
    define_step(db, owner, "NULL")
    set_condition(db, owner, "step()")
    for statement in [
        "RESET ROLE", "SET ROLE NONE", "RESET SESSION AUTHORIZATION",
        "PERFORM set_config('role', session_user, false)",
        "CREATE TEMPORARY TABLE pg_class ()", "EXECUTE 'PREPARE report AS SELECT 1'",
        "EXECUTE 'DECLARE held CURSOR WITH HOLD FOR SELECT 1'",
        f"INSERT INTO {owner}.later VALUES (1)", f"INSERT INTO {owner}.receipt VALUES (NULL)",
    ]:
        define_step(db, owner, statement)
        with raises_sqlstate("42501") as error:
            audit(db, f"{owner}.invoice", auditor)
        assert "security-" in error.diag.message_primary, statement


def test_a_condition_leaves_no_setting_behind(db, owner, auditor):
    define_step(db, owner, "SET search_path = nowhere; SET serialgrain.protect = off;"
                           " SET LOCAL work_mem = '77MB'; SET DateStyle = German")
    set_condition(db, owner, "step()")
    connection = db.connect(auditor, autocommit=False)
    state = "SELECT current_user, name, setting FROM pg_settings"
    before = connection.execute(state).fetchall()

    assert unnumbered(connection, owner) == 1
    assert set(before) <= set(connection.execute(state))
    connection.commit()
    assert set(before) <= set(connection.execute(state))


def test_a_condition_leaves_no_cursor_for_the_auditor_to_run(db, owner, auditor):
    define_step(db, owner, "EXECUTE 'DECLARE ' || quote_ident(gen_random_uuid()::text)"
                           f" || ' CURSOR FOR SELECT {owner}.is_mine(note) FROM {owner}.invoice'")
    set_condition(db, owner, "step()")
    connection = db.connect(auditor, autocommit=False)
    assert unnumbered(connection, owner) == 1
    assert connection.execute("SELECT name FROM pg_cursors WHERE name <> ''").fetchall() == []


def test_a_parents_condition_never_runs_as_the_owner_of_a_partition(db, owner):
    db.sql(f"""
        CREATE TABLE bill (k int, number int) PARTITION BY LIST (k); CREATE INDEX ON bill (number);
        CREATE TABLE part PARTITION OF bill DEFAULT; INSERT INTO bill VALUES (1);
        SELECT serialgrain.add_gapless('bill', 'number', condition => $$current_user = '{owner}'$$)
        """, user=owner)
    db.sql(f"ALTER TABLE {owner}.part OWNER TO postgres; GRANT SELECT ON {owner}.part TO {owner}")
    for table in "bill", "part":
        assert faults(db, f"{owner}.{table}") == [{"unnumbered": 1}]

    with raises_sqlstate("42809"):
        db.sql("SELECT serialgrain_internal.numbers_held(ARRAY[oid], '') FROM pg_trigger"
               " WHERE tgrelid = 'part'::regclass AND tgfoid = 'serial_gapless'::regproc",
               user=owner)


def test_a_failed_condition_gives_the_auditor_its_role_back(db, owner, auditor):
    define_step(db, owner, "NULL")
    set_condition(db, owner, "step()")
    define_step(db, owner, "RAISE division_by_zero")
    connection = db.connect(auditor, autocommit=False)
    connection.execute("SELECT")
    with raises_sqlstate("22012"), connection.transaction():
        unnumbered(connection, owner)
    connection.execute("SET ROLE NONE")
    assert connection.execute("SELECT current_user").fetchone() == (auditor,)


def test_no_call_runs_the_owners_indexes_checks_or_casts_as_its_caller(db, owner, reader):
    """A planner evaluates the constant parts of the first three."""
    db.sql(f"""
        CREATE TABLE bill (kind state, word checked, day date, number checked,
            CHECK (is_mine('yes')), UNIQUE (kind, word, number));
        CREATE INDEX ON bill ((is_mine('yes') AND day IS NULL)) WHERE is_mine('yes');
        CREATE STATISTICS undated ON (is_mine('yes') AND day IS NULL) FROM bill;
        CREATE FUNCTION label(state) RETURNS text RETURN is_mine('yes')::text;
        CREATE CAST (state AS text) WITH FUNCTION label AS IMPLICIT;
        ALTER DOMAIN checked DROP CONSTRAINT checked_check;
        ALTER DOMAIN checked ADD CHECK (is_mine('yes'));
        INSERT INTO bill VALUES ('posted', 'yes', '2026-03-01', '1'), ('draft', 'yes', NULL, NULL);
        GRANT SELECT ON bill TO {reader}""", user=owner)
    bill = f"{owner}.bill"
    db.sql(f"ALTER DATABASE {db.name} SET constraint_exclusion = on")

    db.sql(f"SELECT serialgrain.add_gapless('{bill}', 'number', scope => 'kind, word',"
           " date_column => 'day', condition => 'NEW.day IS NOT NULL')")
    for auditor in "postgres", reader:
        assert [(row["scope"], row["ok"]) for row in audit(db, bill, auditor)] == [("posted", True)]
    assert db.value(f"SELECT serialgrain.catch_up('{bill}')") == 0
    db.sql(f"SELECT serialgrain.drop_gapless('{bill}', 'number')")


def test_a_superusers_add_gapless_runs_the_condition_as_the_owner(db, owner):
    define_step(db, owner, "RAISE 'run by %', current_user")
    with raises_sqlstate("P0001") as error:
        db.sql(f"SELECT serialgrain.add_gapless('{owner}.invoice', 'number',"
               f" scope => 'tenant', condition => '{owner}.step()')")
    assert error.diag.message_primary == f"run by {owner}"


@pytest.mark.parametrize("condition, later", [
    ("NEW.state::text = 'posted'", "CREATE CAST (state AS text) WITH FUNCTION label"),
    ("NEW.state = 'posted'",
     "CREATE OPERATOR = (FUNCTION = same, LEFTARG = state, RIGHTARG = state)"),
    ("to_json(NEW.state) IS NOT NULL",
     "CREATE FUNCTION to_json(state) RETURNS text RETURN label($1)"),
])
def test_what_the_owner_creates_later_does_not_change_the_condition(
    db, owner, auditor, condition, later
):
    set_condition(db, owner, condition)
    db.sql(f"""CREATE FUNCTION label(state) RETURNS text RETURN NULL;
        CREATE FUNCTION same(state, state) RETURNS bool RETURN false; {later}""", user=owner)
    assert unnumbered(db.connect(auditor, options=f"-c search_path={owner}"), owner) == 1


@pytest.mark.parametrize("grant, in_session", [
    ("", "CREATE TEMPORARY TABLE mine ()"),
    ("GRANT CREATE ON SCHEMA public TO {reader}", ""),
    ("CREATE SCHEMA AUTHORIZATION {reader}", ""),
    ("GRANT CREATE ON DATABASE {db} TO {reader}", ""),
    ("CREATE ROLE {reader}_2 ROLE {reader}; CREATE SCHEMA AUTHORIZATION {reader}_2;"
     " ALTER ROLE {reader} NOINHERIT; GRANT EXECUTE ON FUNCTION serialgrain.list_counters"
     " TO {reader}", ""),
], ids=["temporary table", "public", "own schema", "new schemas", "through SET ROLE"])
def test_a_reader_who_could_plant_objects_audits_only_built_in_code(
    db, owner, reader, grant, in_session
):
    db.sql(grant.format(reader=reader, db=db.name))
    connection = db.connect(reader)
    connection.execute(in_session)
    for condition in CUSTOM_CONDITIONS:
        set_condition(db, owner, condition)
        with raises_sqlstate("42501") as error:
            unnumbered(connection, owner)
        assert "condition" in error.diag.message_detail and error.diag.message_hint
        drop_condition(db, owner)

    set_condition(db, owner, "NEW.state <> 'draft' AND coalesce(NEW.word, 'a') = 'A'")
    assert unnumbered(connection, owner) == 1


def test_whoever_has_the_owners_rights_audits_beside_its_temporary_objects(db, owner):
    set_condition(db, owner, "is_mine(NEW.note)")
    for user in owner, "postgres":
        connection = db.connect(user)
        connection.execute("CREATE TEMPORARY TABLE mine ()")
        assert unnumbered(connection, owner) == 1


def test_a_condition_cannot_be_swapped_behind_an_auditors_snapshot(db, owner):
    set_condition(db, owner, "NOT NEW.posted")
    connection = db.connect()
    connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    definition = db.value("SELECT pg_get_triggerdef(oid) FROM pg_trigger"
                          " WHERE tgfoid = 'serial_gapless'::regproc")
    db.sql(definition.replace("CREATE", "CREATE OR REPLACE").replace("NOT new", "new"), user=owner)
    with raises_sqlstate("40001"):
        unnumbered(connection, owner)


def test_anyone_can_audit_under_each_common_form_of_condition(db, owner, auditor):
    set_condition(db, owner, """
        NEW.posted IS TRUE AND NOT NEW.note COLLATE "C" IS DISTINCT FROM 'yes'
        AND (ARRAY[NEW.id, 7])[2] = greatest(7, nullif(NEW.id, 0))
        AND CASE NEW.id WHEN 1 THEN NEW.day <= CURRENT_DATE + 36500 END
        AND (NEW.id, NEW.note) < (2, '') AND ROW(NEW.id, NEW.note) IS NOT NULL
        AND NEW.id::text::varchar = ANY (ARRAY[NEW.id]::text[])
        AND NEW.day > NEW.day - make_interval(days => 1)""")
    assert faults(db, f"{owner}.invoice", auditor) == [{"scope": "acme", "unnumbered": 1}]
