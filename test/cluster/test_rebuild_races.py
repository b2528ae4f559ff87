"""Many writers find the same counter lost, and it continues after the rows all the same."""

import threading

import pytest

from harness import LEVELS, run_concurrently, wait_until
from numbered_tables import (
    DEFINITIONS, INSERT, counters_table, insert_rows, lose_counters, numbers,
)
from support import in_background, value, wait_for_wait

WRITERS = 8
OWNER, APP = "rebuild_owner", "rebuild_app"

# The rows that insert_rows() writes are the superuser's, so the owner sees none of them either.
POLICY = """
    ALTER TABLE doc ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    CREATE POLICY own_rows ON doc USING (writer = current_user)"""


@pytest.fixture(scope="module")
def roles(server):
    server.sql(f"CREATE ROLE {OWNER} LOGIN; CREATE ROLE {APP} LOGIN")


@pytest.fixture(params=DEFINITIONS)
def kind(request, roles, db):
    db.sql(f"GRANT CREATE ON SCHEMA public TO {OWNER};"
           f" GRANT EXECUTE ON FUNCTION serial_next TO {OWNER}, {APP}")
    db.sql(f"{DEFINITIONS[request.param]}; GRANT SELECT, INSERT, UPDATE ON doc TO {APP}",
           user=OWNER)

    # A gapless counter that began again would notice a row with number 1, and be rebuilt for that.
    db.sql(INSERT)
    db.sql("SET serialgrain.protect = off; DELETE FROM doc")
    return request.param


def connect_writers(db, count=WRITERS):
    return [db.connect((OWNER, APP)[index % 2]) for index in range(count)]


def begin(writer, level):
    """Takes the snapshot too, and reads no table: that could rightly end in a 40001."""
    writer.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT 1")


def insert_and_commit(writer):
    writer.execute(INSERT)
    writer.execute("COMMIT")


def queue_up(db, kind, writers, level):
    """Returns once each waits for the counter."""
    commits = []
    for writer in writers:
        begin(writer, level)
        commits.append(in_background(insert_and_commit, writer))
        if kind == "gapless":
            db.wait_until_blocked(writer)
        else:
            wait_for_wait(db, writer)
    return commits


def run_of(count, first=2):
    return list(range(first, first + count))


@pytest.mark.parametrize("policy", ["", POLICY], ids=["open", "row security"])
def test_racing_writers_continue_after_rows_that_they_cannot_see(db, kind, policy):
    db.sql(policy)
    writers = connect_writers(db)
    total = 0

    # The strictest comes first, while the snapshots show no row at all.
    for level in reversed(LEVELS * 3):
        for writer in writers:
            begin(writer, level)
        insert_rows(db, 5)
        lose_counters(db, kind)
        run_concurrently(WRITERS, lambda index: insert_and_commit(writers[index]))
        total += 5 + WRITERS
        assert numbers(db) == run_of(total), level

    if policy:
        assert db.value("SELECT count(*) FROM doc WHERE writer <> %s", [OWNER], user=OWNER) == 0
    if kind == "gapless":
        assert db.sql("SELECT first, last, ok, rebuilt_at IS NOT NULL"
                      " FROM serialgrain.audit('doc')") == [(2, total + 1, True, True)]


@pytest.mark.parametrize("kind", ["gapless", "serial"], indirect=True)
def test_writers_of_several_scopes_in_any_order_rebuild_each_counter(db, kind):
    db.sql(POLICY)
    insert = "INSERT INTO doc (tenant) SELECT unnest(%s::text[])"
    tenants, earlier = list("abcd"), list("abbccc")
    writers = connect_writers(db)

    def write(index):
        writers[index].execute(insert, [tenants[index % 4:] + tenants[:index % 4]])
        writers[index].execute("COMMIT")

    for level in LEVELS:
        for writer in writers:
            begin(writer, level)
        db.sql(insert, [earlier])
        lose_counters(db, kind)
        run_concurrently(WRITERS, write)

    assert dict(db.sql("SELECT tenant, array_agg(no ORDER BY no) FROM doc GROUP BY 1")) == {
        tenant: run_of(len(LEVELS) * (WRITERS + earlier.count(tenant)), 2 if tenant == "a" else 1)
        for tenant in tenants}


@pytest.mark.parametrize("kind", ["gapless"], indirect=True)
@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
def test_writers_wait_for_the_one_that_is_rebuilding(db, kind, ending):
    db.sql(POLICY)
    first, *others = connect_writers(db, 4)
    total = 0
    for level in LEVELS:
        insert_rows(db, 5)
        lose_counters(db, kind)
        begin(first, level)
        first.execute(f"{INSERT}; SELECT serial_gapless_now()")
        assert value(first, "SELECT max(no) FROM doc") == total + 7

        commits = queue_up(db, kind, others, level)
        first.execute(ending)
        for commit in commits:
            commit.result()
        total += 5 + len(others) + (ending == "COMMIT")
        assert numbers(db) == run_of(total), level


@pytest.mark.parametrize("kind, deletion", [
    *((kind, f"{verb} {counters_table(kind)}")
      for kind in DEFINITIONS for verb in ("DELETE FROM", "TRUNCATE")),
    *((kind, "SELECT serialgrain.delete_scope('a', 'doc')") for kind in ("gapless", "serial")),
], indirect=["kind"])
def test_writers_wait_for_a_deletion_and_follow_its_outcome(db, kind, deletion):
    db.sql(POLICY)
    writers, deleter = connect_writers(db, 3), db.connect()
    for level in LEVELS:
        for ending in ("COMMIT", "ROLLBACK"):
            # With the latest row gone, the next number shows whether the counter survived.
            insert_rows(db, 2)
            *held, deleted = numbers(db)
            db.sql(f"SET serialgrain.protect = off; DELETE FROM doc WHERE no = {deleted}")

            # A lease would serve the writers without a wait. This edit ends it.
            db.sql("UPDATE serialgrain.counters SET reserved = %s, leased_from = NULL", [deleted])

            deleter.execute(f"BEGIN; {deletion}")
            commits = queue_up(db, kind, writers, level)
            deleter.execute(ending)
            for commit in commits:
                commit.result()
            following = deleted if ending == "COMMIT" else deleted + 1
            assert numbers(db) == [*held, following, following + 1, following + 2], (level, ending)


@pytest.mark.parametrize("kind", ["gapless"], indirect=True)
def test_a_gapless_counter_can_be_deleted_again_and_again_under_load(db, kind):
    writers, deleter = connect_writers(db, 6), db.connect()
    stop = threading.Event()
    insert_rows(db, 1)

    def write(index):
        while not stop.is_set():
            begin(writers[index], LEVELS[index % len(LEVELS)])
            insert_and_commit(writers[index])

    def has_deleted():
        return load.done() or deleter.execute("DELETE FROM serialgrain.gapless_counters").rowcount

    load = in_background(run_concurrently, len(writers), write)
    try:
        for _ in range(30):
            wait_until(has_deleted)
    finally:
        stop.set()
    load.result()
    held = numbers(db)
    assert held == run_of(len(held))
