"""Commits wait in line for their counter, and the line adds no deadlock."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from editions import INVOICES, NUMBERS, OWNER

COUNTER = """serialgrain.counter_of('invoice', '{"tenant": "a"}')"""


def insert(id):
    return f"INSERT INTO invoice (id) VALUES ({id})"


def commit_behind(portable, pool, id):
    connection = portable.connect(OWNER)
    commit = pool.submit(connection.execute, insert(id))
    portable.wait_until_blocked(connection)
    return commit


@pytest.fixture
def holder(portable):
    """An open transaction. Rows 1 and 2 have met at their counter, so that has a turnstile."""
    portable.sql(INVOICES + insert(1), user=OWNER)
    connection = portable.connect(OWNER)
    connection.execute("BEGIN; SELECT FROM serialgrain.gapless_counters FOR UPDATE")
    with ThreadPoolExecutor(1) as pool:
        commit = commit_behind(portable, pool, 2)
        connection.execute("COMMIT; BEGIN")
        commit.result()
    return connection


def test_commits_get_their_numbers_in_the_order_in_which_they_came(portable, holder):
    holder.execute(f"{insert(3)}; SELECT serial_gapless_now()")

    with ThreadPoolExecutor(10) as pool:
        commits = [commit_behind(portable, pool, id) for id in range(4, 14)]
        holder.execute("COMMIT")
        for commit in commits:
            commit.result()

    assert portable.sql(NUMBERS) == [(id, id) for id in range(1, 14)]


@pytest.mark.parametrize("hold", [
    f"SELECT serialgrain.gapless_advance({COUNTER}, 1)",
    "UPDATE serialgrain.gapless_counters SET last = 2",
    "SELECT FROM serialgrain.gapless_counters FOR UPDATE",
    "SELECT serialgrain.delete_scope('a', 'invoice')",
    "SELECT serialgrain.rename_scope('a', 'b', 'invoice')",
], ids=["advanced", "edited", "locked", "deleted", "renamed"])
def test_whoever_holds_a_counter_does_not_wait_behind_those_that_want_it(portable, holder, hold):
    holder.execute(hold)

    with ThreadPoolExecutor(1) as pool:
        commit = commit_behind(portable, pool, 4)
        holder.execute(f"{insert(3)}; COMMIT")
        commit.result()

    assert portable.sql(NUMBERS) == [(1, 1), (2, 2), (3, 3), (4, 4)]


def test_a_line_holds_up_no_other_counter(portable, holder):
    holder.execute(f"{insert(3)}; SELECT serial_gapless_now()")

    with ThreadPoolExecutor(1) as pool:
        commit = commit_behind(portable, pool, 4)
        for id in (5, 6):
            portable.sql(f"INSERT INTO invoice VALUES ({id}, 'b')", user=OWNER)
        holder.execute("ROLLBACK")
        commit.result()

    assert portable.sql(NUMBERS) == [(1, 1), (2, 2), (4, 3), (5, 1), (6, 2)]


def test_a_line_does_not_keep_the_counters_old_versions_from_being_pruned(portable, holder):
    holder.execute("SELECT FROM serialgrain.gapless_counters, serialgrain_portable.turnstiles"
                   " FOR UPDATE")

    with ThreadPoolExecutor(1) as pool:
        commit = commit_behind(portable, pool, 3)
        report = str(portable.notices("VACUUM VERBOSE serialgrain.gapless_counters"))
        holder.execute("COMMIT")
        commit.result()

    assert "tuples:" in report
    assert "cleanup lock" not in report
