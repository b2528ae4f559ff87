"""Who waits for a group commit, and who does not.

The server's synchronous standby never comes, so whoever waits for it stays where the test can see.
Sessions have synchronous_commit = local, unless they come from `session`.
"""

import os
import socket
from concurrent.futures import Future
from dataclasses import dataclass

import pytest

from citus import add_citus_catalog
from harness import Connection, Database, notices_of, raises_sqlstate, wait_until
from outbox import PUBLISH, READ, follow_synchronously, outbox_on
from support import in_background, value

NO_STANDBY = {"synchronous_standby_names": "absent", "synchronous_commit": "local",
              "max_prepared_transactions": 2, "wal_level": "logical"}


@pytest.fixture
def shop(start_server):
    return outbox_on(start_server(NO_STANDBY))


def session(db, level="on", **options):
    return db.connect(options=f"-c synchronous_commit={level}", **options)


@dataclass
class Statement:
    db: Database
    connection: Connection
    pid: int
    outcome: Future

    @property
    def wait_event(self):
        return self.db.server.value("SELECT wait_event FROM pg_stat_activity WHERE pid = %s",
                                    [self.pid])

    def signal(self, how):
        self.db.server.sql(f"SELECT pg_{how}_backend({self.pid})")

    def finish(self):
        return self.outcome.result(timeout=60)


def start(db, query, connection=None, until="SyncRep"):
    """Returns once the statement has ended, or has reached that wait event."""
    connection = connection or session(db)
    statement = Statement(db, connection, connection.info.backend_pid,
                          in_background(connection.execute, query))
    wait_until(lambda: statement.outcome.done() or statement.wait_event == until)
    return statement


def waits(db, query, connection=None):
    """Whether it waits for the standby. If so it is left waiting."""
    statement = start(db, query, connection)
    if statement.outcome.done():
        statement.finish()
    return not statement.outcome.done()


def require_standby_again(server):
    """The change takes effect only when the checkpointer has seen it."""
    server.configure({"synchronous_standby_names": "absent"})
    wait_until(lambda: waits(Database(server, "postgres"),
                             "SELECT pg_logical_emit_message(true, 'probe', '')"))


# Writers


@pytest.mark.parametrize("level", ["on", "remote_write"])
@pytest.mark.parametrize("query", [
    PUBLISH,
    f"BEGIN; {PUBLISH}; COMMIT AND CHAIN",
    "DO $$ BEGIN INSERT INTO outbox DEFAULT VALUES; COMMIT; RAISE 'went on'; END $$",
], ids=["autocommit", "chain", "procedure"])
def test_a_writer_waits_without_holding_the_counter(shop, level, query):
    for number in (1, 2):
        assert waits(shop, query, session(shop, level))
        assert shop.value(READ) == number


@pytest.mark.parametrize("query", [
    f"SET serialgrain.group_commit = off; {PUBLISH}",
    f"SET synchronous_commit = remote_apply; {PUBLISH}",
    f"{PUBLISH}; SELECT serial_gapless_now()",
    f"BEGIN; {PUBLISH}; PREPARE TRANSACTION 'event'",
], ids=["off", "remote_apply", "not stamped at commit", "prepare"])
def test_other_commits_stay_invisible_and_hold_up_no_reader(shop, query):
    assert waits(shop, query)
    assert shop.value(READ) is None
    assert not waits(shop, READ)


def test_a_database_with_citus_commits_as_without_the_setting(shop):
    """Citus commits on the other nodes from its callback, which must find this commit durable."""
    writer = session(shop)
    writer.execute(f"SET LOCAL synchronous_commit = local; {PUBLISH}")
    add_citus_catalog(shop)
    assert waits(shop, PUBLISH, writer)
    assert shop.value(READ) == 1


def test_a_cancelled_writer_has_committed_and_its_readers_still_wait(shop):
    writer = session(shop)
    notices = notices_of(writer)
    statement = start(shop, PUBLISH, writer)
    statement.signal("cancel")
    statement.finish()

    assert [notice.message for notice in notices] == [
        "canceling wait for synchronous replication due to user request"]
    assert shop.value(READ) == 1
    assert waits(shop, READ)


def test_a_terminated_writer_gets_no_answer_and_its_readers_still_wait(shop):
    statement = start(shop, f"BEGIN; {PUBLISH}; COMMIT")
    statement.signal("terminate")

    assert statement.outcome.exception(timeout=60) and statement.connection.broken
    assert shop.value(READ) == 1
    assert waits(shop, READ)


@pytest.mark.parametrize("level", ["off", "local"])
def test_a_writer_that_asks_for_less_does_not_wait_but_its_readers_do(shop, level):
    writer = session(shop, level)
    assert not waits(shop, PUBLISH, writer)
    assert value(writer, "SHOW synchronous_commit") == level
    assert waits(shop, READ)


def test_set_local_decides_the_wait_and_is_undone(shop):
    writer = shop.connect()
    statement = start(shop, f"BEGIN; SET LOCAL synchronous_commit = on; {PUBLISH}; COMMIT", writer)
    assert not statement.outcome.done()
    statement.signal("cancel")
    statement.finish()
    assert value(writer, "SHOW synchronous_commit") == "local"


def test_only_a_superuser_sets_it(shop):
    shop.sql("CREATE ROLE app LOGIN")
    assert shop.server.value("SHOW serialgrain.group_commit") == "off"
    with raises_sqlstate("42501"):
        shop.sql("SET serialgrain.group_commit = off", user="app")


@pytest.mark.parametrize("failure, sqlstate", [
    ("cancel", "57014"), ("terminate", None), ("serialization", "40001")])
def test_a_commit_that_fails_late_is_withdrawn_and_leaves_the_session_as_durable(
        shop, failure, sqlstate):
    """The lock for NOTIFY is taken after the pre-commit callbacks, so it stops a commit there."""
    shop.sql("CREATE TABLE a (i int); CREATE TABLE b (i int)")
    holder = start(shop, "NOTIFY held; CREATE TABLE held ()")
    writer, rival = session(shop), shop.connect()
    writer.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM a; INSERT INTO b VALUES (1);"
                   f" {PUBLISH}; NOTIFY news")
    commit = start(shop, "COMMIT", writer, until="object")

    # It could become visible at any moment now, so readers wait already.
    assert waits(shop, READ)

    if failure == "serialization":
        rival.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM b;"
                      " INSERT INTO a VALUES (1); COMMIT")
        holder.signal("cancel")
    else:
        commit.signal(failure)
    error = commit.outcome.exception(timeout=60)
    assert writer.broken if failure == "terminate" else error.sqlstate == sqlstate

    wait_until(lambda: not shop.sql("SELECT FROM pg_locks WHERE pid = %s", [commit.pid]))
    assert not waits(shop, READ)
    if failure != "terminate":
        assert value(writer, "SHOW synchronous_commit") == "on"
        assert waits(shop, "INSERT INTO a VALUES (2)", writer)


# Readers


READERS = [
    READ,
    "COPY outbox TO '/dev/null'",
    f"COPY ({READ}) TO '/dev/null'",
    "SELECT FROM pg_class WHERE relpages < (SELECT no FROM latest)",
    "SELECT last FROM serialgrain.gapless_counters",
    "SELECT * FROM serialgrain.gapless_status",
    "SELECT * FROM serialgrain.audit('outbox')",
    "SELECT read_latest()",
    "SELECT set_config(name, 'on', true) FROM pg_settings"
    " WHERE name IN ('force_parallel_mode', 'debug_parallel_query'); SELECT read_in_worker()",
    "SELECT ts_stat('SELECT NULL::tsvector FROM outbox')",  # a built-in function that runs a query
    "SELECT pg_xact_status('3')",
    "SELECT txid_status(3)",
    f"EXPLAIN ANALYZE {READ}",
    "CALL read_and_roll_back()",
    f"DECLARE feed CURSOR WITH HOLD FOR {READ}",
    f"BEGIN READ ONLY; {READ}; COMMIT",
    f"BEGIN; {READ}; COMMIT AND CHAIN",
    f"BEGIN; SAVEPOINT s; {READ}; ROLLBACK TO s; COMMIT",
    "DO $$ BEGIN PERFORM FROM outbox; COMMIT; RAISE 'went on'; END $$",
    "DO $$ BEGIN PERFORM FROM outbox; ROLLBACK; END $$",
    "SELECT max(no), pg_current_xact_id() FROM outbox",
    f"INSERT INTO unlogged {READ}",
    f"INSERT INTO logged {READ}",
    f"BEGIN; {READ}; PREPARE TRANSACTION 'reader'",
    f"SET synchronous_commit = remote_write; {READ}",
    f"SET synchronous_commit = remote_apply; {READ}",
    "SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;"
    f" SET min_parallel_table_scan_size = 0; SET enable_indexscan = off; {READ}",
]


def test_every_kind_of_reader_waits(shop):
    """On a server with assertions, this also shows that they can wait together."""
    shop.sql(f"""
        CREATE TABLE logged (no bigint);
        CREATE UNLOGGED TABLE unlogged (no bigint);
        CREATE VIEW latest (no) AS {READ};
        CREATE FUNCTION read_latest() RETURNS bigint LANGUAGE plpgsql IMMUTABLE
            AS $$ BEGIN RETURN ({READ}); END $$;
        CREATE FUNCTION read_in_worker() RETURNS bigint LANGUAGE plpgsql STABLE PARALLEL SAFE
            AS $$ BEGIN RETURN ({READ}); END $$;
        CREATE PROCEDURE read_and_roll_back() LANGUAGE plpgsql
            AS $$ BEGIN PERFORM FROM outbox; ROLLBACK; END $$""")
    assert waits(shop, PUBLISH)
    assert [query for query in READERS if not waits(shop, query)] == []

    prepared = session(shop, prepare_threshold=0)
    assert waits(shop, READ, prepared)

    holder = shop.connect()
    holder.execute(f"DECLARE feed CURSOR WITH HOLD FOR {READ}")
    assert waits(shop, "SET synchronous_commit = on; FETCH feed", holder)

    # The server sends a row before it finds the next one faulty.
    shop.sql("CREATE TABLE accents (t text); INSERT INTO accents VALUES ('a'), (chr(8364))")
    copier = session(shop)
    copier.execute("BEGIN; SAVEPOINT s")
    with raises_sqlstate("22P05"):
        copier.execute("COPY accents TO '/dev/null' (ENCODING 'LATIN1')")
    assert waits(shop, "ROLLBACK TO s; COMMIT", copier)


def test_a_transaction_that_has_read_no_user_table_waits_for_nothing(shop):
    shop.sql("""
        CREATE VIEW health AS SELECT pg_is_in_recovery();
        CREATE FUNCTION is_up() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN RETURN true; END $$""")
    assert waits(shop, PUBLISH)
    assert [query for query in [
        "SELECT 1",
        "SET statement_timeout = 0",
        "SHOW full_page_writes",
        "BEGIN; SELECT pg_current_wal_lsn(); COMMIT",
        "SELECT * FROM pg_stat_replication, pg_settings, pg_class",
        "SELECT * FROM information_schema.tables",
        "SELECT * FROM health",
        "SELECT is_up()",
        "SELECT * FROM serialgrain.stats, serialgrain.workers",
        "DO $$ BEGIN PERFORM FROM pg_class; COMMIT; END $$",
        "COPY (SELECT 1) TO '/dev/null'",
        "BEGIN; DECLARE names CURSOR FOR TABLE pg_class; FETCH names; COMMIT",
        "PREPARE probe AS SELECT 1; EXECUTE probe",
        "CHECKPOINT",
        "DISCARD ALL",
        "LISTEN news",
        f"BEGIN; {READ}; ROLLBACK; SELECT 1",
    ] if waits(shop, query)] == []

    failed = session(shop)
    with raises_sqlstate("22012"):
        failed.execute("DO $$ BEGIN PERFORM no / 0 FROM outbox; END $$")
    assert not waits(shop, "SELECT 1", failed)


@pytest.mark.parametrize("farewell", [True, False], ids=["closed", "killed"])
def test_a_waiting_reader_ends_when_its_client_has_gone(shop, farewell):
    shop.sql(PUBLISH)
    staying = start(shop, READ)
    leaving = session(shop)
    pid = leaving.info.backend_pid
    activity = f"SELECT wait_event FROM pg_stat_activity WHERE pid = {pid}"
    leaving.pgconn.send_query(READ.encode())
    wait_until(lambda: shop.server.value(activity) == "SyncRep")

    if farewell:
        leaving.close()
    else:
        with socket.socket(fileno=os.dup(leaving.fileno())) as line:
            line.shutdown(socket.SHUT_RDWR)
    wait_until(lambda: not shop.server.sql(activity))

    assert staying.wait_event == "SyncRep"
    shop.server.configure({"synchronous_standby_names": ""})
    assert staying.finish().fetchall() == [(1,)]


def test_cancelling_a_readers_wait_fails_its_commit(shop):
    shop.sql(PUBLISH)
    reader = session(shop)
    notices = notices_of(reader)
    statement = start(shop, f"SET application_name = 'committed'; {READ}", reader)
    statement.signal("cancel")
    with raises_sqlstate("57014") as error:
        statement.finish()

    assert "synchronous_commit" in error.diag.message_hint
    assert notices == []
    assert reader.info.parameter_status("application_name") != "committed"
    assert waits(shop, READ, reader)


def test_a_terminated_reader_gets_no_answer(shop):
    shop.sql(PUBLISH)
    statement = start(shop, f"BEGIN; {READ}; COMMIT")
    statement.signal("terminate")
    assert statement.outcome.exception(timeout=60) and statement.connection.broken


def test_dropping_the_standby_releases_everyone_for_good(shop):
    statements = [start(shop, PUBLISH), start(shop, READ)]
    shop.server.configure({"synchronous_standby_names": ""})
    for statement in statements:
        statement.finish()

    require_standby_again(shop.server)
    assert not waits(shop, READ)


def test_those_who_need_not_wait_do_not(shop):
    other = shop.server.create_database("other")
    shop.sql("BEGIN; CREATE TABLE prepared (); PREPARE TRANSACTION 'earlier'")
    if int(shop.value("SHOW server_version_num")) >= 170000:
        shop.sql("CREATE FUNCTION greet() RETURNS event_trigger LANGUAGE plpgsql"
                 " AS $$ BEGIN PERFORM FROM outbox; END $$;"
                 " CREATE EVENT TRIGGER greet ON login EXECUTE FUNCTION greet()")
    listener = session(shop)
    listener.execute("LISTEN news")
    assert waits(shop, PUBLISH)

    assert not session(shop, connect_timeout=60).closed
    assert not waits(other, "SELECT count(*) FROM pg_class")
    assert not waits(shop, f"BEGIN; {READ}; ROLLBACK")
    assert not waits(shop, READ, session(shop, "off"))
    assert not waits(shop, f"SET synchronous_commit = local; {READ}")
    assert not waits(shop, READ, session(shop, replication="database"))

    # An idle session fetches notifications in a transaction of its own.
    shop.sql("NOTIFY news")
    assert in_background(next, listener.notifies()).result(timeout=60).channel == "news"

    # This waits for its own record, as ever, but must not fail once that is committed.
    commit = start(shop, "COMMIT PREPARED 'earlier'")
    commit.signal("cancel")
    commit.finish()


def test_databases_beyond_the_table_of_entries_commit_as_without_the_setting(start_server):
    few = {"max_connections": 16, "superuser_reserved_connections": 0, "max_wal_senders": 1,
           "autovacuum_max_workers": 1, "max_worker_processes": 1}
    server = start_server({**NO_STANDBY, **few})
    outbox_on(server, "model")

    def new_database(name):
        db = server.create_database(name, extension=False, options="TEMPLATE model")
        db.sql(f"ALTER DATABASE {name} SET serialgrain.group_commit = on")
        return db

    # Each keeps its entry, as its commit never reaches the standby.
    first = new_database("first")
    first.sql(PUBLISH)
    for index in range(40):
        db = new_database(f"db{index}")
        writer = start(db, PUBLISH)
        went_ahead = db.value(READ) == 1
        writer.signal("cancel")
        writer.finish()
        writer.connection.close()
        if not went_ahead:
            break
        db.drop()
    assert index > 16 and not went_ahead
    reader = start(first, READ)
    assert not reader.outcome.done()

    # Once their commits count as durable, the entries are free again.
    server.configure({"synchronous_standby_names": ""})
    reader.finish()
    reader.connection.execute(PUBLISH)
    reader.connection.close()
    session(db, "off").execute(PUBLISH)
    require_standby_again(server)
    assert waits(db, READ)


# With a real standby


def test_the_standbys_answer_releases_everyone_and_its_own_readers_never_wait(start_server):
    primary = outbox_on(start_server({"synchronous_commit": "local"}))
    standby = follow_synchronously(primary)
    session(primary, "remote_apply").execute(PUBLISH)
    assert standby.value(READ) == 1

    standby.server.configure({"primary_conninfo": "", "synchronous_standby_names": "absent"})
    standby.sql("ALTER SYSTEM RESET primary_conninfo")
    standby.server.configure({})
    wait_until(lambda: not primary.sql("SELECT FROM pg_stat_replication"))
    statements = [start(primary, query) for query in (PUBLISH, PUBLISH, READ, READ)]
    assert not any(statement.outcome.done() for statement in statements)
    assert not waits(standby, READ)

    standby.server.configure({"primary_conninfo": primary.server.conninfo()})
    assert [statement.finish().rowcount for statement in statements] == [1] * 4
    assert statements[-1].finish().fetchall() == [(3,)]


def test_a_lost_standby_can_be_rewound_from_the_primary_that_waits_for_it(start_server):
    settings = {"synchronous_commit": "local", "wal_log_hints": True, "wal_keep_size": "1GB"}
    primary = outbox_on(start_server(settings))
    standby = follow_synchronously(primary)
    session(primary, "remote_apply").execute(PUBLISH)
    standby.server.promote()
    standby.sql(PUBLISH)
    standby.server.stop()
    writer = start(primary, PUBLISH)

    source = f"{primary.server.conninfo(primary.name)} options='-c synchronous_commit=on'"
    standby.server.run("pg_rewind", "--target-pgdata", standby.server.data_dir, "--no-sync",
                       "--source-server", source, "--write-recovery-conf", as_server=True,
                       timeout=60)
    assert not writer.outcome.done()
    standby.server.configure({})  # it has been given the primary's
    standby.server.start()
    [(event,)] = writer.finish().fetchall()
    wait_until(lambda: standby.value("SELECT id FROM outbox WHERE no = 2") == event)


@pytest.mark.parametrize("mode", ["fast", "smart"])
def test_an_absent_standby_blocks_no_shutdown(shop, mode):
    # A session that has had a temporary table commits once more as it exits.
    leaver = shop.connect()
    leaver.execute("CREATE TEMPORARY TABLE scratch (); DROP TABLE scratch;"
                   " SET synchronous_commit = off")
    leaver.execute("SET synchronous_commit = on")
    shop.sql(PUBLISH)
    if mode == "fast":
        statements = [start(shop, PUBLISH), start(shop, READ)]
    else:
        statements = []
        leaver.close()

    shop.server.stop(mode)
    assert all(statement.outcome.exception(timeout=60) for statement in statements)
    assert "database system is shut down" in shop.server.log()
