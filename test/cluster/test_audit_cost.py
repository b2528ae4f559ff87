"""An audit reads what it is about and no more, and compiles none of its queries."""

import pytest

from sealing import SEALED, issue, write_off
from support import value

ROWS_READ = """
    SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_xact_all_tables
    WHERE schemaname IN ('serialgrain', 'public')"""
IS_COMPILER_LOADED = "SELECT pg_read_file('/proc/self/maps') LIKE '%llvmjit%'"


def test_other_tenants_rows_counters_and_write_offs_are_not_read(db):
    db.sql(SEALED)
    issue(db, 3)
    write_off(db, "{[4,6)}")
    session = db.connect()
    audit = "SELECT ok AND written_off = '{[4,6)}' FROM serialgrain.audit('invoice', 'a')"

    # The session comes to keep plans that it made while the tables were small.
    db.sql("VACUUM ANALYZE")
    for _ in range(7):
        assert value(session, audit)
    db.sql("INSERT INTO invoice (tenant) SELECT generate_series(1, 1000)")
    db.sql("""INSERT INTO serialgrain.write_offs (counter, numbers, reason)
              SELECT name, '{[1,2)}', 'archived' FROM serialgrain.gapless_status
              WHERE scope <> 'a'""")

    with session.transaction():
        before = value(session, ROWS_READ)
        assert value(session, audit)
        assert value(session, ROWS_READ) - before < 50


def test_no_query_is_compiled(db):
    if not db.value("SELECT pg_jit_available()"):
        pytest.skip("this server has no JIT")
    session = db.connect()
    session.execute(SEALED)
    issue(db, 3)
    for call in [
        "audit('invoice')", "audit('invoice', 'a', serialgrain.digest('invoice', 'a'))",
        "write_off('invoice', (SELECT name FROM serialgrain.gapless_status), '{[2,3)}', 'lost')",
        "catch_up('invoice')", "alter_gapless('invoice', 'number', in_date_order => true)",
    ]:
        session.execute(f"SELECT * FROM serialgrain.{call}")
        assert not value(session, IS_COMPILER_LOADED), call

    session.execute("SET jit_above_cost = 0; SELECT sum(total) FROM invoice")
    assert value(session, IS_COMPILER_LOADED)
