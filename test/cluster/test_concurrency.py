"""Many clients on a few names."""

import random

from harness import run_concurrently
from support import Load, assert_one_to_n, value

BATCH = "SELECT min(n), max(n), count(*) FROM (SELECT serial_next_batch(%s, %s) AS n) AS batch"


def test_racing_on_a_new_name_gives_one_to_twenty(db):
    connections = [db.connect() for _ in range(20)]
    for name in "abcde":
        assert_one_to_n(run_concurrently(
            20, lambda client: value(connections[client], "SELECT serial_next(%s)", [name])))


def test_numbers_rise_across_sessions(db):
    connections = [db.connect() for _ in range(3)]
    turns = random.Random(1).choices(connections, k=500)
    assert [value(each, "SELECT serial_next('a')") for each in turns] == list(range(1, 501))


def test_three_hundred_jobs_take_batches_of_every_size(start_server):
    db = start_server({"max_connections": 320}).create_database("jobs")
    names = ["订单", "工单", "发票"]
    connections = [db.connect() for _ in range(300)]
    db.sql("CREATE UNLOGGED TABLE batches (name text, size int, first bigint, last bigint)")

    # The executor walks through 150 million numbers here, so only the ends are kept.
    run_concurrently(300, lambda job: connections[job].execute("""
        INSERT INTO batches
        SELECT %(name)s, size, first, last
        FROM generate_series(0, 1000) AS size,
            LATERAL (SELECT min(n) AS first, max(n) AS last
                     FROM (SELECT serial_next_batch(%(name)s, size) AS n) AS numbers) AS batch
        """, {"name": names[job % 3]}))

    for name in names:
        assert db.sql("""
            SELECT count(*), sum(last - first + 1), bool_and(last - first + 1 = greatest(size, 1)),
                bool_and(first = previous + 1)
            FROM (SELECT *, lag(last, 1, 0) OVER (ORDER BY first) AS previous
                  FROM batches WHERE name = %s) AS ordered
            """, [name]) == [(100_100, 50_050_100, True, True)]
        assert db.value("SELECT serialgrain.peek(%s)", [name]) == 50_050_100


def test_batches_finish_whole_among_single_draws(start_server):
    # Each batch is larger than any lease, so it has to wait while the others keep drawing.
    db = start_server({"serialgrain.max_lease": 1000}).create_database("mixed")
    singles = "SELECT array_agg(serial_next('a')) FROM generate_series(1, 200)"
    with Load(db, singles) as load:
        batches = [db.sql(BATCH, ["a", 20_000])[0] for _ in range(10)]

    assert all(last - first + 1 == count == 20_000 for first, last, count in batches)
    assert_one_to_n([number for group in load.numbers for number in group]
                    + [number for first, last, _ in batches for number in range(first, last + 1)])
