"""A dump of one table, restored over an older copy, finds counters that are behind its rows."""

import psycopg
import pytest

import sealing
from mishaps import copy_of, dump, load
from numbered_tables import DEFINITIONS, INSERT, insert_rows, numbers

BY_YEAR = """
    CREATE TABLE doc (year int DEFAULT 1, no int) PARTITION BY LIST (year);
    CREATE TABLE doc_1 PARTITION OF doc FOR VALUES IN (1);
    CREATE TABLE doc_2 PARTITION OF doc FOR VALUES IN (2);
    CREATE INDEX ON doc (no);
    SELECT serialgrain.add_gapless('doc', 'no')"""


def restore_over(copy, db):
    copy.sql("DROP TABLE IF EXISTS doc, line, invoice")
    load(copy, dump(db, "-t", "public.*"))


@pytest.mark.parametrize("definition", [*DEFINITIONS.values(), BY_YEAR],
                         ids=[*DEFINITIONS, "parts"])
def test_the_numbers_go_on_after_the_restored_rows(db, definition):
    db.sql(definition)
    insert_rows(db, 2)
    copy = copy_of(db)

    # Past the copy's lease, and with a hole, or a gapless counter would find its next text taken.
    insert_rows(db, 300)
    db.sql("SET serialgrain.protect = off; DELETE FROM doc WHERE no = 3")
    restore_over(copy, db)
    copy.sql("INSERT INTO doc VALUES (2)" if definition == BY_YEAR else INSERT)
    assert numbers(copy)[:-1] == numbers(db) and numbers(copy)[-1] > 302


def test_a_default_goes_on_after_a_partition_that_lacks_it(db):
    db.sql("""CREATE TABLE doc (no int DEFAULT serial_next('doc')) PARTITION BY RANGE (no);
              CREATE TABLE doc_1 (LIKE doc);
              ALTER TABLE doc ATTACH PARTITION doc_1 DEFAULT""")
    insert_rows(db, 2)
    copy = copy_of(db)
    insert_rows(db, 300)
    restore_over(copy, db)
    assert copy.value("SELECT serial_next('doc')") > 302


def test_a_chain_goes_on_from_the_restored_documents(db):
    db.sql(sealing.SEALED)
    copy = copy_of(db)
    sealing.issue(db, 2)
    copy.sql("INSERT INTO invoice (total) VALUES (1), (2)")
    restore_over(copy, db)
    sealing.issue(copy)
    sealing.assert_sound(copy, 3)


def test_a_whole_dump_is_restored_as_it_is(db):
    db.sql(sealing.SEALED)
    sealing.issue(db, 2)
    counters = "TABLE serialgrain.gapless_counters"
    assert copy_of(db).sql(counters) == db.sql(counters)


def test_a_writer_cannot_move_a_counter_by_posing_as_a_restore(db):
    db.sql(f"{DEFINITIONS['default']}; {INSERT}")
    writer = sealing.new_role(db, "GRANT INSERT ON doc TO {}")
    with db.connect(writer) as session:
        session.execute("SET check_function_bodies = off")
        with session.cursor().copy("COPY doc (no) FROM STDIN") as rows:
            rows.write_row([1000])
    assert db.value("SELECT serial_next('doc')") == 2


def test_a_default_raises_a_counter_only_for_a_role_that_may_advance_it(db):
    db.sql("SELECT serial_next('orders')")
    role = sealing.new_role(db, "GRANT CREATE ON SCHEMA public TO {}; "
                                "GRANT EXECUTE ON FUNCTION serial_next TO {}")
    db.sql("CREATE TABLE own (no bigint DEFAULT serial_next('orders'))", user=role)

    def restore(number):
        with db.connect(role) as session:
            session.execute("SET check_function_bodies = off")
            with session.cursor().copy("COPY own FROM STDIN") as rows:
                rows.write_row([number])

    restore(1)
    with pytest.raises(psycopg.errors.InsufficientPrivilege) as refusal:
        restore(1000)
    assert db.value("SELECT serial_next('orders')") == 2
    db.sql(refusal.value.diag.message_hint)
    restore(1000)
    assert db.value("SELECT serial_next('orders')") == 1001
