"""Interleaved sessions, from test/isolation/specs."""

from harness import install

from . import Suite, run_installcheck

SUITE = Suite(lambda tests: run_installcheck(install(), "ISOLATION", tests), when="always", order=3)
