"""audit() and catch_up(): planted faults, odd rows and concurrent changes."""

import pytest

from harness import LEVELS, raises_sqlstate
from invoicing import (
    ACME, ADD_GAPLESS, INVOICES, ISSUE, LIFT, TABLE, UNSCOPED_TABLE, UNSEEN, assert_whole, audit,
    faults, issue, new_owner, new_role, numbers,
)
from support import in_background

CATCH_UP = "SELECT serialgrain.catch_up('invoice')"


def test_each_planted_fault_is_found(db):
    db.sql(f"{TABLE}; {ADD_GAPLESS[:-1]}, in_date_order => true)")
    planted = {
        "first": ("DELETE FROM invoice WHERE {} = '001'", {"missing": "{[1,2)}"}),
        "middle": ("DELETE FROM invoice WHERE {} IN ('002', '004')", {"missing": "{[2,3),[4,5)}"}),
        "last": ("DELETE FROM invoice WHERE {} >= '004'", {"missing": "{[4,6)}"}),
        "all": ("DELETE FROM invoice WHERE {} > ''", {"missing": "{[1,6)}"}),
        "repeat": ("INSERT INTO invoice (tenant, number) VALUES ('repeat', 'INV-2026-3')",
                   {"repeated": "{[3,4)}"}),
        "foreign": ("UPDATE invoice SET number = 'X-3' WHERE {} = '003'",
                    {"missing": "{[3,4)}", "unreadable": 1}),
        "padded": ("INSERT INTO invoice (tenant, number) VALUES ('padded', 'INV-2026-0006')",
                   {"unreadable": 1}),
        "year": ("INSERT INTO invoice (tenant, number) VALUES ('year', 'INV-2027-006')", {}),
        "order": ("UPDATE invoice SET day = '2026-02-01' WHERE {} = '003'", {"out_of_order": 1}),
        "bare": ("INSERT INTO invoice (tenant) VALUES ('bare')", {"unnumbered": 1}),
        "above": ("INSERT INTO invoice (tenant, number) VALUES ('above', 'INV-2026-006')", {}),
        "gone": ("DELETE FROM serialgrain.gapless_counters WHERE name LIKE '%@gone_'", {}),
    }
    for tenant in [*planted, "sound"]:
        issue(db, 5, tenant)
    db.sql("INSERT INTO invoice (tenant, posted) VALUES ('sound', false), ('drafts', false)")
    assert assert_whole(db) == 65

    for tenant, (change, _) in planted.items():
        db.sql(f"{UNSEEN}; " + change.format(f"tenant = '{tenant}' AND right(number, 3)"))
    assert faults(db) == [{"scope": tenant, **planted[tenant][1]} for tenant in sorted(planted)]
    ends = {row["scope"]: (row["first"], row["last"], row["rows"]) for row in audit(db)}
    assert (ends["all"], ends["gone"], ends["first"]) == ((1, 5, 0), (None, None, 5), (1, 5, 4))
    assert ends["year"] == (None, None, 1)  # the year that it prints has no counter
    assert "drafts" not in ends


def test_dates_out_of_order_are_counted_but_ok_unless_order_was_asked_for(db):
    db.sql(f"{INVOICES}; INSERT INTO invoice (day) VALUES ('2026-03-02'), ('2026-03-01')")
    assert [(row["out_of_order"], row["ok"]) for row in audit(db)] == [(1, True)]


def test_no_row_makes_the_audit_fail(db):
    db.sql(f"""{TABLE}; ALTER TABLE invoice ADD layout text DEFAULT '{{YYYY}}-{{#}}';
        SELECT serialgrain.add_gapless('invoice', 'number', scope => 'tenant', date_column => 'day',
            template_column => 'layout', condition => 'NEW.posted')""")
    db.sql("INSERT INTO invoice (day) VALUES ('2026-03-01'), ('1066-10-14'), ('9000-01-01')")
    issue(db, tenant="t" * 200)
    assert assert_whole(db) == 4

    bad = [("tenant", "NULL"), ("tenant", "repeat('t', 300)"),
           ("day", "NULL"), ("day", "'infinity'"), ("day", "'0044-03-15 BC'"),
           ("layout", "NULL"), ("layout", "'{oops'"), ("layout", "''"),
           ("layout", "repeat('x', 600) || '{#}'"), ("layout", "'{YYYY-2100}-{#}'")]
    for index, (column, value) in enumerate(bad):
        db.sql(f"""{UNSEEN}; INSERT INTO invoice ({column}, posted, number)
            VALUES ({value}, true, 'n{index}'), ({value}, true, NULL), ({value}, false, NULL)""")
    assert faults(db) == [{"unreadable": len(bad), "unnumbered": len(bad)}]
    assert audit(db)[-1]["counter"] is None

    db.sql(f"{LIFT}; INSERT INTO invoice (layout, number) VALUES ('{{scope:2}}-{{#}}', 'a-1'),"
           " ('{YYYY}-{#}', '2026-99999999999999999999')")
    assert db.value(CATCH_UP) == 0
    assert sum(row["unreadable"] for row in audit(db)) == len(bad) + 2


def test_a_row_needs_no_date_where_no_token_does(db):
    db.sql(f"""{UNSCOPED_TABLE};
        INSERT INTO invoice (day, number) VALUES (NULL, '1'), ('infinity', '2');
        SELECT serialgrain.add_gapless('invoice', 'number', date_column => 'day',
            in_date_order => true)""")
    issue(db)
    assert numbers(db) == ["1", "2", "3"]


def test_the_largest_number_can_be_audited(db):
    db.sql(f"""CREATE TABLE invoice (number bigint UNIQUE);
        INSERT INTO invoice VALUES (1), ({2**63 - 1});
        SELECT serialgrain.add_gapless('invoice', 'number')""")
    assert faults(db) == [{"missing": f"{{[2,{2**63 - 1})}}"}]


def test_scopes_are_read_as_the_trigger_reads_them(db):
    db.sql("""
        CREATE EXTENSION citext; CREATE TYPE kind AS ENUM ('Sale'); CREATE DOMAIN name_ AS citext;
        CREATE DOMAIN code AS char(4);
        CREATE FUNCTION lie(kind) RETURNS text RETURN 'lie';
        CREATE CAST (kind AS text) WITH FUNCTION lie;
        CREATE TABLE invoice (a name_, b numeric, c code, d kind, e uuid, f text COLLATE "POSIX",
            at timestamp, number char(20), UNIQUE (a, b, c, d, e, f, number));
        SELECT serialgrain.add_gapless('invoice', 'number',
            '{scope:4}/{YY}/{#}', 'a,b,c,d,e,f', 'at');
        INSERT INTO invoice SELECT a, b, 'x', 'Sale', md5('')::uuid, '', '2026-03-01 23:59'
        FROM (VALUES ('Acme', 1.50), ('ACME', 1.5)) AS spelling (a, b)""")
    assert [(row["scope"], row["rows"], row["ok"]) for row in audit(db)] == [("acme", 2, True)]


def test_a_counter_from_before_first_was_kept_starts_at_the_lowest_number_held(db):
    db.sql(INVOICES)
    issue(db, 3), issue(db, 2, "gone")
    db.sql(f"""{LIFT}; UPDATE serialgrain.gapless_counters SET first = NULL;
        DELETE FROM invoice WHERE id = 1 OR tenant = 'gone'""")
    assert [(row["first"], row["missing"]) for row in audit(db)] == [(2, "{}"), (None, "{[1,3)}")]


def test_an_advanced_counter_misses_nothing_before_its_first_number(db):
    db.sql(INVOICES)
    db.sql("SELECT serialgrain.gapless_advance(%s, 40)", [ACME])
    assert [row["ok"] for row in audit(db)] == [True]
    issue(db)
    assert [(row["first"], row["last"], row["ok"]) for row in audit(db)] == [(41, 41, True)]


def test_draws_at_once_are_seen_in_their_own_transaction(db):
    db.sql(INVOICES)
    with db.connect(autocommit=False) as connection:
        connection.execute("SELECT serial_gapless_next(%s)", [ACME])
        assert connection.execute("SELECT missing::text FROM serialgrain.audit('invoice')"
                                  ).fetchall() == [("{[1,2)}",)]


def test_an_audit_that_waited_for_a_rewrite_sees_the_rows(db):
    db.sql(INVOICES)
    issue(db, 3)
    rewriter, auditor = db.connect(autocommit=False), db.connect()
    rewriter.execute("ALTER TABLE invoice ADD noise float DEFAULT random()")
    report = in_background(auditor.execute, "SELECT rows, ok FROM serialgrain.audit('invoice')")
    db.wait_until_blocked(auditor)
    rewriter.commit()
    assert report.result().fetchall() == [(3, True)]


def test_catch_up_counts_rows_that_arrived_unseen_and_lowers_nothing(db):
    db.sql(INVOICES)
    issue(db, 2, "other")
    db.sql(f"""{UNSEEN}; DELETE FROM invoice WHERE id = 2;
        INSERT INTO invoice (number, day) VALUES ('INV-2026-001', '2026-04-01')""")
    assert faults(db) == [{"scope": "acme"}, {"scope": "other", "missing": "{[2,3)}"}]

    assert [db.value(CATCH_UP) for _ in range(2)] == [1, 0]
    assert db.sql("SELECT first, last, last_date::text FROM serialgrain.gapless_status"
                  " ORDER BY name") == [(1, 1, "2026-04-01"), (1, 2, "2026-03-01")]
    issue(db)
    assert faults(db) == [{"scope": "other", "missing": "{[2,3)}"}]


def test_catch_up_waits_for_writers_and_refuses_a_snapshot_that_could_miss_them(db):
    db.sql(INVOICES)
    importer, other = db.connect(autocommit=False), db.connect()
    importer.execute(f"{UNSEEN}; INSERT INTO invoice (number) VALUES ('INV-2026-007')")
    raised = in_background(other.execute, CATCH_UP)
    db.wait_until_blocked(other)
    importer.commit()
    assert raised.result().fetchone() == (1,)

    for level in LEVELS[1:]:
        with raises_sqlstate("0A000"):
            db.sql(f"BEGIN ISOLATION LEVEL {level}; {CATCH_UP}")
    for function in "catch_up", "audit":
        with raises_sqlstate("22004"):
            db.sql(f"SELECT serialgrain.{function}(NULL)")


@pytest.mark.parametrize("tables", [
    """CREATE TABLE invoice (number int UNIQUE);
    CREATE TABLE early (UNIQUE (number)) INHERITS (invoice);
    CREATE TABLE late (UNIQUE (number)) INHERITS (early);
    SELECT serialgrain.add_gapless(t, 'number', series => 'all')
    FROM unnest('{invoice, early}'::regclass[]) AS t""",
    """CREATE TABLE invoice (year int, number int) PARTITION BY LIST (year);
    CREATE TABLE early PARTITION OF invoice (UNIQUE (number)) FOR VALUES IN (2025);
    CREATE TABLE late PARTITION OF invoice (UNIQUE (number)) DEFAULT;
    SELECT serialgrain.add_gapless('early', 'number', series => 'all')""",
], ids=["inherited", "partitioned"])
def test_the_audit_does_not_vouch_for_rows_that_the_table_shows_and_its_series_lacks(db, tables):
    db.sql(tables)
    assert audit(db) == []

    db.sql("INSERT INTO late (number) VALUES (1)")
    with raises_sqlstate("55000") as error:
        audit(db)
    assert "public.late" in error.diag.message_primary
    assert "series => 'all'" in error.diag.message_hint

    db.sql("SELECT serialgrain.add_gapless('late', 'number', series => 'all')")
    assert assert_whole(db) == 1


def test_a_condition_on_the_whole_row_finds_the_function_for_its_table(db):
    db.sql(f"""{UNSCOPED_TABLE}; CREATE TABLE credit ();
        INSERT INTO invoice (posted) VALUES (true), (false);
        CREATE FUNCTION is_ready(invoice) RETURNS bool RETURN $1.posted;
        CREATE FUNCTION is_ready(credit) RETURNS bool RETURN false;
        SELECT serialgrain.add_gapless('invoice', 'number', condition => 'is_ready(NEW)')""")
    assert faults(db) == [{"unnumbered": 1}]


def test_a_policy_that_could_hide_a_row_fails_the_call(db):
    owner, auditor = new_owner(db), new_role(db, "auditor")
    table = f"{owner}.invoice"
    db.sql(f"""{INVOICES}; {ISSUE}; GRANT USAGE ON SCHEMA {owner} TO {auditor}""", user=owner)
    db.sql(f"GRANT EXECUTE ON FUNCTION serialgrain.list_counters TO {auditor};"
           f" ALTER ROLE {auditor} SET default_transaction_read_only = on")
    with raises_sqlstate("42501"):
        audit(db, table, auditor)
    db.sql(f"GRANT SELECT ON {table} TO {auditor}")
    assert [row["ok"] for row in audit(db, table, auditor)] == [True]

    db.sql(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    again = f"SELECT serialgrain.drop_gapless('invoice', 'number'); {ADD_GAPLESS}"
    for user, query in [(auditor, f"SELECT serialgrain.audit('{table}')"), (owner, CATCH_UP),
                        (owner, again)]:
        with raises_sqlstate("42501") as error:
            db.sql(query, user=user)
        assert "row-level security" in str(error)


def test_a_time_in_a_condition_is_the_same_in_every_date_style(db):
    db.sql(f"""{UNSCOPED_TABLE.replace("day date", "day timestamptz")};
        SELECT serialgrain.add_gapless('invoice', 'number',
            condition => $$NEW.day < '2026-01-01 00:00+08'$$);
        INSERT INTO invoice (day) VALUES ('2025-12-31 23:00+08'), ('2026-01-01 01:00+08')""")
    with db.connect(options="-c DateStyle=German -c TimeZone=Asia/Shanghai") as connection:
        assert connection.execute("SELECT rows, unnumbered FROM serialgrain.audit('invoice')"
                                  ).fetchall() == [(1, 0)]


@pytest.mark.parametrize("condition", [
    "NEW.word IS DISTINCT FROM 'draft'", "nullif(NEW.word, 'draft') IS NOT NULL",
    "CASE NEW.word WHEN 'draft' THEN false ELSE true END", "(0, NEW.word) < (0, 'draft')",
])
def test_an_operator_that_has_no_name_in_the_condition_keeps_its_meaning(db, condition):
    db.sql("CREATE EXTENSION citext; CREATE TABLE invoice (word citext, number int UNIQUE)")
    db.sql("SELECT serialgrain.add_gapless('invoice', 'number', condition => %s)", [condition])
    db.sql("INSERT INTO invoice VALUES ('Draft'), ('done')")
    assert [(row["rows"], row["ok"]) for row in audit(db)] == [(1, True)]


def test_an_audit_that_waited_for_new_triggers_reads_those(db):
    db.sql(INVOICES)
    issue(db, 3)
    changer, auditor = db.connect(autocommit=False), db.connect()
    changer.execute(f"SELECT serialgrain.drop_gapless('invoice', 'number'); {ADD_GAPLESS}")
    report = in_background(auditor.execute, "SELECT rows, ok FROM serialgrain.audit('invoice')")
    db.wait_until_blocked(auditor)
    changer.commit()
    assert report.result().fetchall() == [(3, True)]
