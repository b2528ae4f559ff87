"""Dump and restore need no special step."""

import pytest

from harness import raises_sqlstate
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


def test_a_restore_of_data_alone_replaces_live_counters(shop):
    shop.sql("INSERT INTO orders SELECT FROM generate_series(1, 500)")
    data = shop.server.run("pg_dump", "--data-only", "--disable-triggers", "shop").stdout
    shop.sql("TRUNCATE orders, serialgrain.counters")
    draw(shop, "orders", 10)
    shop.server.run("psql", "-X", "-v", "ON_ERROR_STOP=1", "shop",
                    input="DELETE FROM serialgrain.counters;\n" + data)
    assert_continues(shop)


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
