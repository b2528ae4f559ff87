-- From 0.2.0 to 0.3.0, for both editions. Coming from 0.1.0, most of these functions do not exist.

-- This is the order in which a rename locks them. The store must come last: a commit that holds
-- gapless counters may still draw, and would wait for a worker that our lock on the store kept out.
LOCK TABLE serialgrain.skips, serialgrain.gapless_counters;
ALTER TABLE serialgrain.counters ADD leased_by_publisher boolean;
ALTER TABLE serialgrain.gapless_counters ADD rebuilt_at timestamptz, ADD last_seal text;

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
GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON serialgrain.write_offs
    TO pg_database_owner WITH GRANT OPTION;

CREATE SCHEMA serialgrain_internal;
COMMENT ON SCHEMA serialgrain_internal IS 'what serialgrain is built from; may change at any time';
GRANT USAGE ON SCHEMA serialgrain_internal TO PUBLIC;

DO $$
DECLARE
    callers_path constant pg_catalog.text := pg_catalog.current_setting('search_path');
    statement pg_catalog.text;
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    FOR statement IN
        -- Triggers, views and other functions depend on these.
        SELECT format('ALTER FUNCTION %1$s SET SCHEMA serialgrain_internal;
                       COMMENT ON FUNCTION serialgrain_internal.%2$I IS NULL',
                      oid::regprocedure, proname)
        FROM pg_proc WHERE pronamespace = 'serialgrain'::regnamespace
            AND proname IN ('batch_support', 'guard', 'merge_copy', 'scope_of')
        UNION ALL
        SELECT format('DROP FUNCTION %s', oid::regprocedure)
        FROM pg_proc WHERE pronamespace = 'serialgrain'::regnamespace AND proname <> ALL ('{
                actors, batch_support, guard, keep_number, merge_copy, protect, scope_of, totals,
                worker_reports}')
            AND (obj_description(oid, 'pg_proc') LIKE 'internal: %'
                 -- These come back open to all, so no grant on them is lost.
                 OR proname IN ('add_gapless', 'catch_up', 'drop_gapless'))
        UNION ALL
        SELECT format('COMMENT ON TRIGGER %I ON %s IS NULL', tgname, tgrelid::regclass)
        FROM pg_trigger JOIN pg_class AS c ON c.oid = tgrelid
        WHERE relnamespace = 'serialgrain'::regnamespace
            AND tgname IN ('guard_rows', 'guard_truncate', 'merge_copy')
    LOOP
        EXECUTE statement;
    END LOOP;
    PERFORM set_config('search_path', callers_path, true);
END $$;
