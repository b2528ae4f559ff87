-- The library's functions for ordinary counters.

CREATE OR REPLACE FUNCTION serial_next(name text) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;

-- Tells the planner how many rows a batch has.
CREATE OR REPLACE FUNCTION serialgrain_internal.batch_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'serialgrain_batch_support' LANGUAGE C STRICT;

CREATE OR REPLACE FUNCTION serial_next_batch(name text, n bigint) RETURNS SETOF bigint
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE
    SUPPORT serialgrain_internal.batch_support;

CREATE OR REPLACE FUNCTION serial_next_between(
    name text, minvalue bigint, maxvalue bigint DEFAULT 9223372036854775807,
    cycle boolean DEFAULT false) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE OR REPLACE FUNCTION serialgrain.peek(name text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'serialgrain_peek' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE OR REPLACE FUNCTION serialgrain.advance(name text, last bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'serialgrain_advance' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE OR REPLACE FUNCTION serialgrain.reset(name text, last bigint DEFAULT 0) RETURNS bigint
    AS 'MODULE_PATHNAME', 'serialgrain_reset' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE OR REPLACE FUNCTION serialgrain.forget(name text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'serialgrain_forget' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE OR REPLACE FUNCTION serialgrain.rename(old text, new text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'serialgrain_rename' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE OR REPLACE FUNCTION serialgrain.rename_scope(
    old text, new text, relation regclass DEFAULT NULL) RETURNS bigint
    AS 'MODULE_PATHNAME', 'serialgrain_rename_scope' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE OR REPLACE FUNCTION serialgrain.delete_scope(scope text, relation regclass DEFAULT NULL)
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'serialgrain_delete_scope' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE OR REPLACE FUNCTION serialgrain.actors(
    OUT name text, OUT last_issued bigint, OUT used_at timestamptz,
    OUT row_version xid, OUT is_current boolean) RETURNS SETOF record
    AS 'MODULE_PATHNAME', 'serialgrain_actors' LANGUAGE C VOLATILE PARALLEL RESTRICTED;

CREATE OR REPLACE FUNCTION serialgrain.worker_reports(
    OUT datid oid, OUT pid integer, OUT leases bigint, OUT settles bigint,
    OUT evictions bigint, OUT waits bigint, OUT last_error text) RETURNS SETOF record
    AS 'MODULE_PATHNAME', 'serialgrain_worker_reports' LANGUAGE C VOLATILE PARALLEL RESTRICTED;

CREATE OR REPLACE FUNCTION serialgrain.totals(
    OUT leases bigint, OUT settles bigint, OUT evictions bigint,
    OUT waits bigint, OUT timeouts bigint, OUT errors bigint) RETURNS SETOF record
    AS 'MODULE_PATHNAME', 'serialgrain_totals' LANGUAGE C VOLATILE PARALLEL RESTRICTED ROWS 1;

-- A trigger that keeps other nodes' writes out of our tables, and notes a TRUNCATE.
CREATE OR REPLACE FUNCTION serialgrain_internal.guard() RETURNS trigger
    AS 'MODULE_PATHNAME', 'serialgrain_guard' LANGUAGE C;

-- A trigger that lets COPY raise a counter that exists already, so that a restore loses none.
CREATE OR REPLACE FUNCTION serialgrain_internal.merge_copy() RETURNS trigger
    AS 'MODULE_PATHNAME', 'serialgrain_merge_copy' LANGUAGE C;
