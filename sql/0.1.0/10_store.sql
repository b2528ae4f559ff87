
-- The schema, and the table of the counters.

CREATE SCHEMA serialgrain;
COMMENT ON SCHEMA serialgrain IS 'the store, administration and monitoring of serialgrain';
GRANT USAGE ON SCHEMA serialgrain TO PUBLIC;

-- Spare room keeps updates on their page. Truncation by vacuum would lock the worker out.
CREATE TABLE serialgrain.counters (
    name text COLLATE pg_catalog."C" PRIMARY KEY
        CHECK (pg_catalog.octet_length(name) BETWEEN 1 AND 255),
    reserved bigint NOT NULL CHECK (reserved OPERATOR(pg_catalog.>=) 0::bigint),
    used_at timestamptz NOT NULL DEFAULT pg_catalog.now()
) WITH (fillfactor = 80, vacuum_truncate = false);
COMMENT ON TABLE serialgrain.counters IS 'the stored bound of each counter';
COMMENT ON COLUMN serialgrain.counters.name IS 'the counter''s name, compared byte for byte';
COMMENT ON COLUMN serialgrain.counters.reserved IS
    'no number above this has been issued; exact while the counter is quiet';
COMMENT ON COLUMN serialgrain.counters.used_at IS 'the last use known when the row was written';
