"""Names spread over servers by the scripts in sharding/, behind a PL/Proxy coordinator."""

import hashlib
import itertools
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from documented import run_example
from harness import CHECKOUT, Database, Failure, install_packages, raises_sqlstate, wait_until
from harness.build import RELEASED, released_source
from load import Client, assert_rising, await_progress, under_load

NEXT = "SELECT serial_next(%s)"
PLPROXY_ERROR = "XX000"  # it has no code of its own for a shard that it cannot reach
# Leases stay open, and only a caller's own wait gets their WAL written.
SHARD_SETTINGS = {"wal_writer_delay": "10s", "bgwriter_lru_maxpages": 0, "autovacuum": False,
                  "serialgrain.settle_after": "1h"}


def home(name, shard_count):
    return hashlib.sha256(name.encode()).digest()[0] % shard_count


def name_on(shard, shard_count):
    names = (f"l'été\\{turn}" for turn in itertools.count())
    return next(name for name in names if home(name, shard_count) == shard)


# With two shards they alternate, and a split moves the last two.
NAMES = [name_on(shard, 4) for shard in range(4)]


def address(database: Database):
    server = database.server
    return psycopg.conninfo.make_conninfo(host=server.host, port=server.port, dbname=database.name)


@pytest.fixture(scope="module")
def plproxy(installation):
    postgres = installation.postgres
    if postgres.from_conda:
        pytest.skip("conda-forge's PostgreSQL comes without PL/Proxy")
    install_packages(f"postgresql-{postgres.major}-plproxy")
    # The private copy of the server may be older than that package.
    for file in [postgres.pkglibdir / "plproxy.so", *postgres.sharedir.glob("extension/plproxy*")]:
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
        run_example(database, "Prepare the coordinator", address0=address(shards[0]),
                    address1=address(shards[1]), owner="shopkeeper", password="not asked for",
                    directory=source)
        return database

    return start


@pytest.fixture
def coordinator(start_coordinator):
    return start_coordinator()


def draw_each(coordinator, names=NAMES):
    return [coordinator.value(NEXT, [name]) for name in names]


def split(coordinator, third, fourth):
    run_example(coordinator, "Double the shards", address2=address(third), address3=address(fourth))


def set_options(coordinator, **options):
    changes = (f"SET {option} $${value}$$" for option, value in options.items())
    coordinator.sql(f"ALTER SERVER serialgrain_shards OPTIONS ({', '.join(changes)})")


def set_isolation(databases, level):
    for database in databases:
        database.server.configure({"default_transaction_isolation": level})


def waiting_for_place(shard):
    return shard.value(
        "SELECT count(*) FROM pg_locks WHERE relation = 'sharding.place'::regclass AND NOT granted")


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


def test_a_server_that_has_counters_is_split_and_warns_of_any_other_way(
    plproxy, start_server, start_shard
):
    old, new = start_shard(), start_shard()
    assert draw_each(old) == [1] * 4
    heard = []
    with old.connect("shopkeeper") as session, session.transaction(force_rollback=True):
        session.add_notice_handler(lambda notice: heard.append(notice.message_detail))
        session.execute("SELECT sharding.adopt(0, 2)")
    assert len(heard) == 1 and "Counters: 2," in heard[0]

    old.sql("SELECT sharding.adopt(0, 1)", user="shopkeeper")
    coordinator = start_server(preload=False).create_database("shop", extension=False)
    run_example(coordinator, "Prepare the coordinator", address0=address(old), address1="",
                owner="shopkeeper", password="not asked for")
    coordinator.sql("ALTER SERVER serialgrain_shards OPTIONS (DROP p1)")
    assert draw_each(coordinator) == [2] * 4
    coordinator.sql("SELECT sharding.split(%s)", [address(new)])
    assert draw_each(coordinator) == [3] * 4
    assert new.value("SELECT count(*) FROM serialgrain.counters") == 2


def test_the_coordinator_runs_no_code_of_its_databases_owner(shards, start_server):
    server = start_server(preload=False)
    server.sql("CREATE ROLE landlord LOGIN")
    coordinator = server.create_database("shop", extension=False, owner="landlord")
    coordinator.sql("""
        CREATE SCHEMA sharding;
        CREATE FUNCTION generate_series(int, bigint) RETURNS SETOF bigint LANGUAGE plpgsql
            AS $$ BEGIN RAISE 'this runs as %', current_user; END $$""", user="landlord")

    def prepare():
        run_example(coordinator, "Prepare the coordinator", address0=address(shards[0]),
                    address1=address(shards[1]), owner="shopkeeper", password="not asked for")

    with pytest.raises(Failure, match="must belong to a superuser"):
        prepare()
    coordinator.sql("DROP SCHEMA sharding")
    prepare()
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


def test_a_split_to_wrong_addresses_stops_no_name(coordinator, shards, start_shard):
    vacant = address(start_shard())

    for addresses, sqlstate in [
        ([vacant], "22023"),
        ([vacant, f"{vacant} connect_timeout=30"], "22023"),
        ([vacant, address(shards[1])], "55000"),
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
