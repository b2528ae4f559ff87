"""pg_restore --jobs can create a partitioned table's triggers before its partitions have rows."""

import pytest

import reruns
from editions import OWNER
from harness import raises_sqlstate

AS_A_DUMP, TABLES, FORMS, Archive = reruns.members_of(
    "test_parallel_restore", "AS_A_DUMP", "TABLES", "FORMS", "Archive").values()
ISSUE = """INSERT INTO invoice (id, tenant, is_draft) VALUES ({0}, 'a', {1});
           INSERT INTO line VALUES ({0}, 'bolt')"""


@pytest.fixture
def shop(portable):
    portable.sql(f"{TABLES}; GRANT ALL ON invoice, line TO app", user=OWNER)
    for id in (10, 110, 20, 130):
        portable.sql(ISSUE.format(id, id == 130), user=OWNER)
    return portable


@pytest.mark.parametrize("form", FORMS)
def test_rows_that_come_after_the_triggers_are_restored(shop, new_database, tmp_path, form):
    copy = new_database(shop.server)
    Archive(shop, tmp_path, *FORMS[form]).restore(
        copy, "TRIGGER public (invoice|line) ", "DATA public line")
    for db in (shop, copy):
        db.sql(ISSUE.format(40, False), user=OWNER)
    for rows in ("TABLE invoice ORDER BY id", "TABLE line ORDER BY id"):
        assert copy.sql(rows) == shop.sql(rows)


def test_a_writer_gains_nothing_by_posing_as_a_restore(shop):
    with shop.connect("app") as session:
        session.execute("SET check_function_bodies = off; SET row_security = off")
        with raises_sqlstate("428C9"):
            session.execute("INSERT INTO invoice (id, tenant, number) VALUES (1, 'a', 99)")
        with raises_sqlstate("23001"):
            session.execute("INSERT INTO line VALUES (10, 'nut')")


@pytest.mark.parametrize("add", ["add_serial", "add_gapless"])
def test_a_dumps_rows_raise_a_counter_that_is_behind_them(either, add):
    either.sql(f"""
        CREATE TABLE memo (day date, number text) PARTITION BY RANGE (day);
        CREATE TABLE memo_0 PARTITION OF memo DEFAULT;
        CREATE INDEX ON memo (number);
        SELECT serialgrain.{add}('memo', 'number', '{{YYYY}}{{MM}}-{{#}}',
                                 date_column => 'day', counter => '{{YYYY}}');
        INSERT INTO memo VALUES ('2026-01-01')""", user=OWNER)
    with either.connect(OWNER) as session:
        session.execute(f"{AS_A_DUMP}; SET row_security = off")
        with session.cursor().copy("COPY public.memo_0 (day, number) FROM STDIN") as rows:
            rows.write_row(("2026-02-01", "202602-2"))

    either.sql("INSERT INTO memo VALUES ('2026-03-01')", user=OWNER)

    assert either.value("SELECT max(number) FROM memo") == "202603-3"
