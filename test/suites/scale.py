"""Several servers: failover with Patroni, shards with PL/Proxy, and several writers."""

from . import Suite, run_pytest, side_by_side

SUITE = Suite(
    lambda arguments: run_pytest("scale", arguments or side_by_side("file")),
    packages=["patroni", "etcd-server", "python3-etcd", "python3-yaml"],
)
