"""pg_regress: sql/*.sql against expected/*.out."""

from harness import install

from . import Suite, run_installcheck

SUITE = Suite(lambda tests: run_installcheck(install(), "REGRESS", tests), when="always", order=2)
