
-- The library's functions and trigger for gapless numbers.

SELECT pg_catalog.pg_extension_config_dump('serialgrain.gapless_counters', '');

CREATE TRIGGER merge_copy BEFORE INSERT ON serialgrain.gapless_counters
    FOR EACH ROW EXECUTE FUNCTION serialgrain.merge_copy();
ALTER TABLE serialgrain.gapless_counters ENABLE ALWAYS TRIGGER merge_copy;
COMMENT ON TRIGGER merge_copy ON serialgrain.gapless_counters IS
    'keeps the higher of two last numbers';

CREATE FUNCTION serial_gapless() RETURNS trigger
    AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION serial_gapless_now() RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
