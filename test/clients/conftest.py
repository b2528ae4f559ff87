"""Fixtures that give each test a server, an empty database and a copy of an example."""

import shutil
import subprocess

import pytest

from example import OWNER, Example
from harness import free_port, wait_until
from harness.system import server_account


@pytest.fixture
def empty_db(start_server):
    server = start_server()
    server.sql(f"CREATE ROLE {OWNER} LOGIN CREATEDB")
    return server.create_database("shop", extension=False, owner=OWNER)


@pytest.fixture
def example(name, empty_db, tmp_path):
    """The example that the test's parameter `name` names."""
    return Example(name, tmp_path / name, empty_db)


@pytest.fixture
def pgbouncer(example):
    """Sends the example through PgBouncer in transaction mode, with two server connections."""
    server = example.db.server
    port = free_port()
    users = server.directory / "users.txt"
    users.write_text(f'"{OWNER}" ""\n')
    settings = server.directory / "pgbouncer.ini"
    settings.write_text(f"""
[databases]
* = host={server.host} port={server.port}
[pgbouncer]
unix_socket_dir = {server.host}
listen_port = {port}
auth_type = trust
auth_file = {users}
pool_mode = transaction
default_pool_size = 2
""")
    program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
    with subprocess.Popen([program, settings], **server_account()) as process:
        try:
            wait_until((server.directory / f".s.PGSQL.{port}").exists)
            example.environment["PGPORT"] = str(port)
            yield
        finally:
            process.terminate()
