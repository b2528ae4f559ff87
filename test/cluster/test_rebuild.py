"""A series never starts again beside its rows."""

import re

import pytest

from harness import raises_sqlstate, wait_until
from invoicing import (
    ACME, INVOICES, LIFT, assert_whole, audit, faults, issue, new_owner, numbers,
)
from mishaps import column, copy_of, dump, fails_until_hint_is_run, load

FOUR = [f"INV-2026-00{n}" for n in (1, 2, 3, 4)]


@pytest.mark.parametrize("declaration", [
    "bigint PRIMARY KEY", "int UNIQUE", "smallint", "positive UNIQUE"])
def test_a_default_continues_after_a_dump_of_its_schema(db, declaration):
    db.sql(f"""CREATE DOMAIN positive AS int CHECK (VALUE > 0);
               CREATE TABLE orders (no {declaration} DEFAULT serial_next('orders'));
               INSERT INTO orders SELECT FROM generate_series(1, 3)""")
    copy = copy_of(db, "-n", "public")
    assert copy.value("INSERT INTO orders DEFAULT VALUES RETURNING no") == 4


@pytest.mark.parametrize("index", ["(no)", "(no DESC)", "(no NULLS FIRST)", "(no) WHERE no < 5"])
def test_a_default_continues_after_the_highest_of_all_its_columns(db, index):
    db.sql(f"""
        CREATE TABLE a (no bigint DEFAULT serial_next('n')); CREATE INDEX ON a {index};
        CREATE TABLE b (no int DEFAULT serial_next('n'), k int) PARTITION BY LIST (k);
        CREATE TABLE b1 (k int, no int); ALTER TABLE b ATTACH PARTITION b1 DEFAULT;
        INSERT INTO a VALUES (1), (NULL), (70), (90); DELETE FROM a WHERE no = 90;
        INSERT INTO b VALUES (40)""")
    assert db.value("SELECT serial_next('n')") == 71
    db.sql("INSERT INTO b VALUES (200); SELECT serialgrain.forget('n')")
    assert db.value("SELECT min(n) FROM serial_next_batch('n', 2) AS n") == 201


def test_only_a_permanent_table_whose_owner_may_draw_speaks_for_a_counter(db):
    stranger = new_owner(db, "stranger")
    db.sql("""CREATE TABLE mine (no bigint DEFAULT serial_next('orders'));
              INSERT INTO mine VALUES (9223372036854775807)""", user=stranger)
    db.sql("""CREATE UNLOGGED TABLE scratch (no bigint DEFAULT serial_next('orders'));
              CREATE TABLE shifted (no bigint DEFAULT serial_next('orders') + 1000);
              INSERT INTO scratch VALUES (50); INSERT INTO shifted VALUES (1001)""")
    assert db.value("SELECT serial_next('orders')") == 1


def test_a_session_learns_of_a_default_that_is_newer_than_its_last_search(db):
    with db.connect() as session:
        session.execute("SELECT serial_next('other')")
        db.sql("CREATE TABLE t (no int DEFAULT serial_next('n')); INSERT INTO t VALUES (8)")
        assert session.execute("SELECT serial_next('n')").fetchone() == (9,)
        db.sql("ALTER TABLE t ALTER no DROP DEFAULT; SELECT serialgrain.forget('n')")
        assert session.execute("SELECT serial_next('n')").fetchone() == (1,)


def test_a_default_can_be_added_to_a_table_that_has_rows(db):
    db.sql("""CREATE TABLE t AS SELECT 'x'::text AS a FROM generate_series(1, 3);
              ALTER TABLE t ALTER a TYPE int USING 0, ADD no int UNIQUE DEFAULT serial_next('n')""")
    assert column(db, "SELECT no FROM t ORDER BY no") == [1, 2, 3]


@pytest.mark.parametrize("options", [("-n", "public"), ("-t", "invoice*")])
def test_a_gapless_table_continues_after_a_partial_dump(db, options):
    db.sql(INVOICES)
    issue(db, 3)
    assert db.value("SELECT rebuilt_at FROM serialgrain.gapless_status") is None
    copy = copy_of(db, *options)
    issue(copy)
    assert numbers(copy) == FOUR
    assert assert_whole(copy) == 4
    assert audit(copy)[0]["rebuilt_at"] is not None
    assert copy.value("SELECT rebuilt_at FROM serialgrain.gapless_status") is not None


def test_a_gapless_table_continues_after_a_cut_over_without_its_counters(start_server):
    publisher = start_server({"wal_level": "logical"}).create_database("shop")
    publisher.sql(INVOICES)
    publisher.sql("CREATE PUBLICATION everything FOR TABLES IN SCHEMA public")
    subscriber = start_server().create_database("shop")
    subscriber.sql(INVOICES)
    issue(publisher, 3)
    subscriber.sql(f"CREATE SUBSCRIPTION s CONNECTION '{publisher.server.conninfo('shop')}' "
                   "PUBLICATION everything")
    wait_until(lambda: len(numbers(subscriber)) == 3)
    subscriber.sql("DROP SUBSCRIPTION s")
    subscriber.sql("INSERT INTO invoice (id) VALUES (4)")
    assert numbers(subscriber) == FOUR


def test_the_highest_number_is_not_the_highest_text(db):
    db.sql("""CREATE TABLE t (n text COLLATE "C" UNIQUE);
              SELECT serialgrain.add_gapless('t', 'n', 'N{#}');
              INSERT INTO t SELECT FROM generate_series(1, 10)""")
    db.sql("DELETE FROM serialgrain.gapless_counters")
    db.sql("INSERT INTO t DEFAULT VALUES")
    assert db.value("SELECT count(*) FROM t WHERE n = 'N11'") == 1


def test_the_error_of_a_data_only_restore_names_the_option_that_makes_it_work(db):
    db.sql(INVOICES)
    issue(db, 3)
    copy = copy_of(db, "--schema-only")
    data = dump(db, "--data-only")
    refusal = load(copy, data, check=False).stderr
    option = re.search(r"PGOPTIONS='([^']*)'", refusal)[1]
    load(copy, data, environment={"PGOPTIONS": option})
    issue(copy)
    assert numbers(copy) == FOUR
    assert audit(copy)[0]["rebuilt_at"] is None


def test_a_retyped_scope_goes_on_and_can_take_its_old_counter_along(db):
    db.sql("""CREATE TABLE i (t int, f text, n text, UNIQUE (t, n));
              SELECT serialgrain.add_gapless('i', 'n', scope => 't', template_column => 'f',
                                             counter => 'c');
              INSERT INTO i VALUES (1, 'A{#}'), (1, 'A{#}'), (1, 'B{#}')""")
    db.sql("ALTER TABLE i ALTER t TYPE uuid USING md5(t::text)::uuid")
    db.sql("INSERT INTO i VALUES (md5('1')::uuid, 'B{#}')")
    assert column(db, "SELECT n FROM i ORDER BY n") == ["A1", "A2", "B3", "B4"]

    assert db.value("SELECT serialgrain.rename_scope('1', md5('1')::uuid::text, 'i')") == 1
    assert assert_whole(db, "i") == 4
    assert audit(db, "i")[0]["rebuilt_at"] is None


def test_a_renamed_enum_value_goes_on(db):
    db.sql("""CREATE TYPE kind AS ENUM ('bill');
              CREATE TABLE d (k kind, n int, UNIQUE (k, n));
              SELECT serialgrain.add_gapless('d', 'n', scope => 'k');
              INSERT INTO d VALUES ('bill'), ('bill')""")
    db.sql("ALTER TYPE kind RENAME VALUE 'bill' TO 'invoice'; INSERT INTO d VALUES ('invoice')")
    assert column(db, "SELECT n FROM d ORDER BY n") == [1, 2, 3]


def test_a_counter_that_has_fallen_behind_is_rebuilt(db):
    db.sql(INVOICES)
    issue(db, 3)
    db.sql("UPDATE serialgrain.gapless_counters SET last = 1")
    issue(db)
    assert numbers(db) == FOUR
    assert audit(db)[0]["rebuilt_at"] is not None


def test_a_lost_counter_reads_every_table_of_its_series(db):
    db.sql("""CREATE TABLE a (n int UNIQUE); CREATE TABLE b (m int UNIQUE);
              SELECT serialgrain.add_gapless('a', 'n', series => 's'),
                     serialgrain.add_gapless('b', 'm', series => 's');
              INSERT INTO b SELECT FROM generate_series(1, 3)""")
    db.sql("DELETE FROM serialgrain.gapless_counters")
    db.sql("INSERT INTO a DEFAULT VALUES")
    assert column(db, "SELECT n FROM a") == [4]


@pytest.mark.parametrize("call", [
    f"serial_gapless_next('{ACME}')", f"serialgrain.gapless_advance('{ACME}', 1) + 1"])
def test_a_lost_counter_is_rebuilt_for_a_call_by_name(db, call):
    db.sql(INVOICES)
    issue(db, 3)
    db.sql("DELETE FROM serialgrain.gapless_counters")
    assert db.value(f"SELECT {call}") == 4


@pytest.mark.parametrize("add", ["add_gapless", "add_serial"])
def test_an_attached_partition_raises_counters(db, add):
    db.sql(f"""
        CREATE TABLE doc (year int, n int) PARTITION BY LIST (year);
        CREATE TABLE doc_now PARTITION OF doc (UNIQUE (n)) FOR VALUES IN (2026);
        SELECT serialgrain.{add}('doc', 'n');
        INSERT INTO doc VALUES (2026);
        CREATE TABLE doc_old (n int UNIQUE, year int DEFAULT 2025);
        INSERT INTO doc_old VALUES (2), (3), (4)""")
    db.sql("ALTER TABLE doc ATTACH PARTITION doc_old FOR VALUES IN (2025)")
    db.sql("INSERT INTO doc VALUES (2026)")
    assert column(db, "SELECT n FROM doc ORDER BY n") == [1, 2, 3, 4, 5]


def test_imported_numbers_raise_counters_at_commit(db):
    db.sql(INVOICES)
    issue(db)
    db.sql(f"""{LIFT};
        INSERT INTO invoice (number) VALUES (NULL), ('INV-2026-003'), ('INV-2026-900');
        UPDATE invoice SET number = 'INV-2026-002' WHERE number = 'INV-2026-900'""")
    assert sorted(numbers(db)) == FOUR
    assert assert_whole(db) == 4


@pytest.mark.parametrize("undoing", [
    "ROLLBACK TO before", "DELETE FROM invoice WHERE number = 'INV-2026-900'"])
def test_an_import_that_is_undone_raises_nothing(db, undoing):
    db.sql(INVOICES)
    issue(db)
    db.sql(f"""BEGIN; {LIFT}; SAVEPOINT before;
        INSERT INTO invoice (number) VALUES ('INV-2026-900'); {undoing}; COMMIT""")
    issue(db)
    assert numbers(db) == FOUR[:2]


def test_an_import_is_told_how_to_lift_the_protection(db):
    db.sql(INVOICES)
    fails_until_hint_is_run(db, "INSERT INTO invoice (number) VALUES ('INV-2026-001')", "428C9")
    issue(db)
    assert numbers(db) == FOUR[:2]


def test_an_import_survives_a_rewrite_in_its_transaction(db):
    db.sql(INVOICES)
    issue(db)
    db.sql(f"""{LIFT}; INSERT INTO invoice (number) VALUES ('INV-2026-040');
        ALTER TABLE invoice ADD noise float DEFAULT random()""")
    assert db.value("SELECT last FROM serialgrain.gapless_status") == 40


def test_deleting_a_scope_spares_a_series_that_holds_its_numbers(db):
    db.sql(INVOICES)
    issue(db, 3, tenant="7")
    db.sql(f"{LIFT}; DELETE FROM invoice WHERE number = 'INV-2026-003'")
    db.sql("SELECT serial_next_text('P-{#}', '7')")
    assert db.value("SELECT serialgrain.delete_scope('7')") == 1
    issue(db, tenant="7")
    assert numbers(db)[-1] == "INV-2026-004"

    db.sql(f"{LIFT}; DELETE FROM invoice")
    assert db.value("SELECT serialgrain.delete_scope('7')") == 1


def test_a_scope_can_be_renamed_or_deleted_for_one_table(db):
    db.sql("""CREATE TABLE a (t text, k text, n int, UNIQUE (t, k, n));
              CREATE TABLE b (t text, n int, UNIQUE (t, n));
              SELECT serialgrain.add_gapless('a', 'n', scope => 't, k'),
                     serialgrain.add_serial('b', 'n', scope => 't');
              INSERT INTO a VALUES ('x', 'y'), ('z', 'x'), ('z', 'z');
              INSERT INTO b VALUES ('x')""")
    assert db.value("SELECT serialgrain.rename_scope('x', '{w}', 'a')") == 2
    assert column(db, "SELECT name FROM serialgrain.gapless_counters ORDER BY 1") == [
        "{=public.a.n}{#}{+y}{@{w}}", "{=public.a.n}{#}{+z}{@z}", "{=public.a.n}{#}{+{{w}}}{@z}"]
    with raises_sqlstate("42710"):
        db.sql("SELECT serialgrain.rename_scope('{w}', 'z', 'a')")
    assert db.value("SELECT serialgrain.delete_scope('x', 'a')") == 0
    assert db.value("SELECT serialgrain.delete_scope('x', 'b')") == 1


def test_a_number_counts_in_the_period_that_it_prints(db):
    db.sql("""CREATE TABLE r (day date, n text UNIQUE);
              INSERT INTO r VALUES ('2025-12-30', 'RE-2025-001'), ('2026-01-01', 'RE-2025-002');
              SELECT serialgrain.add_gapless('r', 'n', 'RE-{YYYY}-{###}', date_column => 'day')""")
    db.sql("INSERT INTO r VALUES ('2025-12-31'), ('2026-01-02')")
    assert column(db, "SELECT n FROM r ORDER BY n")[2:] == ["RE-2025-003", "RE-2026-001"]
    assert assert_whole(db, "r") == 4


@pytest.mark.parametrize("add", ["add_gapless", "add_serial"])
def test_rows_that_move_to_another_counter_can_be_numbered_anew(db, add):
    db.sql(f"""CREATE TABLE epic (grp text, no int, UNIQUE (grp, no));
               SELECT serialgrain.{add}('epic', 'no', scope => 'grp');
               INSERT INTO epic VALUES ('a'), ('a'), ('b'), ('b'), ('c')""")
    db.sql(f"{LIFT}; UPDATE epic SET grp = 'a', no = NULL WHERE grp = 'b'")
    db.sql(f"{LIFT}; UPDATE epic SET no = NULL")
    assert db.sql("SELECT * FROM epic ORDER BY 1, 2") == [
        ("a", 1), ("a", 2), ("a", 3), ("a", 4), ("c", 1)]


def test_an_unreadable_number_can_be_replaced_only_with_the_protection_lifted(db):
    db.sql("""CREATE TABLE t (n text UNIQUE); INSERT INTO t VALUES ('1'), ('(PROV33)');
              SELECT serialgrain.add_gapless('t', 'n', ignore_unreadable => true)""")
    db.sql("UPDATE t SET n = NULL")
    assert column(db, "SELECT n FROM t ORDER BY n COLLATE \"C\"") == ["(PROV33)", "1"]
    db.sql(f"{LIFT}; UPDATE t SET n = NULL")
    assert column(db, "SELECT n FROM t ORDER BY n") == ["1", "2"]


OWN_TEMPLATES = """
    CREATE TABLE t (f text, n text UNIQUE);
    SELECT serialgrain.add_gapless('t', 'n', template_column => 'f');
    INSERT INTO t VALUES ('A{##}'), ('A{##}')"""


def test_a_changed_template_of_the_row_steps_over_texts_that_are_taken(db):
    db.sql(OWN_TEMPLATES)
    db.sql("INSERT INTO t VALUES ('A0{#}'), ('A0{#}')")
    assert column(db, "SELECT n FROM t ORDER BY n") == ["A01", "A02", "A03", "A04"]
    assert faults(db, "t") == []


def test_the_audit_finds_a_text_that_two_counters_printed(db):
    db.sql(OWN_TEMPLATES)
    db.sql("ALTER TABLE t DROP CONSTRAINT t_n_key")
    db.sql("INSERT INTO t VALUES ('A0{#}')")
    assert faults(db, "t") == [{"repeated": "{[1,2)}"}] * 2
