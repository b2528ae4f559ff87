"""Builds the extension and runs throwaway servers for the demo, the tests and the benchmark."""

from .build import Installation, build_program, install
from .helpers import raises_sqlstate, run_concurrently, wait_until
from .server import Connection, Database, Server
from .system import CHECKOUT, Failure, conda_environment, free_port, install_packages, run

__all__ = [
    "CHECKOUT",
    "Connection",
    "Database",
    "Failure",
    "Installation",
    "Server",
    "build_program",
    "conda_environment",
    "free_port",
    "install",
    "install_packages",
    "raises_sqlstate",
    "run",
    "run_concurrently",
    "wait_until",
]
