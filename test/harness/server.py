"""A throwaway PostgreSQL server.

It trusts every client, so it listens only on a socket in a private directory. A test whose client
needs TCP sets listen_addresses to 127.0.0.1.
"""

import atexit
import re
import shutil
import signal
import subprocess
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
from psycopg.sql import SQL, Identifier

from .build import Installation
from .helpers import Notice, notices_of, wait_until
from .system import (
    Failure, child_environment, create_once, digest, free_port, give_to_server_account,
    private_directory, run, server_account,
)

SUPERUSER = "postgres"
SHUTDOWN_SIGNALS = {"smart": signal.SIGTERM, "fast": signal.SIGINT, "immediate": signal.SIGQUIT}
# Signs of a bug that a client may never see, as when a worker fails an assertion at shutdown.
BUG_IN_LOG = re.compile(
    r"^TRAP: |Assertion .* failed\.$|terminated by signal 11"
    r"|WARNING: .*(reference leak|was not closed|still active|in alloc set|past chunk end)")

Connection = psycopg.Connection[tuple[Any, ...]]
Rows = list[tuple[Any, ...]]
Settings = Mapping[str, object]


class Server:
    """Made stopped. As a context manager it is started, and removed at the end."""

    def __init__(
        self,
        installation: Installation,
        settings: Settings | None = None,
        preload: bool = True,
        initdb_args: Sequence[str] = (),
        primary: "Server | None" = None,
    ) -> None:
        self.installation = installation
        self.directory = private_directory()  # holds the socket, the log and the data directory
        self.data_dir = self.directory / "data"
        self.host = str(self.directory)
        self.port = free_port()
        self.settings: dict[str, object] = {
            "listen_addresses": "",
            "shared_preload_libraries": "serialgrain" if preload else "",
            "timezone": "UTC",
            **(settings or {}),
        }
        self.standbys: list[Server] = []
        self._log_file = self.directory / "server.log"
        self._log_checked = 0
        self._postmaster: subprocess.Popen[bytes] | None = None
        self._connections: weakref.WeakSet[Connection] = weakref.WeakSet()
        atexit.register(self.remove)

        if primary:
            primary.run("pg_basebackup", "--pgdata", self.data_dir, "--checkpoint=fast",
                        "--no-sync", "--write-recovery-conf", as_server=True)
        else:
            run("cp", "-a", _template(installation, initdb_args), self.data_dir)
        self._write_settings()

    def __enter__(self) -> "Server":
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.remove()

    # Its life

    def start(self) -> "Server":
        if self.running:
            raise Failure("the server is running already")
        with self._log_file.open("ab") as log:
            # In its own session, so that Ctrl-C at a psql prompt does not reach it.
            self._postmaster = subprocess.Popen(
                [self.installation.program("postgres"), "-D", self.data_dir],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self.directory,
                env=child_environment(self.installation.environment),
                start_new_session=True, **server_account(),
            )
        wait_until(lambda: self._ready() or not self.running, timeout=120)
        if not self.running:
            raise Failure(f"the server did not start:\n{self.log()[-4000:]}")
        return self

    def stop(self, mode: str = "fast", timeout: float = 60) -> None:
        if self._postmaster:
            self._postmaster.send_signal(SHUTDOWN_SIGNALS[mode])
            wait_until(lambda: not self.running, timeout)

    def restart(self, mode: str = "fast") -> None:
        self.stop(mode)
        self.start()

    def crash(self) -> None:
        """Loses shared memory and unwritten WAL, then recovers."""
        self.restart("immediate")

    def remove(self) -> None:
        for standby in self.standbys:
            standby.remove()
        self.stop("immediate")
        self.close_connections()
        shutil.rmtree(self.directory, ignore_errors=True)
        atexit.unregister(self.remove)

    @property
    def running(self) -> bool:
        return self._postmaster is not None and self._postmaster.poll() is None

    @property
    def pid(self) -> int:
        assert self._postmaster
        return self._postmaster.pid

    def _ready(self) -> bool:
        try:
            lines = (self.data_dir / "postmaster.pid").read_text().split()
        except FileNotFoundError:
            return False
        return lines[:1] == [str(self.pid)] and lines[-1] in ("ready", "standby")

    def log(self) -> str:
        return self._log_file.read_text(errors="replace") if self._log_file.exists() else ""

    def check_log(self) -> None:
        """Fails if the log of this server or a standby shows a bug since the last check."""
        for standby in self.standbys:
            standby.check_log()
        news = self.log()[self._log_checked:]
        self._log_checked += len(news)
        for line in news.splitlines():
            if BUG_IN_LOG.search(line):
                raise Failure(f"the server's log shows a bug:\n{news[news.index(line):][:3000]}")

    # Settings

    def configure(self, settings: Settings) -> None:
        """Changes settings; None removes one. On return, new sessions see what a reload can set."""
        self.settings.update(settings)
        self._write_settings()
        if self.running:
            loaded = self.sql("SELECT pg_conf_load_time()")
            self.sql("SELECT pg_reload_conf()")
            wait_until(lambda: self.sql("SELECT pg_conf_load_time()") != loaded)

    def _write_settings(self) -> None:
        settings = {"port": self.port, "unix_socket_directories": self.host, **self.settings}
        with (self.data_dir / "harness.conf").open("w") as file:
            for name, value in settings.items():
                if value is not None:
                    quoted = str(value).replace("'", "''")
                    print(f"{name} = '{quoted}'", file=file)

    # Clients

    def conninfo(self, dbname: str = "postgres", user: str = SUPERUSER) -> str:
        return psycopg.conninfo.make_conninfo(
            host=self.host, port=self.port, dbname=dbname, user=user
        )

    @property
    def client_environment(self) -> dict[str, str]:
        return {"PGHOST": self.host, "PGPORT": str(self.port), "PGUSER": SUPERUSER}

    def connect(
        self, dbname: str = "postgres", user: str = SUPERUSER, autocommit: bool = True,
        **options: Any,
    ) -> Connection:
        connection = psycopg.connect(self.conninfo(dbname, user), autocommit=autocommit, **options)
        self._connections.add(connection)
        return connection

    def close_connections(self, dbname: str | None = None) -> None:
        for connection in list(self._connections):
            if not connection.closed and dbname in (None, connection.info.dbname):
                connection.close()

    def sql(
        self, query: Any, params: Any = None, dbname: str = "postgres", user: str = SUPERUSER
    ) -> Rows:
        """Runs the query in a session of its own. Returns the rows of its last statement."""
        with self.connect(dbname, user) as connection:
            cursor = connection.execute(query, params)
            while cursor.nextset():
                pass
            return cursor.fetchall() if cursor.description else []

    def value(
        self, query: Any, params: Any = None, dbname: str = "postgres", user: str = SUPERUSER
    ) -> Any:
        """The first column of the first row, or None if there is no row."""
        rows = self.sql(query, params, dbname, user)
        return rows[0][0] if rows else None

    def run(
        self, program: str, *arguments: object, as_server: bool = False, **options: Any
    ) -> "subprocess.CompletedProcess[str]":
        """Runs one of PostgreSQL's programs against this server, with the options of `run`."""
        if as_server:
            options = {"cwd": self.directory, **server_account(), **options}
        environment = {**self.client_environment, **options.pop("environment", {})}
        return run(self.installation.program(program), *arguments, environment=environment,
                   **options)

    def create_database(
        self, name: str, extension: bool = True, owner: str | None = None, options: str = ""
    ) -> "Database":
        """The owner, a role that exists already, is also who installs the extension."""
        owner = owner or SUPERUSER
        self.sql(SQL("CREATE DATABASE {} OWNER {} {}").format(
            Identifier(name), Identifier(owner), SQL(options)))
        if extension:
            self.sql("CREATE EXTENSION serialgrain", dbname=name, user=owner)
        return Database(self, name)

    # Replication

    def standby(self, settings: Settings | None = None) -> "Server":
        """A started streaming standby, named standby1, standby2 and so on. It goes with us."""
        own = {"cluster_name": f"standby{len(self.standbys) + 1}",
               "synchronous_standby_names": None}
        standby = Server(self.installation, {**self.settings, **own, **(settings or {})},
                         primary=self)
        self.standbys.append(standby)
        return standby.start()

    def promote(self) -> None:
        if not self.value("SELECT pg_promote()"):
            raise Failure("the standby was not promoted in time")


@dataclass(frozen=True)
class Database:
    server: Server
    name: str

    def connect(self, user: str = SUPERUSER, autocommit: bool = True, **options: Any) -> Connection:
        return self.server.connect(self.name, user, autocommit, **options)

    def sql(self, query: Any, params: Any = None, user: str = SUPERUSER) -> Rows:
        return self.server.sql(query, params, self.name, user)

    def value(self, query: Any, params: Any = None, user: str = SUPERUSER) -> Any:
        return self.server.value(query, params, self.name, user)

    def notices(self, query: Any, params: Any = None, user: str = SUPERUSER) -> list[Notice]:
        """Runs the query in a session of its own, and returns the notices that it got."""
        with self.connect(user) as connection:
            notices = notices_of(connection)
            connection.execute(query, params)
        return notices

    def wait_until_blocked(self, connection: Connection) -> None:
        """Returns once that session waits for a lock."""
        pid = connection.info.backend_pid
        wait_until(lambda: bool(self.value("SELECT pg_blocking_pids(%s)", [pid])))

    def drop(self) -> None:
        self.server.close_connections(self.name)
        self.server.sql(
            SQL("DROP DATABASE IF EXISTS {} WITH (FORCE)").format(Identifier(self.name)))


def _template(installation: Installation, initdb_args: Sequence[str]) -> Path:
    """A data directory to copy, which is several times as fast as initdb."""

    def create(path: Path) -> None:
        path.mkdir(mode=0o700)
        run(installation.program("initdb"), "--pgdata", give_to_server_account(path),
            "--username", SUPERUSER, "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync",
            *initdb_args, cwd=path, **server_account())
        with (path / "postgresql.conf").open("a") as file:
            print("include 'harness.conf'", file=file)

    return create_once(installation.prefix / f"template-{digest(*initdb_args)}", create)
