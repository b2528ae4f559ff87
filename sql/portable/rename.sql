-- An old snapshot would miss a newer counter, whose numbers would start again under the new name.
-- So the public functions here all require READ COMMITTED.

-- Renames the counters and skips of a name, or with null deletes them. Returns how many counters.
CREATE FUNCTION serialgrain_portable.rename(old text, new text) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    counters bigint := (SELECT count(*) FROM (
        SELECT FROM serialgrain.gapless_counters WHERE name = old FOR UPDATE) AS g);
    relation text;
    is_ordinary boolean;
BEGIN
    PERFORM FROM serialgrain.counters WHERE name = old FOR UPDATE;
    is_ordinary := FOUND;
    counters := counters + is_ordinary::integer;
    IF counters > 0 AND new IS NOT NULL THEN
        PERFORM serialgrain_portable.check_name(new);
        IF EXISTS (SELECT FROM serialgrain.gapless_counters WHERE name = new)
            OR EXISTS (SELECT FROM serialgrain.counters WHERE name = new)
        THEN
            RAISE duplicate_object USING MESSAGE = format('counter "%s" already exists', new);
        END IF;
    END IF;
    FOREACH relation IN ARRAY '{gapless_counters, counters, skips}'::text[] LOOP
        -- Skips move only with the ordinary counter whose gaps they explain.
        CONTINUE WHEN relation = 'skips' AND new IS NOT NULL AND NOT is_ordinary;
        EXECUTE format(CASE WHEN new IS NULL THEN 'DELETE FROM serialgrain.%I'
                            ELSE 'UPDATE serialgrain.%I SET name = $2' END, relation)
            || ' WHERE name = $1' USING old, new;
    END LOOP;
    RETURN counters;
EXCEPTION WHEN unique_violation THEN
    -- The first draw of the new name had not committed when we looked.
    RAISE duplicate_object USING MESSAGE = format('counter "%s" already exists', new);
END $$;

CREATE FUNCTION serialgrain_portable.check_scope(scope text)
    RETURNS void LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM serialgrain_portable.require(scope);
    IF octet_length(scope) = 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a scope must not be empty';
    END IF;
END $$;

CREATE FUNCTION serialgrain_portable.rename_scope(old text, new text) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    counter text COLLATE "C";
    total bigint := 0;
BEGIN
    -- Refuses a read-only transaction, even if it finds no counter.
    DELETE FROM serialgrain.counters WHERE false;
    FOR counter IN
        SELECT name FROM (
            SELECT name, 1 AS kind FROM serialgrain.gapless_counters
            UNION ALL SELECT name, 2 FROM serialgrain.counters
            UNION ALL SELECT name, 3 FROM serialgrain.skips) AS names
        WHERE serialgrain_internal.scope_of(name) = old GROUP BY name ORDER BY min(kind), name
    LOOP
        total := total + serialgrain_portable.rename(
            counter, left(counter, -length(old) - 1) || new || '}');
    END LOOP;
    RETURN total;
END $$;

CREATE OR REPLACE FUNCTION serialgrain.rename(old text, new text) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM serialgrain_portable.check_name(old), serialgrain_portable.check_name(new);
    PERFORM serialgrain_internal.require_read_committed('serialgrain.rename()');
    RETURN serialgrain_portable.rename(old COLLATE "C", new) > 0;
END $$;

CREATE OR REPLACE FUNCTION serialgrain.rename_scope(old text, new text) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM serialgrain_portable.check_scope(old), serialgrain_portable.check_scope(new);
    PERFORM serialgrain_internal.require_read_committed('serialgrain.rename_scope()');
    RETURN serialgrain_portable.rename_scope(old COLLATE "C", new);
END $$;

CREATE OR REPLACE FUNCTION serialgrain.delete_scope(scope text) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM serialgrain_portable.check_scope(scope);
    PERFORM serialgrain_internal.require_read_committed('serialgrain.delete_scope()');
    RETURN serialgrain_portable.rename_scope(scope COLLATE "C", NULL);
END $$;
