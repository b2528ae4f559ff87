-- INSERT ... ON CONFLICT works out a row's values before it knows whether it will store them, so a
-- gapless number among them would be a gap at each conflict. The library looks at the query's tree.
-- Plain SQL reads the texts that are running, and asks pg_depend, which locks no table, what their
-- names stand for. The caller's search_path is not known here, so a name counts in every schema.

-- The relations that reach one of these functions or rules through defaults, domains, views and
-- rules. Only a view's own query does so when the relation is merely read.
CREATE FUNCTION serialgrain_portable.relations_reaching(catalog regclass, objects oid[])
    RETURNS TABLE (name name, if_written boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH RECURSIVE reached (class, id, if_written) AS (
        SELECT catalog::oid, unnest(objects), false
        UNION
        SELECT step.* FROM reached, LATERAL (
            SELECT classid, objid, if_written OR classid <> 'pg_rewrite'::regclass FROM pg_depend
            WHERE (refclassid, refobjid, deptype) = (class, id, 'n') AND classid = ANY (
                '{pg_attrdef, pg_type, pg_class, pg_rewrite}'::regclass[])
            UNION ALL SELECT 'pg_class'::regclass, adrelid, true
            FROM pg_attrdef WHERE class = tableoid AND oid = id
            UNION ALL SELECT 'pg_class'::regclass, ev_class, if_written OR ev_type <> '1'
            FROM pg_rewrite WHERE class = tableoid AND oid = id) AS step)
    SELECT relname, if_written FROM reached JOIN pg_class ON class = tableoid AND oid = id
$$;

-- The names that the upserts of a text, and of what it EXECUTEs, take their values from. Each has a
-- 'w' before it if it is written, or else an 'r'. A slot remembers its last answer in a setting of the
-- session, which outlasts a COMMIT in a procedure. Slot 0 is for the client's query, which may be left
-- out if it is the same as last time.
CREATE FUNCTION serialgrain_portable.names_in_upserts(slot bigint, source text, ruled name[])
    RETURNS text[] LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    setting text := 'serialgrain_portable.text_read_' || slot;
    names text[] := nullif(current_setting(setting, true), '');
    key text := concat_ws(' ', extract(epoch FROM statement_timestamp()), ruled);
BEGIN
    IF names[1] = key AND (source IS NULL OR names[2]::bigint = hashtextextended(source COLLATE "C", 0))
    THEN
        RETURN names[3:];
    END IF;
    source := coalesce(source, current_query());
    names := ARRAY[key, hashtextextended(source COLLATE "C", 0)::text];
    IF ruled IS NOT NULL OR source COLLATE "C" ~* 'conflict|execute' THEN
        names := names || ARRAY(
            WITH RECURSIVE own AS (SELECT DISTINCT * FROM serialgrain_portable.parts_of(source, ruled)),
            parts AS (
                SELECT '' AS prepared, * FROM own UNION
                SELECT s.name, p.* FROM (
                    SELECT name, statement FROM pg_prepared_statements
                    WHERE name IN (SELECT name::text FROM own WHERE part = 'prepared') OFFSET 0
                ) AS s, serialgrain_portable.parts_of(statement, ruled) AS p),
            used AS (SELECT * FROM parts WHERE part = 'upserts' UNION SELECT p.* FROM parts AS p
                     JOIN used AS u ON (p.prepared, p.part) = (u.prepared, u.target))
            SELECT DISTINCT CASE WHEN is_written THEN 'w' ELSE 'r' END || name FROM used
            WHERE part <> 'upserts');
    END IF;
    PERFORM set_config(setting, names::text, false);
    RETURN names[3:];
END $$;

-- A statement can draw for many rows, so it is checked again only if other code draws, or if DDL may
-- have changed what its names stand for.
CREATE FUNCTION serialgrain_portable.refuse_upsert() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    draws name[] := '{serial_gapless_next, serial_gapless_batch, serial_gapless_text}';
    began text := extract(epoch FROM statement_timestamp());
    last_state text := current_setting('serialgrain_portable.draw_checked', true);
    context text COLLATE "C"; cursors text[]; state text; rules oid[]; ruled name[]; names text[];
BEGIN
    GET DIAGNOSTICS context = PG_CONTEXT;
    IF context LIKE ANY ('{%FOR%, %FETCH%, %MOVE%}') THEN -- It does not quote a cursor's query.
        cursors := ARRAY(SELECT statement FROM pg_cursors WHERE name <> '');
    END IF;
    state := concat_ws(' ', began, hashtextextended(concat(context, cursors), 0),
                       pg_stat_get_xact_tuples_inserted('pg_depend'::regclass),
                       pg_stat_get_xact_tuples_updated('pg_class'::regclass));
    IF state = last_state THEN
        RETURN;
    END IF;
    state := set_config('serialgrain_portable.draw_checked', state, true);

    -- A rule can make an upsert of any write. The server's own objects have the OIDs below 16384.
    rules := ARRAY(SELECT oid FROM pg_rewrite WHERE oid >= 16384 AND ev_type <> '1'
                       AND strpos(ev_action::text, ' :onConflict {') > 0);
    IF rules <> '{}' THEN
        ruled := ARRAY(SELECT name FROM serialgrain_portable.relations_reaching('pg_rewrite', rules));
    END IF;

    -- A test suite may have stopped the clock, so a new transaction also counts as a new query.
    names := serialgrain_portable.names_in_upserts(
        0, CASE WHEN (last_state ^@ began) IS NOT TRUE THEN current_query() END, ruled);

    -- There are no other texts if the outermost function is the draw itself.
    IF split_part(context, chr(10), -1) NOT LIKE '%serial_gapless_%(text,%' THEN
        names := names || ARRAY(
            SELECT unnest(serialgrain_portable.names_in_upserts(
                row_number() OVER (ORDER BY octet_length(source) DESC), source, ruled))
            FROM unnest(cursors || ARRAY(SELECT serialgrain_portable.texts_in(context))) AS source
            WHERE source IS NOT NULL);
    END IF;
    IF names = '{}' THEN
        RETURN;
    ELSIF EXISTS (
        SELECT FROM (SELECT * FROM serialgrain_portable.relations_reaching(
                         'pg_proc', ARRAY(SELECT serialgrain_portable.our_function(unnest(draws))))
                     UNION ALL SELECT unnest(draws), false) AS drawing
        WHERE 'w' || name = ANY (names) OR 'r' || name = ANY (names) AND NOT if_written)
    THEN
        RAISE feature_not_supported USING
            MESSAGE = 'cannot draw a gapless number for the values of an INSERT with ON CONFLICT',
            DETAIL = 'A row that conflicts would take a number and leave a gap.',
            HINT = 'Number the column with serialgrain.add_gapless(), which numbers only the rows '
                   'that are stored.';
    END IF;
END $$;
