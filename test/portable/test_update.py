"""Running today's file over the portable edition of 0.2.0."""

import pytest

from editions import CATALOG, OWNER, dump, install_portable, outcome
from harness import raises_sqlstate
from shop import SELL, SHOP, sell_and_check


@pytest.fixture
def old(new_database, stock_server, old_script):
    db = new_database(stock_server)
    install_portable(db, old_script)
    return db


def test_every_series_goes_on_with_its_grants_and_time_zone(old, script):
    old.sql(SHOP + "; SELECT serialgrain_portable.set_time_zone('Asia/Tokyo')", user=OWNER)
    app = old.connect("app")
    app.execute(SELL)

    install_portable(old, script)

    with raises_sqlstate("23001"):
        old.sql("TRUNCATE invoice_rest", user=OWNER)
    app.execute(SELL)
    sell_and_check(old, 3)
    assert old.value("SELECT serialgrain.time_zone()") == "Asia/Tokyo"


def test_an_updated_copy_equals_a_new_one(old, portable, script):
    install_portable(old, script)

    assert old.sql(CATALOG) == portable.sql(CATALOG)
    assert sorted(dump(old, "--schema-only")) == sorted(dump(portable, "--schema-only"))


def test_users_grants_and_views_outlast_a_new_signature(old, script):
    old.sql(SHOP + """; GRANT EXECUTE ON FUNCTION serialgrain.rename_scope TO app;
        CREATE VIEW report AS SELECT * FROM serialgrain.audit('credit')""", user=OWNER)
    old.sql("ALTER TABLE credit OWNER TO other; GRANT ALL ON credit TO owner")

    install_portable(old, script)

    old.sql("INSERT INTO credit DEFAULT VALUES", user="other")
    assert old.sql("SELECT last, ok FROM report", user=OWNER) == [(1, True)]
    assert [outcome(old.connect(role), "SELECT serialgrain.rename_scope('x', 'y')")
            for role in ("app", "other")] == [["0"], "42501"]


def test_running_it_again_changes_nothing(old, script):
    old.sql(SHOP, user=OWNER)
    install_portable(old, script)

    assert old.sql(script.read_text() + "; SELECT pg_current_xact_id_if_assigned()",
                   user=OWNER) == [(None,)]


@pytest.mark.parametrize("change, user, sqlstate", [
    ("", "postgres", "42501"),
    ("ALTER SCHEMA public RENAME TO tools", OWNER, "3F000"),
    ("COMMENT ON SCHEMA serialgrain_portable IS 'serialgrain 10.0.0'", OWNER, "42710"),
    ("CREATE VIEW v AS SELECT serialgrain.series_prefix('a')", OWNER, "2BP01"),
], ids=["another role", "another schema", "later release", "internal function in use"])
def test_a_failed_update_leaves_the_old_copy(old, script, change, user, sqlstate):
    old.sql(change, user=OWNER)
    before = dump(old)

    with raises_sqlstate(sqlstate):
        old.sql(script.read_text(), user=user)

    assert dump(old) == before
