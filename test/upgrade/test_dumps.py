"""Dumps of 0.1.0 restore into this version, and a dump after the update keeps users' grants."""

import pytest

from harness import Failure
from shop import ROLES, Shop


def dump(db, *options):
    return db.server.run("pg_dump", *options, db.name).stdout


def restore(db, script):
    db.server.run("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", db.name, input=script)


@pytest.fixture
def new_server(start_server):
    server = start_server({"serialgrain.settle_after": "1h"})
    server.sql(ROLES)
    return server


@pytest.mark.parametrize("busy", [False, True])
@pytest.mark.parametrize("options", [[], ["--inserts"]], ids=["copy", "inserts"])
def test_an_old_dump_restores_into_an_empty_database(shop, new_server, options, busy):
    if not busy:
        shop.db.server.restart()
    script = dump(shop.db, *options)

    shop.db = new_server.create_database("restored", extension=False, owner="owner")
    restore(shop.db, script)

    assert shop.version() != "0.1.0"
    shop.assert_continues(may_skip=busy)


def test_an_old_dump_raises_names_that_exist(shop, new_server):
    """Its rows lack the new columns, and must be merged all the same."""
    shop.db.server.restart()
    script = dump(shop.db, "--data-only")
    ordinary = shop.db.sql("SELECT name FROM serialgrain.counters")
    gapless = shop.db.sql("SELECT name FROM serialgrain.gapless_counters")

    shop.db = Shop.create_database(new_server, "restored")
    with shop.db.connect() as session:
        session.cursor().executemany("SELECT serial_next(%s)", ordinary)
        session.cursor().executemany("SELECT serial_gapless_next(%s)", gapless)
    restore(shop.db, script)

    shop.assert_continues()


def test_an_old_dump_lowers_no_name_that_exists(shop, installation):
    script = dump(shop.db, "--data-only", "--exclude-table=public.*")
    assert "COPY serialgrain.counters (name, reserved, used_at)" in script
    shop.switch_library(installation)
    shop.update()
    shop.assert_continues()

    restore(shop.db, script)

    shop.assert_continues(may_skip=True)


def test_grants_survive_the_update_and_a_dump(shop, installation, new_server):
    """An update that granted anything on these objects would make pg_dump take ours for its own."""
    shop.db.sql("""
        GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA serialgrain TO app;
        GRANT EXECUTE ON FUNCTION serial_gapless TO app;
        GRANT SELECT, UPDATE ON ALL TABLES IN SCHEMA serialgrain TO app;
        GRANT USAGE ON SCHEMA serialgrain TO app;
        REVOKE EXECUTE ON FUNCTION serialgrain.format_number FROM PUBLIC;
    """)

    def grants(db):
        return {line for line in dump(db, "--schema-only").splitlines()
                if line.startswith(("GRANT", "REVOKE"))}

    before = grants(shop.db)
    assert "GRANT ALL ON FUNCTION public.serial_next(name text) TO app;" in before
    shop.switch_library(installation)
    shop.update()
    assert grants(shop.db) == before

    script = dump(shop.db)
    shop.db = new_server.create_database("restored", extension=False, owner="owner")
    restore(shop.db, script)
    assert grants(shop.db) == before
    shop.assert_continues()


def test_a_dump_role_needs_a_grant_on_the_new_table(shop, installation):
    shop.db.sql("GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader", user="owner")
    dump(shop.db, "--username=reader")
    shop.switch_library(installation)
    shop.update()

    with pytest.raises(Failure, match="permission denied for table skips"):
        dump(shop.db, "--username=reader")
    shop.db.sql("GRANT SELECT ON serialgrain.skips TO reader", user="owner")
    assert "COPY serialgrain.skips" in dump(shop.db, "--username=reader")
