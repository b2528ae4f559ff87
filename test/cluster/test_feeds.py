"""P7: gapless numbers become visible in order, so the outbox of docs/feeds.md misses nothing."""

import time

import pytest

from harness import code_blocks
from outbox import follow_synchronously, outbox_on
from support import Load, value

# Its transactions take varying times, so they commit in another order than they wrote in.
PUBLISH_SLOWLY = """
    WITH written AS (INSERT INTO outbox {} RETURNING id)
    SELECT array_agg(id), pg_sleep(random() / 500) FROM written"""


def until_acknowledged(load, commits):
    """Yields as fast as it can. It gives up in the end, in case the clients have failed."""
    deadline = time.monotonic() + 120
    while len(load.numbers) < commits and time.monotonic() < deadline:
        yield


@pytest.mark.parametrize("group_commit", ["off", "on"])
def test_the_documented_consumer_gets_every_event_once_and_in_order(db, group_commit):
    create, _, fetch, record, prune, _ = code_blocks("docs/feeds.md")
    db.sql(create)
    db.sql(f"ALTER DATABASE {db.name} SET serialgrain.group_commit = {group_commit}")
    consumer = db.connect()
    delivered = []

    def poll():
        if events := consumer.execute(fetch).fetchall():
            delivered.extend(no for no, _ in events)
            consumer.execute(record.replace("seen = 2", f"seen = {delivered[-1]}"))
            consumer.execute(prune)
        return events

    publish = PUBLISH_SLOWLY.format("(event) VALUES ('placed'), ('paid')")
    with Load(db, publish, clients=8) as load:
        for _ in until_acknowledged(load, 1000):
            poll()
    while poll():
        pass

    assert delivered == list(range(1, 2 * len(load.numbers) + 1))


@pytest.mark.parametrize("group_commit", ["off", "on"])
def test_every_snapshot_holds_one_to_n_on_the_primary_and_its_standby(start_server, group_commit):
    primary = outbox_on(start_server())
    primary.sql(f"ALTER DATABASE shop SET serialgrain.group_commit = {group_commit}")
    # A poller that waited for the standby would take fewer snapshots.
    pollers = [db.connect(options="-c synchronous_commit=off")
               for db in (primary, follow_synchronously(primary))]

    with Load(primary, PUBLISH_SLOWLY.format("DEFAULT VALUES"), clients=8) as load:
        for _ in until_acknowledged(load, 1000):
            for poller in pollers:
                assert value(poller, "SELECT coalesce(max(no), 0) - count(*) FROM outbox") == 0
