-- The library's functions for gapless numbers.

CREATE OR REPLACE FUNCTION serial_gapless_next(
    name text, minvalue bigint DEFAULT 1, maxvalue bigint DEFAULT 9223372036854775807
) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE OR REPLACE FUNCTION serial_gapless_batch(
    name text, n bigint, minvalue bigint DEFAULT 1, maxvalue bigint DEFAULT 9223372036854775807
) RETURNS SETOF bigint
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE
    SUPPORT serialgrain_internal.batch_support;

CREATE OR REPLACE FUNCTION serial_gapless_text(
    template text, scope text DEFAULT '', on_date date DEFAULT serialgrain.today(),
    counter text DEFAULT ''
) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE OR REPLACE FUNCTION serial_gapless_now() RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE OR REPLACE FUNCTION serialgrain.gapless_advance(name text, last bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'serialgrain_gapless_advance' LANGUAGE C VOLATILE PARALLEL UNSAFE;

-- Writes this transaction's draws into serialgrain.gapless_counters now.
CREATE OR REPLACE FUNCTION serialgrain_internal.save_gapless_counters() RETURNS void
    AS 'MODULE_PATHNAME', 'serialgrain_save_gapless_counters' LANGUAGE C VOLATILE PARALLEL UNSAFE;

-- The counters that this transaction has drawn from since it last wrote them.
CREATE OR REPLACE FUNCTION serialgrain_internal.unsaved_gapless_counters()
    RETURNS TABLE (name text, first bigint, last bigint, last_date date, rebuilt_at timestamptz,
                   last_seal text)
    AS 'MODULE_PATHNAME', 'serialgrain_unsaved_gapless_counters'
    LANGUAGE C STABLE PARALLEL RESTRICTED ROWS 1;

CREATE OR REPLACE FUNCTION serialgrain_internal.is_own_transaction(id xid) RETURNS boolean
    AS 'MODULE_PATHNAME', 'serialgrain_is_own_transaction'
    LANGUAGE C STABLE STRICT PARALLEL SAFE;

-- Each counter once, as this transaction has left it. A draw writes the latest version of its row
-- whatever the snapshot, so an older snapshot shows both that and the version that it began with.
CREATE OR REPLACE VIEW serialgrain_internal.gapless_positions AS
    SELECT DISTINCT ON (name) name, first, last, last_date, rebuilt_at,
           recency OPERATOR(pg_catalog.>) 0 AS is_own_draw, last_seal
    FROM (SELECT name, first, last, last_date, rebuilt_at, last_seal,
                 CASE WHEN serialgrain_internal.is_own_transaction(xmin) THEN 1 ELSE 0 END AS recency
          FROM serialgrain.gapless_counters
          UNION ALL
          SELECT name COLLATE pg_catalog."C", first, last, last_date, rebuilt_at, last_seal, 2
          FROM serialgrain_internal.unsaved_gapless_counters()) AS versions
    ORDER BY name, recency DESC;

-- The numbers from `low` to `high` that lie strictly between the two of some pair of `neighbours`.
-- A null neighbour is no bound.
CREATE OR REPLACE FUNCTION serialgrain_internal.missing_numbers(
    neighbours bigint[], low bigint, high bigint
) RETURNS int8multirange
    AS 'MODULE_PATHNAME', 'serialgrain_missing_numbers' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

CREATE OR REPLACE FUNCTION serial_gapless() RETURNS trigger
    AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE OR REPLACE FUNCTION serialgrain.keep_number() RETURNS trigger
    AS 'MODULE_PATHNAME', 'serialgrain_keep_number' LANGUAGE C;

CREATE OR REPLACE FUNCTION serialgrain.protect() RETURNS trigger
    AS 'MODULE_PATHNAME', 'serialgrain_protect' LANGUAGE C;

CREATE OR REPLACE FUNCTION serialgrain.protect_lines() RETURNS trigger
    AS 'MODULE_PATHNAME', 'serialgrain_protect_lines' LANGUAGE C;
