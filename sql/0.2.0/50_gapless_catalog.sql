-- Finding gapless triggers, the tables that share their series, and their counters. The triggers'
-- arguments are the only record of a series, so it goes wherever the table goes.

-- The body holds the function's OID, so its schema may be renamed.
CREATE FUNCTION serialgrain.gapless_function() RETURNS regprocedure
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN '@extschema@.serial_gapless()'::pg_catalog.regprocedure;
COMMENT ON FUNCTION serialgrain.gapless_function() IS 'internal: the function serial_gapless';

CREATE FUNCTION serialgrain.refuse_nulls(arguments jsonb) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    argument text := (SELECT min(key) FROM jsonb_each(arguments) WHERE value = 'null');
BEGIN
    IF argument IS NOT NULL THEN
        RAISE null_value_not_allowed USING
            MESSAGE = format('argument "%s" must not be null', argument);
    END IF;
END $$;
COMMENT ON FUNCTION serialgrain.refuse_nulls(jsonb) IS 'internal: raises 22004 for a null argument';

-- As the trigger finds it: by its exact name, or else as one SQL identifier. Null if there is none.
CREATE FUNCTION serialgrain.column_named(relation regclass, spelling text) RETURNS name
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    columns text[] := ARRAY(
        SELECT attname FROM pg_attribute
        WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped);
BEGIN
    IF spelling = ANY (columns) THEN
        RETURN spelling;
    END IF;
    RETURN (SELECT c FROM unnest(columns) AS c WHERE ARRAY[c] = parse_ident(spelling));
EXCEPTION WHEN invalid_parameter_value THEN
    RETURN NULL;
END $$;
COMMENT ON FUNCTION serialgrain.column_named(regclass, text) IS 'internal: finds a column';

-- The next three read a trigger without checking it or locking its table, as gapless_declaration()
-- would. So a misdeclared trigger can be dropped, and fails no call about another table.

-- Each argument ends in a zero byte.
CREATE FUNCTION serialgrain.trigger_arguments(tgargs bytea) RETURNS text[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT array_agg(convert_from(decode(hex[1], 'hex'), getdatabaseencoding()) ORDER BY place)
    FROM regexp_matches(encode(tgargs, 'hex'), '((?:[^0].|0[^0])*)00', 'g')
        WITH ORDINALITY AS argument (hex, place)
$$;
COMMENT ON FUNCTION serialgrain.trigger_arguments(bytea) IS 'internal: splits pg_trigger.tgargs';

CREATE FUNCTION serialgrain.trigger_option(arguments text[], key text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(min(btrim(substr(option, strpos(option, '=') + 1))), '')
    FROM unnest(arguments[3:]) AS option
    WHERE lower(btrim(split_part(option, '=', 1)) COLLATE "C") = key
$$;
COMMENT ON FUNCTION serialgrain.trigger_option(text[], text) IS
    'internal: an option of a gapless trigger, or the empty text';

CREATE FUNCTION serialgrain.sample_scopes(arguments text[]) RETURNS text[]
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(SELECT 'x' FROM unnest(arguments[3:]) AS option
                 WHERE option COLLATE "C" ~* '^ *scope[2-8]? *=')
$$;
COMMENT ON FUNCTION serialgrain.sample_scopes(text[]) IS
    'internal: a value for each scope column of a gapless trigger';

CREATE FUNCTION serialgrain.with_partitions(relation regclass) RETURNS regclass[]
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(SELECT relation UNION SELECT relid FROM pg_partition_tree(relation))
$$;
COMMENT ON FUNCTION serialgrain.with_partitions(regclass) IS 'internal: a table and its partitions';

-- Those that number any row of the table. A partition's copy of its parent's trigger is left out.
CREATE FUNCTION serialgrain.gapless_triggers(relation regclass)
    RETURNS TABLE (id oid, on_table regclass, number_column name)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT t.oid, t.tgrelid,
           coalesce(serialgrain.column_named(t.tgrelid, arguments[1]), arguments[1])
    FROM pg_trigger AS t, serialgrain.trigger_arguments(t.tgargs) AS arguments
    WHERE t.tgrelid = ANY (serialgrain.with_partitions(relation)
                           || ARRAY(SELECT relid FROM pg_partition_ancestors(relation)))
        AND t.tgfoid = serialgrain.gapless_function() AND t.tgparentid = 0
$$;
COMMENT ON FUNCTION serialgrain.gapless_triggers(regclass) IS
    'internal: the gapless triggers of a table';

-- Like series_name(), but null where that would fail. A date counts only if a token needs one.
CREATE FUNCTION serialgrain.try_series_name(
    series text, template text, scopes text[], on_date date, counter text
) RETURNS text
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF (on_date BETWEEN '0001-01-01' AND '9999-12-31') IS NOT TRUE THEN
        IF (serialgrain.template_facts(template, counter)).has_date THEN
            RETURN NULL;
        END IF;
        on_date := '2000-01-01';
    END IF;
    RETURN serialgrain.series_name(series, template, scopes, on_date, counter);
EXCEPTION WHEN data_exception OR name_too_long THEN
    RETURN NULL;
END $$;
COMMENT ON FUNCTION serialgrain.try_series_name(text, text, text[], date, text) IS
    'internal: the counter of a row, or null if it has none';

-- How the name of each counter in the series begins.
CREATE FUNCTION serialgrain.series_prefix(series text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT left(serialgrain.try_series_name(series, 'x{#}', '{}', NULL, ''), -length('x{#}'))
$$;
COMMENT ON FUNCTION serialgrain.series_prefix(text) IS 'internal: how a series'' names begin';

-- Null for a name of another series. The prefix alone does not tell: {=a} also begins {=a}}}, which
-- is the series "a}". For that reason, a stem that begins with a brace has {} before it.
CREATE FUNCTION serialgrain.without_prefix(name text, prefix text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rest text := substr(name, length(prefix) + 1);
BEGIN
    RETURN CASE WHEN NOT starts_with(name, prefix) OR starts_with(rest, '}') THEN NULL
                WHEN starts_with(rest, '{}') THEN substr(rest, 3)
                ELSE rest END;
END $$;
COMMENT ON FUNCTION serialgrain.without_prefix(text, text) IS
    'internal: the name that a counter would have without its series';

-- Equal for triggers that draw from the same counters. Without a series, that is when they would
-- give the same rows the same counters, which two sample rows show.
CREATE FUNCTION serialgrain.series_key(arguments text[]) RETURNS text[]
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN series <> '' THEN ARRAY[series] ELSE ARRAY[
        serialgrain.try_series_name('', arguments[2], scopes, '2101-01-02', counter),
        serialgrain.try_series_name('', arguments[2], scopes, '2134-11-25', counter)] END
    FROM serialgrain.trigger_option(arguments, 'series') AS series,
        serialgrain.trigger_option(arguments, 'counter') AS counter,
        serialgrain.sample_scopes(arguments) AS scopes
$$;
COMMENT ON FUNCTION serialgrain.series_key(text[]) IS 'internal: identifies a trigger''s series';

-- The trigger itself, and the others in its series.
CREATE FUNCTION serialgrain.triggers_in_series(trigger_id oid)
    RETURNS TABLE (id oid, on_table regclass, has_same_owner boolean)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    owner oid;
    key text[];
    series bytea;
BEGIN
    SELECT c.relowner, serialgrain.series_key(arguments),
           convert_to(serialgrain.trigger_option(arguments, 'series'), getdatabaseencoding())
    INTO owner, key, series
    FROM pg_trigger AS t JOIN pg_class AS c ON c.oid = t.tgrelid,
        serialgrain.trigger_arguments(t.tgargs) AS arguments
    WHERE t.oid = trigger_id;

    -- A database may have a table for each of many tenants, so the cheap tests come first.
    RETURN QUERY
    WITH candidate AS MATERIALIZED (
        SELECT t.oid, t.tgrelid, t.tgargs, c.relowner
        FROM pg_trigger AS t JOIN pg_class AS c ON c.oid = t.tgrelid
        WHERE t.tgfoid = serialgrain.gapless_function() AND t.tgparentid = 0
            AND position(series IN t.tgargs) > 0
            AND (c.relpersistence <> 't' OR t.oid = trigger_id))
    SELECT t.oid, t.tgrelid::regclass, t.relowner = owner FROM candidate AS t
    WHERE serialgrain.series_key(serialgrain.trigger_arguments(t.tgargs)) = key;
END $$;
COMMENT ON FUNCTION serialgrain.triggers_in_series(oid) IS
    'internal: the gapless triggers that share a series';

CREATE FUNCTION serialgrain.triggers_sharing(relation regclass)
    RETURNS TABLE (id oid, on_table regclass, has_same_owner boolean)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM serialgrain.refuse_nulls(jsonb_build_object('relation', relation));
    RETURN QUERY
    SELECT DISTINCT shared.*
    FROM serialgrain.gapless_triggers(relation) AS own,
        serialgrain.triggers_in_series(own.id) AS shared;
    IF NOT FOUND THEN
        RAISE undefined_object USING
            MESSAGE = format('table %s has no gapless column', relation),
            HINT = 'Set one up with serialgrain.add_gapless().';
    END IF;
END $$;
COMMENT ON FUNCTION serialgrain.triggers_sharing(regclass) IS
    'internal: the gapless triggers of a table and of those that share a series with it';

-- Whether a template or counter gives that name on some date, without a series. The scopes may be
-- any, if their number is right or scope_count is null.
CREATE FUNCTION serialgrain.could_name(source text, counter_name text, scope_count integer)
    RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    stem text := substring(counter_name FROM '^(?:[{][{]|[}][}]|[{][^{}+@=][^{}]*[}]|[^{}])*');
    scopes text := substr(counter_name, length(stem) + 1);
    scopes_pattern text := CASE
        WHEN scope_count IS NULL THEN '^([{][+@]|$)'
        WHEN scope_count = 0 THEN '^$'
        ELSE format('^([{][+]([^{}]|[{][{]|[}][}])*[}]){%s}[{]@', scope_count - 1) END;
    unfilled_token constant text := '([{][{]|[}][}])|[{](?:(#)|scope)[^}]*[}]';
BEGIN
    IF scopes !~ scopes_pattern THEN
        RETURN false;
    END IF;

    -- A stem is the template printed with only its dates. So make plain text of the other tokens
    -- in both, append a number to each, and let parse_number() judge the dates.
    source := regexp_replace(source COLLATE "C", unfilled_token, E'\\1\\2', 'gi');
    stem := regexp_replace(stem COLLATE "C", unfilled_token, E'\\1\\2', 'gi');
    RETURN serialgrain.parse_number(
        source || '-{#}', replace(replace(stem, '{{', '{'), '}}', '}') || '-1') IS NOT NULL;
EXCEPTION WHEN data_exception OR name_too_long THEN
    RETURN false;
END $$;
COMMENT ON FUNCTION serialgrain.could_name(text, text, integer) IS
    'internal: whether a counter matches a template';

-- This spares a table's owner any grant on our tables. Of an ordinary counter it gives only the
-- name, as the position of a busy one is not in its row.
CREATE FUNCTION serialgrain.list_counters(prefix text)
    RETURNS TABLE (name text, is_gapless boolean, first bigint, last bigint, last_date date)
    LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT name, true, first, last, last_date
    FROM serialgrain.gapless_counters WHERE starts_with(name, prefix)
    UNION ALL
    SELECT name, false, NULL, NULL, NULL
    FROM serialgrain.counters WHERE starts_with(name, prefix)
$$;
COMMENT ON FUNCTION serialgrain.list_counters(text) IS
    'internal: the counters of both kinds whose names begin so';
REVOKE ALL ON FUNCTION serialgrain.list_counters(text) FROM PUBLIC;
GRANT EXECUTE ON FUNCTION serialgrain.list_counters(text) TO pg_database_owner WITH GRANT OPTION;
GRANT EXECUTE ON FUNCTION serialgrain.list_counters(text) TO pg_monitor;

-- Without a series, the counter of an empty scope is named like one that has no scope and may be
-- somebody else's. So it counts only if it is among those `in_use` by the rows.
CREATE FUNCTION serialgrain.counters_of(triggers oid[], in_use text[] DEFAULT '{}')
    RETURNS TABLE (name text, first bigint, last bigint, last_date date, in_date_order boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH declared AS MATERIALIZED (
        SELECT d.*, source, CASE WHEN d.series <> '' THEN serialgrain.series_prefix(d.series)
                                 ELSE split_part(source, '{', 1) END AS prefix
        FROM unnest(triggers) AS id, serialgrain.gapless_declaration(id) AS d,
            coalesce(nullif(d.counter, ''), d.template) AS source)
    SELECT c.name, c.first, c.last, c.last_date, bool_or(d.in_date_order)
    FROM declared AS d, serialgrain.list_counters(d.prefix) AS c
    WHERE CASE WHEN NOT c.is_gapless THEN false
               WHEN d.series <> '' THEN serialgrain.without_prefix(c.name, d.prefix) IS NOT NULL
               WHEN serialgrain.scope_of(c.name) IS NULL AND c.name = ANY (in_use)
               THEN serialgrain.could_name(d.source, c.name, NULL)
               ELSE serialgrain.could_name(d.source, c.name, cardinality(d.scope_columns)) END
    GROUP BY c.name, c.first, c.last, c.last_date
$$;
COMMENT ON FUNCTION serialgrain.counters_of(oid[], text[]) IS
    'internal: the counters of gapless triggers';

CREATE VIEW serialgrain.gapless_status AS
    SELECT name, serialgrain.scope_of(name) AS scope, first, last, last_date
    FROM serialgrain.gapless_counters;
COMMENT ON VIEW serialgrain.gapless_status IS 'each gapless counter of this database';
GRANT SELECT ON serialgrain.gapless_status TO pg_database_owner WITH GRANT OPTION;
GRANT SELECT ON serialgrain.gapless_status TO pg_monitor;

