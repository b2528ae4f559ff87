"""What can befall the server. Each fault returns once the server accepts sessions again."""

import contextlib
import os
import random
import signal
from collections.abc import Callable, Sequence
from pathlib import Path

import psycopg

from harness import Server, wait_until

from .ledger import Account

CLIENTS = "application_name = 'client'"
WORKERS = "backend_type = 'serialgrain worker'"

Fault = Callable[[Server, Sequence[Account]], None]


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


SKIPPING_FAULTS: list[Fault] = [crash, kill]
FAULTS: list[Fault] = [restart, terminate_clients, terminate_workers, cancel, dump,
                       *SKIPPING_FAULTS]
