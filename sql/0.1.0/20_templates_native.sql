
-- The library's functions for document numbers.

CREATE FUNCTION serialgrain.today() RETURNS date
    AS 'MODULE_PATHNAME', 'serialgrain_today' LANGUAGE C STABLE PARALLEL SAFE;

CREATE FUNCTION serial_next_text(
    template text, scope text DEFAULT '', on_date date DEFAULT serialgrain.today(),
    counter text DEFAULT ''
) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE FUNCTION serialgrain.counter_name(
    template text, scope text DEFAULT '', on_date date DEFAULT serialgrain.today(),
    counter text DEFAULT ''
) RETURNS text
    AS 'MODULE_PATHNAME', 'serialgrain_counter_name' LANGUAGE C IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION serialgrain.format_number(
    template text, n bigint, on_date date DEFAULT serialgrain.today()
) RETURNS text
    AS 'MODULE_PATHNAME', 'serialgrain_format_number' LANGUAGE C IMMUTABLE PARALLEL SAFE;
