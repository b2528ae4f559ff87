"""A database of each edition. Their owner is no superuser, and the portable one's server has none
of the extension's files."""

import itertools

import pytest

from editions import OWNER, ROLES, install_portable
from harness import CHECKOUT, Installation, Server, run
from harness.build import copy_postgres, released_source
from harness.system import create_once

FIRST_RELEASE = "d58f9bf"  # of this edition
SETTINGS = {"fsync": False, "max_prepared_transactions": 2}

numbers = itertools.count(1)


@pytest.fixture(scope="session")
def script(tmp_path_factory):
    directory = tmp_path_factory.mktemp("portable")
    run("make", "-f", CHECKOUT / "Makefile", "portable", cwd=directory)
    return directory / "serialgrain-portable.sql"


@pytest.fixture(scope="session")
def old_script(tmp_path_factory):
    directory = tmp_path_factory.mktemp("released")
    run("make", "-f", released_source(FIRST_RELEASE) / "Makefile", "portable", cwd=directory)
    return directory / "serialgrain-portable.sql"


@pytest.fixture(scope="session")
def stock_server(installation):
    postgres = installation.postgres
    prefix = create_once(installation.prefix.with_name(f"{installation.prefix.name}-0"),
                         lambda path: copy_postgres(postgres, path))
    with Server(Installation(postgres, prefix), SETTINGS, preload=False) as server:
        assert not list(prefix.rglob("serialgrain.*"))
        server.sql(ROLES)
        yield server


@pytest.fixture(scope="session")
def extension_server(installation):
    with Server(installation, SETTINGS) as server:
        server.sql(ROLES)
        yield server


@pytest.fixture(scope="session")
def template(stock_server, script):
    """The name of a database in which a superuser has installed the edition."""
    stock_server.create_database("installed", extension=False)
    stock_server.run("psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", script, "installed")
    return "installed"


@pytest.fixture
def new_database(request):
    """Makes empty databases, which are dropped after the test."""

    def create(server, options=""):
        database = server.create_database(
            f"test_{next(numbers)}", extension=False, owner=OWNER, options=options)
        request.addfinalizer(server.check_log)
        request.addfinalizer(database.drop)
        return database

    return create


@pytest.fixture
def portable(new_database, stock_server, script):
    database = new_database(stock_server)
    install_portable(database, script)
    return database


@pytest.fixture
def extension(new_database, extension_server):
    database = new_database(extension_server)
    database.sql("CREATE EXTENSION serialgrain", user=OWNER)
    return database


@pytest.fixture(params=["portable", "extension"])
def either(request):
    """For behaviour that the editions share."""
    return request.getfixturevalue(request.param)
