"""Doubling the shards: beside draws, with wrong addresses, and after a failure."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Failure, raises_sqlstate, wait_until
from load import Client, under_load
from shard_cluster import (
    NAMES, NEXT, PLPROXY_ERROR, address, draw_each, set_isolation, split, waiting_for_place,
)


@pytest.mark.parametrize("level", ["read committed", "serializable"])
def test_two_shards_become_four_under_load(coordinator, shards, start_shard, level):
    new = [start_shard(), start_shard()]
    set_isolation([coordinator, *shards, *new], level)
    conninfo = coordinator.server.conninfo(coordinator.name)
    staying = [Client(conninfo, NEXT, [name]) for name in NAMES[:2]]
    moving = [Client(conninfo, NEXT, [name], ["55000"]) for name in NAMES[2:]]

    with under_load(staying + moving):
        split(coordinator, *new)

    for shard, name, client in zip(shards + new, NAMES, staying + moving):
        assert client.values == list(range(1, len(client.values) + 1))
        assert shard.value("SELECT serialgrain.peek(%s)", [name]) == client.values[-1]


def test_a_split_waits_for_draws_and_shuts_out_old_snapshots(coordinator, shards, start_shard):
    """Both sessions stand for a coordinator's call that is still running on the old shard."""
    new = [start_shard(), start_shard()]
    take = "SELECT first FROM sharding.take(%s, 1)"
    drawing, late = shards[0].connect(autocommit=False), shards[0].connect()
    drawing.execute(take, [NAMES[2]])
    late.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")

    with ThreadPoolExecutor() as pool, drawing:
        splitting = pool.submit(split, coordinator, *new)
        wait_until(lambda: splitting.done() or waiting_for_place(shards[0]))
        assert drawing.execute(take, [NAMES[2]]).fetchone() == (2,)
    splitting.result()

    with raises_sqlstate("55000"):
        late.execute(take, [NAMES[2]])
    assert coordinator.value(NEXT, [NAMES[2]]) == 3


def test_a_split_waits_for_direct_draws_and_then_refuses_them(coordinator, shards, start_shard):
    new = [start_shard(), start_shard()]
    drawing, late = shards[0].connect(autocommit=False), shards[0].connect()
    drawing.execute("SAVEPOINT s")
    drawing.execute(NEXT, [NAMES[2]])
    drawing.execute("ROLLBACK TO s")
    late.execute(NEXT, [NAMES[2]])
    late.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")

    with ThreadPoolExecutor() as pool, drawing:
        splitting = pool.submit(split, coordinator, *new)
        wait_until(lambda: splitting.done() or waiting_for_place(shards[0]))
        assert drawing.execute(NEXT, [NAMES[2]]).fetchone() == (3,)
    splitting.result()

    with raises_sqlstate("55000"):
        late.execute(NEXT, [NAMES[2]])
    assert coordinator.value(NEXT, [NAMES[2]]) == 4


def test_a_split_counts_shards_in_either_spelling(coordinator, shards, start_shard):
    coordinator.sql(f"""ALTER SERVER serialgrain_shards OPTIONS (DROP p0, DROP p1,
        ADD partition_0 $${address(shards[0])}$$, ADD partition_1 $${address(shards[1])}$$)""")
    assert draw_each(coordinator) == [1] * 4
    split(coordinator, start_shard(), start_shard())
    assert draw_each(coordinator) == [2] * 4


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_a_split_hands_over_a_name_first_drawn_while_it_waits(
    coordinator, shards, start_shard, level
):
    new = [start_shard(), start_shard()]
    set_isolation(shards + new, level)
    take = "SELECT first FROM sharding.take(%s, 1)"
    drawing = shards[0].connect(autocommit=False)
    drawing.execute(take, [NAMES[0]])

    with ThreadPoolExecutor() as pool, drawing:
        splitting = pool.submit(split, coordinator, *new)
        wait_until(lambda: splitting.done() or waiting_for_place(shards[0]))
        staying = pool.submit(coordinator.value, NEXT, [NAMES[0]])
        wait_until(lambda: splitting.done() or waiting_for_place(shards[0]) == 2)
        assert drawing.execute(take, [NAMES[2]]).fetchone() == (1,)
    splitting.result()

    assert coordinator.value(NEXT, [NAMES[2]]) == 2
    assert staying.result() == 2


def test_a_split_hands_over_the_skips_and_makes_up_none(coordinator, shards, start_shard):
    new = [start_shard(), start_shard()]
    many = "SELECT max(serial_next(%s)) FROM generate_series(1, 100)"
    skips = "SELECT name, after, through FROM serialgrain.skips"
    assert [coordinator.value(many, [name]) for name in NAMES[2:]] == [100, 100]
    shards[0].server.crash()

    split(coordinator, *new)
    # The same steps as in a second split to these shards.
    new[0].sql("SELECT sharding.adopt_skips(2, %s::jsonb)",
               [shards[0].value("SELECT sharding.released_skips(0, 2)::text")])

    after_crash, undisturbed = draw_each(coordinator, NAMES[2:])
    [(name, after, through)] = new[0].sql(skips)
    assert name == NAMES[2] and after <= 100 < through == after_crash - 1
    assert undisturbed == 101 and new[1].sql(skips) == []


def test_a_split_to_wrong_addresses_stops_no_name(coordinator, shards, start_shard):
    vacant, used = address(start_shard()), start_shard()
    used.sql(NEXT, NAMES[:1])

    for addresses, sqlstate in [
        ([vacant], "22023"),
        ([vacant, f"{vacant} connect_timeout=30"], "22023"),
        ([vacant, address(shards[1])], "55000"),
        ([vacant, address(used)], "55000"),
        ([vacant, f"{vacant}_misspelt"], PLPROXY_ERROR),
    ]:
        with raises_sqlstate(sqlstate):
            coordinator.sql("SELECT sharding.split(VARIADIC %s::text[])", [addresses])

    assert draw_each(coordinator) == [1] * 4


def test_a_split_that_failed_half_way_can_be_run_again(coordinator, start_shard):
    third, fourth = start_shard(), start_shard()
    assert draw_each(coordinator) == [1] * 4

    fourth.server.configure({"default_transaction_read_only": True})
    with pytest.raises(Failure, match="read-only"):
        split(coordinator, third, fourth)
    assert draw_each(coordinator, NAMES[:2]) == [2, 2]
    for name in NAMES[2:]:
        with raises_sqlstate("55000"):
            coordinator.sql(NEXT, [name])

    fourth.server.configure({"default_transaction_read_only": None})
    split(coordinator, third, fourth)
    assert draw_each(coordinator) == [3, 3, 2, 2]


def test_a_second_coordinator_follows_a_split(coordinator, start_coordinator, start_shard):
    other, new = start_coordinator(), [start_shard(), start_shard()]
    assert draw_each(other) == [1] * 4

    split(coordinator, *new)
    assert draw_each(coordinator) == [2] * 4
    with raises_sqlstate("55000"):
        other.sql(NEXT, [NAMES[2]])

    with pytest.raises(Failure, match="handed its names to another database"):
        split(other, start_shard(), new[1])

    split(other, *new)
    assert draw_each(other) == [3] * 4
