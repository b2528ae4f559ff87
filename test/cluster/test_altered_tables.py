"""Whatever our tables have been turned into, the promises are kept or the draws are refused."""

import pytest

from harness import Database, raises_sqlstate
from support import draw, make_busy

NEW_KEY = "DROP CONSTRAINT counters_pkey, ADD PRIMARY KEY"
UNSOUND = {
    f"{NEW_KEY} (reserved, name)": f"{NEW_KEY} (name)",
    f"{NEW_KEY} (used_at, name)": f"{NEW_KEY} (name)",
    f"{NEW_KEY} (name) DEFERRABLE": f"{NEW_KEY} (name)",
    "DROP CONSTRAINT counters_pkey": "ADD PRIMARY KEY (name)",
    "ALTER reserved DROP NOT NULL": "ALTER reserved SET NOT NULL",
    "ADD note text NOT NULL DEFAULT ''": "DROP note",
    "RENAME reserved TO kept": "RENAME kept TO reserved",
}


@pytest.mark.parametrize("table", ["counters", "gapless_counters", "skips"])
def test_a_table_cannot_be_made_unlogged(db, table):
    with raises_sqlstate("55000") as error:
        db.sql(f"ALTER TABLE serialgrain.{table} SET UNLOGGED")
    assert "SET LOGGED" in error.diag.message_hint


def test_a_table_that_is_unlogged_already_is_refused_until_it_is_logged(start_server):
    db = start_server(preload=False).create_database("shop")
    db.sql("ALTER TABLE serialgrain.counters SET UNLOGGED;"
           "ALTER TABLE serialgrain.gapless_counters SET UNLOGGED")
    db.server.stop()
    db.server.configure({"shared_preload_libraries": "serialgrain"})
    db.server.start()

    for table, function in [("counters", "serial_next"),
                            ("gapless_counters", "serial_gapless_next")]:
        with raises_sqlstate("55000") as error:
            db.sql(f"SELECT {function}('{table}')")
        assert f"ALTER TABLE serialgrain.{table} SET LOGGED" in error.diag.message_hint
        db.sql(f"ALTER TABLE serialgrain.{table} SET LOGGED")
    assert db.sql("SELECT serial_next('counters'), serial_gapless_next('gapless_counters')") == [
        (1, 1)]


@pytest.mark.parametrize("change", UNSOUND)
def test_an_unsound_shape_is_refused_and_its_cure_repeats_nothing(db, change):
    session = db.connect()
    session.execute("SELECT serial_next('a') FROM generate_series(1, 100)")
    db.sql(f"ALTER TABLE serialgrain.counters {change}")

    for query in ("SELECT serial_next('a')", "SELECT serial_next('new')",
                  "LOCK serialgrain.counters; SELECT serial_next('a')"):
        with raises_sqlstate("55000") as error:
            session.execute(query)
        assert error.diag.message_hint
    db.sql(f"ALTER TABLE serialgrain.counters {UNSOUND[change]}")
    assert draw(db) == 101


def test_nullable_columns_can_come_and_go(db):
    assert draw(db, count=100) == 100
    db.sql("ALTER TABLE serialgrain.counters ADD note text, ADD owner integer")
    assert (draw(db), draw(db, "b")) == (101, 1)

    db.sql("SELECT serialgrain.advance('a', 200)")
    db.sql("UPDATE serialgrain.counters SET owner = 7 WHERE name = 'a'")
    db.sql("ALTER TABLE serialgrain.counters DROP note")
    assert (draw(db, count=100), draw(db, "c")) == (300, 1)
    assert db.value("LOCK serialgrain.counters; SELECT serial_next('a')") == 301
    assert db.value("SELECT owner FROM serialgrain.counters WHERE name = 'a'") == 7

    db.server.sql(f"ALTER DATABASE {db.name} RENAME TO {db.name}_renamed")
    db.server.sql(f"ALTER DATABASE {db.name}_renamed RENAME TO {db.name}")
    assert draw(db) == 302


def test_a_worker_that_cannot_use_its_table_leaves_for_a_database_command(start_server):
    server = start_server({"serialgrain.settle_after": "1h"})
    db = server.create_database("shop")
    make_busy(db, count=100)
    db.sql(f"ALTER TABLE serialgrain.counters {NEW_KEY} (reserved, name)")

    server.sql("ALTER DATABASE shop RENAME TO store")

    renamed = Database(server, "store")
    renamed.sql(f"ALTER TABLE serialgrain.counters {NEW_KEY} (name)")
    following = draw(renamed)
    (after, through), = renamed.sql("SELECT after, through FROM serialgrain.skips")
    assert after <= 100 < through == following - 1


@pytest.mark.parametrize("change", [
    "CREATE INDEX added ON serialgrain.counters (name, reserved)",
    "DROP INDEX serialgrain.counters_scope;"
    " CREATE INDEX added ON serialgrain.counters (name, reserved)",
    "ALTER TABLE serialgrain.counters DROP CONSTRAINT counters_pkey,"
    " ADD CONSTRAINT added PRIMARY KEY (name) INCLUDE (reserved)",
])
def test_a_running_worker_fills_an_index_that_is_added(db, change):
    db.sql("SELECT serial_next('before')")
    db.sql(change)
    db.sql("SELECT serialgrain.advance('after', 7)")
    with db.connect(autocommit=False) as session:
        session.execute("""ALTER TABLE serialgrain.counters DROP CONSTRAINT IF EXISTS counters_pkey;
                           SET enable_seqscan = off""")
        search = "SELECT name FROM serialgrain.counters WHERE name = 'after'"
        assert " added " in str(session.execute(f"EXPLAIN {search}").fetchall())
        assert session.execute(search).fetchall() == [("after",)]
        session.rollback()
    assert db.value("SELECT serial_next('after')") == 8
