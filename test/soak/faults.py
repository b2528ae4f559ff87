"""What can befall the server. Each fault returns once the server accepts sessions again."""

import contextlib
import os
import random
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import psycopg

from harness import Connection, Failure, Server, raises_sqlstate, wait_until

from .ledger import TENANTS, Account

CLIENTS = "application_name = 'client'"
WORKERS = "backend_type = 'serialgrain worker'"

# Returns the new primary, if there is one.
Fault = Callable[[Server, Sequence[Account]], Server | None]


def pids(server: Server, condition: str) -> list[int]:
    return [row[0] for row in server.sql(f"SELECT pid FROM pg_stat_activity WHERE {condition}")]


def signal_some(server: Server, function: str, condition: str) -> None:
    server.sql(f"SELECT {function}(pid) FROM pg_stat_activity WHERE {condition} AND random() < 0.5")


def accepts_sessions(server: Server) -> bool:
    try:
        return bool(server.value("SELECT true"))
    except psycopg.OperationalError:
        return False


def crash(server: Server, accounts: Sequence[Account]) -> None:
    server.crash()


def kill(server: Server, accounts: Sequence[Account]) -> None:
    pid = random.choice(wait_until(lambda: pids(server, f"{CLIENTS} OR {WORKERS}")))
    with contextlib.suppress(ProcessLookupError):  # a worker may have left by itself
        os.kill(pid, signal.SIGKILL)
    # The postmaster starts its recovery as it reaps the process.
    wait_until(lambda: not Path(f"/proc/{pid}").exists() and accepts_sessions(server), timeout=120)


def restart(server: Server, accounts: Sequence[Account]) -> None:
    server.restart()


def fail_over(server: Server, accounts: Sequence[Account]) -> Server:
    """To a standby that has been synchronous for a while, and so has all that was acknowledged."""
    standby = server.standby()
    server.configure({"synchronous_standby_names": "*"})
    server.sql("CHECKPOINT")  # it is the checkpointer that tells commits to wait
    position = server.value("SELECT pg_current_wal_flush_lsn()")
    wait_until(lambda: server.sql(
        "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync' AND flush_lsn >= %s",
        [position]), timeout=120)
    time.sleep(random.uniform(0.05, 0.6))
    server.stop("immediate")
    standby.promote()
    server.standbys.remove(standby)
    return standby


def terminate_clients(server: Server, accounts: Sequence[Account]) -> None:
    signal_some(server, "pg_terminate_backend", CLIENTS)


def terminate_workers(server: Server, accounts: Sequence[Account]) -> None:
    signal_some(server, "pg_terminate_backend", WORKERS)


def cancel(server: Server, accounts: Sequence[Account]) -> None:
    for _ in range(5):
        signal_some(server, "pg_cancel_backend", f"({CLIENTS} OR {WORKERS})")


def dump(server: Server, accounts: Sequence[Account]) -> None:
    """A restored copy must continue above all that was acknowledged when the dump began."""
    database = random.choice(accounts).database
    floors = {account: account.highest for account in accounts if account.database == database}
    script = server.run("pg_dump", "--exclude-table=public.*", database).stdout
    copy = server.create_database("copy", extension=False)
    server.run("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", copy.name, input=script)
    with copy.connect() as session:
        for account, floor in floors.items():
            [(number,)] = session.execute("SELECT serial_next(%s)", [account.name])
            account.require(number > floor, f"a restored dump issued {number} after {floor}")
    server.sql("DROP DATABASE copy")


@contextlib.contextmanager
def old_snapshots(server: Server, accounts: Sequence[Account]) -> Iterator[list[Connection]]:
    """As pg_dump holds. No old version of a counter's row can be removed meanwhile."""
    with contextlib.ExitStack() as stack:
        sessions = [stack.enter_context(server.connect(database))
                    for database in {account.database for account in accounts}]
        for session in sessions:
            session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
        yield sessions


def held_snapshot(server: Server, accounts: Sequence[Account]) -> None:
    """The clients must go on, and the old snapshots must still show whole series."""
    with old_snapshots(server, accounts) as sessions:
        target = sum(account.turns for account in accounts) + 1000
        wait_until(lambda: sum(account.turns for account in accounts) > target, timeout=120)
        for session in sessions:
            require_whole_series(session)


def full_disk(server: Server, accounts: Sequence[Account]) -> None:
    """See full_disk.cpp. The snapshots make the counters' own tables need room too."""
    switch = server.data_dir / "disk-is-full"
    with old_snapshots(server, accounts):
        switch.touch()
        try:
            with raises_sqlstate("53100"):
                server.sql("CREATE TABLE filler AS SELECT 1")
            time.sleep(random.uniform(0.2, 2))
        finally:
            switch.unlink()


def busy_account(accounts: Sequence[Account]) -> Account:
    return random.choice(sorted(accounts, key=lambda account: account.turns)[-3:])


def rename(server: Server, accounts: Sequence[Account]) -> None:
    """As the manual says: its writers stop first, though its lease is still open."""
    account = busy_account(accounts)
    new = f"{account.names[0]}.{len(account.names)}"
    with account.paused():
        server.sql("SELECT serialgrain.rename(%s, %s)", [account.name, new], account.database)
        account.names.append(new)


def rename_and_back(server: Server, accounts: Sequence[Account]) -> None:
    """In one transaction, so that the writers need not stop. They must notice nothing."""
    account = busy_account(accounts)
    for function, name in (("rename", account.name), ("rename_scope", random.choice(TENANTS))):
        with server.connect(account.database, autocommit=False) as session:
            for old, new in ((name, "away"), ("away", name)):
                session.execute(f"SELECT serialgrain.{function}(%s, %s)", [old, new])
            if random.random() < 0.3:
                session.rollback()


def require_whole_series(session: Connection) -> None:
    if faulty := session.execute("SELECT * FROM serialgrain.audit('bill') WHERE NOT ok").fetchall():
        raise Failure(f"the audit of {session.info.dbname} finds {faulty}")
    for table in ("invoice", "voucher"):
        [(rows, last)] = session.execute(f"SELECT count(*), max(number) FROM {table}")
        if rows != (last or 0):
            raise Failure(f"{rows} {table}s in {session.info.dbname} are numbered up to {last}")


# After these a lease may be left unused, which serialgrain.skips must then record.
SKIPPING_FAULTS: list[Fault] = [crash, kill, full_disk, fail_over]
FAULTS: list[Fault] = [restart, terminate_clients, terminate_workers, cancel, dump, held_snapshot,
                       rename, rename_and_back, *SKIPPING_FAULTS]
