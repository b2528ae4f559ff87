"""The worker blocks no database command, and any number of databases can draw."""

import pytest

from harness import Database, raises_sqlstate, run_concurrently, wait_until
from harness.system import give_to_server_account
from support import Load, assert_one_to_n, draw, in_background, value, worker_pid

WORKERS = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'serialgrain worker'"


@pytest.fixture
def leased(start_server):
    """A database whose counter is at 1000, with a lease that only the worker's exit settles."""
    server = start_server({"serialgrain.settle_after": "1h"})
    server.sql("CREATE ROLE owner LOGIN CREATEDB")
    db = server.create_database("shop", owner="owner")
    assert draw(db, count=1000) == 1000
    return db


@pytest.mark.parametrize("force", ["", "WITH (FORCE)"])
def test_drop_by_a_plain_owner(leased, force):
    if force:
        session = leased.connect(user="owner", autocommit=False)
        session.execute("LOCK serialgrain.counters")
    leased.server.sql(f"DROP DATABASE shop {force}", user="owner")
    assert draw(leased.server.create_database("shop")) == 1


def test_rename(leased):
    leased.server.sql("ALTER DATABASE shop RENAME TO store", user="owner")
    assert draw(Database(leased.server, "store")) == 1001


def test_set_tablespace(leased):
    location = leased.server.directory / "space"
    location.mkdir()
    leased.server.sql(f"CREATE TABLESPACE space LOCATION '{give_to_server_account(location)}'")
    leased.server.sql("ALTER DATABASE shop SET TABLESPACE space")
    assert draw(leased) == 1001


@pytest.mark.parametrize("strategy", ["wal_log", "file_copy"])
def test_template(leased, strategy):
    leased.server.sql(f"CREATE DATABASE copy TEMPLATE shop STRATEGY {strategy}", user="owner")
    assert draw(Database(leased.server, "copy"), count=5) == 1005
    assert draw(leased) == 1001


def test_a_command_that_fails_on_a_busy_database_leaves_its_worker_alone(leased):
    with Load(leased, "SELECT serial_next('b')", clients=1) as load:
        pid = worker_pid(leased)
        with raises_sqlstate("57014"):
            leased.server.connect(options="-c statement_timeout=1s").execute(
                "CREATE DATABASE copy TEMPLATE shop")
        assert worker_pid(leased) == pid
    assert_one_to_n(load.numbers)


def test_a_drop_that_waits_for_a_session_holds_up_its_draws_and_skips_nothing(leased):
    session = leased.connect(options="-c serialgrain.wait_timeout=200ms")
    dropper = leased.server.connect()
    dropping = in_background(dropper.execute, "DROP DATABASE shop")
    wait_until(lambda: value(session, "SELECT count(*) FROM serialgrain.workers") == 0)
    with raises_sqlstate("55P03"):
        session.execute("SELECT serial_next('a')")

    dropper.cancel()
    with raises_sqlstate("57014"):
        dropping.result()
    assert draw(leased) == 1001


def draw_in_each(databases):
    def client(index):
        with databases[index].connect() as connection:
            return [value(connection, "SELECT serial_next('a') FROM pg_sleep(0.002)")
                    for _ in range(150)]

    for numbers in run_concurrently(len(databases), client):
        assert numbers == list(range(1, 151))


def test_twelve_busy_databases_share_four_workers(start_server):
    server = start_server()
    databases = [server.create_database(f"db{index}") for index in range(12)]
    monitor = databases[0].connect()
    drawing = in_background(draw_in_each, databases)
    counts = set()
    wait_until(lambda: counts.add(value(monitor, "SELECT count(*) FROM serialgrain.workers"))
               or drawing.done(), timeout=120)
    drawing.result()
    assert max(counts) == 4


def test_draws_go_on_when_parallel_queries_hold_every_slot(start_server):
    server = start_server({"max_worker_processes": 4, "max_logical_replication_workers": 0})
    databases = [server.create_database(f"db{index}") for index in range(3)]
    server.sql("CREATE TABLE wide WITH (parallel_workers = 8) AS SELECT generate_series(1, 10000)")
    hog = server.connect(options="-c parallel_setup_cost=0 -c parallel_tuple_cost=0"
                                 " -c max_parallel_workers_per_gather=8")
    hogging = in_background(hog.execute, "SELECT FROM wide WHERE pg_sleep(generate_series) IS NULL")
    wait_until(lambda: server.value(
        "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'parallel worker'") == 3)

    draw_in_each(databases)
    hog.cancel()
    with raises_sqlstate("57014"):
        hogging.result()


def test_two_hundred_databases_come_and_go_without_a_leak(start_server):
    # With so few actors and one worker slot, anything left behind would soon stop the draws.
    server = start_server({"serialgrain.max_actors": 16, "serialgrain.max_workers": 1,
                           "serialgrain.settle_after": "1h"})
    server.create_database("model")
    for _ in range(200):
        db = server.create_database("passing", extension=False, options="TEMPLATE model")
        assert draw(db, count=3) == 3
        server.sql("DROP DATABASE passing")

    assert server.value(WORKERS) == 0
    model = Database(server, "model")
    model.sql("SELECT serial_next(i::text) FROM generate_series(1, 13) AS i")
    assert model.value("SELECT count(*) FROM serialgrain.status WHERE in_memory") == 13
    assert "ERROR" not in server.log() and "WARNING" not in server.log()


def test_the_worker_leaves_when_its_extension_is_dropped(db):
    draw(db)
    db.sql("DROP EXTENSION serialgrain")
    wait_until(lambda: worker_pid(db) is None, timeout=20)
