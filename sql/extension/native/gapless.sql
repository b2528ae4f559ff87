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

CREATE OR REPLACE FUNCTION serialgrain.gapless_raise(
    name text, first bigint, last bigint, last_date date) RETURNS boolean
    AS 'MODULE_PATHNAME', 'serialgrain_gapless_raise' LANGUAGE C VOLATILE PARALLEL UNSAFE;

-- Writes this transaction's draws into serialgrain.gapless_counters now.
CREATE OR REPLACE FUNCTION serialgrain_internal.save_gapless_counters() RETURNS void
    AS 'MODULE_PATHNAME', 'serialgrain_save_gapless_counters' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE OR REPLACE FUNCTION serial_gapless() RETURNS trigger
    AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE OR REPLACE FUNCTION serialgrain.keep_number() RETURNS trigger
    AS 'MODULE_PATHNAME', 'serialgrain_keep_number' LANGUAGE C;

CREATE OR REPLACE FUNCTION serialgrain.protect() RETURNS trigger
    AS 'MODULE_PATHNAME', 'serialgrain_protect' LANGUAGE C;
