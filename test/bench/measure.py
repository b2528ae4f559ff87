"""Runs workloads in alternating rounds, and checks that no number was issued twice."""

import json
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from harness import (
    CHECKOUT, Database, Failure, Server, build_program, install_packages, run, run_concurrently,
    wait_until,
)

from .workload import FLOOR, OURS, REDIS, Contender, Workload


@dataclass(frozen=True)
class Sample:
    rate: float  # numbers a second
    p99: float  # seconds a pass


@dataclass(frozen=True)
class Result:
    workload: Workload
    rounds: dict[str, list[Sample]]

    def rates(self, label: str) -> list[float]:
        return [sample.rate for sample in self.rounds[label]]

    def rate(self, label: str) -> float:
        return statistics.median(self.rates(label))

    def p99(self, label: str) -> float:
        return statistics.median(sample.p99 for sample in self.rounds[label])

    def advantage(self, peer: str, latency: bool = False) -> float:
        """Above 1 where we win. Taken round by round, which cancels the machine's slow drifts."""
        return statistics.median(
            theirs.p99 / ours.p99 if latency else ours.rate / theirs.rate
            for ours, theirs in zip(self.rounds[OURS], self.rounds[peer])
        )


class Bench:
    def __init__(self, server: Server, rounds: int, seconds: float) -> None:
        self.server = server
        self.rounds = rounds
        self.seconds = seconds
        self._load = build_program("load")
        self._redis_socket = server.directory / "redis.socket"

    def measure(self, workload: Workload) -> Result:
        print(workload.title, file=sys.stderr)
        labels = list(workload.contenders)
        result = Result(workload, {label: [] for label in labels})
        with ExitStack() as stack:
            if REDIS in labels:
                stack.enter_context(self._redis())
            if workload.slow_disk:
                stack.enter_context(self._slow_disk())
            databases = {
                label: stack.enter_context(self.database(f"bench_{index}", contender))
                for index, (label, contender) in enumerate(workload.contenders.items())
            }
            self.server.sql("CHECKPOINT")
            rounds = min(self.rounds, workload.max_rounds or self.rounds) * workload.slices
            for number in range(rounds):
                for label in reversed(labels) if number % 2 else labels:
                    result.rounds[label].append(self.sample(workload, label, databases[label]))
                rates = (f"{label} {result.rates(label)[-1]:,.0f}/s" for label in labels)
                print(f"  round {number + 1}: {'; '.join(rates)}", file=sys.stderr)
            for label in labels:
                if label != FLOOR:
                    _check_numbers(workload, label, databases[label])
        return result

    @contextmanager
    def database(self, name: str, contender: Contender) -> Iterator[Database]:
        database = self.server.create_database(name, extension=not contender.is_portable)
        if contender.is_portable:
            database.sql(run(CHECKOUT / "scripts/join-portable-sql", "public").stdout)
        for setting, value in contender.settings.items():
            database.sql(f"ALTER DATABASE {name} SET {setting} = '{value}'")
        database.sql(Path(__file__).with_name("schema.sql").read_text())
        if contender.setup:
            database.sql(contender.setup)
            database.sql("VACUUM ANALYZE")
        with database.connect() as bystander:
            if contender.under_old_snapshot:
                bystander.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
                database.sql(contender.under_old_snapshot)
            yield database
        database.drop()

    def sample(self, workload: Workload, label: str, database: Database) -> Sample:
        contender = workload.contenders[label]
        database.sql("SET serialgrain.protect = off; TRUNCATE issued")
        if label == OURS:
            # Starting the worker is not part of any workload.
            database.sql("SELECT serial_next('warm-up ' || gen_random_uuid())")
        output = json.loads(run(
            self._load, self.server.conninfo(database.name), self._redis_socket, workload.clients,
            workload.warm_up,
            0 if workload.single_pass else self.seconds * workload.stretch / workload.slices,
            workload.names, *contender.steps,
        ).stdout)
        faults = output["repeats"] + database.value(
            "SELECT count(*) - count(DISTINCT concat(name, ' ', number))"
            " FILTER (WHERE number IS NOT NULL) FROM issued"
        )
        if faults and label != FLOOR:
            raise Failure(f"{label} repeated or left out {faults} numbers in {workload.name}")
        return Sample(output["rate"] * contender.numbers_a_pass, output["p99"])

    @contextmanager
    def _slow_disk(self) -> Iterator[None]:
        # Copied to where the server's account can read it.
        library = str(shutil.copy(build_program("slow_disk"), self.server.directory))
        usual = self.server.installation
        self.server.installation = replace(
            usual, environment={**usual.environment, "LD_PRELOAD": library})
        self.server.restart()
        if library not in self.server.value("SELECT pg_read_file('/proc/self/maps')"):
            raise Failure(f"the server did not load {library}")
        if self.server.value("SHOW wal_sync_method") != "fdatasync":
            raise Failure("the slow disk needs wal_sync_method = fdatasync")
        yield
        self.server.installation = usual
        self.server.restart()

    @contextmanager
    def _redis(self) -> Iterator[None]:
        """Redis at its fastest: on a socket like PostgreSQL's, and with nothing saved."""
        install_packages("redis-server")
        command = ["redis-server", "--port", "0", "--unixsocket", str(self._redis_socket),
                   "--save", ""]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as redis:
            try:
                wait_until(self._redis_socket.exists)
                yield
            finally:
                redis.terminate()


def _check_numbers(workload: Workload, label: str, database: Database) -> None:
    contender = workload.contenders[label]
    if contender.check and not database.value(contender.check):
        raise Failure(f"after {workload.name}, this is false for {label}: {contender.check}")
    if contender.witness:
        results = run_concurrently(workload.clients, lambda _: database.sql(contender.witness))
        numbers = [row for rows in results for row in rows]
        if len(set(numbers)) != len(numbers):
            raise Failure(f"{label} repeated numbers in {workload.name}")
