"""Two shards and their PL/Proxy coordinator, set up as docs/scaling.md says."""

import pytest

from documented import run_example
from harness import CHECKOUT, install_packages
from harness.build import released_source
from harness.system import locked
from shard_cluster import address, prepare_coordinator

# Leases stay open, and only a caller's own wait gets their WAL written.
SHARD_SETTINGS = {"wal_writer_delay": "10s", "bgwriter_lru_maxpages": 0, "autovacuum": False,
                  "serialgrain.settle_after": "1h"}


@pytest.fixture(scope="module")
def plproxy(installation):
    postgres = installation.postgres
    if postgres.from_conda:
        pytest.skip("conda-forge's PostgreSQL comes without PL/Proxy")
    install_packages(f"postgresql-{postgres.major}-plproxy")
    files = [postgres.pkglibdir / "plproxy.so", *postgres.sharedir.glob("extension/plproxy*")]
    # The private copy of the server may be older than that package. Tests side by side share it.
    with locked(installation.prefix):
        for file in files:
            if not installation.relocate(file).exists():
                installation.relocate(file).symlink_to(file)


@pytest.fixture
def source(request):
    """Where the first shards and the coordinators get their scripts: here, or in a release."""
    return released_source(request.param) if getattr(request, "param", None) else CHECKOUT


@pytest.fixture
def start_shard(start_server):
    def start(source=CHECKOUT):
        server = start_server(SHARD_SETTINGS)
        server.sql("CREATE ROLE shopkeeper LOGIN")
        shard = server.create_database("shop", extension=False, owner="shopkeeper")
        run_example(shard, "Prepare a shard", user="shopkeeper", directory=source)
        return shard

    return start


@pytest.fixture
def shards(plproxy, start_shard, source):
    first = [start_shard(source), start_shard(source)]
    for number, shard in enumerate(first):
        run_example(shard, "Number one of the first shards", user="shopkeeper", shard=number)
    return first


@pytest.fixture
def start_coordinator(start_server, shards, source):
    def start():
        database = start_server(preload=False).create_database("shop", extension=False)
        prepare_coordinator(database, *map(address, shards), source)
        return database

    return start


@pytest.fixture
def coordinator(start_coordinator):
    return start_coordinator()
