"""Drawing from names that are spread over shards, through a PL/Proxy coordinator."""

import itertools
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from documented import run_example
from harness import Database, Failure, raises_sqlstate
from harness.build import RELEASED
from load import Client, assert_rising, await_progress, under_load
from shard_cluster import NAMES, NEXT, PLPROXY_ERROR, address, draw_each, home, name_on, split


def set_options(coordinator, **options):
    changes = (f"SET {option} $${value}$$" for option, value in options.items())
    coordinator.sql(f"ALTER SERVER serialgrain_shards OPTIONS ({', '.join(changes)})")


def test_each_name_lives_on_one_shard(coordinator, shards):
    names = [f"name {turn}" for turn in range(100)]

    for expected in (1, 2):
        rows = coordinator.sql("SELECT serial_next(unnest(%s::text[]))", [names])
        assert rows == [(expected,)] * len(names)

    for number, shard in enumerate(shards):
        stored = {name for name, in shard.sql("SELECT name FROM serialgrain.counters")}
        assert stored == {name for name in names if home(name, 2) == number}


def test_the_coordinator_answers_as_one_server_does(coordinator, db):
    def outcome(database, query):
        try:
            return database.sql(query)
        except psycopg.Error as error:
            return error.sqlstate

    for query, sqlstate in [
        ("serial_next(name => 'a')", None),
        ("serial_next_batch('a', n => 0)", None),
        ("serial_next_batch('a', 4), serial_next('b')", None),
        ("serial_next_batch('a', 1000000000) LIMIT 2", None),
        ("serial_next('a')", None),
        ("serial_next_text('INV-{YYYY}-{###}', 'acme', '2026-03-01')", None),
        ("serial_next('INV-2026-{#}{@acme}')", None),
        ("serial_next_text('INV-{YYYY}-{###}', 'acme', '2027-03-01')", None),
        ("serial_next_text('{MM}/{#}', on_date => '2026-03-01', counter => 'a')", None),
        ("serial_next_text('R{##}')", None),
        ("serial_next_text('{#!}', counter => 'a')", "2200H"),
        ("serial_next_text('{####:1000..}/{YY}', on_date => '2026-03-01')", None),
        ("serial_next_text('{scope}-{###:501..502}', 'acme') FROM generate_series(1, 2)", None),
        ("serial_next_text('{scope}-{###:501..502}', 'acme')", "2200H"),
        ("serial_next_text('{scope}-{###:501..600}', 'acme')", None),
        ("serial_next_between('range', 10)", None),
        ("serial_next_between('range', 1, maxvalue => 11)", None),
        ("serial_next_between('range', 1, 11)", "2200H"),
        ("serial_next('range')", None),
        ("serial_next_between('ring', 5, 6, cycle => true) FROM generate_series(1, 3)", None),
        ("serial_next_between('range', 2, 1)", "22023"),
        ("serial_next_between('range', NULL)", "22004"),
        ("serial_next_text('{#}', on_date => NULL)", "22004"),
        ("serial_next_text('{YYYY}-{#}', on_date => 'infinity')", "22008"),
        ("serial_next_text('no number')", "22023"),
        ("serial_next_text('{#}', NULL)", "22004"),
        ("serial_next(NULL)", "22004"),
        ("serial_next('')", "22023"),
        ("serial_next(repeat('x', 256))", "42622"),
        ("serial_next_batch('a', NULL)", "22004"),
        ("serial_next_batch('a', -1)", "22023"),
    ]:
        expected = outcome(db, f"SELECT {query}")
        assert expected == sqlstate if sqlstate else isinstance(expected, list), query
        assert outcome(coordinator, f"SELECT {query}") == expected, query


def test_a_date_reaches_a_shard_whatever_the_date_styles(coordinator):
    assert coordinator.value(
        "SET DateStyle = 'SQL, DMY';"
        "SELECT serial_next_text('{MM}-{DD}-{#}', on_date => '2026-03-01')") == "03-01-1"


def test_a_batch_follows_the_stride_of_its_shard(coordinator, shards):
    shards[0].server.configure({"serialgrain.node_count": 3})
    shards[0].server.restart()

    assert coordinator.sql("SELECT serial_next_batch(%s, 3)", NAMES[:1]) == [(1,), (4,), (7,)]


def test_only_a_writer_with_a_grant_draws(coordinator, shards):
    coordinator.sql("CREATE ROLE clerk LOGIN")
    standby = Database(coordinator.server.standby(), coordinator.name)

    for function, arguments in [("serial_next", "'a'"), ("serial_next_batch", "'a', 1"),
                                ("serial_next_between", "'a', 1"),
                                ("serial_next_text", "'{#}', counter => 'a'")]:
        query = f"SELECT {function}({arguments})"
        with raises_sqlstate("25006"):
            coordinator.sql(f"BEGIN READ ONLY; {query}")
        with raises_sqlstate("25006"):
            standby.sql(query)
        with raises_sqlstate("42501"):
            coordinator.sql(query, user="clerk")
        coordinator.sql(f"GRANT EXECUTE ON FUNCTION {function} TO clerk")
        coordinator.sql(query, user="clerk")

    assert coordinator.value(NEXT, ["a"]) == 5
    with raises_sqlstate("42501"):
        coordinator.sql("SELECT sharding.release(0, 2, NULL)", user="clerk")
    for call in ["advance('a', 100)", "rename('a', 'b')", "delete_scope('a')"]:
        with raises_sqlstate("55000"):
            coordinator.sql(f"SELECT serialgrain.{call}")


@pytest.mark.parametrize("source", [None, RELEASED], indirect=True, ids=["current", "released"])
def test_a_shard_refuses_renames_and_allows_deletes(coordinator, shards):
    """Renamed here, a counter would stay on this shard and its new name start at 1 on another."""
    document = "SELECT serial_next_text('{#}', 'acme')"
    assert coordinator.value(NEXT, NAMES[:1]) == 1
    assert coordinator.value(document) == "1"

    for shard, user in itertools.product(shards, ["shopkeeper", "postgres"]):
        with raises_sqlstate("0A000") as error:
            shard.sql("SELECT serialgrain.rename(%s, %s)", NAMES[:2], user=user)
        assert "on a shard" in error.diag.message_primary
        with raises_sqlstate("0A000"):
            shard.sql("SELECT serialgrain.rename_scope('acme', 'apex')", user=user)
    assert coordinator.value(NEXT, NAMES[:1]) == 2
    assert coordinator.value(document) == "2"

    assert sum(shard.value("SELECT serialgrain.delete_scope('acme')") for shard in shards) == 1
    assert coordinator.value(document) == "1"


@pytest.mark.parametrize("source", [None, RELEASED], indirect=True, ids=["current", "released"])
def test_a_shard_refuses_direct_calls_for_the_names_of_another(coordinator, shards):
    for query in [
        NEXT, "SELECT serial_next_batch(%s, 2)", "SELECT serial_next_between(%s, 1)",
        "SELECT serial_next_text('{#}', counter => %s)", "SELECT serialgrain.forget(%s)",
        "SELECT serialgrain.reset(%s, 0)", "SELECT serialgrain.advance(%s, 100)",
    ]:
        for name in NAMES:
            shards[home(name, 2)].sql(query, [name])
            with raises_sqlstate("55000") as error:
                shards[1 - home(name, 2)].sql(query, [name])
            assert f"shard {home(name, 2)}" in error.diag.message_detail
    assert draw_each(coordinator) == [101] * 4


def test_a_gapless_table_works_on_any_shard(shards):
    for shard in shards:
        shard.sql("""
            CREATE TABLE invoice (no bigint UNIQUE);
            INSERT INTO invoice VALUES (1);
            SELECT serialgrain.add_gapless('invoice', 'no')""")
        shard.sql("INSERT INTO invoice DEFAULT VALUES")
        assert shard.value("SELECT max(no) FROM invoice") == 2


def test_the_library_finds_a_names_shard_in_any_encoding(start_server):
    shard = start_server().create_database(
        "shop", extension=False, options="ENCODING 'LATIN1' TEMPLATE template0")
    run_example(shard, "Prepare a shard")
    shard.sql("SELECT sharding.adopt(77, 256)")
    assert shard.value(NEXT, [name_on(77, 256)]) == 1
    with raises_sqlstate("55000"):
        shard.sql(NEXT, [name_on(78, 256)])


def test_a_shards_crash_repeats_nothing(coordinator, shards):
    first = coordinator.value(NEXT, NAMES[:1])
    shards[0].server.crash()
    assert coordinator.value(NEXT, NAMES[:1]) > first

    conninfo = coordinator.server.conninfo(coordinator.name)
    clients = [Client(conninfo, NEXT, [name], [PLPROXY_ERROR, "57P01", "57P03"])
               for name in NAMES[:2]]
    with under_load(clients):
        for shard in shards:
            shard.server.crash()
            await_progress(clients)

    for client in clients:
        assert_rising(client.values)


def test_a_stopped_or_stuck_shard_fails_only_its_own_names(coordinator, shards):
    session = coordinator.connect()

    def draw(shard):
        return session.execute(NEXT, [NAMES[shard]]).fetchone()[0]

    assert [draw(0), draw(1)] == [1, 1]
    shards[0].server.stop()
    with pytest.raises(psycopg.Error):
        draw(0)
    assert draw(1) == 2
    shards[0].server.start()
    assert draw(0) == 2

    blocker = shards[0].connect(autocommit=False)
    blocker.execute("LOCK sharding.place")
    with raises_sqlstate("57014"):
        coordinator.connect(options="-c statement_timeout=200").execute(NEXT, NAMES[:1])
    assert draw(1) == 3


def test_the_advised_timeouts_end_the_wait_for_a_suspended_backend(coordinator, shards):
    run_example(coordinator, "Bound the wait")
    session = coordinator.connect()
    assert session.execute(NEXT, NAMES[:1]).fetchone() == (1,)
    backend = shards[0].value("SELECT pid FROM pg_stat_activity WHERE usename = 'shopkeeper'")

    with ThreadPoolExecutor() as pool:
        os.kill(backend, signal.SIGSTOP)
        try:
            error = pool.submit(session.execute, NEXT, NAMES[:1]).exception(timeout=60)
        finally:
            os.kill(backend, signal.SIGCONT)
    assert error.sqlstate in (PLPROXY_ERROR, "57014")
    assert session.execute(NEXT, NAMES[:1]).fetchone()[0] > 1


def test_a_wrong_map_restarts_no_counter(coordinator, shards, start_shard):
    assert draw_each(coordinator) == [1] * 4

    vacant = start_shard()
    set_options(coordinator, p0=address(vacant), p1=address(shards[0]))
    for name, query in itertools.product(NAMES, [
        NEXT, "SELECT serial_next_between(%s, 1)", "SELECT serial_next_text('{#}', counter => %s)",
    ]):
        with raises_sqlstate("55000"):
            coordinator.sql(query, [name])
    with pytest.raises(Failure, match="this is not that shard"):
        split(coordinator, start_shard(), start_shard())

    set_options(coordinator, p0=address(shards[0]), p1=address(shards[1]))
    assert draw_each(coordinator) == [2] * 4
