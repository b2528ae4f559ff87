"""Counters that come from a dump or a publisher never lower those that are there already."""

import itertools

import pytest

from harness import Server, wait_until
from support import draw, in_background, make_busy

BUSY = {"fsync": False, "serialgrain.settle_after": "1h", "wal_level": "logical",
        "wal_retrieve_retry_interval": "50ms"}
SKIPS = "SELECT name, after, through FROM serialgrain.skips"
TRIGGERS = """
    SELECT tgrelid::regclass::text, tgname, tgenabled FROM pg_trigger
    WHERE tgrelid::regclass::text LIKE 'serialgrain.%' ORDER BY 1, 2"""

marks = itertools.count(1)


def gapless(db, name="a", count=1):
    """Draws from the gapless counter that stands for `name`, as two kinds cannot share one."""
    return db.value("SELECT max(serial_gapless_next(%s)) FROM generate_series(1, %s)",
                    [f"gapless {name}", count])


def settle(db, name="a"):
    db.sql("SELECT serialgrain.advance(%s, 0)", [name])


@pytest.fixture(scope="module")
def servers(installation):
    """Their leases are never settled for being idle."""
    with Server(installation, BUSY) as first, Server(installation, BUSY) as second:
        yield first, second
        first.check_log()
        second.check_log()


@pytest.fixture
def pair(servers):
    source, target = (server.create_database("shop") for server in servers)
    yield source, target
    if target.value("SELECT count(*) FROM pg_subscription"):
        target.sql("DROP SUBSCRIPTION everything")
    source.drop()
    target.drop()


def subscribe(source, target):
    source.sql("CREATE PUBLICATION everything FOR ALL TABLES")
    target.sql(f"CREATE SUBSCRIPTION everything CONNECTION '{source.server.conninfo('shop')}'"
               " PUBLICATION everything")
    wait_until(lambda: target.value(
        "SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel"))


def catch_up(source, target):
    mark = f"mark {next(marks)}"
    settle(source, mark)
    wait_until(lambda: target.value("SELECT serialgrain.peek(%s) IS NOT NULL", [mark]))


@pytest.mark.parametrize("options", [
    [], ["--inserts"], ["--column-inserts", "--rows-per-insert=2"],
    ["--inserts", "--on-conflict-do-nothing"], ["--disable-triggers"],
    ["--disable-triggers", "--inserts"],
], ids=" ".join)
def test_a_restore_keeps_the_higher_counter_whatever_its_options(pair, options):
    source, target = pair
    for name, dumped, live in [("higher", 500, 400), ("lower", 5, 400), ("new", 7, 0)]:
        source.sql("SELECT serialgrain.advance(%s, %s)", [name, dumped])
        gapless(source, name, dumped)
        draw(target, name, live)
        gapless(target, name, live)
    triggers = target.sql(TRIGGERS)

    script = source.server.run("pg_dump", "--data-only", *options, "shop").stdout
    target.server.run("psql", "-X", "-v", "ON_ERROR_STOP=1", "shop", input=script)

    for name, following in [("higher", 501), ("lower", 401), ("new", 8)]:
        assert (draw(target, name), gapless(target, name)) == (following, following)
    assert target.sql(SKIPS) == []
    assert target.sql(TRIGGERS) == triggers


def test_an_upsert_in_a_script_does_what_it_says(db):
    draw(db, count=50)
    db.sql("SET check_function_bodies = off; INSERT INTO serialgrain.counters VALUES ('a', 7)"
           " ON CONFLICT (name) DO UPDATE SET reserved = excluded.reserved")
    assert draw(db) == 8


def test_a_users_own_trigger_on_the_store_is_still_disabled_with_all(db):
    db.sql("CREATE TRIGGER own BEFORE UPDATE ON serialgrain.counters FOR EACH ROW"
           " EXECUTE FUNCTION suppress_redundant_updates_trigger();"
           "ALTER TABLE serialgrain.counters DISABLE TRIGGER ALL")
    assert db.sql("SELECT tgname FROM pg_trigger WHERE tgenabled = 'D'") == [("own",)]


@pytest.mark.parametrize("arrives_by", ["first copy", "insert", "update"])
@pytest.mark.parametrize("settled", [True, False])
def test_a_publisher_that_is_behind_lowers_nothing(pair, arrives_by, settled):
    source, target = pair
    if arrives_by == "update":
        assert (draw(source), gapless(source)) == (1, 1)
        settle(source)
    if arrives_by != "first copy":
        subscribe(source, target)
    last, last_gapless = draw(target, count=10), gapless(target, count=10)
    if settled:
        settle(target)

    draw(source)
    gapless(source)
    if arrives_by == "first copy":
        subscribe(source, target)
    catch_up(source, target)

    assert (draw(target), gapless(target)) == (last + 1, last_gapless + 1)
    assert target.sql(SKIPS) == []


@pytest.mark.parametrize("rehearsed", [0, 10])
def test_a_publishers_settle_gives_its_lease_back(pair, rehearsed):
    source, target = pair
    subscribe(source, target)
    draw(target, count=rehearsed)
    last = make_busy(source)
    settle(source)
    catch_up(source, target)
    assert draw(target) == last + 1
    assert target.sql(SKIPS) == []


def lease_start(db):
    return db.value("SELECT leased_from FROM serialgrain.counters WHERE name = 'a'")


def test_a_lease_that_the_subscribers_own_crash_cut_short_is_not_given_back(pair):
    source, target = pair
    source.sql("SELECT serialgrain.advance('a', 1)")
    subscribe(source, target)
    last = make_busy(target)
    settle(target, "flushes the lease")
    target.server.crash()

    source.sql("SELECT serialgrain.advance('a', %s)", [lease_start(target)])
    catch_up(source, target)

    following = draw(target)
    [(_, after, through)] = target.sql(SKIPS)
    assert after <= last < through == following - 1


def test_a_lease_that_a_dump_brought_is_not_given_back(pair):
    source, target = pair
    source.sql("SELECT serialgrain.advance('a', 1)")
    subscribe(source, target)
    target.sql("SET check_function_bodies = off; INSERT INTO serialgrain.counters"
               " (name, reserved, leased_from) VALUES ('a', 200, 100)")

    source.sql("SELECT serialgrain.advance('a', 150)")
    catch_up(source, target)

    assert draw(target) == 201
    assert target.sql(SKIPS) == [("a", 100, 200)]


def test_a_reset_gives_back_nothing_of_the_publishers_lease(pair):
    source, target = pair
    subscribe(source, target)
    source.sql("SELECT serialgrain.advance('a', 100)")
    last = make_busy(source)
    source.sql("SELECT serialgrain.reset('a')")
    catch_up(source, target)
    assert draw(target) > last


def test_draws_on_a_subscriber_never_repeat_while_its_publisher_writes(pair):
    source, target = pair
    subscribe(source, target)

    def publish():
        session = source.connect()
        for _ in range(300):
            session.execute("SELECT count(serial_next('a')) FROM generate_series(1, 20)")
            session.execute("SELECT serialgrain.advance('a', 0)")

    publishing = in_background(publish)
    session, numbers = target.connect(), []
    while not publishing.done():
        numbers += session.execute("SELECT serial_next('a') FROM generate_series(1, 10)")
    publishing.result()
    catch_up(source, target)
    numbers.append((draw(target),))
    assert numbers == sorted(set(numbers))


def test_a_reset_stays_on_the_publisher_and_a_delete_is_followed(pair):
    source, target = pair
    subscribe(source, target)
    for name in ("reset", "deleted"):
        source.sql("SELECT serialgrain.advance(%s, 50)", [name])
        gapless(source, name, 50)

    source.sql("SELECT serialgrain.reset('reset'), serialgrain.forget('deleted');"
               "UPDATE serialgrain.gapless_counters SET last = 0 WHERE name = 'gapless reset';"
               "DELETE FROM serialgrain.gapless_counters WHERE name = 'gapless deleted'")
    catch_up(source, target)

    assert (draw(target, "reset"), gapless(target, "reset")) == (51, 51)
    assert (draw(target, "deleted"), gapless(target, "deleted")) == (1, 1)


def test_a_gapless_counter_that_is_not_behind_arrives_whole(pair):
    source, target = pair
    subscribe(source, target)
    for last in (100, 200):
        source.sql("SELECT serialgrain.gapless_advance('gapless a', %s)", [last])
    gapless(source)
    catch_up(source, target)
    assert target.sql("SELECT first, last FROM serialgrain.gapless_counters") == [(201, 201)]
