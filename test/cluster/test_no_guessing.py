"""add_gapless and add_serial refuse a table whose numbers they cannot be sure to continue."""

import pytest

from harness import raises_sqlstate
from invoicing import audit, faults
from mishaps import column, fails_until_hint_is_run

BOTH = pytest.mark.parametrize("add", ["add_gapless", "add_serial"])
ZONED = """SELECT serialgrain.add_gapless('t', 'n', '{YYYY}{MM}-{#}', date_column => 'at')"""


def test_a_time_zone_that_new_sessions_would_not_have_is_not_recorded(db):
    with db.connect() as session:
        session.execute("CREATE TABLE t (at timestamptz, n text UNIQUE)")
        session.execute(f"ALTER DATABASE {db.name} SET serialgrain.time_zone = 'Europe/Warsaw'")
        with raises_sqlstate("55000") as error:
            session.execute(ZONED)
        session.execute(error.diag.message_hint)
        session.execute(ZONED)
    db.sql("INSERT INTO t VALUES ('2026-08-01 00:30+02')")
    assert column(db, "SELECT n FROM t") == ["202608-1"]


def test_nor_is_one_that_has_been_reset(db):
    db.sql(f"ALTER DATABASE {db.name} SET serialgrain.time_zone = 'Europe/Warsaw'")
    with db.connect() as session:
        session.execute(f"ALTER DATABASE {db.name} RESET ALL")
        with raises_sqlstate("55000"):
            session.execute(f"CREATE TABLE t (at timestamptz, n text UNIQUE); {ZONED}")


def test_a_placeholder_is_not_taken_for_a_number(db):
    db.sql("""CREATE TABLE t (posted bool, n int UNIQUE);
              INSERT INTO t VALUES (true, 1), (true, 2), (false, 0)""")
    add = "SELECT serialgrain.add_gapless('t', 'n', condition => 'NEW.posted')"
    with raises_sqlstate("22023") as error:
        db.sql(add)
    assert "'0'" in error.diag.message_detail
    db.sql(f"UPDATE t SET n = NULL WHERE n = 0; {add}; UPDATE t SET posted = true")
    assert column(db, "SELECT n FROM t ORDER BY n") == [1, 2, 3]


@BOTH
@pytest.mark.parametrize("stray", [
    "inv-0002", "", "(PROV33)", "INV-00002", "INV-0002 ", "INV-0000"])
def test_a_number_that_no_template_prints_is_refused_unless_it_is_to_be_ignored(db, add, stray):
    db.sql("CREATE TABLE t (n text UNIQUE)")
    db.sql("INSERT INTO t VALUES ('INV-0001'), (%s)", [stray])
    with raises_sqlstate("22023") as error:
        db.sql(f"SELECT serialgrain.{add}('t', 'n', 'INV-{{####}}')")
    assert f"'{stray}'" in error.diag.message_detail
    db.sql(f"SELECT serialgrain.{add}('t', 'n', 'INV-{{####}}', ignore_unreadable => true)")
    assert db.value("SELECT serialgrain.preview('t')") == "INV-0002"
    if add == "add_gapless":
        assert [(row["unreadable"], row["ok"]) for row in audit(db, "t")] == [(1, True)]


def test_fewer_leading_zeros_are_fine(db):
    db.sql("""CREATE TABLE t (n text UNIQUE); INSERT INTO t VALUES ('INV-1'), ('INV-02');
              SELECT serialgrain.add_gapless('t', 'n', 'INV-{####}')""")
    assert db.value("SELECT serialgrain.preview('t')") == "INV-0003"


def test_a_month_is_not_taken_for_part_of_the_number(db):
    db.sql("""CREATE TABLE t (day date DEFAULT '2017-05-02', n text UNIQUE);
              INSERT INTO t (n) VALUES ('INV20170500001'), ('INV20170500002')""")
    add = "SELECT serialgrain.add_gapless('t', 'n', 'INV{YYYY}{#####}', date_column => 'day'"
    with raises_sqlstate("22023"):
        db.sql(f"{add})")
    db.sql(f"{add}, formerly => ARRAY['INV{{YYYY}}{{MM}}{{#####}}']); INSERT INTO t DEFAULT VALUES")
    assert db.value("SELECT n FROM t ORDER BY length(n) LIMIT 1") == "INV201700003"
    assert faults(db, "t") == []


@pytest.mark.parametrize("choice, following", [("rows", "V-3"), ("counters", "V-6")])
def test_an_ordinary_counter_above_the_rows_is_the_owners_choice(db, choice, following):
    db.sql("""CREATE TABLE t (n text UNIQUE);
              INSERT INTO t SELECT serial_next_text('V-{#}') FROM generate_series(1, 5);
              DELETE FROM t WHERE n > 'V-2'""")
    with raises_sqlstate("55000") as error:
        db.sql("SELECT serialgrain.add_gapless('t', 'n', 'V-{#}')")
    argument = f"continue_from => '{choice}'"
    assert argument in error.diag.message_hint
    db.sql(f"SELECT serialgrain.add_gapless('t', 'n', 'V-{{#}}', {argument})")
    assert db.value("SELECT serialgrain.preview('t')") == following


@BOTH
@pytest.mark.parametrize("table", [
    "CREATE TABLE inv (channel text, day date, no int)",
    "CREATE TABLE inv (channel text, day date, no int UNIQUE)",
    "CREATE TABLE inv (channel text, day date, no int UNIQUE, UNIQUE (channel, no))",
    "CREATE TABLE inv (channel text, day date, no int); CREATE UNIQUE INDEX ON inv (no)",
    "CREATE TABLE inv (channel text, day date, no int, UNIQUE (channel, no, day))",
    """CREATE TABLE inv (channel text, day date, no int);
       CREATE UNIQUE INDEX ON inv (channel, no) WHERE day IS NOT NULL""",
    """CREATE TABLE inv (channel text, day date, no int) PARTITION BY RANGE (day);
       CREATE TABLE rest PARTITION OF inv DEFAULT""",
    """CREATE TABLE inv (channel text, day date, no int) PARTITION BY LIST (channel);
       CREATE TABLE rest PARTITION OF inv DEFAULT; CREATE INDEX ON inv (channel, no)""",
])
def test_a_table_needs_an_index_that_the_series_cannot_violate(db, add, table):
    db.sql(table)
    call = f"SELECT serialgrain.{add}('inv', 'no', '{{####:1001..}}', scope => 'channel')"
    fails_until_hint_is_run(db, call, "55000")
    db.sql("INSERT INTO inv VALUES ('web'), ('shop')")
    assert column(db, "SELECT no FROM inv") == [1001, 1001]


@pytest.mark.parametrize("index", ["(n)", "(n, k)", "(k, n) WHERE n IS NOT NULL"])
def test_a_scope_that_is_printed_need_not_be_in_the_index(db, index):
    db.sql(f"""CREATE TABLE t (k text, n text); CREATE UNIQUE INDEX ON t {index};
               SELECT serialgrain.add_gapless('t', 'n', '{{scope}}-{{#}}', scope => 'k');
               INSERT INTO t VALUES ('a'), ('b')""")
    db.sql("DELETE FROM serialgrain.gapless_counters")
    db.sql("INSERT INTO t VALUES ('b')")
    assert column(db, "SELECT n FROM t ORDER BY n") == ["a-1", "b-1", "b-2"]


@pytest.mark.parametrize("key", ["RANGE (n)", "RANGE ((n / 1000))"])
def test_a_gapless_number_cannot_choose_its_rows_partition(db, key):
    db.sql(f"""CREATE TABLE t (n int) PARTITION BY {key}; CREATE INDEX ON t (n);
               CREATE TABLE rest PARTITION OF t DEFAULT""")
    with raises_sqlstate("0A000"):
        db.sql("SELECT serialgrain.add_gapless('t', 'n')")
