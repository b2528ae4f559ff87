
-- The table of the gapless counters.

-- Spare room keeps updates on their page.
CREATE TABLE serialgrain.gapless_counters (
    name text COLLATE pg_catalog."C" PRIMARY KEY
        CHECK (pg_catalog.octet_length(name) BETWEEN 1 AND 255),
    last bigint NOT NULL CHECK (last OPERATOR(pg_catalog.>=) 0::bigint)
) WITH (fillfactor = 50);
COMMENT ON TABLE serialgrain.gapless_counters IS 'the counters of serial_gapless triggers';
COMMENT ON COLUMN serialgrain.gapless_counters.name IS 'as serialgrain.counter_name gives it';
COMMENT ON COLUMN serialgrain.gapless_counters.last IS 'the last number issued';
GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON serialgrain.gapless_counters
    TO pg_database_owner WITH GRANT OPTION;
