-- Who may use what. A function that is not named here is open to all.
--
-- Only new objects get grants. A GRANT in an extension's script makes pg_dump take all the grants
-- on that object for the extension's, and leave the users' own out of every later dump.
DO $$
DECLARE
    monitoring constant pg_catalog.regprocedure[] := ARRAY[
        'serialgrain.actors()', 'serialgrain.worker_reports()', 'serialgrain.totals()'];
    for_the_owner constant pg_catalog.regprocedure[] := ARRAY[
        'serial_next(text)', 'serial_next_batch(text, bigint)',
        'serial_next_between(text, bigint, bigint, boolean)',
        'serial_next_text(text, text, date, text)',
        'serialgrain.peek(text)', 'serialgrain.advance(text, bigint)',
        'serialgrain.reset(text, bigint)', 'serialgrain.forget(text)',
        'serialgrain.rename(text, text)', 'serial_gapless_next(text, bigint, bigint)',
        'serial_gapless_batch(text, bigint, bigint, bigint)',
        'serial_gapless_text(text, text, date, text)', 'serialgrain.gapless_advance(text, bigint)',
        'serialgrain_internal.guard()', 'serialgrain_internal.merge_copy()'];
    -- Anyone may use these for a table of their own. Their other uses need a grant by name.
    for_tables_too constant pg_catalog.regprocedure[] := ARRAY[
        'serial_gapless()', 'serial_gapless_now()', 'serialgrain.rename_scope(text, text, regclass)',
        'serialgrain.delete_scope(text, regclass)'];
    views constant pg_catalog.regclass[] := ARRAY[
        'serialgrain.status', 'serialgrain.gapless_status', 'serialgrain.workers',
        'serialgrain.stats'];
    callers_path constant pg_catalog.text := pg_catalog.current_setting('search_path');
    function pg_catalog.regprocedure;
    view pg_catalog.regclass;
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    FOREACH function IN ARRAY for_the_owner || for_tables_too || monitoring LOOP
        CONTINUE WHEN function = ANY (current_setting('serialgrain_script.old_functions')::oid[]);
        EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', function);
        EXECUTE format('GRANT ALL ON FUNCTION %s TO pg_database_owner WITH GRANT OPTION', function);
        IF function = ANY (monitoring) THEN
            EXECUTE format('GRANT ALL ON FUNCTION %s TO pg_monitor', function);
        ELSIF function = ANY (for_tables_too) THEN
            EXECUTE format('GRANT ALL ON FUNCTION %s TO PUBLIC', function);
        END IF;
    END LOOP;
    FOREACH view IN ARRAY views LOOP
        CONTINUE WHEN view = ANY (current_setting('serialgrain_script.old_views')::oid[]);
        EXECUTE format('GRANT SELECT ON %s TO pg_database_owner WITH GRANT OPTION', view);
        EXECUTE format('GRANT SELECT ON %s TO pg_monitor', view);
    END LOOP;
    IF 'serialgrain.series'::regclass <> ALL (current_setting('serialgrain_script.old_views')::oid[])
    THEN
        GRANT SELECT ON serialgrain.series TO PUBLIC;
    END IF;
    PERFORM set_config('search_path', callers_path, true);
END $$;
