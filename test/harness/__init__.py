"""Builds the extension and runs throwaway servers for the demo, the tests and the benchmark."""

from .build import Installation, build_program, install
from .helpers import LEVELS, Notice, notices_of, raises_sqlstate, run_concurrently, wait_until
from .manual import code_block_with, code_blocks, example_steps, example_text, page_text
from .server import Connection, Database, Server
from .system import CHECKOUT, Failure, conda_environment, free_port, install_packages, run

__all__ = [
    "CHECKOUT",
    "Connection",
    "Database",
    "Failure",
    "Installation",
    "LEVELS",
    "Notice",
    "Server",
    "build_program",
    "code_block_with",
    "code_blocks",
    "conda_environment",
    "example_steps",
    "example_text",
    "free_port",
    "install",
    "install_packages",
    "notices_of",
    "page_text",
    "raises_sqlstate",
    "run",
    "run_concurrently",
    "wait_until",
]
