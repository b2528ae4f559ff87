"""Commits queue for their counter, and the queue adds no deadlock."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from editions import INVOICES, NUMBERS, OWNER, outcome

COUNTER = """serialgrain.counter_of('invoice', '{"tenant": "a"}')"""


def insert(id):
    return f"INSERT INTO invoice (id) VALUES ({id})"


@pytest.fixture
def holder(portable):
    portable.sql(INVOICES, user=OWNER)
    portable.sql(insert(1), user=OWNER)
    connection = portable.connect(OWNER)
    connection.execute("BEGIN")
    return connection


def commit_behind(portable, pool, id):
    connection = portable.connect(OWNER)
    commit = pool.submit(connection.execute, insert(id))
    portable.wait_until_blocked(connection)
    return commit


def test_commits_get_their_numbers_in_the_order_in_which_they_came(portable, holder):
    holder.execute(f"{insert(2)}; SELECT serial_gapless_now()")

    with ThreadPoolExecutor(10) as pool:
        commits = [commit_behind(portable, pool, id) for id in range(3, 13)]
        holder.execute("COMMIT")
        for commit in commits:
            commit.result()

    assert portable.sql(NUMBERS) == [(id, id) for id in range(1, 13)]


@pytest.mark.parametrize("hold", [
    f"SELECT serialgrain.gapless_advance({COUNTER}, 1)",
    "UPDATE serialgrain.gapless_counters SET last = 1",
    "SELECT FROM serialgrain.gapless_counters FOR UPDATE",
    "SELECT serialgrain.delete_scope('a', 'invoice')",
    "SELECT serialgrain.rename_scope('a', 'b', 'invoice')",
], ids=["advanced", "edited", "locked", "deleted", "renamed"])
def test_whoever_holds_a_counter_does_not_queue_behind_those_that_wait(portable, holder, hold):
    holder.execute(hold)

    with ThreadPoolExecutor(1) as pool:
        commit = commit_behind(portable, pool, 3)
        holder.execute(f"{insert(2)}; COMMIT")
        commit.result()

    assert portable.sql(NUMBERS) == [(1, 1), (2, 2), (3, 3)]


def test_a_counter_with_a_queue_holds_up_no_other(portable, holder):
    holder.execute(f"{insert(2)}; SELECT serial_gapless_now()")

    portable.sql("SET lock_timeout = '10s'; INSERT INTO invoice VALUES (3, 'b')", user=OWNER)

    assert portable.sql(NUMBERS) == [(1, 1), (3, 1)]


@pytest.mark.parametrize("name", ["''", "repeat('x', 256)"])
@pytest.mark.parametrize("edit", ["INSERT INTO serialgrain.gapless_counters VALUES (%s, 1)",
                                  "UPDATE serialgrain.gapless_counters SET name = %s"])
def test_a_counter_cannot_be_given_a_bad_name_by_hand(either, edit, name):
    either.sql("SELECT serial_gapless_next('a')")

    assert outcome(either.connect(), edit % name) == "23514"
