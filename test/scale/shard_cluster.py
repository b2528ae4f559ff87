"""What the tests of the scripts in sharding/ share. conftest.py starts their servers."""

import hashlib
import itertools
from collections.abc import Sequence
from pathlib import Path

import psycopg

from documented import run_example
from harness import CHECKOUT, Database

NEXT = "SELECT serial_next(%s)"
PLPROXY_ERROR = "XX000"  # it has no code of its own for a shard that it cannot reach


def home(name: str, shard_count: int) -> int:
    return hashlib.sha256(name.encode()).digest()[0] % shard_count


def name_on(shard: int, shard_count: int) -> str:
    names = (f"l'été\\{turn}" for turn in itertools.count())
    return next(name for name in names if home(name, shard_count) == shard)


# With two shards they alternate, and a split moves the last two.
NAMES = [name_on(shard, 4) for shard in range(4)]


def address(database: Database) -> str:
    server = database.server
    return psycopg.conninfo.make_conninfo(host=server.host, port=server.port, dbname=database.name)


def prepare_coordinator(
    database: Database, address0: str, address1: str, source: Path = CHECKOUT
) -> None:
    run_example(database, "Prepare the coordinator", address0=address0, address1=address1,
                owner="shopkeeper", password="not asked for", directory=source)


def draw_each(coordinator: Database, names: Sequence[str] = NAMES) -> list[int]:
    return [coordinator.value(NEXT, [name]) for name in names]


def split(coordinator: Database, third: Database, fourth: Database) -> None:
    run_example(coordinator, "Double the shards", address2=address(third), address3=address(fourth))


def set_isolation(databases: Sequence[Database], level: str) -> None:
    for database in databases:
        database.server.configure({"default_transaction_isolation": level})


def waiting_for_place(shard: Database) -> int:
    return shard.value(
        "SELECT count(*) FROM pg_locks WHERE relation = 'sharding.place'::regclass AND NOT granted")
