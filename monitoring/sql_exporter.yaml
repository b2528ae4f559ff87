# Metrics of serialgrain for Prometheus, through https://github.com/justwatchcom/sql_exporter, which
# Debian packages as prometheus-sql-exporter. Pass this file as -config.file, or add its job to yours.
#
# The counts are those of the whole server, and only rise until it restarts. The exporter labels them
# gauges, but rate() works on them. Reading them waits for no table, so they still arrive while a
# lock on serialgrain.counters makes draws time out.

jobs:
  - name: serialgrain
    interval: 15s
    connections:
      # A member of pg_monitor, and any one database that has the extension.
      - postgres://prometheus@localhost/shop
    queries:
      # Gives sql_serialgrain{col="timeouts"} and so on.
      - name: serialgrain
        help: The columns of the view serialgrain.stats.
        values: [leases, settles, evictions, waits, timeouts, errors]
        query: SELECT * FROM serialgrain.stats
