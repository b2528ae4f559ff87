"""A large transaction does not look each text up, and still steps over all that are taken."""

import pytest

from invoicing import LIFT
from mishaps import column


def numbered(db, key, declaration="int", template="{#}"):
    db.sql(f"""CREATE TABLE t (tenant text DEFAULT 'a', no {declaration});
               CREATE UNIQUE INDEX ON t ({key});
               SELECT serialgrain.add_gapless('t', 'no', '{template}', scope => 'tenant');
               INSERT INTO t (tenant) VALUES ('a'), ('b')""")


def smuggle(db, tenant, number):
    db.sql(f"""SET session_replication_role = replica;
               INSERT INTO t VALUES ('{tenant}', '{number}')""")


def rows(tenant, count):
    return f"INSERT INTO t SELECT '{tenant}' FROM generate_series(1, {count})"


@pytest.mark.parametrize("taken", [18, 19, 700])
@pytest.mark.parametrize("key, declaration, template", [
    ("tenant, no", "int", "{#}"),
    ("tenant DESC, no DESC", "bigint", "{#}"),
    ("no, tenant", "int", "{#}"),
    ("tenant, no NULLS FIRST", "text", "N{####}"),
    ("tenant, no", "varchar(9)", "N{#}"),
])
def test_a_text_that_is_taken_far_ahead_is_found(db, key, declaration, template, taken):
    numbered(db, key, declaration, template)
    prefix, width = template[:template.index("{")], template.count("#")
    texts = [f"{prefix}{number:0{width}}" for number in range(1, 803)]
    smuggle(db, "a", texts[taken - 1])
    db.sql(rows("a", 800))
    assert sorted(column(db, "SELECT no::text FROM t WHERE tenant = 'a'")) == sorted(texts)


def test_what_is_free_in_one_scope_may_be_taken_in_the_next(db):
    numbered(db, "tenant, no")
    db.sql(rows("b", 99))
    smuggle(db, "b", 110)
    db.sql(f"{rows('a', 50)}; {rows('b', 50)}")
    assert db.value("SELECT max(no) FROM t WHERE tenant = 'b'") == 151


def test_a_stamps_trigger_may_take_a_text(db):
    numbered(db, "tenant, no")
    db.sql("""CREATE FUNCTION take() RETURNS trigger LANGUAGE plpgsql AS
                  $$ BEGIN INSERT INTO t VALUES ('a', 40); RETURN NULL; END $$;
              CREATE TRIGGER take AFTER UPDATE ON t
                  FOR EACH ROW WHEN (NEW.no = 30) EXECUTE FUNCTION take()""")
    db.sql(f"{LIFT}; {rows('a', 50)}")
    assert column(db, "SELECT no FROM t WHERE tenant = 'a' ORDER BY no") == list(range(1, 53))


def test_the_index_is_searched_once_for_hundreds_of_rows(db):
    numbered(db, "tenant, no")
    session = db.connect(autocommit=False)
    session.execute(f"{rows('a', 2000)}; SELECT serial_gapless_now()")
    assert 0 < session.execute(
        "SELECT pg_stat_get_xact_numscans('t_tenant_no_idx'::regclass)").fetchone()[0] < 50
