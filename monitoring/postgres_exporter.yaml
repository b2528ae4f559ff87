# Metrics of serialgrain for prometheus-postgres-exporter. Pass this file as --extend.query-path, and
# connect as a member of pg_monitor to a database that has the extension.
#
# The counts are those of the whole server. Reading them waits for no table, so they still arrive
# while a lock on serialgrain.counters makes draws time out.

serialgrain:
  query: SELECT leases AS leases_total, settles AS settles_total, evictions AS evictions_total,
                waits AS waits_total, timeouts AS timeouts_total, errors AS errors_total
         FROM serialgrain.stats
  master: true
  metrics:
    - leases_total:
        usage: COUNTER
        description: Blocks of numbers that workers have reserved.
    - settles_total:
        usage: COUNTER
        description: Exact positions that workers have stored for idle counters.
    - evictions_total:
        usage: COUNTER
        description: Counters that left memory to make room for others.
    - waits_total:
        usage: COUNTER
        description: Calls that waited for a worker.
    - timeouts_total:
        usage: COUNTER
        description: Calls that gave up waiting, with SQLSTATE 55P03.
    - errors_total:
        usage: COUNTER
        description: Failed attempts of workers to write.
