"""Fixtures for the released versions, and for servers whose files a test replaces."""

import shutil

import pytest

from harness.build import copy_postgres
from harness.system import private_directory
from releases import VERSIONS, release
from shop import Shop


@pytest.fixture
def history():
    """The latest release alone, unless a mark of releases.py says otherwise."""
    return VERSIONS[-1:]


@pytest.fixture
def released(history):
    """Like `installation`, with the release that the history ends in."""
    return release(history[-1])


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
def shop(start_server, history):
    """A database in use on a server that runs a released version."""
    # The leases stay open, so that each step meets busy counters.
    server = start_server({"serialgrain.settle_after": "1h"}, installation=release(history[0]))
    return Shop(server, history)
