"""How much a crash can cost: a lease keeps to its range, and follows the counter's pace."""

import pytest

from harness import raises_sqlstate
from support import draw

SKIPS = "SELECT after, through FROM serialgrain.skips"


@pytest.fixture
def shop(start_server):
    return start_server({"serialgrain.settle_after": "1h"}).create_database("shop")


def crash(db):
    """The worker reads its mail in order, so this command's commit flushes every lease."""
    db.sql("SELECT serialgrain.advance('another counter', 1)")
    db.server.crash()


def test_a_crash_costs_at_most_a_tenth_of_what_is_left_of_a_range(shop):
    calls = [f"{call}::bigint" for call in (
        "serial_next_between('permits', 501, 999)", "serial_next_text('{###:501..999}')",
        "serial_next_text('{###!}', 'another scope')")]

    def last_of(call, count):
        return shop.value(f"SELECT max({call}) FROM generate_series(1, {count})")

    for count in (45, 300):
        lasts = [last_of(call, count) for call in calls]
        crash(shop)
        for call, last in zip(calls, lasts):
            assert 0 <= last_of(call, 1) - last - 1 <= (999 - last) / 10


def test_a_range_is_issued_to_its_end_and_a_crash_then_costs_a_wider_one_nothing(shop):
    call = "serial_next_between('permits', 1, 5000)"
    assert shop.value(f"SELECT max({call}) FROM generate_series(1, 5000)") == 5000
    with raises_sqlstate("2200H"):
        shop.sql(f"SELECT {call}")
    crash(shop)
    assert shop.value("SELECT serial_next_between('permits', 1, 9999)") == 5001


def test_one_batch_does_not_inflate_the_next_lease(shop):
    shop.sql("SELECT count(*) FROM serial_next_batch('a', 100000)")
    assert draw(shop) == 100_001
    crash(shop)
    assert 100_002 <= draw(shop) <= 100_010


def test_a_run_of_batches_is_served_from_leases(shop):
    session = shop.connect()
    for _ in range(200):
        session.execute("SELECT count(*) FROM serial_next_batch('a', 1000)")
    assert shop.value("SELECT leases FROM serialgrain.stats") < 10


@pytest.mark.parametrize("earlier_draws", [0, 100])
def test_a_jump_to_a_range_is_no_skip(shop, earlier_draws):
    draw(shop, "m", earlier_draws)
    assert shop.value("SELECT serial_next_between('m', 5000000)") == 5_000_000
    crash(shop)
    following = draw(shop, "m")
    assert shop.sql(SKIPS) == [(4_999_999, following - 1)]
