"""Dump and restore need no special step."""

import pytest

from harness import Failure, raises_sqlstate
from support import ORDERS, PLACE_ORDER, Load, draw


@pytest.fixture
def shop(start_server):
    server = start_server()
    server.sql("CREATE ROLE owner LOGIN CREATEDB; CREATE ROLE app LOGIN")
    db = server.create_database("shop", owner="owner")
    db.sql(ORDERS, user="owner")
    return db


def assert_continues(db, user="owner"):
    highest = db.value("SELECT max(no) FROM orders")
    assert db.value(PLACE_ORDER, user=user) > highest


@pytest.mark.parametrize("user", ["postgres", "owner"])
def test_a_dump_under_load_continues_above_its_rows(shop, tmp_path, user):
    server, archive = shop.server, tmp_path / "archive"
    with Load(shop, PLACE_ORDER):
        script = server.run("pg_dump", "-U", user, "shop").stdout
        server.run("pg_dump", "-U", user, "-Fd", "-j2", "-f", archive, "shop")

    for index, options in enumerate([[], ["-1"]]):
        db = server.create_database(f"script{index}", extension=False, owner="owner")
        server.run("psql", "-X", "-U", user, "-v", "ON_ERROR_STOP=1", *options, "-f-", db.name,
                   input=script)
        assert_continues(db)

    for index, options in enumerate([[], ["-1"], ["-j2"]]):
        db = server.create_database(f"archive{index}", extension=False, owner="owner")
        server.run("pg_restore", "-U", user, "-e", *options, "-d", db.name, archive)
        assert_continues(db)

    # Over a database whose counter is leased, and lower than the dump's.
    for options in ([], ["-1"]):
        shop.sql("SELECT serialgrain.reset('orders')")
        draw(shop, "orders", 10)
        server.run("pg_restore", "-U", user, "-e", "--clean", *options, "-d", "shop", archive)
        assert_continues(shop)


@pytest.mark.parametrize("live, following", [(1, 501), (400, 501), (9000, 9001)])
def test_data_restored_over_a_live_counter_continues_above_both(shop, live, following):
    shop.server.configure({"serialgrain.settle_after": "1h"})
    shop.sql("INSERT INTO orders SELECT serial_next_batch('orders', 500)")
    shop.sql("INSERT INTO serialgrain.gapless_counters VALUES ('old', 500), ('new', 7)")
    data = shop.server.run("pg_dump", "--data-only", "shop").stdout

    target = shop.server.create_database("target", owner="owner")
    target.sql(ORDERS, user="owner")
    target.sql("INSERT INTO serialgrain.gapless_counters VALUES ('old', %s)", [live])
    draw(target, "orders", live)  # 400 draws leave a lease that reaches past the dump's 500
    shop.server.run("psql", "-X", "-U", "owner", "-v", "ON_ERROR_STOP=1", "target", input=data)

    assert target.value(PLACE_ORDER) >= following
    assert dict(target.sql("SELECT name, last FROM serialgrain.gapless_counters")) == {
        "old": following - 1, "new": 7}


def test_data_restored_in_one_transaction_numbers_older_rows_after_the_rest(shop):
    table = "CREATE TABLE invoice (id int, number int UNIQUE);"
    trigger = "SELECT serialgrain.add_gapless('invoice', 'number', protect => false);"
    shop.sql(f"{table} INSERT INTO invoice VALUES (1); {trigger}")
    shop.sql("INSERT INTO invoice VALUES (2), (3)")
    data = shop.server.run("pg_dump", "--data-only", "shop").stdout

    target = shop.server.create_database("target")
    target.sql(f"{ORDERS}; {table} {trigger}")
    shop.server.run("psql", "-X", "-v", "ON_ERROR_STOP=1", "--single-transaction", "-f-", "target",
                    input=data)
    assert target.sql("TABLE invoice ORDER BY id") == [(1, 3), (2, 1), (3, 2)]


def test_a_clean_restore_by_one_who_may_not_drop_the_extension(shop, tmp_path):
    server, archive = shop.server, tmp_path / "archive"
    db = server.create_database("installed_for_owner", extension=False, owner="owner")
    db.sql("CREATE EXTENSION serialgrain")
    db.sql(f"{ORDERS}; INSERT INTO orders SELECT FROM generate_series(1, 100)", user="owner")
    server.run("pg_dump", "-U", "owner", "-Fc", "-f", archive, db.name)
    db.sql("SELECT serialgrain.reset('orders', 5)")

    with pytest.raises(Failure, match="must be owner of extension"):
        server.run("pg_restore", "-U", "owner", "--clean", "-d", db.name, archive)
    assert_continues(db)


def test_a_dump_of_one_schema_takes_the_store_along_with_dash_e(shop):
    shop.sql(PLACE_ORDER)
    assert "COPY serialgrain.counters" not in shop.server.run(
        "pg_dump", "-n", "public", "shop").stdout
    assert "COPY serialgrain.counters" in shop.server.run(
        "pg_dump", "-n", "public", "-e", "serialgrain", "shop").stdout


def test_grants_passed_on_by_the_owner(shop, tmp_path):
    server, archive = shop.server, tmp_path / "archive"
    grants = "GRANT EXECUTE ON FUNCTION serial_next TO app; GRANT ALL ON orders TO app"
    shop.sql(grants, user="owner")
    shop.sql(PLACE_ORDER, user="app")
    server.run("pg_dump", "-U", "owner", "-Fc", "-f", archive, "shop")

    by_superuser = server.create_database("by_superuser", extension=False, owner="owner")
    server.run("pg_restore", "-e", "-d", by_superuser.name, archive)
    assert_continues(by_superuser, "app")

    by_owner = server.create_database("by_owner", extension=False, owner="owner")
    server.run("pg_restore", "-U", "owner", "-e", "--no-acl", "-d", by_owner.name, archive)
    with raises_sqlstate("42501"):
        by_owner.sql("SELECT serial_next('orders')", user="app")
    by_owner.sql(grants, user="owner")
    assert_continues(by_owner, "app")
