"""The soak is a series of short episodes, each with a mix of its own and an audit at its end.

One mix of everything would prove less: a client that flushes the WAL covers for those that should
have, and a rollback or an edit excuses a gap.
"""

import random
import re
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from harness import Connection, Failure, Server, install, install_packages, run, run_concurrently
from harness.system import cache_directory, create_once, digest

from . import documents, faults, prepared, sales
from .clients import (
    BILLING_KINDS, EDITING_KINDS, KINDS, MIGRATING_KINDS, POSTING_KINDS, SCHEMA, SEALING_KINDS,
    SELLING_KINDS, Kind, bare_select, run_client, take_turn,
)
from .ledger import TENANTS, Account, Bills
from .register import Register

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
    "max_prepared_transactions": 50,
}
DATABASES = ("one", "two", "three")
NAMES = 24
CLIENTS = 6
MIXED_COUNTS = (1, 1, 1, 3, 50)  # how many numbers a transaction draws
BILLS_KEPT = 5000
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
        self.bills = {database: Bills() for database in DATABASES}
        self.registers = {database: Register() for database in DATABASES}
        self.accounts = [
            Account(database, f"n{number}", self.bills[database], self.registers[database])
            for database in DATABASES for number in range(NAMES)]
        self.struck: Counter[str] = Counter()
        for database in DATABASES:
            server.create_database(database).sql(SCHEMA)

    def accounts_in(self, database: str) -> list[Account]:
        return [account for account in self.accounts if account.database == database]

    def under_load(
        self, databases: Sequence[str], kinds: Sequence[Kind], counts: Sequence[int],
        action: Callable[[], None],
    ) -> None:
        stop = threading.Event()

        def play(part: int) -> None:
            try:
                if part == CLIENTS:
                    action()
                else:
                    accounts = self.accounts_in(databases[part % len(databases)])
                    run_client(lambda: self.server, accounts, kinds, counts, stop)
            finally:
                stop.set()

        with prepared.resolving_orphans(lambda: self.server):
            run_concurrently(CLIENTS + 1, play)

    def strike(self, fault: faults.Fault, databases: Sequence[str]) -> None:
        time.sleep(random.uniform(0.05, 0.6))
        accounts = [account for account in self.accounts if account.database in databases]
        if successor := fault(self.server, accounts):
            former, self.server = self.server, successor
            check_log(former)
            former.remove()
        self.struck[fault.__name__] += 1

    def episode(self) -> None:
        databases = random.sample(DATABASES, random.randint(1, len(DATABASES)))
        kinds = random.choice([*(random.sample(KINDS, size) for size in (1, 2, 4)),
                               KINDS, BILLING_KINDS, SELLING_KINDS, POSTING_KINDS, SEALING_KINDS])
        # With single numbers, a transaction that a fault interrupts excuses only one gap.
        counts = random.choice([MIXED_COUNTS, (1,)])
        group_commit = random.choice([True, False])
        coming = random.choices(random.sample(faults.FAULTS, 2), k=FAULTS_AN_EPISODE)
        print(*(kind.__name__ for kind in kinds), "in", *databases,
              "against", *(fault.__name__ for fault in coming),
              "with" if group_commit else "without", "group commit")
        self.server.configure({"serialgrain.group_commit": group_commit})

        def strike_all() -> None:
            for fault in coming:
                self.strike(fault, databases)

        signal.alarm(HUNG_AFTER_SECONDS)
        self.under_load(databases, kinds, counts, strike_all)
        self.audit(was_edited=any(kind in EDITING_KINDS for kind in kinds),
                   may_skip=any(fault in faults.SKIPPING_FAULTS for fault in coming))

    def watch_memory(self, seconds: float) -> None:
        """In one database and with cancels alone, so that every process lives throughout."""

        def measure_after(span: float) -> dict[int, int]:
            end = time.monotonic() + span
            while time.monotonic() < end:
                self.strike(faults.cancel, DATABASES[:1])
            condition = f"datname = '{DATABASES[0]}' AND application_name <> 'resolver'"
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
        # Each new table adds to the server's own caches, and an audit sorts a table that grows.
        kinds = [kind for kind in KINDS if kind not in (
            *MIGRATING_KINDS, sales.audit_sales, documents.audit_documents, documents.write_off)]
        self.under_load(DATABASES[:1], kinds, MIXED_COUNTS, compare)
        self.audit(was_edited=True, may_skip=False)

    def audit(self, was_edited: bool, may_skip: bool) -> None:
        check_log(self.server)
        for database in DATABASES:
            with self.server.connect(database) as session:
                for account in self.accounts_in(database):
                    audit_counter(session, account, was_edited, may_skip)
                faults.require_whole_series(session)
                audit_bills(session, self.bills[database])
                sales.check_and_clear(session)
                documents.check_and_clear(session, self.registers[database])


def check_log(server: Server) -> None:
    server.check_log()
    if found := re.search(r"(PANIC|terminated by signal (?!9:)).*", server.log()):
        raise Failure(f"the server crashed by itself: {found[0]}")


def audit_counter(session: Connection, account: Account, was_edited: bool, may_skip: bool) -> None:
    # A skip is recorded no later than the name's next draw.
    take_turn(session, account, bare_select, 1)
    skips = [(after, through) for after, through in session.execute(
        "DELETE FROM serialgrain.skips WHERE name = ANY (%s) RETURNING after, through",
        [account.names])]
    account.require(was_edited or may_skip or not skips, f"nothing explains the skips {skips}")
    account.audit(skips, was_edited)


def audit_bills(session: Connection, bills: Bills) -> None:
    stored = {number: row for number, row in session.execute("SELECT number, id FROM bill")}
    bills.audit(stored)
    # Every audit reads the whole table, so the tenants leave and start again.
    if len(stored) > BILLS_KEPT:
        with session.transaction():
            session.execute("SET LOCAL serialgrain.protect = off; TRUNCATE bill")
            for tenant in TENANTS:
                session.execute("SELECT serialgrain.delete_scope(%s)", [tenant])


def full_disk_library() -> Path:
    source = Path(__file__).with_name("full_disk.cpp")

    def create(directory: Path) -> None:
        directory.mkdir()
        run("g++", "-O2", "-shared", "-fPIC", source, "-o", directory / "full_disk.so")

    install_packages("g++")
    name = f"full-disk-{digest(source.read_text())}"
    return create_once(cache_directory() / name, create) / "full_disk.so"


def soak(minutes: float) -> None:
    signal.signal(signal.SIGALRM, report_hang)
    installation = install(environment={"LD_PRELOAD": str(full_disk_library())})
    with Server(installation, SETTINGS) as server:
        state = Soak(server)
        try:
            end = time.monotonic() + 60 * minutes * (1 - MEMORY_SHARE)
            while time.monotonic() < end:
                state.episode()
            state.watch_memory(60 * minutes * MEMORY_SHARE)
        except Exception:
            print(state.server.log()[-4000:])
            raise
        finally:
            signal.alarm(0)
            state.server.remove()
    print(f"{sum(account.acknowledged for account in state.accounts):,} numbers and",
          f"{sum(bills.acknowledged for bills in state.bills.values()):,} bills checked through",
          ", ".join(f"{name} {count}" for name, count in state.struck.most_common()))
    print(f"{sum(account.explained for account in state.accounts):,} skipped numbers",
          "lay inside serialgrain.skips")
    tally = sum((register.tally for register in state.registers.values()), Counter[str]())
    print(", ".join(f"{count:,} {what}" for what, count in tally.most_common()))
