
-- Gapless numbers at once

CREATE FUNCTION serial_gapless_next(
    name text, minvalue bigint DEFAULT 1, maxvalue bigint DEFAULT 9223372036854775807
) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE FUNCTION serial_gapless_batch(
    name text, n bigint, minvalue bigint DEFAULT 1, maxvalue bigint DEFAULT 9223372036854775807
) RETURNS SETOF bigint
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE SUPPORT serialgrain.batch_support;

CREATE FUNCTION serial_gapless_text(
    template text, scope text DEFAULT '', on_date date DEFAULT serialgrain.today(),
    counter text DEFAULT ''
) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE FUNCTION serialgrain.gapless_advance(name text, last bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'serialgrain_gapless_advance' LANGUAGE C VOLATILE PARALLEL UNSAFE;

-- What add_gapless, catch_up and audit are built from

CREATE FUNCTION serialgrain.keep_number() RETURNS trigger
    AS 'MODULE_PATHNAME', 'serialgrain_keep_number' LANGUAGE C;

CREATE FUNCTION serialgrain.protect() RETURNS trigger
    AS 'MODULE_PATHNAME', 'serialgrain_protect' LANGUAGE C;

CREATE FUNCTION serialgrain.gapless_declaration(
    trigger oid,
    OUT number_column name, OUT template text, OUT template_column name, OUT scope_columns name[],
    OUT date_column name, OUT time_zone text, OUT counter text, OUT series text,
    OUT in_date_order boolean)
    AS 'MODULE_PATHNAME', 'serialgrain_gapless_declaration' LANGUAGE C STABLE PARALLEL RESTRICTED;

CREATE FUNCTION serialgrain.gapless_raise(name text, first bigint, last bigint, last_date date)
    RETURNS boolean
    AS 'MODULE_PATHNAME', 'serialgrain_gapless_raise' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE FUNCTION serialgrain.save_gapless_counters() RETURNS void
    AS 'MODULE_PATHNAME', 'serialgrain_save_gapless_counters' LANGUAGE C VOLATILE PARALLEL UNSAFE;
