-- From 0.1.0 to 0.2.0. This step is released, and must not change.

-- The gapless counters come first: a commit that holds them may still draw, and would wait for a
-- worker that our lock on the store kept out.
ALTER TABLE serialgrain.gapless_counters ADD first bigint, ADD last_date date;
ALTER TABLE serialgrain.counters ADD leased_from bigint, SET (fillfactor = 50);

CREATE TABLE serialgrain.skips (
    name text COLLATE pg_catalog."C" NOT NULL,
    after bigint NOT NULL,
    through bigint NOT NULL,
    noticed_at timestamptz NOT NULL DEFAULT pg_catalog.now()
) WITH (vacuum_truncate = false);
SELECT pg_catalog.pg_extension_config_dump('serialgrain.skips', '');
CREATE TRIGGER guard_rows BEFORE INSERT OR UPDATE OR DELETE ON serialgrain.skips
    FOR EACH ROW EXECUTE FUNCTION serialgrain.guard();
CREATE TRIGGER guard_truncate BEFORE TRUNCATE ON serialgrain.skips
    FOR EACH STATEMENT EXECUTE FUNCTION serialgrain.guard();
ALTER TABLE serialgrain.skips REPLICA IDENTITY FULL,
    ENABLE ALWAYS TRIGGER guard_rows, ENABLE ALWAYS TRIGGER guard_truncate;
GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON serialgrain.skips
    TO pg_database_owner WITH GRANT OPTION;
GRANT SELECT ON serialgrain.skips TO pg_monitor;
