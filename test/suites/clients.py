"""The examples of docs/clients.md, with their real frameworks."""

from . import Suite, run_pytest

SUITE = Suite(
    lambda arguments: run_pytest("clients", arguments),
    packages=["pgbouncer", "ruby-activerecord", "ruby-pg", "libpostgresql-jdbc-java",
              "default-jdk-headless"],
)
