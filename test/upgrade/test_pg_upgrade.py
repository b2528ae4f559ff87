"""After pg_upgrade every kind of numbering continues exactly, with no special step."""

import pytest

from harness import Database, install
from harness.postgres import MAJORS, conda_postgres
from releases import each_history, release
from shop import Shop

OLD, NEW = MAJORS[0], MAJORS[-1]


def run_pg_upgrade(old, new):
    try:
        new.run("pg_upgrade", "--no-sync",
                "--old-bindir", old.installation.program("postgres").parent,
                "--old-datadir", old.data_dir, "--new-datadir", new.data_dir, as_server=True)
    finally:
        # It keeps its logs only after a failure, whose cause is in them.
        for log in new.data_dir.glob("pg_upgrade_output.d/*/log/*.log"):
            print(log.name, log.read_text()[-3000:], sep="\n")


@pytest.fixture
def files(scratch_installation):
    """Puts an extension into conda-forge's server of the same major version.

    Both servers come from there, for minor releases of the same age: a later one of the old major
    can put things in its catalogs that the new major does not know yet.
    """
    return lambda built: scratch_installation(conda_postgres(built.postgres.major), built)


@pytest.fixture
def old_shop(files, start_server, history):
    def files_of(version):
        # 0.1.0 does not load into a server that is older than the headers it was built with.
        return files(release(version, conda_postgres(OLD) if version == "0.1.0" else OLD))

    # The server then goes down with leases that reach beyond the numbers issued.
    server = start_server({"serialgrain.settle_after": "1h"}, installation=files_of(history[0]))
    return Shop(server, history, files_of)


@pytest.fixture
def pg_upgrade(files, start_server):
    def upgrade(shop):
        new = start_server(installation=files(install(NEW)), initdb_args=["--no-data-checksums"])
        new.stop()
        shop.db.server.stop()
        run_pg_upgrade(shop.db.server, new)
        shop.db = Database(new.start(), "shop")

    return upgrade


@each_history
def test_pg_upgrade_before_the_update(old_shop, pg_upgrade, history):
    """It creates the old SQL's functions again, so the new library must have all their symbols."""
    pg_upgrade(old_shop)

    assert old_shop.version() == history[-1]
    old_shop.assert_continues()
    old_shop.update(user="postgres")  # pg_upgrade makes itself the owner of every extension
    old_shop.assert_continues()
    old_shop.assert_passes_the_audit()


def test_pg_upgrade_after_the_update(old_shop, files, pg_upgrade):
    old_shop.switch_library(files(install(OLD)))
    old_shop.update()
    old_shop.assert_continues()

    pg_upgrade(old_shop)

    old_shop.assert_continues()
    old_shop.assert_passes_the_audit()
    assert old_shop.db.sql("TABLE serialgrain.skips") == []
