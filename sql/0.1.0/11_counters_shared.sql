
-- The comments, views and grants of counters.

COMMENT ON FUNCTION serialgrain.guard() IS
    'keeps other nodes'' writes out of the store, and notes a TRUNCATE';
COMMENT ON FUNCTION serialgrain.merge_copy() IS
    'lets COPY raise a counter that exists already, so that a restore loses none';
COMMENT ON FUNCTION serial_next(text) IS 'the next number of a counter, which starts at 1';
COMMENT ON FUNCTION serial_next_batch(text, bigint) IS
    'the next n numbers of a counter, taken in one step';
COMMENT ON FUNCTION serialgrain.peek(text) IS 'the last number issued, or null for an unknown name';
COMMENT ON FUNCTION serialgrain.advance(text, bigint) IS
    'makes later numbers exceed last; never lowers, and is not rolled back';
COMMENT ON FUNCTION serialgrain.reset(text, bigint) IS
    'sets a counter''s position, downwards too; is not rolled back';
COMMENT ON FUNCTION serialgrain.forget(text) IS 'deletes a counter; is not rolled back';

COMMENT ON FUNCTION serialgrain.actors() IS 'internal: use the view serialgrain.status';

-- An actor speaks for its row unless an edit has replaced that row.
CREATE VIEW serialgrain.status AS
    SELECT c.name, coalesce(a.last_issued, c.reserved) AS last_issued, c.reserved,
           greatest(a.used_at, c.used_at) AS used_at, a.name IS NOT NULL AS in_memory
    FROM serialgrain.counters AS c
    LEFT JOIN serialgrain.actors() AS a
        ON a.name OPERATOR(pg_catalog.=) c.name
        AND (a.is_current OR a.row_version OPERATOR(pg_catalog.=) c.xmin);
COMMENT ON VIEW serialgrain.status IS 'each counter of this database';

COMMENT ON FUNCTION serialgrain.worker_reports() IS 'internal: use the view serialgrain.workers';

CREATE VIEW serialgrain.workers AS
    SELECT d.datname AS database, w.pid, w.leases, w.settles, w.evictions, w.waits, w.last_error
    FROM serialgrain.worker_reports() AS w
    LEFT JOIN pg_catalog.pg_database AS d ON d.oid OPERATOR(pg_catalog.=) w.datid;
COMMENT ON VIEW serialgrain.workers IS 'each running worker of this server';

-- Privileges. Never TRIGGER, whose holder could run code as whoever writes the store.

REVOKE ALL ON FUNCTION
    serial_next(text), serial_next_batch(text, bigint), serialgrain.peek(text),
    serialgrain.advance(text, bigint), serialgrain.reset(text, bigint), serialgrain.forget(text),
    serialgrain.actors(), serialgrain.worker_reports(),
    serialgrain.guard(), serialgrain.merge_copy()
    FROM PUBLIC;
GRANT EXECUTE ON FUNCTION
    serial_next(text), serial_next_batch(text, bigint), serialgrain.peek(text),
    serialgrain.advance(text, bigint), serialgrain.reset(text, bigint), serialgrain.forget(text),
    serialgrain.actors(), serialgrain.worker_reports(),
    serialgrain.guard(), serialgrain.merge_copy()
    TO pg_database_owner WITH GRANT OPTION;
GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON serialgrain.counters
    TO pg_database_owner WITH GRANT OPTION;
GRANT SELECT ON serialgrain.status, serialgrain.workers TO pg_database_owner WITH GRANT OPTION;

GRANT EXECUTE ON FUNCTION serialgrain.actors(), serialgrain.worker_reports() TO pg_monitor;
GRANT SELECT ON serialgrain.status, serialgrain.workers TO pg_monitor;
