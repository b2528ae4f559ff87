"""PostgreSQL 19's REPACK, on the tables of busy counters."""

import pytest

from harness import raises_sqlstate
from support import draw


@pytest.fixture
def shop(installation, start_server):
    if installation.postgres.major < 19:
        pytest.skip("REPACK came with PostgreSQL 19")
    settings = {"serialgrain.settle_after": "1h", "wal_level": "logical"}
    return start_server(settings).create_database("shop")


def test_the_store_is_repacked_only_in_the_way_that_skips_nothing(shop):
    assert draw(shop, count=5000) == 5000
    with raises_sqlstate("0A000"):
        shop.sql("REPACK (CONCURRENTLY) serialgrain.counters")
    shop.sql("REPACK serialgrain.counters")
    assert draw(shop) == 5001


def test_gapless_counters_are_repacked_only_in_the_way_that_hides_no_row(shop):
    assert shop.value("SELECT serial_gapless_next('a')") == 1
    with raises_sqlstate("0A000"):
        shop.sql("REPACK (CONCURRENTLY) serialgrain.gapless_counters")
    shop.sql("REPACK serialgrain.gapless_counters")
    assert shop.value("SELECT serial_gapless_next('a')") == 2
