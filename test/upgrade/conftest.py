"""Fixtures for the released version, and for servers whose files a test replaces."""

import shutil

import pytest

from harness import install
from harness.build import RELEASED, copy_postgres, released_source
from harness.system import private_directory
from shop import Shop


@pytest.fixture(scope="session")
def released():
    """Like `installation`, with the released version."""
    return install(source=released_source(RELEASED))


@pytest.fixture
def scratch_installation():
    """Makes a copy of a PostgreSQL for this test alone, with another installation's extension.

    List it before start_server, so that it outlasts the servers.
    """
    directories = []

    def make(postgres, extension_from):
        directories.append(private_directory())
        scratch = copy_postgres(postgres, directories[-1] / "prefix")
        scratch.take_files(extension_from)
        return scratch

    yield make
    for directory in directories:
        shutil.rmtree(directory)


@pytest.fixture
def shop(start_server, released):
    """A database in use on a server that runs the released version."""
    # The leases stay open, so that each step meets busy counters.
    return Shop(start_server({"serialgrain.settle_after": "1h"}, installation=released))
