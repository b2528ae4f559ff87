"""Making shards and coordinators, and running their scripts again on a live installation."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from documented import run_example
from harness import CHECKOUT, Failure, raises_sqlstate, wait_until
from harness.build import RELEASED
from load import Client, under_load
from shard_cluster import (
    NAMES, NEXT, address, draw_each, prepare_coordinator, set_isolation, split, waiting_for_place,
)


def test_a_server_that_has_counters_is_split_and_refuses_any_other_way(
    plproxy, start_server, start_shard
):
    old, new = start_shard(), start_shard()
    assert draw_each(old) == [1] * 4
    with raises_sqlstate("55000") as error:
        old.sql("SELECT sharding.adopt(0, 2)", user="shopkeeper")
    assert "Counters: 2," in error.diag.message_detail

    old.sql("SELECT sharding.adopt(0, 1)", user="shopkeeper")
    coordinator = start_server(preload=False).create_database("shop", extension=False)
    prepare_coordinator(coordinator, address(old), "")
    coordinator.sql("ALTER SERVER serialgrain_shards OPTIONS (DROP p1)")
    assert draw_each(coordinator) == [2] * 4
    coordinator.sql("SELECT sharding.split(%s)", [address(new)])
    assert draw_each(coordinator) == [3] * 4
    assert new.value("SELECT count(*) FROM serialgrain.counters") == 2
    old.sql("SELECT sharding.adopt(0, 2)", user="shopkeeper")


@pytest.mark.parametrize("level", ["read committed", "repeatable read"])
def test_numbering_a_shard_waits_for_direct_draws(plproxy, start_shard, level):
    shard = start_shard()
    set_isolation([shard], level)
    drawing = shard.connect(autocommit=False)
    drawing.execute(NEXT, NAMES[:1])

    with ThreadPoolExecutor() as pool, drawing:
        adopting = pool.submit(shard.sql, "SELECT sharding.adopt(0, 2)")
        wait_until(lambda: adopting.done() or waiting_for_place(shard))
        drawing.execute(NEXT, NAMES[1:2])
    with raises_sqlstate("55000"):
        adopting.result()


@pytest.mark.parametrize("level, sqlstate", [
    ("read committed", "55000"), ("repeatable read", "40001")])
def test_a_database_cannot_become_two_shards_at_once(plproxy, start_shard, level, sqlstate):
    shard = start_shard()
    set_isolation([shard], level)
    first = shard.connect(autocommit=False)
    first.execute("SELECT sharding.adopt(0, 2)")

    with ThreadPoolExecutor() as pool, first:
        second = pool.submit(shard.sql, "SELECT sharding.adopt(1, 2)")
        wait_until(lambda: second.done() or shard.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
    with raises_sqlstate(sqlstate):
        second.result()


def test_two_calls_that_number_a_shard_alike_do_not_deadlock(plproxy, start_shard):
    shard = start_shard()
    gate = shard.connect(autocommit=False)
    gate.execute("LOCK sharding.place")

    with ThreadPoolExecutor() as pool, gate:
        calls = [pool.submit(shard.sql, "SELECT sharding.adopt(0, 2)") for _ in range(2)]
        wait_until(lambda: len(shard.sql("SELECT 1 FROM pg_locks WHERE NOT granted")) == 2)
    for call in calls:
        call.result()


def test_the_coordinator_runs_no_code_of_its_databases_owner(shards, start_server):
    server = start_server(preload=False)
    server.sql("CREATE ROLE landlord LOGIN")
    coordinator = server.create_database("shop", extension=False, owner="landlord")
    coordinator.sql("""
        CREATE SCHEMA sharding;
        CREATE FUNCTION generate_series(int, bigint) RETURNS SETOF bigint LANGUAGE plpgsql
            AS $$ BEGIN RAISE 'this runs as %', current_user; END $$""", user="landlord")

    with pytest.raises(Failure, match="must belong to a superuser"):
        prepare_coordinator(coordinator, *map(address, shards))
    coordinator.sql("DROP SCHEMA sharding")
    prepare_coordinator(coordinator, *map(address, shards))
    assert coordinator.sql("SELECT serial_next_batch('a', 2)", user="landlord") == [(1,), (2,)]


def test_running_the_script_again_behind_a_dump_gives_way_to_draws(coordinator, shards):
    dump = shards[0].connect(autocommit=False)
    dump.execute("LOCK sharding.place IN ACCESS SHARE MODE")
    with ThreadPoolExecutor() as pool, dump:
        again = pool.submit(run_example, shards[0], "Prepare a shard", user="shopkeeper")
        wait_until(lambda: again.done() or waiting_for_place(shards[0]))
        session = coordinator.connect(options="-c statement_timeout=30s")
        assert session.execute(NEXT, NAMES[:1]).fetchone() == (1,)
        assert "lock timeout" in str(again.exception())


@pytest.mark.parametrize("source", [None, RELEASED], indirect=True, ids=["current", "released"])
def test_the_scripts_upgrade_an_installation_under_load(coordinator, shards, start_shard):
    def run_script(database, name, user="postgres"):
        server = database.server
        server.run("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file",
                   CHECKOUT / "sharding" / name, server.conninfo(database.name, user))

    clients = [Client(coordinator.server.conninfo(coordinator.name), NEXT, [name])
               for name in NAMES]
    with under_load(clients):
        for shard in shards:
            run_script(shard, "shard.sql", "shopkeeper")
        run_script(coordinator, "coordinator.sql")
    split(coordinator, start_shard(), start_shard())

    assert draw_each(coordinator) == [len(client.values) + 1 for client in clients]
    with pytest.raises(Failure, match="cannot be a coordinator"):
        run_script(coordinator, "shard.sql")
    with pytest.raises(Failure, match="cannot be a coordinator"):
        run_script(shards[0], "coordinator.sql")
