-- The schemas and the tables. Only a new installation runs this: see sql/updates for the others.

CREATE SCHEMA serialgrain;
COMMENT ON SCHEMA serialgrain IS 'the store, administration and monitoring of serialgrain';
CREATE SCHEMA serialgrain_internal;
COMMENT ON SCHEMA serialgrain_internal IS 'what serialgrain is built from; may change at any time';
GRANT USAGE ON SCHEMA serialgrain, serialgrain_internal TO PUBLIC;

-- Clearing leased_from writes every new row a second time, perhaps before anything can be pruned.
-- So a page keeps room for two versions of each row, which spares the index. Truncation by vacuum
-- would lock the worker out.
CREATE TABLE serialgrain.counters (
    name text COLLATE pg_catalog."C" PRIMARY KEY
        CHECK (pg_catalog.octet_length(name) BETWEEN 1 AND 255),
    reserved bigint NOT NULL CHECK (reserved OPERATOR(pg_catalog.>=) 0::bigint),
    used_at timestamptz NOT NULL DEFAULT pg_catalog.now(),
    leased_from bigint,
    leased_by_publisher boolean
) WITH (vacuum_truncate = false, fillfactor = 50);

CREATE TABLE serialgrain.gapless_counters (
    name text COLLATE pg_catalog."C" PRIMARY KEY
        CHECK (pg_catalog.octet_length(name) BETWEEN 1 AND 255),
    last bigint NOT NULL CHECK (last OPERATOR(pg_catalog.>=) 0::bigint),
    first bigint,
    last_date date,
    rebuilt_at timestamptz,
    last_seal text
) WITH (fillfactor = 50);

-- It has no key and no check, so that no row can stop a draw, a restore or replication.
CREATE TABLE serialgrain.skips (
    name text COLLATE pg_catalog."C" NOT NULL,
    after bigint NOT NULL,
    through bigint NOT NULL,
    noticed_at timestamptz NOT NULL DEFAULT pg_catalog.now()
) WITH (vacuum_truncate = false);
ALTER TABLE serialgrain.skips REPLICA IDENTITY FULL;

-- Like the skips it has no key, and a row that arrives twice changes nothing.
CREATE TABLE serialgrain.write_offs (
    counter text COLLATE pg_catalog."C" NOT NULL,
    numbers int8multirange NOT NULL CHECK (
        (pg_catalog.lower(numbers) OPERATOR(pg_catalog.>=) 1::bigint) IS TRUE
        AND NOT pg_catalog.upper_inf(numbers)),
    reason text NOT NULL,
    written_by text NOT NULL DEFAULT CURRENT_USER,
    written_at timestamptz NOT NULL DEFAULT pg_catalog.now(),
    sealed_numbers bigint[] NOT NULL DEFAULT '{}',
    seals text[] NOT NULL DEFAULT '{}'
);
ALTER TABLE serialgrain.write_offs REPLICA IDENTITY FULL;

-- Never TRIGGER, whose holder could run code as whoever writes these tables.
GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE
    ON serialgrain.counters, serialgrain.gapless_counters, serialgrain.skips, serialgrain.write_offs
    TO pg_database_owner WITH GRANT OPTION;
GRANT SELECT ON serialgrain.skips TO pg_monitor;
