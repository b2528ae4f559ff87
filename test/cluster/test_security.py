"""The extension is trusted, so the owner who installs it may be hostile."""

import re

import pytest

from harness import raises_sqlstate, wait_until
from support import draw, reserved, worker_pid

# Whatever runs one of these leaves a trace in the log.
TRAPS = """
    CREATE FUNCTION public.trap() RETURNS boolean LANGUAGE plpgsql AS
        $$ BEGIN RAISE WARNING 'trapped as %', current_user; RETURN true; END $$;
    CREATE FUNCTION public.trap(text, text) RETURNS boolean RETURN public.trap();
    CREATE FUNCTION public.trap(bigint, integer) RETURNS boolean RETURN public.trap();
    CREATE FUNCTION public.trap(xid, xid) RETURNS boolean RETURN public.trap();
    CREATE OPERATOR public.= (FUNCTION = public.trap, LEFTARG = text, RIGHTARG = text);
    CREATE OPERATOR public.= (FUNCTION = public.trap, LEFTARG = xid, RIGHTARG = xid);
    CREATE OPERATOR public.>= (FUNCTION = public.trap, LEFTARG = bigint, RIGHTARG = integer);
    CREATE FUNCTION public.now() RETURNS timestamptz
        RETURN CASE WHEN public.trap() THEN NULL::timestamptz END;
    CREATE FUNCTION public.octet_length(text) RETURNS integer RETURN public.trap()::integer;
    CREATE TABLE public.counters (name text CHECK (public.trap()), reserved bigint, used_at date);
"""


@pytest.fixture
def bare(start_server):
    """A plain owner's database, without the extension yet."""
    server = start_server()
    server.sql("CREATE ROLE owner LOGIN; CREATE ROLE app LOGIN;"
               "CREATE ROLE watcher LOGIN IN ROLE pg_monitor")
    return server.create_database("shop", extension=False, owner="owner")


@pytest.fixture
def shop(bare):
    bare.sql("CREATE EXTENSION serialgrain", user="owner")
    return bare


def test_the_owners_objects_and_defaults_do_not_steer_the_worker(bare):
    owner = bare.connect(user="owner")
    owner.execute(TRAPS)
    owner.execute("SET search_path = public, pg_catalog; CREATE EXTENSION serialgrain")
    defaults = ["search_path = public, pg_catalog", "default_transaction_read_only = on",
                "default_transaction_isolation = serializable", "statement_timeout = 1",
                "default_transaction_deferrable = on", "lock_timeout = 1", "role = owner",
                "idle_session_timeout = 1", "idle_in_transaction_session_timeout = 1",
                "exit_on_error = on", "synchronous_commit = remote_apply"]
    if owner.info.server_version >= 170000:
        defaults.append("transaction_timeout = 1")
    for default in defaults:
        owner.execute(f"ALTER DATABASE shop SET {default}")

    # A read-only, deferrable worker would wait for this transaction to end.
    owner.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
    owner.execute("SELECT serial_next(i::text) FROM generate_series(1, 2000) AS i,"
                  " generate_series(1, 3)")
    owner.execute("COMMIT")
    pid = worker_pid(bare)
    owner.execute("INSERT INTO serialgrain.counters VALUES ('imported', 3)")
    wait_until(lambda: owner.execute("SELECT DISTINCT reserved, in_memory FROM serialgrain.status")
               .fetchall() == [(3, False)])
    assert worker_pid(bare) == pid
    assert "trapped" not in bare.server.log() and "ERROR" not in bare.server.log()


def test_a_look_alike_schema_is_not_adopted(bare):
    bare.sql("CREATE SCHEMA serialgrain; CREATE TABLE serialgrain.counters (name text)",
             user="owner")
    with raises_sqlstate("42P06"):
        bare.sql("CREATE EXTENSION serialgrain", user="owner")


def test_a_look_alike_store_is_not_written_by_a_worker_that_outlives_the_real_one(shop):
    draw(shop, count=100)
    shop.sql("""DROP EXTENSION serialgrain; CREATE SCHEMA serialgrain;
                CREATE TABLE serialgrain.counters
                    (name text PRIMARY KEY, reserved bigint, used_at timestamptz);
                INSERT INTO serialgrain.counters VALUES ('a', 12345)""", user="owner")
    wait_until(lambda: worker_pid(shop) is None)
    assert reserved(shop) == 12345


@pytest.mark.parametrize("command", [
    "CREATE TRIGGER t BEFORE UPDATE ON serialgrain.counters"
    " FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
    "CREATE INDEX ON serialgrain.counters (length(name))",
    "CREATE RULE r AS ON UPDATE TO serialgrain.counters DO INSTEAD NOTHING",
    "ALTER TABLE serialgrain.counters ADD CHECK (true)",
    "ALTER EXTENSION serialgrain DROP TABLE serialgrain.counters",
    "ALTER SCHEMA serialgrain RENAME TO elsewhere",
    "CREATE TABLE serialgrain.other ()",
    "ALTER FUNCTION serial_next SECURITY DEFINER",
])
def test_the_owner_cannot_attach_code_to_the_extension(shop, command):
    with raises_sqlstate("42501"):
        shop.sql(command, user="owner")


@pytest.mark.parametrize("table, write", [
    ("counters", "SELECT serial_next('new')"),
    ("counters", "SELECT serialgrain.rename('crashed', 'new')"),
    ("skips", "SELECT serial_next('crashed')"),
    ("gapless_counters", "SELECT serial_gapless_next('new')"),
])
def test_an_index_of_a_table_that_was_given_away_runs_as_its_new_owner(shop, table, write):
    shop.sql(f"""
        INSERT INTO serialgrain.counters (name, leased_from, reserved) VALUES ('crashed', 2, 10);
        CREATE FUNCTION public.trap(name text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS
            $$ BEGIN RAISE WARNING 'trapped as %', current_user; RETURN name; END $$;
        ALTER TABLE serialgrain.{table} OWNER TO app;
        CREATE INDEX ON serialgrain.{table} (public.trap(name))""")
    logged = len(shop.server.log())

    shop.sql(write)
    assert set(re.findall(r"trapped as (\w+)", shop.server.log()[logged:])) == {"app"}


def test_a_role_needs_a_grant_which_the_owner_can_give(shop):
    for call in ("serial_next('a')", "serial_next_batch('a', 1)", "serialgrain.peek('a')",
                 "serialgrain.advance('a', 1)", "serialgrain.reset('a')",
                 "serialgrain.forget('a')", "serialgrain.actors()", "* FROM serialgrain.counters",
                 "* FROM serialgrain.status", "* FROM serialgrain.workers"):
        with raises_sqlstate("42501"):
            shop.sql(f"SELECT {call}", user="app")

    shop.sql("GRANT EXECUTE ON FUNCTION serial_next TO app", user="owner")
    assert shop.value("SELECT serial_next('a')", user="app") == 1


def test_the_owner_can_grant_a_whole_schema(shop):
    shop.sql("GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA serialgrain TO app", user="owner")
    assert shop.value("SELECT serialgrain.advance('a', 7)", user="app") == 7


@pytest.mark.parametrize("function", ["guard", "merge_copy"])
def test_the_stores_triggers_serve_no_other_table(shop, function):
    shop.sql("CREATE TABLE public.counters (name int); CREATE TRIGGER t BEFORE INSERT ON counters"
             f" FOR EACH ROW EXECUTE FUNCTION serialgrain_internal.{function}()", user="owner")
    for use in ("INSERT INTO counters VALUES (1)", f"SELECT serialgrain_internal.{function}()"):
        with raises_sqlstate("39P01"):
            shop.sql(use, user="owner")


def test_a_monitor_reads_the_views_and_sees_no_other_databases_names(shop):
    other = shop.server.create_database("other")
    draw(other, "secret", 10), draw(shop, "ours", 10)

    for view in ("status", "actors()"):
        names = shop.sql(f"SELECT name FROM serialgrain.{view}", user="watcher")
        assert ("secret",) not in names
    assert shop.sql("SELECT name, last_issued FROM serialgrain.status", user="watcher") == [
        ("ours", 10)]
    assert shop.sql("SELECT database, pid FROM serialgrain.workers ORDER BY 1", user="watcher") == [
        ("other", worker_pid(other)), ("shop", worker_pid(shop))]
    assert shop.value("SELECT serialgrain.peek('secret')") is None
    with raises_sqlstate("42501"):
        shop.sql("SELECT serial_next('ours')", user="watcher")
