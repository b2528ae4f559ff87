"""Fixtures for every suite that pytest runs."""

import itertools
import json
import os
import signal

import pytest

from harness import Server, install
from harness.system import prepare_process

# An immediate stop loses nothing that the kernel holds, so crash tests need no fsync either.
TEST_SETTINGS = {"fsync": False}
HUNG_AFTER_SECONDS = 300

database_numbers = itertools.count(1)
servers_in_use = pytest.StashKey[list]()


def pytest_configure():
    prepare_process()


@pytest.fixture(scope="session")
def installation():
    """The private PostgreSQL with the extension, built as the suite asked for."""
    return install(**json.loads(os.environ.get("SERIALGRAIN_BUILD", "{}")))


@pytest.fixture
def start_server(installation, request):
    """Starts servers of the test's own, which are removed after it."""

    def start(settings=None, preload=True, initdb_args=(), installation=installation):
        server = Server(installation, {**TEST_SETTINGS, **(settings or {})}, preload, initdb_args)
        request.addfinalizer(server.remove)
        request.addfinalizer(server.check_log)
        request.node.stash.setdefault(servers_in_use, []).append(server)
        return server.start()

    return start


@pytest.fixture(scope="session")
def server(installation):
    """Shared by the tests of a process. One that restarts or configures a server starts its own."""
    with Server(installation, TEST_SETTINGS) as shared:
        yield shared


@pytest.fixture
def db(server, request):
    """A new database on the shared server, with the extension."""
    request.node.stash.setdefault(servers_in_use, []).append(server)
    database = server.create_database(f"test_{next(database_numbers)}")
    yield database
    server.check_log()
    database.drop()


@pytest.fixture(autouse=True)
def fail_if_hung():
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test hangs"))
    signal.alarm(HUNG_AFTER_SECONDS)
    yield
    signal.alarm(0)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """Shows the end of the servers' logs with a failure."""
    report = (yield).get_result()
    if report.failed:
        for primary in item.stash.get(servers_in_use, []):
            for server in (primary, *primary.standbys):
                tail = server.log().splitlines()[-30:]
                report.sections.append((f"log of the server {server.port}", "\n".join(tail)))
