
-- The library's functions and triggers for counters.

SELECT pg_catalog.pg_extension_config_dump('serialgrain.counters', '');

CREATE FUNCTION serialgrain.guard() RETURNS trigger
    AS 'MODULE_PATHNAME', 'serialgrain_guard' LANGUAGE C;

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

CREATE TRIGGER merge_copy BEFORE INSERT ON serialgrain.counters
    FOR EACH ROW EXECUTE FUNCTION serialgrain.merge_copy();
ALTER TABLE serialgrain.counters ENABLE ALWAYS TRIGGER merge_copy;
COMMENT ON TRIGGER merge_copy ON serialgrain.counters IS 'keeps the higher of two bounds';

CREATE FUNCTION serial_next(name text) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE FUNCTION serialgrain.batch_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'serialgrain_batch_support' LANGUAGE C STRICT;
COMMENT ON FUNCTION serialgrain.batch_support(internal) IS
    'tells the planner how many rows serial_next_batch returns';

CREATE FUNCTION serial_next_batch(name text, n bigint) RETURNS SETOF bigint
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE SUPPORT serialgrain.batch_support;

CREATE FUNCTION serialgrain.peek(name text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'serialgrain_peek' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE FUNCTION serialgrain.advance(name text, last bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'serialgrain_advance' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE FUNCTION serialgrain.reset(name text, last bigint DEFAULT 0) RETURNS bigint
    AS 'MODULE_PATHNAME', 'serialgrain_reset' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE FUNCTION serialgrain.forget(name text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'serialgrain_forget' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE FUNCTION serialgrain.actors(
    OUT name text, OUT last_issued bigint, OUT used_at timestamptz,
    OUT row_version xid, OUT is_current boolean) RETURNS SETOF record
    AS 'MODULE_PATHNAME', 'serialgrain_actors' LANGUAGE C VOLATILE PARALLEL RESTRICTED;

CREATE FUNCTION serialgrain.worker_reports(
    OUT datid oid, OUT pid integer, OUT leases bigint, OUT settles bigint,
    OUT evictions bigint, OUT waits bigint, OUT last_error text) RETURNS SETOF record
    AS 'MODULE_PATHNAME', 'serialgrain_worker_reports' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
