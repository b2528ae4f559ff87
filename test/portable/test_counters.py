"""Drawing from counters, renaming and loading them, where a plain table could go wrong."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from editions import OWNER, outcome
from harness import raises_sqlstate, wait_until

LIKE_A_COPY = "'; COPY serialgrain.counters FROM stdin; COPY serialgrain.gapless_counters FROM'"


@pytest.mark.parametrize("isolation", ["REPEATABLE READ", "SERIALIZABLE"])
@pytest.mark.parametrize("call", [
    "rename('A{#}{@acme}', 'A{#}{@apex}')", "rename_scope('acme', 'apex')", "delete_scope('acme')"])
def test_a_rename_refuses_a_snapshot_that_could_miss_a_counter(portable, call, isolation):
    late = portable.connect(OWNER)
    late.execute(f"BEGIN ISOLATION LEVEL {isolation}; SELECT 1")
    portable.sql("SELECT serial_next_text('A{#}', 'acme')")

    assert outcome(late, f"SELECT serialgrain.{call}") == "0A000"


@pytest.mark.parametrize("draw", ["serial_next", "serial_gapless_next"])
def test_a_rename_is_refused_a_name_whose_first_draw_commits_meanwhile(portable, draw):
    portable.sql(f"SELECT {draw}('old')")
    drawer, renamer = portable.connect(autocommit=False), portable.connect()
    drawer.execute(f"SELECT {draw}('new')")
    blockers = f"SELECT pg_blocking_pids({renamer.info.backend_pid})"

    with ThreadPoolExecutor() as pool, drawer:
        renamed = pool.submit(outcome, renamer, "SELECT serialgrain.rename('old', 'new')")
        wait_until(lambda: portable.value(blockers))

    assert renamed.result() == "42710"


@pytest.mark.parametrize("call, expected", [
    ("serial_next('a')", 51), ("serialgrain.advance('a', 70)", 70), ("serialgrain.reset('a')", 0)])
def test_a_counter_works_in_a_commit_that_has_no_query(either, call, expected):
    either.sql(f"""
        SELECT serialgrain.advance('a', 50);
        CREATE TABLE event (id int); CREATE TABLE result (n bigint);
        CREATE FUNCTION late() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN INSERT INTO result VALUES ({call}); RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER late AFTER INSERT ON event INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION late()""")

    # With a parameter, it is the protocol's Sync message that commits.
    either.sql("INSERT INTO event VALUES (%s)", [1])

    assert either.sql("SELECT n, serial_next('a') FROM result") == [(expected, expected + 1)]


def test_a_query_that_mentions_a_copy_is_not_taken_for_one(either):
    owner = either.connect(OWNER)
    owner.execute("SELECT serial_next('a'), serial_gapless_next('g')")

    assert outcome(owner, f"""SELECT serial_next('a'), serialgrain.reset('a'), serial_next('a')
                              WHERE {LIKE_A_COPY} <> ''""") == ["2|0|1"]
    for table, name in (("counters", "a"), ("gapless_counters", "g")):
        assert outcome(owner, f"""INSERT INTO serialgrain.{table}
                                  SELECT '{name}', 9 WHERE {LIKE_A_COPY} <> ''""") == "23505"


def test_draws_do_not_call_the_trigger_that_reads_the_query(portable):
    assert portable.sql("""
        SET track_functions = 'pl';
        SELECT serial_next('a'), serialgrain.advance('b', 1), serial_gapless_next('c');
        SELECT funcname FROM pg_stat_xact_user_functions
        WHERE funcname IN ('draw', 'merge_copy')""") == [("draw",)]


@pytest.mark.parametrize("command", [
    r"\copy serialgrain.{table} (name, {column}) from pstdin",
    '/* a; b */ -- c\n copy "serialgrain"."{table}"(name, {column}) from stdin',
    f"/* {'long ' * 2000} */COPY serialgrain.{{table}} (name, {{column}}) FROM stdin",
    "COPY {table} (name, {column}) FROM stdin",
], ids=["psql", "comments", "long comment", "unqualified"])
def test_a_copy_merges_however_it_is_written(either, command):
    either.sql("SELECT serial_next('a'), serial_gapless_next('g')")
    earlier = """SELECT serial_next('b'), serialgrain.reset('c'), serial_gapless_next('d');
                 SET search_path = serialgrain"""

    for table, column, name in (("counters", "reserved", "a"), ("gapless_counters", "last", "g")):
        either.server.run("psql", "-X", "-U", OWNER, "--single-transaction", "-c", earlier,
                          "-c", command.format(table=table, column=column), either.name,
                          input=f"{name}\t5000\n")

    assert either.sql("SELECT serial_next('a'), serial_gapless_next('g')") == [(5001, 5001)]


def test_a_gapless_text_cannot_restart_within_a_printed_period(either):
    call = "SELECT serial_gapless_text(%s, '', '2016-01-10', '{YYYY:jul}')"
    with raises_sqlstate("22023"):
        either.sql(call, ["INV/{YYYY}/{#}"])
    assert either.value(call, ["INV/{YYYY}/{MM}/{#}"]) == "INV/2016/01/1"


@pytest.mark.parametrize("function", ["serial_next_batch", "serial_gapless_batch"])
def test_a_batch_is_streamed(portable, function):
    assert portable.value(
        f"SET temp_file_limit = 0; SELECT {function}('a', 100000000) LIMIT 1") == 1


@pytest.mark.parametrize("name", ["''", "repeat('x', 256)"])
@pytest.mark.parametrize("edit", ["INSERT INTO serialgrain.gapless_counters VALUES (%s, 1)",
                                  "UPDATE serialgrain.gapless_counters SET name = %s"])
def test_a_gapless_counter_cannot_be_given_a_bad_name_by_hand(either, edit, name):
    either.sql("SELECT serial_gapless_next('a')")

    assert outcome(either.connect(), edit % name) == "23514"
