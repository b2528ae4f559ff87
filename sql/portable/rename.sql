-- Renaming and deleting counters. An old snapshot would miss a newer counter, whose numbers would
-- start again under the new name. So all but the deletion of one name require READ COMMITTED.

-- Renames the counters, skips and write-offs of a name, or with null deletes them. Returns how many
-- counters. If the call is `by_table`, the new name may have a counter that began from the rows, and
-- write-offs that have outlived their counter go along.
CREATE FUNCTION serialgrain_portable.rename(role name, old text, new text, by_table boolean)
    RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    is_gapless boolean;
    is_ordinary boolean;
    is_merged boolean := false;
    highest bigint;
    relation text;
BEGIN
    PERFORM FROM serialgrain.gapless_counters WHERE name = old FOR UPDATE;
    is_gapless := FOUND;
    PERFORM FROM serialgrain.counters WHERE name = old FOR UPDATE;
    is_ordinary := FOUND;
    PERFORM serialgrain_portable.check_use(role, old, NULL);
    IF (is_gapless OR is_ordinary) AND new IS NOT NULL THEN
        PERFORM serialgrain_portable.check_name(new);
        PERFORM serialgrain_portable.check_use(role, new, true) WHERE is_gapless;
        PERFORM serialgrain_portable.check_use(role, new, false) WHERE is_ordinary;
        IF by_table AND old <> new THEN
            WITH target AS (
                DELETE FROM serialgrain.gapless_counters
                WHERE name = new AND is_gapless AND rebuilt_at IS NOT NULL RETURNING *)
            UPDATE serialgrain.gapless_counters AS c
            SET last = greatest(c.last, target.last), first = least(c.first, target.first),
                last_date = greatest(c.last_date, target.last_date), last_seal = NULL
            FROM target WHERE c.name = old;
            WITH target AS (
                DELETE FROM serialgrain.counters WHERE name = new AND is_ordinary RETURNING *)
            UPDATE serialgrain.counters AS c SET reserved = greatest(c.reserved, target.reserved)
            FROM target WHERE c.name = old;
            is_merged := FOUND;
        END IF;
        IF EXISTS (SELECT FROM serialgrain.gapless_counters WHERE name = new)
            OR EXISTS (SELECT FROM serialgrain.counters WHERE name = new)
        THEN
            RAISE duplicate_object USING MESSAGE = format('counter "%s" already exists', new);
        END IF;

        -- The new name may have rows that no counter covers.
        IF is_ordinary THEN
            BEGIN
                highest := serialgrain_portable.start_of(new, 'rename', for_row => true);
            EXCEPTION WHEN insufficient_privilege THEN
                IF NOT is_merged THEN
                    RAISE insufficient_privilege USING MESSAGE = SQLERRM, HINT = CASE WHEN by_table
                        THEN 'Start the new scope first, with serialgrain.start_at().'
                        ELSE 'Advance the new name past its rows and the old one, and forget that.' END;
                END IF;
            END;
            UPDATE serialgrain.counters SET reserved = highest WHERE name = old AND reserved < highest;
        END IF;
    END IF;
    FOREACH relation IN ARRAY '{gapless_counters, counters, skips}'::text[] LOOP
        -- Skips move only with the ordinary counter whose gaps they explain.
        CONTINUE WHEN relation = 'skips' AND new IS NOT NULL AND NOT is_ordinary;
        EXECUTE format(CASE WHEN new IS NULL THEN 'DELETE FROM serialgrain.%I'
                            ELSE 'UPDATE serialgrain.%I SET name = $2' END, relation)
            || ' WHERE name = $1' USING old, new;
    END LOOP;
    DELETE FROM serialgrain_portable.counted WHERE counter IN (old, new);
    IF (is_gapless OR by_table) AND new IS NULL THEN
        DELETE FROM serialgrain.write_offs WHERE counter = old;
    ELSIF is_gapless OR by_table THEN
        UPDATE serialgrain.write_offs SET counter = new WHERE counter = old;
    END IF;
    RETURN is_gapless::integer + is_ordinary::integer;
EXCEPTION WHEN unique_violation THEN
    -- The first draw of the new name had not committed when we looked.
    RAISE duplicate_object USING MESSAGE = format('counter "%s" already exists', new);
END $$;

CREATE OR REPLACE FUNCTION serialgrain.rename(old text, new text) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM serialgrain_portable.check_name(old), serialgrain_portable.check_name(new);
    PERFORM serialgrain_internal.require_read_committed('serialgrain.rename()');
    RETURN serialgrain_portable.rename(
        serialgrain_portable.session_role(), old COLLATE "C", new, by_table => false) > 0;
END $$;

-- Gapless counters sort first, as a commit holds those while it draws ordinary numbers.
CREATE VIEW serialgrain_portable.names AS
    SELECT name, 1 AS kind FROM serialgrain.gapless_counters
    UNION ALL SELECT name, 2 FROM serialgrain.counters
    UNION ALL SELECT name, 3 FROM serialgrain.skips
    UNION ALL SELECT counter, 3 FROM serialgrain.write_offs;

-- The bounds are for the index: "~" follows the brace that ends a prefix.
CREATE FUNCTION serialgrain_portable.names_in(series text) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT name FROM serialgrain_portable.names
    WHERE name >= serialgrain_internal.series_prefix(series) COLLATE "C"
        AND name < left(serialgrain_internal.series_prefix(series), -1) || '~' COLLATE "C"
        AND serialgrain_portable.series_in(name) = series COLLATE "C"
    GROUP BY name ORDER BY min(kind), name
$$;

CREATE FUNCTION serialgrain_portable.delete_counters(series text, counter text) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    deleted bigint;
BEGIN
    IF counter IS NOT NULL THEN
        WITH gapless AS (DELETE FROM serialgrain.gapless_counters WHERE name = counter RETURNING 1),
            ordinary AS (DELETE FROM serialgrain.counters WHERE name = counter RETURNING 1)
        SELECT count(*) INTO deleted FROM (TABLE gapless UNION ALL TABLE ordinary) AS rows;
        RETURN deleted;
    END IF;
    PERFORM serialgrain_internal.require_read_committed('this call');
    RETURN coalesce(sum(serialgrain_portable.rename(NULL, name COLLATE "C", NULL, by_table => true)), 0)
    FROM serialgrain_portable.names_in(series) AS name;
END $$;

-- Scopes are mere texts, and project 7 has nothing to do with the invoices of tenant 7. A series
-- whose rows we cannot read may hold such numbers too.
CREATE FUNCTION serialgrain_portable.is_in_use(counter text) RETURNS boolean
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN serialgrain_portable.may_read_all_safely(triggers)
                THEN (serialgrain_portable.held_by(triggers, counter)).highest IS NOT NULL
                ELSE true END
    FROM serialgrain_portable.fellows_of(serialgrain_portable.series_in(counter)) AS triggers
$$;

-- Renames a scope, or with null deletes it. A rename in one series covers each of its scope columns.
CREATE FUNCTION serialgrain_portable.change_scope(role name, series text, old text, new text)
    RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    function name := CASE WHEN new IS NULL THEN 'delete_scope' ELSE 'rename_scope' END;
    counters text[];
    counter text COLLATE "C";
    part record;
    total bigint := 0;
BEGIN
    -- A grant on the function that does the same by name stands in for one on this.
    IF series IS NULL AND NOT serialgrain_portable.has_own_grant(role, function)
        AND NOT serialgrain_portable.may_call(
            role, CASE WHEN new IS NULL THEN 'forget' ELSE 'rename' END)
    THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied for function %s', function);
    END IF;
    PERFORM serialgrain_internal.require_read_committed(format('serialgrain.%s()', function));

    IF series IS NOT NULL AND new IS NOT NULL AND EXISTS (
        SELECT FROM serialgrain_portable.members_of(series)
        WHERE cardinality((serialgrain_portable.compiled(id)).scope_columns) > 1)
    THEN
        FOR counter IN SELECT serialgrain_portable.names_in(series) LOOP
            part := serialgrain_internal.split_name(counter);
            CONTINUE WHEN old <> ALL (part.scopes);
            total := total + serialgrain_portable.rename(
                role, counter, serialgrain_portable.name_counter(
                    series, part.stem, array_replace(part.scopes, old, new)), by_table => true);
        END LOOP;
        RETURN total;
    END IF;

    counters := ARRAY(
        SELECT name FROM serialgrain_portable.names
        WHERE serialgrain_internal.scope_of(name) = old COLLATE "C"
            AND (series IS NULL OR serialgrain_portable.series_in(name) = series)
        GROUP BY name ORDER BY min(kind), name);
    IF series IS NULL AND new IS NULL THEN
        counters := ARRAY(
            SELECT name FROM unnest(counters) AS name
            WHERE serialgrain_portable.series_in(name) NOT IN (
                SELECT serialgrain_portable.series_in(used) FROM unnest(counters) AS used
                WHERE CASE WHEN used ^@ '{=' THEN serialgrain_portable.is_in_use(used) END));
    END IF;
    FOREACH counter IN ARRAY counters LOOP
        total := total + serialgrain_portable.rename(
            role, counter, left(counter, -length(old) - 1) || new || '}', by_table => series IS NOT NULL);
    END LOOP;
    RETURN total;
END $$;

-- `scopes` are the old one, and the new one if there is to be any.
CREATE FUNCTION serialgrain_portable.request_scope(relation regclass, VARIADIC scopes text[])
    RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    all_series text[] := '{NULL}';
    d serialgrain_internal.definition;
BEGIN
    PERFORM serialgrain_portable.require(VARIADIC scopes);
    IF '' = ANY (scopes COLLATE "C") THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a scope must not be empty';
    ELSIF relation IS NOT NULL THEN
        PERFORM serialgrain_internal.require_owner(relation);
        all_series := '{}';
        FOR d IN SELECT found.* FROM serialgrain_internal.numbering_triggers(relation) AS t,
                     serialgrain_internal.definition_in(t.id) AS found ORDER BY found.series COLLATE "C"
        LOOP
            PERFORM serialgrain_internal.require_series(d);
            all_series := all_series || d.series;
        END LOOP;
        IF NOT FOUND THEN
            RAISE undefined_object USING MESSAGE = format('table %s has no numbered column', relation);
        END IF;
    END IF;
    RETURN sum(serialgrain_portable.request('change_scope', jsonb_build_object(
        'series', series, 'old', scopes[1], 'new', scopes[2]))::bigint)
    FROM unnest(all_series) AS series;
END $$;

CREATE OR REPLACE FUNCTION serialgrain.rename_scope(old text, new text, relation regclass DEFAULT NULL)
    RETURNS bigint LANGUAGE sql SET search_path = pg_catalog, pg_temp
    AS 'SELECT serialgrain_portable.request_scope(relation, $1 COLLATE "C", $2)';

CREATE OR REPLACE FUNCTION serialgrain.delete_scope(scope text, relation regclass DEFAULT NULL)
    RETURNS bigint LANGUAGE sql SET search_path = pg_catalog, pg_temp
    AS 'SELECT serialgrain_portable.request_scope(relation, scope COLLATE "C")';
