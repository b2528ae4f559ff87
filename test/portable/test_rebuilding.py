"""A counter that is missing continues after its rows, or else the draw fails."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from editions import OLD_SNAPSHOT, OWNER, outcome
from harness import raises_sqlstate, wait_until

DRAW = "serial_next('x')"
COLUMNS = f"(key int, id int, n int DEFAULT {DRAW})"
ROWS = "VALUES (1, 1, 1), (2, 2, NULL);"
PLAIN = f"CREATE TABLE t {COLUMNS}; INSERT INTO t {ROWS}"
PARTITIONED = f"""CREATE TABLE t {COLUMNS} PARTITION BY LIST (key);
    CREATE TABLE one PARTITION OF t FOR VALUES IN (1); CREATE TABLE rest PARTITION OF t DEFAULT;
    INSERT INTO t {ROWS}"""
INHERITED = f"""CREATE TABLE t {COLUMNS}; CREATE TABLE child () INHERITS (t);
    INSERT INTO t VALUES (0, 0, NULL); INSERT INTO child {ROWS}"""
TABLES = pytest.mark.parametrize("tables", [PLAIN, PARTITIONED, INHERITED],
                                 ids=["plain", "partitioned", "inherited"])
SHARED = """
    CREATE TABLE a (id int, n int UNIQUE); CREATE TABLE b (LIKE a INCLUDING ALL);
    SELECT serialgrain.add_serial(t, 'n', series => 's') FROM unnest('{a, b}'::regclass[]) AS t;
    INSERT INTO a VALUES (1), (2);"""
LOSE_COUNTERS = "DELETE FROM serialgrain.counters"


@TABLES
@pytest.mark.parametrize("change", [
    f"ALTER n TYPE bigint USING coalesce(n, {DRAW})",
    f"ALTER id TYPE bigint USING id + 0 * {DRAW}",
    f"ADD m bigint DEFAULT {DRAW}",
    f"ADD m text DEFAULT 'M' || {DRAW}",
], ids=["its column", "another column", "a second default", "a text"])
def test_alter_table_cannot_start_a_counter_beside_its_rows(either, tables, change):
    either.sql(tables, user=OWNER)
    alter = f"ALTER TABLE t {change}"
    with raises_sqlstate("55006") as error:
        either.sql(alter, user=OWNER)

    either.sql(f"{error.diag.message_hint} {alter}", user=OWNER)

    assert either.value("SELECT serialgrain.peek('x')") == 1 + either.value(
        "SELECT count(*) FROM t" + " WHERE key <> 1" * ("coalesce" in change))


def test_nor_in_the_query_that_added_the_column(either):
    either.sql("CREATE TABLE t (id int)", user=OWNER)

    assert outcome(either.connect(OWNER), f"""
        ALTER TABLE t ADD n int DEFAULT {DRAW}; INSERT INTO t VALUES (1, 1), (2, NULL);
        ALTER TABLE t ALTER n TYPE bigint USING coalesce(n, {DRAW})""") == "55006"


@TABLES
@pytest.mark.parametrize("statement", [
    "ALTER TABLE t ADD M int DEFAULT serial_next('new'), ADD UNIQUE (key, m)",
    """DO $$ BEGIN EXECUTE format('alter table t add column if not exists "%s" int
        default serial_next(%L)', 'm', 'new'); END $$""",
], ids=["with a key", "from a function"])
def test_a_column_that_is_added_starts_its_own_counter(either, tables, statement):
    either.sql(tables, user=OWNER)

    either.sql(statement, user=OWNER)

    assert either.value("SELECT (count(DISTINCT m), max(m)) = (count(*), count(*)) FROM t")


def test_a_rebuild_sees_the_rows_of_a_table_that_is_rewritten_while_it_waits(either):
    either.sql(SHARED, user=OWNER)
    either.sql(LOSE_COUNTERS)
    migration, writer = either.connect(OWNER, autocommit=False), either.connect(OWNER)
    migration.execute("ALTER TABLE a ALTER id TYPE bigint")

    with ThreadPoolExecutor() as pool, migration:
        written = pool.submit(outcome, writer, "INSERT INTO b VALUES (3) RETURNING n")
        wait_until(lambda: either.value(f"SELECT pg_blocking_pids({writer.info.backend_pid})"))

    assert written.result() == ["3"]


@pytest.mark.parametrize("tables, table, draw", [
    (SHARED, "a", "INSERT INTO b VALUES (3)"), (PLAIN, "t", f"SELECT {DRAW}"),
], ids=["series", "default"])
def test_a_snapshot_to_which_a_rewritten_table_looks_empty_asks_for_a_retry(
        portable, tables, table, draw):
    portable.sql(tables, user=OWNER)
    portable.sql(LOSE_COUNTERS)
    late = portable.connect(OWNER)
    late.execute(OLD_SNAPSHOT)
    portable.sql(f"ALTER TABLE {table} ALTER id TYPE bigint", user=OWNER)

    assert outcome(late, draw) == "40001"


@pytest.mark.parametrize("tables, draw", [
    (SHARED, "INSERT INTO b VALUES (3) RETURNING n"),
    (SHARED.replace("{a, b}", "{a}"), "SELECT serial_next('{=s}{#}')"),
], ids=["by another table", "by name"])
def test_a_lost_counter_that_no_index_would_stop_needs_its_rows_read(portable, tables, draw):
    portable.sql("GRANT CREATE ON SCHEMA public TO app; GRANT ALL ON FUNCTION serial_next TO app",
                 user=OWNER)
    portable.sql(tables, user="app")
    portable.sql(LOSE_COUNTERS)
    app = portable.connect("app")

    assert outcome(app, draw) == "42501"
    assert outcome(app, f"SELECT serialgrain.catch_up('a'); {draw}") == ["3"]


@pytest.mark.parametrize("kind, other", [
    ("serial", "(id int, n int UNIQUE)"),
    ("gapless", """(id int, n int) PARTITION BY LIST (id); CREATE INDEX ON b (n);
                   CREATE TABLE rest PARTITION OF b DEFAULT"""),
    ("gapless", "(id int, n int UNIQUE)"),
], ids=["serial", "gapless", "gapless without partitions"])
def test_no_table_of_a_series_repeats_a_number_that_was_attached_to_another(either, kind, other):
    either.sql(f"""
        CREATE TABLE a (id int, n int) PARTITION BY LIST (id); CREATE INDEX ON a (n);
        CREATE TABLE b {other};
        SELECT serialgrain.add_{kind}(t, 'n', series => 's')
        FROM unnest('{{a, b}}'::regclass[]) AS t;
        INSERT INTO b VALUES (1)""", user=OWNER)
    either.sql("""CREATE TABLE old AS SELECT 0 AS id, generate_series(2, 3) AS n;
                  ALTER TABLE a ATTACH PARTITION old DEFAULT""", user=OWNER)

    either.sql("INSERT INTO b VALUES (1)", user=OWNER)

    assert either.sql("SELECT n FROM b ORDER BY n") == [(1,), (4,)]


@pytest.mark.parametrize("position, expected", [(2, 6), (9, 10)])
def test_a_counter_that_takes_the_name_of_a_lost_one_continues_after_its_rows(
        either, position, expected):
    either.sql(f"""CREATE TABLE t {COLUMNS}; INSERT INTO t (n) VALUES (5);
                   SELECT serialgrain.advance('old', {position})""", user=OWNER)

    either.sql("SELECT serialgrain.rename('old', 'x')", user=OWNER)

    assert either.value(f"SELECT {DRAW}", user=OWNER) == expected


def test_so_does_one_that_takes_a_lost_scope(either):
    either.sql("""CREATE TABLE t (tenant text, n int, UNIQUE (tenant, n));
        SELECT serialgrain.add_serial('t', 'n', scope => 'tenant');
        INSERT INTO t VALUES ('b', 5)""", user=OWNER)
    either.sql(LOSE_COUNTERS)
    either.sql("INSERT INTO t VALUES ('a')", user=OWNER)

    either.sql("SELECT serialgrain.rename_scope('a', 'b', 't')", user=OWNER)

    assert either.value("INSERT INTO t VALUES ('b') RETURNING n", user=OWNER) == 6


def test_so_does_one_that_merges_with_a_counter_that_is_behind(either):
    either.sql("""CREATE TABLE t (tenant text, n int, UNIQUE (tenant, n));
        SELECT serialgrain.add_serial('t', 'n', scope => 'tenant');
        INSERT INTO t VALUES ('a'), ('b')""", user=OWNER)
    either.sql("SET session_replication_role = replica; INSERT INTO t VALUES ('b', 5)")

    either.sql("SELECT serialgrain.rename_scope('a', 'b', 't')", user=OWNER)

    assert either.value("INSERT INTO t VALUES ('b') RETURNING n", user=OWNER) == 6


@pytest.mark.parametrize("tables, name", [
    (PLAIN, "x"), (SHARED, "{=s}{#}")], ids=["a default", "a shared series"])
def test_no_counter_takes_a_lost_name_whose_rows_cannot_be_read(portable, tables, name):
    portable.sql("GRANT CREATE ON SCHEMA public TO app; GRANT ALL ON FUNCTION serial_next TO app",
                 user=OWNER)
    portable.sql(tables, user="app")
    portable.sql(f"{LOSE_COUNTERS}; SELECT serialgrain.advance('old', 0)", user=OWNER)
    rename = f"SELECT serialgrain.rename('old', '{name}')"

    assert outcome(portable.connect(OWNER), rename) == "42501"
    portable.sql(f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {OWNER}", user="app")
    portable.sql(rename, user=OWNER)
    assert portable.value(f"SELECT serial_next('{name}') > 1", user=OWNER)


def test_a_scope_whose_rows_cannot_be_read_takes_a_name_that_has_been_started(portable):
    portable.sql("GRANT CREATE ON SCHEMA public TO app", user=OWNER)
    portable.sql("""
        CREATE TABLE a (id int, n int, UNIQUE (id, n)); CREATE TABLE b (LIKE a INCLUDING ALL);
        SELECT serialgrain.add_serial(t, 'n', series => 's', scope => 'id')
        FROM unnest('{a, b}'::regclass[]) AS t;
        INSERT INTO a VALUES (1)""", user="app")
    rename = "SELECT serialgrain.rename_scope('1', '7', 'a')"
    assert outcome(portable.connect("app"), rename) == "42501"

    portable.sql(f"""SELECT serialgrain.start_at('a', '{{"id": 7}}', 1); {rename}""", user="app")

    assert portable.value("INSERT INTO b VALUES (7) RETURNING n", user="app") == 2
