"""Runs workloads in alternating rounds, and checks that no number was issued twice."""

import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import (
    Database, Failure, Server, build_program, install_packages, run, run_concurrently, wait_until,
)

from .workloads import FLOOR, OURS, REDIS, Contender, Workload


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
            databases = {
                label: stack.enter_context(self.database(f"bench_{index}", contender))
                for index, (label, contender) in enumerate(workload.contenders.items())
            }
            self.server.sql("CHECKPOINT")
            for number in range(min(self.rounds, workload.max_rounds or self.rounds)):
                for label in reversed(labels) if number % 2 else labels:
                    result.rounds[label].append(self.sample(workload, label, databases[label]))
                rates = (f"{label} {result.rates(label)[-1]:,.0f}/s" for label in labels)
                print(f"  round {number + 1}: {'; '.join(rates)}", file=sys.stderr)
            for label in labels:
                if label != FLOOR:
                    _check_witness(workload, label, databases[label])
        return result

    @contextmanager
    def database(self, name: str, contender: Contender) -> Iterator[Database]:
        database = self.server.create_database(name)
        database.sql(Path(__file__).with_name("schema.sql").read_text())
        if contender.setup:
            database.sql(contender.setup)
            database.sql("VACUUM ANALYZE")
        yield database
        database.drop()

    def sample(self, workload: Workload, label: str, database: Database) -> Sample:
        database.sql("TRUNCATE issued")
        if label == OURS:
            # Starting the worker is not part of any workload.
            database.sql("SELECT serial_next('warm-up ' || gen_random_uuid())")
        output = json.loads(run(
            self._load, self.server.conninfo(database.name), self._redis_socket, workload.clients,
            0 if workload.single_pass else self.seconds, workload.names,
            *workload.contenders[label].steps,
        ).stdout)
        faults = output["repeats"] + database.value(
            "SELECT count(*) - count(DISTINCT concat(name, ' ', number))"
            " FILTER (WHERE number IS NOT NULL) FROM issued"
        )
        if faults and label != FLOOR:
            raise Failure(f"{label} repeated or left out {faults} numbers in {workload.name}")
        return Sample(output["rate"] * workload.numbers_a_pass, output["p99"])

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


def _check_witness(workload: Workload, label: str, database: Database) -> None:
    if witness := workload.contenders[label].witness:
        results = run_concurrently(workload.clients, lambda _: database.sql(witness))
        numbers = [row for rows in results for row in rows]
        if len(set(numbers)) != len(numbers):
            raise Failure(f"{label} repeated numbers in {workload.name}")
