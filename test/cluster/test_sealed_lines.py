"""A line that is written while its document is posted is in the seal, or fails."""

import pytest

from harness import LEVELS, raises_sqlstate
from mishaps import fails_until_hint_is_run
from sealing import ADD, DROP, LIFT, SEALED, TABLES, assert_sound, audit, issue, new_role
from support import in_background

DRAFT = "INSERT INTO invoice (status) VALUES ('draft'); INSERT INTO line VALUES (1)"
POST = "UPDATE invoice SET status = 'sent'"
WRITES = ["INSERT INTO line VALUES (1, 'late')", "UPDATE line SET price = 2", "DELETE FROM line",
          "UPDATE line SET invoice_id = NULL"]
PARTITIONED = """
    CREATE TABLE invoice (
        id int, tenant text, issued_on date DEFAULT '2026-03-01', status text DEFAULT 'sent',
        total numeric, number text, seal text, PRIMARY KEY (tenant, id), UNIQUE (tenant, number)
    ) PARTITION BY LIST (tenant);
    CREATE TABLE invoice_a PARTITION OF invoice FOR VALUES IN ('a');
    CREATE TABLE invoice_b (seal text, number text, total numeric, status text, issued_on date,
                            tenant text NOT NULL, id int NOT NULL);
    ALTER TABLE invoice ATTACH PARTITION invoice_b DEFAULT;
    CREATE TABLE line (tenant varchar(9), invoice_id smallint, item text, price numeric,
                       FOREIGN KEY (tenant, invoice_id) REFERENCES invoice)
                           PARTITION BY LIST (item);
    CREATE TABLE bolts PARTITION OF line FOR VALUES IN ('bolt');
    CREATE TABLE others (price numeric, item text, invoice_id smallint, tenant varchar(9));
    ALTER TABLE line ATTACH PARTITION others DEFAULT"""


def begin(db, level):
    session = db.connect()
    session.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT FROM invoice LIMIT 0")
    return session


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("write", WRITES)
class TestRaces:
    @pytest.fixture(autouse=True)
    def draft(self, db):
        db.sql(f"{SEALED}; {DRAFT}")

    def test_the_posting_waits_for_the_line_and_holds_no_counter_meanwhile(self, db, write, level):
        poster, writer = begin(db, level), begin(db, "READ COMMITTED")
        writer.execute(write)
        poster.execute(POST)
        commit = in_background(poster.execute, "COMMIT")
        db.wait_until_blocked(poster)
        issue(db)
        writer.execute("COMMIT")
        commit.result()
        assert_sound(db, 2)

    def test_the_line_waits_for_the_stamp_and_fails(self, db, write, level):
        poster, writer = begin(db, "READ COMMITTED"), begin(db, level)
        poster.execute(f"{POST}; SELECT serial_gapless_now()")
        late = in_background(writer.execute, write)
        db.wait_until_blocked(writer)
        poster.execute("COMMIT")
        # A new line's own foreign key comes first, and finds its row changed.
        with raises_sqlstate("40001" if "INSERT" in write and level != LEVELS[0] else "23001"):
            late.result()
        assert_sound(db, 1)

    def test_a_draft_that_is_merely_edited_meanwhile_is_no_conflict(self, db, write, level):
        editor, writer = begin(db, "READ COMMITTED"), begin(db, level)
        db.sql("UPDATE invoice SET total = 11")
        editor.execute("UPDATE invoice SET total = 12")
        writer.execute(f"{write}; COMMIT")
        editor.execute(f"{POST}; COMMIT")
        assert_sound(db, 1)


@pytest.mark.parametrize("level", LEVELS[1:])
def test_an_old_snapshot_does_not_hide_the_number_from_a_line(db, level):
    db.sql(f"{SEALED}; {DRAFT}")
    writer = begin(db, level)
    db.sql(POST)
    with raises_sqlstate("23001"):
        writer.execute("DELETE FROM line")


def test_serializable_writers_of_different_documents_do_not_conflict_over_their_lines(db):
    db.sql(SEALED)
    sessions = [begin(db, "SERIALIZABLE") for _ in range(3)]
    for id, session in enumerate(sessions, 1):
        session.execute(f"INSERT INTO invoice (id, tenant) VALUES ({id}, 't{id}');"
                        f"INSERT INTO line VALUES ({id}); SELECT serial_gapless_now()")
    assert db.value("""SELECT count(*) FROM pg_locks WHERE mode = 'SIReadLock' AND relation IN (
                           SELECT 'line'::regclass UNION SELECT indexrelid FROM pg_index
                           WHERE indrelid = 'line'::regclass)""") == 0


def test_a_line_cannot_wait_for_a_document_under_a_deferred_key(db):
    db.sql(f"{TABLES}; ALTER TABLE line ALTER CONSTRAINT line_invoice_id_fkey INITIALLY DEFERRED;"
           f" {ADD}")
    with raises_sqlstate("23503"):
        db.connect().execute("BEGIN; INSERT INTO line VALUES (1)")
    issue(db)
    assert_sound(db, 1)


def test_a_draft_takes_its_lines_along(db):
    db.sql(f"""{TABLES}; ALTER TABLE line DROP CONSTRAINT line_invoice_id_fkey,
                   ADD FOREIGN KEY (invoice_id) REFERENCES invoice
                       ON UPDATE CASCADE ON DELETE CASCADE;
               {ADD}; {DRAFT}""")
    db.sql("UPDATE invoice SET id = 7")
    assert db.value("SELECT invoice_id FROM line") == 7
    db.sql("DELETE FROM invoice")
    assert db.value("SELECT count(*) FROM line") == 0


def test_a_line_cannot_move_to_a_numbered_document(db):
    db.sql(f"{SEALED}; {DRAFT}")
    issue(db)
    with raises_sqlstate("23001"):
        db.sql("UPDATE line SET invoice_id = 2 WHERE invoice_id = 1")


def test_only_the_lines_of_drafts_can_be_truncated(db):
    db.sql(f"{SEALED}; {DRAFT}; INSERT INTO invoice DEFAULT VALUES")
    db.sql("TRUNCATE line")
    issue(db)
    with raises_sqlstate("23001"):
        db.sql("TRUNCATE line")


def test_neither_policies_nor_grants_hide_lines_or_documents(db):
    db.sql(f"""{SEALED}; {DRAFT};
        ALTER TABLE line ENABLE ROW LEVEL SECURITY;
        ALTER TABLE invoice ENABLE ROW LEVEL SECURITY""")
    poster = new_role(db, "GRANT UPDATE ON invoice TO {};"
                          " CREATE POLICY p ON invoice TO {} USING (true)")
    clerk = new_role(db, "GRANT DELETE ON line TO {}; CREATE POLICY p ON line TO {} USING (true)")
    db.sql(POST, user=poster)
    assert_sound(db, 1)
    with raises_sqlstate("23001"):
        db.sql("DELETE FROM line", user=clerk)
    assert audit(db, user=new_role(db, "GRANT SELECT ON invoice TO {};"
                                       " ALTER ROLE {} BYPASSRLS")) == ("true",)


def test_partitions_on_both_sides_of_a_key_of_two_columns(db):
    db.sql(f"{PARTITIONED}; {ADD}")
    db.sql("""INSERT INTO invoice (tenant, id) VALUES ('a', 1), ('b', 1), ('b', 65537);
              INSERT INTO line SELECT tenant, 1, item, 1
              FROM unnest('{a, b}'::text[]) AS tenant, unnest('{bolt, nut}'::text[]) AS item""")
    assert db.value("SELECT count(DISTINCT seal) FROM invoice WHERE id = 1") == 1
    for change in ("DELETE FROM others WHERE tenant = 'b'", "UPDATE line SET item = 'nut'",
                   "INSERT INTO bolts VALUES ('a', 1, 'bolt')", "TRUNCATE others", "TRUNCATE line"):
        with raises_sqlstate("23001"):
            db.sql(change)
    db.sql(f"{LIFT}; UPDATE others SET price = 2 WHERE tenant = 'b'")
    assert db.sql("SELECT scope, broken::text FROM serialgrain.audit('invoice')") == [
        ("a", "{}"), ("b", "{[1,2)}")]


def test_the_lines_get_an_index_if_they_have_none_and_do_without_it(db):
    indexes = "SELECT count(*) FROM pg_indexes WHERE tablename = 'line'"
    db.sql(f"{SEALED}; {DROP}; {ADD}")
    assert db.value(indexes) == 1
    issue(db, 2)
    db.sql("DROP INDEX line_invoice_id_idx")
    issue(db)
    assert_sound(db, 3)


@pytest.mark.parametrize("loss",
                         ["DROP TABLE line", "DROP TRIGGER gapless_lines_invoice_id ON line",
                          "ALTER TABLE line DROP CONSTRAINT line_invoice_id_fkey",
                          "ALTER TABLE line OWNER TO pg_monitor"])
def test_no_document_is_sealed_or_vouched_for_without_its_lines(db, loss):
    db.sql(SEALED)
    issue(db)
    db.sql(loss)
    for statement in ("INSERT INTO invoice DEFAULT VALUES", "SELECT serialgrain.audit('invoice')",
                      "SELECT serialgrain.alter_gapless('invoice', 'number')"):
        with raises_sqlstate("55000"):
            db.sql(statement)
    db.sql(DROP)


def test_no_line_changes_while_a_migration_has_dropped_the_key(db):
    db.sql(SEALED)
    issue(db)
    db.sql("ALTER TABLE line DROP CONSTRAINT line_invoice_id_fkey")
    with raises_sqlstate("55000"):
        db.sql("DELETE FROM line")
    db.sql("ALTER TABLE line ADD FOREIGN KEY (invoice_id) REFERENCES invoice,"
           " ADD corrects int REFERENCES invoice")
    issue(db)
    assert_sound(db, 2)


@pytest.mark.parametrize("change", ["'R-{YYYY}-{#}'", "series => 'other'",
                                    "sealed => 'total, line(item, price)'"])
def test_an_alter_keeps_to_the_key_that_the_seal_began_with(db, change):
    db.sql(SEALED)
    issue(db)
    db.sql("ALTER TABLE line ADD credits_invoice_id int REFERENCES invoice")
    db.sql(f"SELECT serialgrain.alter_gapless('invoice', 'number', {change})")
    db.sql("""INSERT INTO invoice DEFAULT VALUES;
              INSERT INTO line (invoice_id, credits_invoice_id) VALUES (2, 1)""")
    assert_sound(db, 2)
    with raises_sqlstate("23001"):
        db.sql("DELETE FROM line WHERE invoice_id = 1")


def test_lines_that_outlive_their_documents_are_free_and_can_serve_new_ones(db):
    db.sql(SEALED)
    issue(db)
    db.sql("DROP TABLE invoice CASCADE; DELETE FROM line")
    db.sql(f"""{TABLES.split(';')[0]}; ALTER TABLE line ADD FOREIGN KEY (invoice_id)
                   REFERENCES invoice;
               {ADD.replace("'seal')", "'seal', continue_from => 'rows')")}""")
    issue(db)
    assert_sound(db, 1)
    assert db.value("""SELECT count(*) FROM pg_trigger
                       WHERE tgrelid = 'line'::regclass AND NOT tgisinternal""") == 2


def test_another_role_cannot_pass_its_table_off_as_the_lines(db):
    db.sql(TABLES)
    other = new_role(db, "GRANT CREATE ON SCHEMA public TO {}; GRANT REFERENCES ON invoice TO {};"
                         "GRANT TRIGGER ON line TO {}")
    guard = """CREATE TRIGGER a AFTER INSERT ON {} FOR EACH ROW EXECUTE FUNCTION
               serialgrain.protect_lines('invoice_id', '2', 'series=public.invoice.number',
                   'sealed=item')"""
    db.sql(f"CREATE TABLE mine (invoice_id int REFERENCES invoice, item text);"
           f" {guard.format('mine')}",
           user=other)
    with raises_sqlstate("42501"):
        db.sql(guard.format("line"), user=other)
    with raises_sqlstate("42501"):
        db.sql(ADD.replace("line(item, price)", "mine(item)"))
    db.sql(ADD)
    issue(db)
    db.sql(f"{LIFT}; UPDATE line SET price = 2")
    assert audit(db, "broken") == ("{[1,2)}",)


def test_an_audit_under_an_older_snapshot_reads_the_lines_of_that_time(db):
    db.sql(SEALED)
    issue(db)
    auditor = db.connect()
    auditor.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    db.sql(f"{LIFT}; DELETE FROM line")
    auditor.execute("SAVEPOINT s")
    assert auditor.execute("SELECT ok FROM serialgrain.audit('invoice')").fetchall() == [(True,)]
    auditor.execute("ROLLBACK TO s")
    db.sql("TRUNCATE line")
    with raises_sqlstate("40001"):
        auditor.execute("SELECT ok FROM serialgrain.audit('invoice')")


BY_TENANT = """
    CREATE TABLE tenant (name text PRIMARY KEY); INSERT INTO tenant VALUES ('a');
    CREATE TABLE invoice (id int, tenant text, number int UNIQUE, seal text, PRIMARY KEY (id,
        tenant));
    CREATE TABLE credit (LIKE invoice INCLUDING ALL);
    CREATE TABLE line (tenant text REFERENCES tenant, id serial, invoice_id int, credit_id int,
        price int,
        PRIMARY KEY (tenant, id), CONSTRAINT to_invoice FOREIGN KEY (invoice_id, tenant)
            REFERENCES invoice,
        FOREIGN KEY (credit_id, tenant) REFERENCES credit);
    SELECT serialgrain.add_gapless(t, 'number', series => 'sales', sealed => 'line(price)',
                                   seal_column => 'seal')
                                       FROM unnest('{invoice, credit}'::regclass[]) AS t;
    INSERT INTO invoice VALUES (1, 'a'); INSERT INTO credit VALUES (1, 'a');
    INSERT INTO line (tenant, invoice_id, credit_id) VALUES ('a', 1, NULL), ('a', NULL, 1)"""


def test_keys_that_end_in_the_same_column_are_told_apart(db):
    db.sql(BY_TENANT)
    assert db.value("SELECT count(*) FROM pg_indexes WHERE tablename = 'line'") == 3
    db.sql("""ALTER TABLE line ADD corrects int,
                  ADD CONSTRAINT a_first FOREIGN KEY (corrects, tenant) REFERENCES invoice""")
    assert_sound(db, 2)
    for id in (1, 2):
        with raises_sqlstate("23001"):
            db.sql(f"UPDATE line SET price = 1 WHERE id = {id}")
    db.sql("ALTER TABLE line DROP CONSTRAINT to_invoice")
    with raises_sqlstate("55000"):
        db.sql("UPDATE line SET price = 1 WHERE id = 1")


def test_lines_that_could_hide_in_an_inheriting_table_are_refused(db):
    db.sql(f"{TABLES}; CREATE TABLE more () INHERITS (line)")
    fails_until_hint_is_run(db, ADD, "55000")
    issue(db)
    db.sql("ALTER TABLE more INHERIT line")
    fails_until_hint_is_run(db, "SELECT serialgrain.audit('invoice')", "55000")


def test_a_line_is_not_numbered_after_the_seal_that_covers_its_number(db):
    db.sql(f"""{TABLES}; ALTER TABLE line ADD place int, ADD UNIQUE (invoice_id, place);
               SELECT serialgrain.add_gapless('line', 'place', scope => 'invoice_id');
               {ADD.replace('line(item', 'line(place, item')}""")
    db.sql(DRAFT)
    with raises_sqlstate("23001"):
        db.sql(f"INSERT INTO line VALUES (1); {POST}; INSERT INTO line VALUES (1)")
