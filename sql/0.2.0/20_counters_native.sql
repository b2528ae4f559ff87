
-- Ranges

CREATE FUNCTION serial_next_between(
    name text, minvalue bigint, maxvalue bigint DEFAULT 9223372036854775807,
    cycle boolean DEFAULT false) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;

-- Statistics

CREATE FUNCTION serialgrain.totals(
    OUT leases bigint, OUT settles bigint, OUT evictions bigint,
    OUT waits bigint, OUT timeouts bigint, OUT errors bigint) RETURNS SETOF record
    AS 'MODULE_PATHNAME', 'serialgrain_totals' LANGUAGE C VOLATILE PARALLEL RESTRICTED ROWS 1;
