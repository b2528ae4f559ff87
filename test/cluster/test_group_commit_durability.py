"""With group commit, crashes and promotions take back nothing that a client was told."""

from contextlib import contextmanager

import pytest

from harness import raises_sqlstate, wait_until
from outbox import PUBLISH, READ, follow_synchronously, outbox_on
from support import LAZY_WAL, Load, assert_one_to_n, kill_and_recover, value

WRITERS = 6
READERS = 3
NEWEST = "SELECT (SELECT no || ' ' || id FROM outbox WHERE no > 0 ORDER BY no DESC LIMIT 1)"

# The server sleeps before it writes the WAL, so that at nearly any moment a crash loses commits
# that are visible already. commit_delay has no effect without fsync.
SLOW_FLUSH = {"fsync": True, "commit_delay": 20_000, "commit_siblings": 0}


class History:
    """What writers and readers have been told by transactions that committed."""

    def __init__(self):
        self.written = set()
        self.read = set()

    @contextmanager
    def load(self, db):
        with Load(db, PUBLISH, WRITERS, until_disconnected=True) as writers:
            with Load(db, NEWEST, READERS, until_disconnected=True) as readers:
                yield writers, readers
        self.written.update(writers.numbers)
        self.read.update(readers.numbers)

    def check(self, db):
        # A number that was lost would go to one of these rows.
        db.sql("INSERT INTO outbox SELECT FROM generate_series(1, 50)")
        rows = db.sql("SELECT no, id FROM outbox")
        assert self.written - {id for _, id in rows} == set(), "acknowledged rows are lost"
        assert self.read - {f"{no} {id}" for no, id in rows} == set(), "numbers came again"
        assert_one_to_n([no for no, _ in rows])


def test_crashes_under_load_lose_no_row_leave_no_gap_and_repeat_no_number(start_server):
    db = outbox_on(start_server(LAZY_WAL))
    history = History()
    for _ in range(4):
        db.server.configure(SLOW_FLUSH)
        with history.load(db):
            db.server.stop("immediate")
        db.server.configure({"fsync": False})  # or recovery would sync every file
        db.server.start()
        history.check(db)


def test_a_promotion_under_load_loses_no_row_leaves_no_gap_and_repeats_no_number(start_server):
    primary = outbox_on(start_server(LAZY_WAL))
    standby = follow_synchronously(primary)
    stalled = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    history = History()

    with history.load(primary) as (writers, readers):
        # The link fails first. The clients should all stall, and are given the chance not to.
        standby.server.stop("immediate")
        enough = len(writers.numbers) + len(readers.numbers) + 2000
        wait_until(lambda: primary.server.value(stalled) == WRITERS + READERS
                   or len(writers.numbers) + len(readers.numbers) > enough)
        primary.server.stop("immediate")
    standby.server.start().promote()
    history.check(standby)


@pytest.mark.parametrize("level", ["on", "local"])
def test_a_commit_survives_the_death_of_its_backend(start_server, level):
    db = outbox_on(start_server({**LAZY_WAL, "synchronous_commit": level}))
    for number in (3, 6):
        writer = db.connect()
        for _ in range(3):
            writer.execute(PUBLISH)
        kill_and_recover(db.server, writer.info.backend_pid)
        assert db.value(READ) == number


def test_a_reader_makes_durable_what_it_read_from_a_writer_that_did_not_wait(start_server):
    db = outbox_on(start_server(LAZY_WAL))
    writer, reader = db.connect(options="-c synchronous_commit=off"), db.connect()
    for _ in range(3):
        writer.execute(PUBLISH)
    assert value(reader, READ) == 3
    db.server.crash()
    assert db.value(READ) == 3


def test_a_failed_commit_leaves_the_session_as_durable_as_before(start_server):
    db = outbox_on(start_server(LAZY_WAL))
    db.sql("CREATE TABLE plain (i int)")
    writer = db.connect()

    # The server finds this fault after the pre-commit callbacks.
    with raises_sqlstate("0A000"):
        writer.execute("CREATE TEMPORARY TABLE a (i int PRIMARY KEY) ON COMMIT DELETE ROWS;"
                       f" CREATE TEMPORARY TABLE b (i int REFERENCES a); {PUBLISH}")
    for _ in range(3):
        writer.execute("INSERT INTO plain VALUES (1)")
    db.server.crash()
    assert db.sql(f"SELECT count(*), ({READ}) FROM plain") == [(3, None)]
