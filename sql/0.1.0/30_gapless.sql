
-- Gapless numbers

-- Spare room keeps updates on their page.
CREATE TABLE serialgrain.gapless_counters (
    name text COLLATE pg_catalog."C" PRIMARY KEY
        CHECK (pg_catalog.octet_length(name) BETWEEN 1 AND 255),
    last bigint NOT NULL CHECK (last OPERATOR(pg_catalog.>=) 0::bigint)
) WITH (fillfactor = 50);
COMMENT ON TABLE serialgrain.gapless_counters IS 'the counters of serial_gapless triggers';
COMMENT ON COLUMN serialgrain.gapless_counters.name IS 'as serialgrain.counter_name gives it';
COMMENT ON COLUMN serialgrain.gapless_counters.last IS 'the last number issued';
SELECT pg_catalog.pg_extension_config_dump('serialgrain.gapless_counters', '');
GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON serialgrain.gapless_counters
    TO pg_database_owner WITH GRANT OPTION;

CREATE TRIGGER merge_copy BEFORE INSERT ON serialgrain.gapless_counters
    FOR EACH ROW EXECUTE FUNCTION serialgrain.merge_copy();
ALTER TABLE serialgrain.gapless_counters ENABLE ALWAYS TRIGGER merge_copy;
COMMENT ON TRIGGER merge_copy ON serialgrain.gapless_counters IS
    'keeps the higher of two last numbers';

CREATE FUNCTION serial_gapless() RETURNS trigger
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION serial_gapless() IS 'a trigger that fills a column at commit, with no gaps';

CREATE FUNCTION serial_gapless_now() RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION serial_gapless_now() IS
    'fills this transaction''s pending gapless numbers now, and returns how many';

REVOKE ALL ON FUNCTION serial_gapless(), serial_gapless_now() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION serial_gapless(), serial_gapless_now()
    TO pg_database_owner WITH GRANT OPTION;
