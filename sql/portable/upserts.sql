-- INSERT ... ON CONFLICT works out a row's values before it knows whether it will store them, so a
-- gapless number among them would be a gap at each conflict. The library looks at the query's tree.
-- Plain SQL has only its text, which does not show what a view, a WITH or an EXECUTE stands for.

-- Whether one of those statements is an upsert that names a gapless draw, or whose table has one as a
-- default. The caller's search_path is not known here, so any table of that name counts.
CREATE FUNCTION serialgrain_portable.has_drawing_upsert(statements text) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    draws oid[] := ARRAY(SELECT serialgrain_portable.our_function(
        ('serial_gapless_' || unnest('{next, batch, text}'::text[]))::name));
    upsert text[];
BEGIN
    FOR upsert IN
        SELECT regexp_matches(statement, '^INSERT\s+INTO\s+(?:(?:"[^"]*"|[^\s"(.]+)[.])*'
                                         '("[^"]+"|[^\s"(.]+)(.*)\mON\s+CONFLICT\M', 'i')
        FROM regexp_split_to_table(regexp_replace(statements, '''[^'']*''|--[^\n]*', ' ', 'g'),
                                   ';|\m(?=INSERT\s)', 'i') AS statement
    LOOP
        IF upsert[2] ~* '\mserial_gapless_(next|batch|text)\M' OR EXISTS (
            SELECT FROM pg_class AS c JOIN pg_attribute ON attrelid = c.oid
            LEFT JOIN pg_attrdef AS a ON adrelid = attrelid AND adnum = attnum
            JOIN pg_depend ON objid = coalesce(a.oid, atttypid)
                AND classid IN ('pg_attrdef'::regclass, 'pg_type'::regclass)
            WHERE relname IN (btrim(upsert[1], '"')::name, lower(upsert[1])::name)
                AND refclassid = 'pg_proc'::regclass AND refobjid = ANY (draws))
        THEN
            RETURN true;
        END IF;
    END LOOP;
    RETURN false;
END $$;

-- A statement can be long and draw for many rows. So the client's query is read only once, and the
-- statements of the running functions only if they differ from those of the last draw.
CREATE FUNCTION serialgrain_portable.refuse_upsert() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    began text := extract(epoch FROM statement_timestamp())::text || ' ';
    last_read text := current_setting('serialgrain_portable.query_read', true);
    statements text COLLATE "C";
BEGIN
    GET DIAGNOSTICS statements = PG_CONTEXT;
    IF last_read = set_config(
        'serialgrain_portable.query_read', began || hashtextextended(statements, 0)::text, true)
    THEN
        RETURN;
    ELSIF starts_with(last_read, began) IS NOT TRUE THEN
        statements := concat(current_query(), E'\n;', statements);
    END IF;
    IF strpos(lower(statements), 'conflict') > 0 AND serialgrain_portable.has_drawing_upsert(statements)
    THEN
        RAISE feature_not_supported USING
            MESSAGE = 'cannot draw a gapless number for the values of an INSERT with ON CONFLICT',
            DETAIL = 'A row that conflicts would take a number and leave a gap.',
            HINT = 'Number the column with serialgrain.add_gapless(), which numbers only the rows '
                   'that are stored.';
    END IF;
END $$;
