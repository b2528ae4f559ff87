"""A throwaway Patroni cluster and its etcd, on 127.0.0.1 and private sockets."""

import base64
import json
import os
import secrets
import shutil
import signal
import subprocess
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import psycopg

from harness import Connection, Installation, free_port, wait_until
from harness.server import SUPERUSER
from harness.system import private_directory, server_account

LOOPBACK = "127.0.0.1"
# A dead leader is noticed after `ttl` seconds.
TIMING = {"ttl": 12, "loop_wait": 1, "retry_timeout": 5}


def spawn(directory: Path, name: str, *command: object) -> "subprocess.Popen[bytes]":
    """With a bare environment: PATRONI_* and ETCD_* could point it at the user's own cluster."""
    with (directory / f"{name}.log").open("ab") as log:
        return subprocess.Popen(
            [str(word) for word in command], stdin=subprocess.DEVNULL, stdout=log, stderr=log,
            env={"PATH": os.environ["PATH"], "HOME": str(directory)}, cwd=directory,
            start_new_session=True, **server_account())


def request(url: str, body: object = None, password: str = "") -> bytes | None:
    """The answer, or None if nothing listens yet or the status is an error."""
    login = base64.b64encode(f"{SUPERUSER}:{password}".encode()).decode()
    message = urllib.request.Request(url, json.dumps(body).encode() if body else None,
                                     {"Authorization": f"Basic {login}"} if password else {})
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), without_proxy.open(message, timeout=60) as answer:
        return bytes(answer.read())
    return None


class Member:
    """One Patroni and the server that it runs."""

    def __init__(self, cluster: "Cluster", name: str) -> None:
        self.cluster, self.name = cluster, name
        self.port = free_port()
        self.api = f"{LOOPBACK}:{free_port()}"
        self.data_dir = cluster.directory / name
        self.start()

    def start(self) -> None:
        file = self.cluster.directory / f"{self.name}.yml"
        file.write_text(json.dumps(self._configuration()))
        self._patroni = spawn(self.cluster.directory, self.name, "patroni", file)

    def log(self) -> str:
        return (self.cluster.directory / f"{self.name}.log").read_text(errors="replace")

    def _configuration(self) -> dict[str, Any]:
        cluster = self.cluster
        login = {"username": SUPERUSER, "password": cluster.password}
        address = f"{LOOPBACK}:{self.port}"
        return {
            "scope": "shop",
            "name": self.name,
            "etcd3": {"hosts": cluster.etcd},
            "restapi": {"listen": self.api, "connect_address": self.api, "authentication": login},
            "watchdog": {"mode": "off"},
            "bootstrap": {
                "dcs": {**TIMING, **cluster.dynamic_configuration},
                "initdb": ["no-sync", {"encoding": "UTF8"}, {"locale": "C"}],
            },
            "postgresql": {
                "listen": address,
                "connect_address": address,
                "use_unix_socket": True,
                "data_dir": str(self.data_dir),
                "bin_dir": str(cluster.installation.program("postgres").parent),
                "pgpass": f"{self.data_dir}.pgpass",
                "authentication": {"superuser": login, "replication": login},
                "basebackup": ["no-sync", {"checkpoint": "fast"}],
                "parameters": {"unix_socket_directories": str(cluster.directory), "fsync": "off"},
                "pg_hba": ["local all all trust", "local replication all trust",
                           f"host all,replication all {LOOPBACK}/32 scram-sha-256"],
            },
        }

    def has_role(self, role: str) -> bool:
        """`role` is one of Patroni's health checks: primary, synchronous, replica."""
        return request(f"http://{self.api}/{role}") is not None

    def kill(self) -> None:
        """Patroni first, so that it neither gives up its lock nor restarts the server."""
        if self._patroni.returncode is not None:
            return
        os.killpg(self._patroni.pid, signal.SIGKILL)
        self._patroni.wait()
        pid_file = self.data_dir / "postmaster.pid"
        with suppress(FileNotFoundError, ProcessLookupError):
            os.kill(abs(int(pid_file.read_text().split()[0])), signal.SIGQUIT)
            wait_until(lambda: not pid_file.exists())


class Cluster(ExitStack):
    """As a context manager it is removed at the end."""

    def __init__(self, installation: Installation, dynamic_configuration: dict[str, Any]) -> None:
        super().__init__()
        self.installation, self.dynamic_configuration = installation, dynamic_configuration
        self.password = secrets.token_hex()  # any local user can reach a TCP port
        self.etcd = f"{LOOPBACK}:{free_port()}"
        self.members: list[Member] = []
        self.directory = private_directory()
        self.callback(shutil.rmtree, self.directory)

    def start(self, size: int) -> None:
        self._start_etcd()
        for number in range(size):
            member = Member(self, f"member{number}")
            self.callback(member.kill)
            self.members.append(member)
            self.await_role("primary")
        wait_until(lambda: sum(each.has_role("replica") for each in self.members) == size - 1, 90)
        self.await_role("synchronous")

    def _start_etcd(self) -> None:
        clients, peers = f"http://{self.etcd}", f"http://{LOOPBACK}:{free_port()}"
        etcd = spawn(
            self.directory, "etcd", "etcd", "--data-dir=etcd", "--unsafe-no-fsync",
            f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}")
        self.callback(etcd.wait)
        self.callback(etcd.kill)
        wait_until(lambda: request(f"{clients}/health"))

    def await_role(self, role: str) -> Member:
        return wait_until(lambda: [each for each in self.members if each.has_role(role)], 90)[0]

    def switch_over(self) -> None:
        leader, successor = self.await_role("primary"), self.await_role("synchronous")
        names = {"leader": leader.name, "candidate": successor.name}
        assert request(f"http://{leader.api}/switchover", names, self.password)
        wait_until(lambda: successor.has_role("primary"), 90)

    @property
    def conninfo(self) -> str:
        """Finds whichever member leads, as an application's would."""
        return psycopg.conninfo.make_conninfo(
            host=",".join(str(self.directory) for _ in self.members),
            port=",".join(str(member.port) for member in self.members),
            user=SUPERUSER, dbname="postgres", target_session_attrs="primary")

    def connect(self) -> Connection:
        return self.enter_context(psycopg.connect(self.conninfo, autocommit=True))

    def logs(self) -> str:
        return "\n".join(f"{file.name}:\n{file.read_text(errors='replace')[-4000:]}"
                         for file in sorted(self.directory.glob("*.log")))
