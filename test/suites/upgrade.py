"""pg_upgrade from the oldest supported PostgreSQL to the newest."""

from . import Suite, run_pytest

SUITE = Suite(lambda arguments: run_pytest("upgrade", arguments))
