"""serial_next_between: the same counter as serial_next, within a range."""

import pytest

from harness import raises_sqlstate, run_concurrently
from support import (
    LAZY_WAL, draw, in_background, paused, reserved, value, wait_for_wait, worker_pid,
)

MAX_NUMBER = 2**63 - 1


def between(connection, arguments, count=1):
    query = f"SELECT serial_next_between({arguments}) FROM generate_series(1, {count})"
    return [number for number, in connection.execute(query)]


@pytest.fixture(params=["worker", "direct mode"])
def session(request, db):
    connection = db.connect()
    connection.execute("BEGIN")
    if request.param == "direct mode":
        connection.execute("LOCK serialgrain.counters")
    return connection


def test_it_shares_its_counter_with_serial_next(session):
    assert between(session, "'a', 1000", 2) == [1000, 1001]
    assert value(session, "SELECT serial_next('a')") == 1002
    assert between(session, "'a', 5") == [1003]
    assert between(session, "'a', 2000, 2000") == [2000]


def test_past_its_end_it_takes_nothing_and_a_wider_range_continues(session):
    assert between(session, "'a', 501, 503", 3) == [501, 502, 503]
    with raises_sqlstate("2200H") as error, session.transaction():
        between(session, "'a', 501, 503")
    assert "503" in error.diag.message_detail
    assert "range" in error.diag.message_hint and "template" not in error.diag.message_hint
    assert between(session, "'a', 501, 600") == [504]


def test_a_cycle_goes_round_while_the_position_rises(session):
    assert between(session, "'a', 5, 7, true", 7) == [5, 6, 7, 5, 6, 7, 5]
    assert value(session, "SELECT serialgrain.peek('a')") == 11
    assert between(session, "'b', 3, 3, cycle => true", 2) == [3, 3]


def test_the_largest_numbers_do_not_overflow(session):
    assert between(session, f"'a', {MAX_NUMBER - 2}, {MAX_NUMBER - 1}, true", 3) == [
        MAX_NUMBER - 2, MAX_NUMBER - 1, MAX_NUMBER - 2]
    assert between(session, f"'b', {MAX_NUMBER}") == [MAX_NUMBER]
    with raises_sqlstate("2200H"):
        between(session, f"'b', {MAX_NUMBER}")


def test_a_bad_argument_takes_no_number(db):
    connection = db.connect()
    for arguments, sqlstate in [
        ("NULL, 1", "22004"), ("'a', NULL", "22004"), ("'a', 1, NULL", "22004"),
        ("'a', 1, 2, NULL", "22004"), ("'', 1", "22023"), ("'a', 0", "22023"),
        ("'a', -5, 5", "22023"), ("'a', 6, 5", "22023"), ("'a', 1, cycle => true", "22023"),
    ]:
        with raises_sqlstate(sqlstate):
            between(connection, arguments)
    assert db.value("SELECT count(*) FROM serialgrain.counters") == 0


def test_eight_clients_racing_to_the_end_get_exactly_the_range(db):
    def draw_until_exhausted(client):
        connection, numbers = db.connect(), []
        with raises_sqlstate("2200H"):
            for _ in range(2001):
                numbers += between(connection, "'a', 1001, 3000")
        return numbers

    shares = run_concurrently(8, draw_until_exhausted)
    assert all(share == sorted(share) for share in shares)
    assert sorted(sum(shares, [])) == list(range(1001, 3001))
    assert draw(db) == 3001


def test_callers_with_different_floors_are_served_in_their_order(db):
    # Callers of a counter that does not exist yet leave the queue, and come back in any order.
    db.sql("SELECT serialgrain.advance('a', 0)")
    answers = []
    with paused(worker_pid(db)):
        for arguments in ("'a', 100", "'a', 5", "'a', 1, 50", "'a', 9000", "'a', 200"):
            connection = db.connect(options="-c serialgrain.wait_timeout=2min")
            answers.append(in_background(between, connection, arguments))
            wait_for_wait(db, connection)

    assert answers.pop(2).exception().sqlstate == "2200H"
    assert [answer.result() for answer in answers] == [[100], [101], [9000], [9001]]


def test_a_raised_start_survives_a_crash_and_does_not_widen_the_lease(start_server):
    db = start_server({**LAZY_WAL, "serialgrain.settle_after": "1h"}).create_database("shop")
    assert between(db.connect(), "'a', 5000000", 2) == [5_000_000, 5_000_001]
    assert reserved(db) < 5_000_020

    db.server.crash()
    assert 5_000_001 < draw(db) <= 5_000_020


def test_each_writer_takes_its_own_numbers_of_a_range(start_server):
    server = start_server({"serialgrain.node_id": 2, "serialgrain.node_count": 3})
    connection = server.create_database("shop").connect()
    assert between(connection, "'a', 102, 111", 3) == [104, 107, 110]
    for arguments, sqlstate in [("'a', 102, 112", "2200H"), ("'b', 3, 4", "2200H"),
                                ("'b', 1, 9, true", "0A000")]:
        with raises_sqlstate(sqlstate):
            between(connection, arguments)
    assert between(connection, "'a', 102, 113") + between(connection, "'b', 1") == [113, 2]
