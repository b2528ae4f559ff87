"""pytest on real servers: concurrency, crashes, backups and standbys."""

from . import Suite, run_pytest

SUITE = Suite(lambda arguments: run_pytest("cluster", arguments), when="always", order=4)
