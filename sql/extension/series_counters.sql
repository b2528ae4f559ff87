-- The counters of a series, and the names that tie them to it.

-- How the name of each counter in the series begins: see src/core/template/names.h.
CREATE OR REPLACE FUNCTION serialgrain_internal.series_prefix(series text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE series WHEN '' THEN ''
           ELSE '{=' || replace(replace(series, '{', '{{'), '}', '}}') || '}' END
$$;

-- Null for a name of another series. The prefix alone does not tell: {=a} also begins {=a}}}, which
-- is the series "a}". For that reason, a stem that begins with a brace has {} before it.
CREATE OR REPLACE FUNCTION serialgrain_internal.without_prefix(name text, prefix text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rest text := substr(name, length(prefix) + 1);
BEGIN
    RETURN CASE WHEN NOT starts_with(name, prefix) OR starts_with(rest, '}') THEN NULL
                WHEN starts_with(rest, '{}') THEN substr(rest, 3)
                ELSE rest END;
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.with_prefix(name text, prefix text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT prefix || CASE WHEN starts_with(name, '}') THEN '{}' ELSE '' END || name
$$;

-- Empty if there are none. The largest bigint has no successor to bound a range with.
CREATE OR REPLACE FUNCTION serialgrain_internal.numbers_between(low bigint, high bigint)
    RETURNS int8multirange LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN low OPERATOR(pg_catalog.<=) high
        THEN pg_catalog.int8multirange(pg_catalog.int8range(low, CASE
            WHEN high OPERATOR(pg_catalog.<) 9223372036854775807
            THEN high OPERATOR(pg_catalog.+) 1::bigint END))
        ELSE '{}'::pg_catalog.int8multirange END;

-- Those that the caller may see. An empty series stands for the gapless counters that have none.
-- The tests of the name are those of without_prefix(): "~" follows the brace that ends a prefix.
CREATE OR REPLACE FUNCTION serialgrain.list_counters(series text)
    RETURNS SETOF serialgrain_internal.readable_counters
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    prefix constant text COLLATE "C" := serialgrain_internal.series_prefix(series);
BEGIN
    IF series = '' THEN
        RETURN QUERY
        SELECT * FROM serialgrain_internal.readable_counters
        WHERE is_gapless AND NOT starts_with(name, '{=');
    ELSE
        RETURN QUERY
        SELECT name, is_gapless, first,
               CASE WHEN is_gapless THEN last ELSE serialgrain_internal.ordinary_position(name) END,
               last_date, rebuilt_at, is_own_draw, last_seal
        FROM serialgrain_internal.readable_counters
        WHERE name >= prefix AND name < left(prefix, -1) || '~'
            AND NOT starts_with(name, prefix || '}');
    END IF;
END $$;
COMMENT ON FUNCTION serialgrain.list_counters IS 'internal: use serialgrain.gapless_status';

-- Finds a tenant's gapless counters by index, once they have been saved.
CREATE OR REPLACE VIEW serialgrain_internal.readable_scopes WITH (security_barrier) AS
    SELECT name, serialgrain_internal.scope_of(name) AS scope
    FROM serialgrain.gapless_counters WHERE serialgrain_internal.may_read_counter(name);
GRANT SELECT ON serialgrain_internal.readable_scopes TO PUBLIC;

-- As list_counters(), but given a `scope` only the gapless ones that have that first scope. A plan
-- is kept, and may have been made while there were few counters.
CREATE OR REPLACE FUNCTION serialgrain_internal.counters_in_scope(series text, scope text)
    RETURNS SETOF serialgrain_internal.readable_counters
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
    SET enable_seqscan = off SET enable_indexonlyscan = off AS $$
DECLARE
    prefix constant text := serialgrain_internal.series_prefix(series);
    own text;
BEGIN
    IF scope IS NULL OR scope = '' THEN
        RETURN QUERY
        SELECT * FROM serialgrain.list_counters(series)
        WHERE scope IS NULL OR is_gapless AND serialgrain_internal.scope_of(name) IS NULL;
        RETURN;
    END IF;
    -- An old snapshot can show a row twice. A DISTINCT on the view would favour the primary key.
    FOR own IN SELECT DISTINCT unnest(ARRAY(
        SELECT name FROM serialgrain_internal.readable_scopes AS s
        WHERE s.scope = counters_in_scope.scope AND CASE series
            WHEN '' THEN NOT starts_with(name, '{=')
            ELSE starts_with(name, prefix) AND NOT starts_with(name, prefix || '}') END))
    LOOP
        RETURN QUERY SELECT * FROM serialgrain_internal.readable_counters WHERE is_gapless AND name = own;
    END LOOP;
END $$;

-- Without a series in front, only the rows can say which counters are a trigger's: those `in_use`.
CREATE OR REPLACE FUNCTION serialgrain_internal.counters_of(
    triggers oid[], in_use text[], scope text DEFAULT NULL
) RETURNS TABLE (
        name text, is_gapless boolean, first bigint, last bigint, last_date date,
        rebuilt_at timestamptz, is_own_draw boolean, last_seal text, in_date_order boolean)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    WITH declared AS MATERIALIZED (
        SELECT series, tgfoid = serialgrain_internal.gapless_function() AS is_gapless,
               bool_or(in_date_order) AS in_date_order
        FROM pg_trigger, serialgrain_internal.trigger_options(tgargs)
        WHERE oid = ANY (triggers) GROUP BY 1, 2)
    SELECT c.*, d.in_date_order
    FROM declared AS d, serialgrain_internal.counters_in_scope(d.series, scope) AS c
    WHERE c.is_gapless = d.is_gapless AND (d.series <> '' OR c.name IN (SELECT unnest(in_use)));
END $$;

-- A first scope as it is typed, and as counters' names have it: 007 is 7 in an integer column.
CREATE OR REPLACE FUNCTION serialgrain_internal.scope_as_counted(triggers oid[], scope text)
    RETURNS text LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    type constant name := (
        SELECT typname FROM pg_trigger AS t, serialgrain_internal.trigger_options(tgargs), pg_type AS y
        WHERE t.oid = ANY (triggers) AND y.oid = serialgrain_internal.base_type(
            tgrelid, serialgrain_internal.column_named(tgrelid, scope_columns[1]))
        ORDER BY t.oid LIMIT 1);
BEGIN
    IF type IS NULL AND scope <> '' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'the table has no scope column';
    END IF;
    BEGIN
        RETURN CASE WHEN type IN ('int2', 'int4', 'int8') THEN scope::bigint::text
                    WHEN type = 'numeric' THEN trim_scale(scope::numeric)::text
                    WHEN type = 'uuid' THEN scope::uuid::text
                    WHEN type = 'bpchar' THEN rtrim(scope)
                    WHEN type = 'citext' THEN lower(scope COLLATE "default")
                    ELSE scope END;
    EXCEPTION WHEN data_exception THEN
        RAISE invalid_parameter_value USING MESSAGE = format('scope has a bad value: %s', SQLERRM);
    END;
END $$;
