CREATE SCHEMA serialgrain;
COMMENT ON SCHEMA serialgrain IS 'the store, administration and monitoring of serialgrain';
GRANT USAGE ON SCHEMA serialgrain TO PUBLIC;

-- The store

-- Spare room keeps updates on their page. Truncation by vacuum would lock the worker out.
CREATE TABLE serialgrain.counters (
    name text COLLATE pg_catalog."C" PRIMARY KEY
        CHECK (pg_catalog.octet_length(name) BETWEEN 1 AND 255),
    reserved bigint NOT NULL CHECK (reserved OPERATOR(pg_catalog.>=) 0::bigint),
    used_at timestamptz NOT NULL DEFAULT pg_catalog.now()
) WITH (fillfactor = 80, vacuum_truncate = false);
SELECT pg_catalog.pg_extension_config_dump('serialgrain.counters', '');
COMMENT ON TABLE serialgrain.counters IS 'the stored bound of each counter';
COMMENT ON COLUMN serialgrain.counters.name IS 'the counter''s name, compared byte for byte';
COMMENT ON COLUMN serialgrain.counters.reserved IS
    'no number above this has been issued; exact while the counter is quiet';
COMMENT ON COLUMN serialgrain.counters.used_at IS 'the last use known when the row was written';

CREATE FUNCTION serialgrain.guard() RETURNS trigger
    AS 'MODULE_PATHNAME', 'serialgrain_guard' LANGUAGE C;
COMMENT ON FUNCTION serialgrain.guard() IS
    'keeps other nodes'' writes out of the store, and notes a TRUNCATE';

CREATE TRIGGER guard_rows BEFORE INSERT OR UPDATE OR DELETE ON serialgrain.counters
    FOR EACH ROW EXECUTE FUNCTION serialgrain.guard();
CREATE TRIGGER guard_truncate BEFORE TRUNCATE ON serialgrain.counters
    FOR EACH STATEMENT EXECUTE FUNCTION serialgrain.guard();
ALTER TABLE serialgrain.counters
    ENABLE ALWAYS TRIGGER guard_rows, ENABLE ALWAYS TRIGGER guard_truncate;
COMMENT ON TRIGGER guard_rows ON serialgrain.counters IS
    'skips replicated writes when serialgrain.node_count is above 1';
COMMENT ON TRIGGER guard_truncate ON serialgrain.counters IS
    'restarts the transaction''s own counters, or refuses when serialgrain.node_count is above 1';

CREATE FUNCTION serialgrain.merge_copy() RETURNS trigger
    AS 'MODULE_PATHNAME', 'serialgrain_merge_copy' LANGUAGE C;
COMMENT ON FUNCTION serialgrain.merge_copy() IS
    'lets COPY raise a counter that exists already, so that a restore loses none';

CREATE TRIGGER merge_copy BEFORE INSERT ON serialgrain.counters
    FOR EACH ROW EXECUTE FUNCTION serialgrain.merge_copy();
ALTER TABLE serialgrain.counters ENABLE ALWAYS TRIGGER merge_copy;
COMMENT ON TRIGGER merge_copy ON serialgrain.counters IS 'keeps the higher of two bounds';

-- Drawing

CREATE FUNCTION serial_next(name text) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION serial_next(text) IS 'the next number of a counter, which starts at 1';

CREATE FUNCTION serialgrain.batch_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'serialgrain_batch_support' LANGUAGE C STRICT;
COMMENT ON FUNCTION serialgrain.batch_support(internal) IS
    'tells the planner how many rows serial_next_batch returns';

CREATE FUNCTION serial_next_batch(name text, n bigint) RETURNS SETOF bigint
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE SUPPORT serialgrain.batch_support;
COMMENT ON FUNCTION serial_next_batch(text, bigint) IS
    'the next n numbers of a counter, taken in one step';

-- Administration

CREATE FUNCTION serialgrain.peek(name text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'serialgrain_peek' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION serialgrain.peek(text) IS 'the last number issued, or null for an unknown name';

CREATE FUNCTION serialgrain.advance(name text, last bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'serialgrain_advance' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION serialgrain.advance(text, bigint) IS
    'makes later numbers exceed last; never lowers, and is not rolled back';

CREATE FUNCTION serialgrain.reset(name text, last bigint DEFAULT 0) RETURNS bigint
    AS 'MODULE_PATHNAME', 'serialgrain_reset' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION serialgrain.reset(text, bigint) IS
    'sets a counter''s position, downwards too; is not rolled back';

CREATE FUNCTION serialgrain.forget(name text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'serialgrain_forget' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION serialgrain.forget(text) IS 'deletes a counter; is not rolled back';

-- Monitoring

CREATE FUNCTION serialgrain.actors(
    OUT name text, OUT last_issued bigint, OUT used_at timestamptz,
    OUT row_version xid, OUT is_current boolean) RETURNS SETOF record
    AS 'MODULE_PATHNAME', 'serialgrain_actors' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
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

CREATE FUNCTION serialgrain.worker_reports(
    OUT datid oid, OUT pid integer, OUT leases bigint, OUT settles bigint,
    OUT evictions bigint, OUT waits bigint, OUT last_error text) RETURNS SETOF record
    AS 'MODULE_PATHNAME', 'serialgrain_worker_reports' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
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
