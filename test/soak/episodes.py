"""The soak is a series of short episodes, each with a mix of its own and an audit at its end.

One mix of everything would prove less: a client that flushes the WAL covers for those that should
have, and a crash excuses any gap.
"""

import random
import re
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from harness import Failure, Server, install, run_concurrently

from . import faults
from .clients import KINDS, SCHEMA, SKIPPING_KINDS, Kind, run_client
from .ledger import Account

SETTINGS = {
    # Fewer actors than names, and fewer workers than databases.
    "serialgrain.max_actors": 16,
    "serialgrain.max_workers": 2,
    "serialgrain.settle_after": "100ms",
    "serialgrain.wait_timeout": "30s",
    # WAL that nobody flushes stays in memory, where a crash loses it.
    "wal_writer_delay": "10s",
    "bgwriter_lru_maxpages": 0,
    "autovacuum": False,
    "fsync": False,
}
DATABASES = ("one", "two", "three")
NAMES = 24
CLIENTS = 6
FAULTS_AN_EPISODE = 4
HUNG_AFTER_SECONDS = 300
MEMORY_SHARE = 0.25  # of the time
TOLERATED_GROWTH_KB = 512


def private_memory_kb(pid: int) -> int:
    return int(re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def report_hang(*_: object) -> None:
    raise Failure("an episode hangs")


class Soak:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.accounts = [Account(database, f"n{number}")
                         for database in DATABASES for number in range(NAMES)]
        self.struck: Counter[str] = Counter()
        for database in DATABASES:
            server.create_database(database).sql(SCHEMA)

    def accounts_in(self, database: str) -> list[Account]:
        return [account for account in self.accounts if account.database == database]

    def under_load(
        self, databases: Sequence[str], kinds: Sequence[Kind], action: Callable[[], None]
    ) -> None:
        stop = threading.Event()

        def play(part: int) -> None:
            try:
                if part == CLIENTS:
                    action()
                else:
                    accounts = self.accounts_in(databases[part % len(databases)])
                    run_client(self.server, accounts, kinds, stop)
            finally:
                stop.set()

        run_concurrently(CLIENTS + 1, play)

    def strike(self, fault: faults.Fault) -> None:
        time.sleep(random.uniform(0.05, 0.6))
        fault(self.server, self.accounts)
        self.struck[fault.__name__] += 1

    def episode(self) -> None:
        databases = random.sample(DATABASES, random.randint(1, len(DATABASES)))
        kinds = random.sample(KINDS, random.choice([1, 2, 4, len(KINDS)]))
        coming = random.choices(random.sample(faults.FAULTS, 2), k=FAULTS_AN_EPISODE)
        print(*(kind.__name__ for kind in kinds), "in", *databases,
              "against", *(fault.__name__ for fault in coming))

        def strike_all() -> None:
            for fault in coming:
                self.strike(fault)

        signal.alarm(HUNG_AFTER_SECONDS)
        self.under_load(databases, kinds, strike_all)
        self.audit(may_skip=any(kind in SKIPPING_KINDS for kind in kinds)
                   or any(fault in faults.SKIPPING_FAULTS for fault in coming))

    def watch_memory(self, seconds: float) -> None:
        """In one database and with cancels alone, so that every process lives throughout."""

        def measure_after(span: float) -> dict[int, int]:
            end = time.monotonic() + span
            while time.monotonic() < end:
                self.strike(faults.cancel)
            condition = f"datname = '{DATABASES[0]}'"
            return {pid: private_memory_kb(pid) for pid in faults.pids(self.server, condition)}

        def compare() -> None:
            warm = measure_after(seconds / 3)
            final = measure_after(seconds * 2 / 3)
            if final.keys() != warm.keys():
                raise Failure("a client or the worker did not survive a cancel")
            growth = [final[pid] - warm[pid] for pid in warm]
            print("growth of each process in kB:", *growth)
            if max(growth) > TOLERATED_GROWTH_KB:
                raise Failure("memory does not stay flat")

        signal.alarm(int(seconds) + HUNG_AFTER_SECONDS)
        self.under_load(DATABASES[:1], KINDS, compare)
        self.audit(may_skip=True)

    def audit(self, may_skip: bool) -> None:
        if found := re.search(r"(PANIC|TRAP|terminated by signal (?!9:)).*", self.server.log()):
            raise Failure(f"the server crashed by itself: {found[0]}")
        for database in DATABASES:
            with self.server.connect(database) as session:
                for account in self.accounts_in(database):
                    [(position,)] = session.execute("SELECT serialgrain.peek(%s)", [account.name])
                    account.audit(position or 0, may_skip)
                [(rows, last)] = session.execute("SELECT count(*), max(number) FROM invoice")
                if rows != (last or 0):
                    raise Failure(f"{rows} invoices in {database} are numbered up to {last}")


def soak(minutes: float) -> None:
    signal.signal(signal.SIGALRM, report_hang)
    with Server(install(), SETTINGS) as server:
        try:
            run = Soak(server)
            end = time.monotonic() + 60 * minutes * (1 - MEMORY_SHARE)
            while time.monotonic() < end:
                run.episode()
            run.watch_memory(60 * minutes * MEMORY_SHARE)
        except Exception:
            print(server.log()[-4000:])
            raise
        finally:
            signal.alarm(0)
    print(f"{sum(account.acknowledged for account in run.accounts):,} numbers checked through",
          ", ".join(f"{name} {count}" for name, count in run.struck.most_common()))
