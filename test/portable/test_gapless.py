"""Gapless rows are numbered at commit as by the extension, and none is left without its number."""

import random

import psycopg
import pytest

from editions import INVOICES, NUMBERS, OLD_SNAPSHOT, OWNER, RESTORING, WRITE, outcome
from harness import raises_sqlstate, run_concurrently

INSERT = "INSERT INTO invoice (id) VALUES (1), (2)"
IMMEDIATE = "SET CONSTRAINTS ALL IMMEDIATE"
ADD_ROW = """
    CREATE FUNCTION add_row() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO invoice (id) SELECT NEW.id + 10 WHERE NEW.id < TG_ARGV[0]::int;
        RETURN NULL;
    END $$;
"""

# A transaction, and the numbers of the rows after its commit, or the SQLSTATE of its failure.
TRANSACTIONS = {
    "immediate before": (f"{IMMEDIATE}; {INSERT}; DELETE FROM invoice WHERE id = 1", ["2|1"]),
    "immediate after": (f"{INSERT}; {IMMEDIATE}; DELETE FROM invoice WHERE id = 1; {IMMEDIATE}",
                        ["2|1"]),
    "immediate undone": (f"{INSERT}; SAVEPOINT s; {IMMEDIATE}; ROLLBACK TO s", ["1|1", "2|2"]),
    "numbering undone": (f"{INSERT}; SAVEPOINT s; SELECT serial_gapless_now(); ROLLBACK TO s",
                         ["1|1", "2|2"]),
    "first write undone": (f"SAVEPOINT s; {INSERT}; ROLLBACK TO s; {INSERT}", ["1|1", "2|2"]),
    "settings reset": (f"{INSERT}; RESET ALL; DISCARD TEMP", ["1|1", "2|2"]),
    "equal rows": ("INSERT INTO invoice (id) VALUES (1), (1); UPDATE invoice SET note = 'x'",
                   ["1|1", "1|2"]),
    "withdrawn": (f"{INSERT}; UPDATE invoice SET posted = false WHERE id = 1", ["1|NULL", "2|1"]),
    "updated unseen": (f"{INSERT}; ALTER TABLE invoice DISABLE TRIGGER USER;"
                       "UPDATE invoice SET id = 3 - id; ALTER TABLE invoice ENABLE TRIGGER USER",
                       ["1|2", "2|1"]),
    "commit as replica": (f"{INSERT}; RESET ROLE; SET LOCAL session_replication_role = replica",
                          ["1|1", "2|2"]),
    "write as replica": ("ALTER TABLE invoice ENABLE ALWAYS TRIGGER gapless_stamp_number;"
                         f"RESET ROLE; SET LOCAL session_replication_role = replica; {INSERT}",
                         ["1|1", "2|2"]),
    "truncated": (f"{INSERT}; TRUNCATE invoice; INSERT INTO invoice (id) VALUES (3)", ["3|1"]),
    "truncated in place": (f"TRUNCATE invoice; {INSERT}; TRUNCATE invoice", []),
    "dropped": (f"{INSERT}; DROP TABLE invoice; {INVOICES}", []),
    "renamed": (f"{INSERT}; ALTER TABLE invoice RENAME TO bill; CREATE VIEW invoice AS TABLE bill",
                ["1|1", "2|2"]),
    "rewritten": (f"{INSERT}; ALTER TABLE invoice ALTER id TYPE bigint", "55006"),
    "trigger dropped": (f"{INSERT}; SELECT serialgrain.drop_gapless('invoice', 'number')", "55006"),
    "stamp cancelled": (f"""{INSERT};
        CREATE FUNCTION no() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER no BEFORE UPDATE ON invoice FOR EACH ROW EXECUTE FUNCTION no()""", "09000"),
    "stamp undone": (f"""{INSERT};
        CREATE FUNCTION no() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN OLD; END';
        CREATE TRIGGER no BEFORE UPDATE ON invoice FOR EACH ROW EXECUTE FUNCTION no()""", "09000"),
    "stamps add rows": (f"""{ADD_ROW} CREATE TRIGGER add AFTER UPDATE ON invoice FOR EACH ROW
        EXECUTE FUNCTION add_row(10); {INSERT}""", ["1|1", "2|2", "11|3", "12|4"]),
    "stamps add rows for ever": (f"""{ADD_ROW} CREATE TRIGGER add AFTER UPDATE ON invoice
        FOR EACH ROW EXECUTE FUNCTION add_row(99999); {INSERT}""", "54001"),
    "deferred triggers go first": (f"""{INSERT}; CREATE TABLE late (id int);
        CREATE FUNCTION withdraw() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN DELETE FROM invoice WHERE id = 1; RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER late AFTER INSERT ON late INITIALLY DEFERRED FOR EACH ROW
            EXECUTE FUNCTION withdraw();
        INSERT INTO late VALUES (1)""", ["2|1"]),
    "a stamp withdraws a row": (f"""{INSERT};
        CREATE FUNCTION no() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN DELETE FROM invoice WHERE id = 2; RETURN NULL; END';
        CREATE TRIGGER no AFTER UPDATE ON invoice FOR EACH ROW EXECUTE FUNCTION no()""", ["1|1"]),
    "a stamp asks for numbers": (f"""{INSERT};
        CREATE FUNCTION no() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM serial_gapless_now(); RETURN NEW; END';
        CREATE TRIGGER no BEFORE UPDATE ON invoice FOR EACH ROW EXECUTE FUNCTION no()""",
                                 ["1|1", "2|2"]),
    "two columns": (f"""ALTER TABLE invoice ADD second int UNIQUE;
        SELECT serialgrain.add_gapless('invoice', 'second', '{{#:7..}}'); {INSERT}; COMMIT;
        CREATE TEMP VIEW invoice AS SELECT second AS id, number FROM invoice""", ["7|1", "8|2"]),
}


def test_awkward_transactions(either):
    for name, (transaction, expected) in TRANSACTIONS.items():
        either.sql("DROP TABLE IF EXISTS bill, late CASCADE; DROP TABLE IF EXISTS invoice;"
                   "DROP FUNCTION IF EXISTS add_row, no; TRUNCATE serialgrain.gapless_counters;"
                   + INVOICES, user=OWNER)
        with either.connect() as connection:
            result = outcome(connection, f"BEGIN; SET ROLE {OWNER}; {transaction}; COMMIT")
            if not isinstance(result, str):
                result = outcome(connection, f"{NUMBERS}, number")
            assert result == expected, name


@pytest.mark.parametrize("then, expected", [
    ("DELETE FROM invoice WHERE id = 2", ["1|1", "3|2"]),
    ("ALTER TABLE invoice DISABLE TRIGGER USER; UPDATE invoice SET id = 0 WHERE id = 2;"
     "ALTER TABLE invoice ENABLE TRIGGER USER", ["0|2", "1|1", "3|3"]),
    ("SET LOCAL serialgrain.protect = off; UPDATE invoice SET number = 7 WHERE id = 2",
     ["1|1", "2|7", "3|8"]),
], ids=["deleted", "updated unseen", "numbered by hand"])
def test_a_lone_row_of_a_table_with_one_counter_may_change_before_commit(either, then, expected):
    owner = either.connect(OWNER)
    owner.execute("""CREATE TABLE invoice (id int, number int UNIQUE);
        SELECT serialgrain.add_gapless('invoice', 'number'); INSERT INTO invoice VALUES (1)""")

    owner.execute(f"INSERT INTO invoice VALUES (2); {then}")

    owner.execute("INSERT INTO invoice VALUES (3)")
    assert outcome(owner, NUMBERS) == expected


def test_a_row_that_moves_to_another_partition_is_numbered_once(either):
    either.sql("""
        CREATE TABLE invoice (id int, number int) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF invoice FOR VALUES FROM (0) TO (10);
        CREATE TABLE high (gone int, number int, id int);
        ALTER TABLE high DROP gone;
        ALTER TABLE invoice ATTACH PARTITION high DEFAULT;
        CREATE INDEX ON invoice (number);
        SELECT serialgrain.add_gapless('invoice', 'number');
        GRANT SELECT, INSERT, UPDATE ON invoice TO app""", user=OWNER)

    either.sql(f"{INSERT}; UPDATE invoice SET id = 11 WHERE id = 1", user="app")

    assert either.sql(NUMBERS) == [(2, 1), (11, 2)]
    with raises_sqlstate("23001"):
        either.sql("UPDATE invoice SET id = 12 WHERE id = 2", user="app")


PARTITIONED = """
    CREATE TABLE invoice (id int, number int) PARTITION BY LIST (id);
    CREATE TABLE early PARTITION OF invoice FOR VALUES IN (1);
    CREATE INDEX ON invoice (number);
    INSERT INTO invoice VALUES (1, 1);
    SELECT serialgrain.add_gapless('invoice', 'number');
    CREATE TABLE late PARTITION OF invoice DEFAULT;
    GRANT SELECT, INSERT, UPDATE ON invoice TO app"""


def test_a_partition_cannot_be_truncated_while_it_is_protected(either):
    owner = either.connect(OWNER)
    owner.execute(PARTITIONED)
    owner.execute("TRUNCATE late")
    either.sql("INSERT INTO invoice VALUES (2)", user="app")

    assert [outcome(owner, f"TRUNCATE {name}") for name in ("early", "late")] == ["23001"] * 2
    assert outcome(owner, "ALTER TABLE invoice DETACH PARTITION early; TRUNCATE early") == []
    owner.execute("SELECT serialgrain.drop_gapless('invoice', 'number')")
    assert outcome(owner, "TRUNCATE late") == []


@pytest.mark.parametrize("before, meanwhile, truncate", [
    ("", "INSERT INTO invoice VALUES (2)", "late"),
    ("ALTER TABLE invoice DETACH PARTITION early",
     "ALTER TABLE invoice ATTACH PARTITION early FOR VALUES IN (1)", "early"),
    ("SELECT serialgrain.drop_gapless('invoice', 'number')",
     "SELECT serialgrain.add_gapless('invoice', 'number')", "early"),
    ("", "CREATE TABLE new PARTITION OF invoice FOR VALUES IN (3); INSERT INTO new VALUES (3)",
     "new"),
    ("", """CREATE TABLE new (number int UNIQUE);
            SELECT serialgrain.add_gapless('new', 'number'); INSERT INTO new DEFAULT VALUES""",
     "new"),
], ids=["first row", "attached again", "set up again", "new partition", "new table"])
def test_an_old_snapshot_does_not_let_numbered_rows_be_truncated(
        either, before, meanwhile, truncate):
    either.sql(f"""ALTER DEFAULT PRIVILEGES GRANT TRUNCATE ON TABLES TO app;
                   {PARTITIONED}; {before}""", user=OWNER)
    late = either.connect("app")
    late.execute(f"SET serialgrain.protect = off; COMMIT; {OLD_SNAPSHOT}")
    either.sql(meanwhile, user=OWNER)

    assert outcome(late, f"TRUNCATE {truncate}") in ("23001", "40001")


def test_the_audit_tells_of_an_attached_partition_until_catch_up(portable):
    portable.sql(PARTITIONED + """; CREATE TABLE old AS SELECT 0 AS id, 2 AS number;
        ALTER TABLE invoice ATTACH PARTITION old FOR VALUES IN (0)""", user=OWNER)
    owner = portable.connect(OWNER)
    audit = "SELECT ok, missing FROM serialgrain.audit('invoice')"

    assert outcome(owner, audit) == ["f|{}"]
    assert outcome(owner, f"SELECT serialgrain.catch_up('invoice'); {audit}") == ["t|{}"]
    assert outcome(owner, f"TRUNCATE old; {audit}") == ["f|{[2,3)}"]


def test_the_first_writers_of_a_partition_do_not_wait_for_each_other(portable):
    portable.sql(PARTITIONED, user=OWNER)
    other = portable.connect(OWNER)
    other.execute("BEGIN; LOCK late IN ROW EXCLUSIVE MODE")

    portable.sql("INSERT INTO invoice VALUES (2)", user="app")
    other.execute("INSERT INTO invoice VALUES (3); COMMIT")

    assert outcome(other, "TRUNCATE late") == "23001"


def before_stamp(action):
    return f"""
        CREATE FUNCTION edit() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN {action}; RETURN NEW; END $$;
        CREATE TRIGGER edit BEFORE UPDATE ON invoice FOR EACH ROW EXECUTE FUNCTION edit();"""


@pytest.mark.parametrize("action, expected", [
    ("NEW.tenant := lower(NEW.tenant)", "23001"),
    ("NEW.day := NEW.day + 1", "23001"),
    ("NEW.form := 'B{#}'", "23001"),
    ("NEW.number := 'A2'", "23001"),
    ("NEW.note := 'sent'", ["A1|sent"]),
], ids=["scope", "day", "template", "number", "other column"])
def test_a_trigger_on_the_stamp_is_subject_to_the_protection(either, action, expected):
    owner = either.connect(OWNER)
    owner.execute("""
        CREATE TABLE invoice (tenant text, day date, form text, number char(2), note text,
                              UNIQUE (tenant, number));
        SELECT serialgrain.add_gapless('invoice', 'number', scope => 'tenant', date_column => 'day',
                                       template_column => 'form');""" + before_stamp(action))
    write = """BEGIN; INSERT INTO invoice VALUES ('Acme', '2026-12-31', 'A{#}'); COMMIT;
               SELECT number, note FROM invoice"""

    assert outcome(owner, write) == expected
    assert isinstance(outcome(owner, f"SET serialgrain.protect = off; {write}"), list)


@pytest.mark.parametrize("column, expected", [("int", "1"), ("char(5)", "001  ")])
def test_the_protection_lets_a_column_store_its_number_in_its_own_way(either, column, expected):
    either.sql(f"""
        CREATE TABLE invoice (id int, number {column} UNIQUE);
        SELECT serialgrain.add_gapless('invoice', 'number', '{{###}}');
        {before_stamp("NEW.id := 2")} INSERT INTO invoice VALUES (1)""", user=OWNER)

    assert outcome(either.connect(), NUMBERS) == [f"2|{expected}"]


def test_the_stamp_of_one_column_cannot_fill_another(either):
    either.sql(INVOICES + """
        ALTER TABLE invoice ADD second int UNIQUE;
        SELECT serialgrain.add_gapless('invoice', 'second', condition => 'NOT NEW.posted');
        """ + before_stamp("NEW.second := NEW.number"), user=OWNER)

    assert outcome(either.connect(OWNER), INSERT) == "428C9"


LEDGER = """
    CREATE TABLE ledger (no int, book text DEFAULT 'a', entry text, day date, UNIQUE (book, no));
    SELECT serialgrain.add_gapless('ledger', 'no', scope => 'book', date_column => 'day',
                                   in_date_order => true);
    CREATE TABLE stamps (place int GENERATED ALWAYS AS IDENTITY, stamp text);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO stamps (stamp) VALUES (concat_ws(' ', NEW.book, NEW.no, NEW.entry, user));
        RETURN NEW;
    END $$;
    CREATE TRIGGER note BEFORE UPDATE ON ledger FOR EACH ROW EXECUTE FUNCTION note();
    CREATE FUNCTION enter(entry text) RETURNS void SECURITY DEFINER LANGUAGE sql
        AS $$ INSERT INTO ledger (entry, day) VALUES (entry, '2026-01-02') $$;
    GRANT SELECT, INSERT, UPDATE (no) ON ledger TO app;
    GRANT INSERT ON stamps TO app"""
STAMPS = "SELECT array_agg(stamp ORDER BY place) FROM stamps"


@pytest.mark.parametrize("ending", ["", IMMEDIATE])
def test_rows_keep_their_order_though_the_settings_are_reset_between_them(either, ending):
    either.sql(INVOICES + INSERT, user=OWNER)

    either.sql(f"""INSERT INTO invoice (id) VALUES (3); RESET ALL;
                   INSERT INTO invoice (id) VALUES (4); {ending}""", user=OWNER)

    assert either.sql(NUMBERS) == [(1, 1), (2, 2), (3, 3), (4, 4)]


def test_rows_in_date_order_are_stamped_in_the_order_of_their_numbers(either):
    either.sql(LEDGER, user=OWNER)

    either.sql("""INSERT INTO ledger (book, entry, day) VALUES
        ('a', 'z', '2026-01-03'), ('b', 'x', '2026-01-02'), ('a', 'y', '2026-01-02'),
        ('a', 'w', '2026-01-01')""", user="app")

    assert either.value(STAMPS) == ["a 1 w app", "b 1 x app", "a 2 y app", "a 3 z app"]


def test_rows_of_two_writers_are_stamped_in_the_order_of_their_numbers(either):
    either.sql(LEDGER, user=OWNER)
    write = "INSERT INTO ledger (entry, day) VALUES ('%s', '2026-01-02')"

    either.sql(f"SELECT enter('v'); {write % 'w'}; SELECT enter('x'); {write % 'y'};"
               "SELECT enter('z')", user="app")

    assert either.value(STAMPS) == [
        "a 1 v owner", "a 2 w app", "a 3 x owner", "a 4 y app", "a 5 z owner"]


def test_two_triggers_on_one_column_give_a_row_one_number(either):
    either.sql(RESTORING + """
        CREATE TABLE invoice (id int, number int);
        CREATE TRIGGER added AFTER INSERT ON invoice FOR EACH ROW
            EXECUTE FUNCTION serial_gapless('number', '{#}');
        CREATE TRIGGER changed AFTER UPDATE ON invoice FOR EACH ROW WHEN (NEW.number IS NULL)
            EXECUTE FUNCTION serial_gapless('number', '{#}')""", user=OWNER)

    either.sql(f"{INSERT}; UPDATE invoice SET id = 3 WHERE id = 1", user=OWNER)
    either.sql("INSERT INTO invoice VALUES (4)", user=OWNER)

    assert either.sql(NUMBERS) == [(2, 2), (3, 1), (4, 3)]


def test_a_partitions_trigger_must_see_the_rows_that_move_in(either):
    either.sql(RESTORING + """
        CREATE TABLE invoice (id int, number int) PARTITION BY LIST (id);
        CREATE TABLE rest PARTITION OF invoice DEFAULT;
        CREATE TRIGGER fill AFTER UPDATE ON invoice FOR EACH ROW
            EXECUTE FUNCTION serial_gapless('number', '{#}')""", user=OWNER)

    assert outcome(either.connect(OWNER), f"{INSERT}; UPDATE invoice SET id = 3") == "39P01"


def test_a_commit_follows_each_change_to_what_its_trigger_depends_on(either):
    owner = either.connect(OWNER)
    owner.execute("""
        CREATE FUNCTION ready(int) RETURNS boolean RETURN $1 > 0;
        CREATE TABLE invoice (id int, tenant text, number int, UNIQUE (tenant, number));
        SELECT serialgrain.add_gapless('invoice', 'number', scope => 'tenant',
                                       condition => 'ready(NEW.id)')""")

    for change in ("SELECT", "ALTER FUNCTION ready RENAME TO is_ready",
                   "ALTER TABLE invoice RENAME id TO key",
                   "ALTER TABLE invoice ALTER tenant TYPE numeric(3, 1) USING tenant::numeric"):
        owner.execute(change)
        owner.execute("INSERT INTO invoice VALUES (1, '7')")

    assert either.sql("SELECT number FROM invoice ORDER BY 1") == [(1,), (2,), (3,), (4,)]


def test_a_temporary_table_is_stamped_although_another_hides_its_name(either):
    assert either.sql(f"""{RESTORING}
        CREATE TABLE invoice (id int, number int);
        INSERT INTO invoice VALUES (9, 77);
        CREATE TEMP TABLE invoice (id int, number int);
        CREATE TRIGGER fill AFTER INSERT ON invoice FOR EACH ROW
            EXECUTE FUNCTION serial_gapless('number', '{{#}}');
        {INSERT}; SET search_path = public, pg_temp; COMMIT;
        TABLE invoice UNION TABLE pg_temp.invoice ORDER BY id""", user=OWNER) == [
        (1, 1), (2, 2), (9, 77)]


@pytest.mark.parametrize("change, write", [
    ("CREATE TABLE high PARTITION OF parted DEFAULT", "INSERT INTO parted VALUES (11)"),
    ("SELECT serialgrain.add_gapless('plain', 'number')", "INSERT INTO plain VALUES (1)"),
    ("ALTER TABLE plain ADD no int UNIQUE; SELECT serialgrain.add_gapless('plain', 'no')",
     "UPDATE plain SET id = 1"),
], ids=["partition", "trigger", "column"])
def test_a_snapshot_older_than_the_trigger_asks_for_a_retry(portable, change, write):
    portable.sql("""
        CREATE TABLE plain (id int, number int UNIQUE); INSERT INTO plain VALUES (0);
        CREATE TABLE parted (id int, number int) PARTITION BY RANGE (id);
        CREATE INDEX ON parted (number);
        SELECT serialgrain.add_gapless('parted', 'number')""", user=OWNER)
    late = portable.connect(OWNER)
    begin = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1"
    late.execute(begin)
    portable.sql(change, user=OWNER)

    assert outcome(late, write) == "40001"
    assert outcome(late, f"ROLLBACK; {begin}; {write}; COMMIT;"
                   "SELECT last FROM serialgrain.gapless_counters") == ["1"]


def test_a_prepared_transaction_has_its_numbers(either):
    either.sql(INVOICES + f"GRANT {WRITE} ON invoice TO app", user=OWNER)

    either.sql(f"BEGIN; {INSERT}; PREPARE TRANSACTION 'p'", user="app")
    either.sql("COMMIT PREPARED 'p'")

    assert either.sql(NUMBERS) == [(1, 1), (2, 2)]


def test_an_open_transaction_holds_up_no_commit(either):
    either.sql(INVOICES, user=OWNER)
    slow = either.connect(OWNER, autocommit=False)
    slow.execute("INSERT INTO invoice (id) VALUES (1); SET CONSTRAINTS ALL IMMEDIATE")

    either.sql("SET lock_timeout = '1ms'; INSERT INTO invoice (id) VALUES (2)", user=OWNER)
    slow.commit()

    assert either.sql(NUMBERS) == [(1, 2), (2, 1)]


def test_names_are_compared_byte_for_byte_whatever_their_collation(either):
    if not either.value("SELECT count(*) FROM pg_collation WHERE collprovider = 'i'"):
        pytest.skip("this server was built without ICU")
    either.sql("""CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1',
                                          deterministic = false)""")

    assert either.sql("""
        SELECT serial_next(n), serialgrain.advance(n, 5), serial_next_between(n, 1),
               serial_gapless_next(n || 'g'), serial_next_text(t, n),
               serial_gapless_text(t, n, counter => n),
               serialgrain.parse_number(t, n || '-a1'), serialgrain.rename_scope(n, n || '2')
        FROM (VALUES ('a' COLLATE loose, '{scope}-a{#}' COLLATE loose), ('A', '{scope}-A{#}'))
            AS names (n, t)""") == [(1, 5, 6, 1, "a-a1", "a-a1", 1, 2),
                                    (1, 5, 6, 1, "A-A1", "A-A1", None, 2)]


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
def test_series_stay_whole_under_concurrent_writers_and_rollbacks(portable, isolation):
    portable.sql(INVOICES + """
        CREATE TABLE receipt (no bigint PRIMARY KEY DEFAULT serial_gapless_next('receipts'));
        GRANT EXECUTE ON FUNCTION serial_gapless_next TO app, other;
        GRANT SELECT, INSERT, UPDATE ON invoice, receipt TO app;
        GRANT SELECT, INSERT, UPDATE (number) ON invoice TO other;
        GRANT INSERT ON receipt TO other""", user=OWNER)

    def write(client):
        choose = random.Random(client)
        connection = portable.connect([OWNER, "app", "other"][client % 3])
        committed = 0
        for _ in range(25):
            # In any order, which must not deadlock.
            tenants = choose.sample("abc", choose.randint(1, 3))
            ending = choose.choice(["COMMIT", "COMMIT", "ROLLBACK"])
            try:
                connection.execute(f"BEGIN ISOLATION LEVEL {isolation}")
                for tenant in tenants:
                    connection.execute("INSERT INTO invoice (tenant) VALUES (%s)", [tenant])
                connection.execute("SAVEPOINT s; INSERT INTO invoice DEFAULT VALUES; ROLLBACK TO s")
                if choose.random() < 0.3:
                    connection.execute("INSERT INTO receipt DEFAULT VALUES")
                connection.execute(ending)
                committed += len(tenants) * (ending == "COMMIT")
            except psycopg.errors.SerializationFailure:
                assert isolation != "READ COMMITTED"
                connection.rollback()
        return committed

    committed = sum(run_concurrently(6, write))

    assert committed > 0
    assert portable.sql("SELECT sum(rows), sum(last), every(ok) FROM serialgrain.audit('invoice')"
                        ) == [(committed, committed, True)]
    assert portable.value("SELECT count(*) = coalesce(max(no), 0) FROM receipt")
    assert portable.value("SELECT count(*) FROM serialgrain_portable.pending") == 0
