"""Several servers: failover with Patroni, shards with PL/Proxy, and several writers."""

from . import Suite, run_pytest

SUITE = Suite(
    lambda arguments: run_pytest("scale", arguments),
    packages=["patroni", "etcd-server", "python3-etcd", "python3-yaml"],
)
