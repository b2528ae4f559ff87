
-- Document numbers

CREATE FUNCTION serialgrain.today() RETURNS date
    AS 'MODULE_PATHNAME', 'serialgrain_today' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION serialgrain.today() IS 'the transaction''s date in serialgrain.time_zone';

CREATE FUNCTION serial_next_text(
    template text, scope text DEFAULT '', on_date date DEFAULT serialgrain.today(),
    counter text DEFAULT ''
) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION serial_next_text(text, text, date, text) IS
    'the next document number of a template such as INV-{YYYY}-{#####}';
REVOKE ALL ON FUNCTION serial_next_text(text, text, date, text) FROM PUBLIC;
GRANT EXECUTE ON FUNCTION serial_next_text(text, text, date, text)
    TO pg_database_owner WITH GRANT OPTION;

CREATE FUNCTION serialgrain.counter_name(
    template text, scope text DEFAULT '', on_date date DEFAULT serialgrain.today(),
    counter text DEFAULT ''
) RETURNS text
    AS 'MODULE_PATHNAME', 'serialgrain_counter_name' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION serialgrain.counter_name(text, text, date, text) IS
    'the counter that serial_next_text would draw from';

CREATE FUNCTION serialgrain.format_number(
    template text, n bigint, on_date date DEFAULT serialgrain.today()
) RETURNS text
    AS 'MODULE_PATHNAME', 'serialgrain_format_number' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION serialgrain.format_number(text, bigint, date) IS
    'prints a number as a template would, and takes nothing';
