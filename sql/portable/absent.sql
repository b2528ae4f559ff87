-- There are no other nodes, actors or workers, and every draw is saved at once. The shared SQL
-- names these functions.

CREATE OR REPLACE FUNCTION serialgrain_internal.guard() RETURNS trigger
    LANGUAGE plpgsql AS 'BEGIN END';

CREATE OR REPLACE FUNCTION serialgrain_internal.save_gapless_counters() RETURNS void
    LANGUAGE plpgsql AS 'BEGIN END';

CREATE OR REPLACE FUNCTION serialgrain.actors(
    OUT name text, OUT last_issued bigint, OUT used_at timestamptz,
    OUT row_version xid, OUT is_current boolean) RETURNS SETOF record
    LANGUAGE plpgsql AS 'BEGIN END';

CREATE OR REPLACE FUNCTION serialgrain.worker_reports(
    OUT datid oid, OUT pid integer, OUT leases bigint, OUT settles bigint,
    OUT evictions bigint, OUT waits bigint, OUT last_error text) RETURNS SETOF record
    LANGUAGE plpgsql AS 'BEGIN END';

CREATE OR REPLACE FUNCTION serialgrain.totals(
    OUT leases bigint, OUT settles bigint, OUT evictions bigint,
    OUT waits bigint, OUT timeouts bigint, OUT errors bigint) RETURNS SETOF record
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS 'SELECT 0, 0, 0, 0, 0, 0';
