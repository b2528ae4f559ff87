-- Finding a table's series, the other tables that are in it, and its counters. The triggers'
-- arguments are the only record of a series, so it goes wherever the table goes.

-- The body holds the function's OID, so its schema may be renamed.
CREATE OR REPLACE FUNCTION serialgrain_internal.gapless_function() RETURNS regprocedure
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN '@extschema@.serial_gapless()'::pg_catalog.regprocedure;

CREATE OR REPLACE FUNCTION serialgrain_internal.refuse_nulls(arguments jsonb) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    argument text := (SELECT min(key) FROM jsonb_each(arguments) WHERE value = 'null');
BEGIN
    IF argument IS NOT NULL THEN
        RAISE null_value_not_allowed USING
            MESSAGE = format('argument "%s" must not be null', argument);
    END IF;
END $$;

-- As the trigger finds it: by its exact name, or else as one SQL identifier. Null if there is none.
CREATE OR REPLACE FUNCTION serialgrain_internal.column_named(relation regclass, spelling text)
    RETURNS name LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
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

CREATE OR REPLACE FUNCTION serialgrain_internal.required_column(relation regclass, spelling text)
    RETURNS name LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    column_name name := serialgrain_internal.column_named(relation, spelling);
BEGIN
    IF column_name IS NULL THEN
        RAISE undefined_column USING
            MESSAGE = format('table %s has no column "%s"', relation, spelling);
    END IF;
    RETURN column_name;
END $$;

-- A column's type, beneath any domains.
CREATE OR REPLACE FUNCTION serialgrain_internal.base_type(relation regclass, column_name name)
    RETURNS regtype LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE layer (type, depth) AS (
        SELECT atttypid, 0 FROM pg_attribute WHERE attrelid = relation AND attname = column_name
        UNION ALL
        SELECT typbasetype, depth + 1 FROM layer JOIN pg_type ON oid = type WHERE typtype = 'd')
    SELECT type FROM layer ORDER BY depth DESC LIMIT 1
$$;

-- A table and its partitions, as the snapshot has them. pg_partition_tree() would give the latest
-- ones, and lock them before their parent, which can deadlock with an ALTER TABLE.
CREATE OR REPLACE FUNCTION serialgrain_internal.with_partitions(relation regclass)
    RETURNS regclass[] LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE part (id) AS (
        SELECT relation::oid
        UNION ALL
        SELECT inhrelid FROM part JOIN pg_inherits ON inhparent = id
        JOIN pg_class AS c ON c.oid = inhrelid WHERE relispartition AND NOT inhdetachpending)
    SELECT array_agg(id::regclass) FROM part
$$;

-- Those that number any row of the table. A partition's copy of its parent's trigger is left out.
CREATE OR REPLACE FUNCTION serialgrain_internal.gapless_triggers(relation regclass)
    RETURNS TABLE (id oid, on_table regclass, number_column name, series text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT t.oid, t.tgrelid,
           coalesce(serialgrain_internal.column_named(t.tgrelid, o.number_column), o.number_column),
           o.series
    FROM pg_trigger AS t, serialgrain_internal.trigger_options(t.tgargs) AS o
    WHERE t.tgrelid = ANY (serialgrain_internal.with_partitions(relation)
                           || ARRAY(SELECT relid FROM pg_partition_ancestors(relation)))
        AND t.tgfoid = serialgrain_internal.gapless_function() AND t.tgparentid = 0
$$;

-- The trigger itself, and the others in its series. A hand-written trigger may name none. It is
-- then in one with those that have the same restart pattern and as many scope columns.
CREATE OR REPLACE FUNCTION serialgrain_internal.triggers_in_series(trigger_id oid)
    RETURNS TABLE (id oid, on_table regclass, has_same_owner boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH candidate AS MATERIALIZED (
        -- A database may have a table for each of many tenants, so the cheap tests come first.
        SELECT t.oid, t.tgrelid, t.tgargs, c.relowner
        FROM pg_trigger AS t JOIN pg_class AS c ON c.oid = t.tgrelid
        WHERE t.tgfoid = serialgrain_internal.gapless_function() AND t.tgparentid = 0
            AND (c.relpersistence <> 't' OR t.oid = trigger_id)
            AND position((SELECT convert_to(series, getdatabaseencoding())
                          FROM pg_trigger, serialgrain_internal.trigger_options(tgargs)
                          WHERE oid = trigger_id) IN t.tgargs) > 0
    ), keyed AS (
        SELECT t.*, CASE WHEN series <> '' THEN ARRAY[series] ELSE ARRAY[
            regexp_replace(coalesce(nullif(counter, ''), template, ''), '[{]#[^}]*', '{#'),
            cardinality(scope_columns)::text] END AS key
        FROM candidate AS t, serialgrain_internal.trigger_options(t.tgargs))
    SELECT other.oid, other.tgrelid, other.relowner = own.relowner
    FROM keyed AS own JOIN keyed AS other USING (key) WHERE own.oid = trigger_id
$$;

-- The gapless triggers of a table, and those of the tables that share a series with it.
CREATE OR REPLACE FUNCTION serialgrain_internal.triggers_sharing(relation regclass)
    RETURNS TABLE (id oid, on_table regclass, has_same_owner boolean)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM serialgrain_internal.refuse_nulls(jsonb_build_object('relation', relation));
    RETURN QUERY
    SELECT DISTINCT shared.*
    FROM serialgrain_internal.gapless_triggers(relation) AS own,
        serialgrain_internal.triggers_in_series(own.id) AS shared;
    IF NOT FOUND THEN
        RAISE undefined_object USING
            MESSAGE = format('table %s has no gapless column', relation),
            HINT = 'Set one up with serialgrain.add_gapless().';
    END IF;
END $$;

-- The text of a trigger's WHEN, in brackets and with every name outside pg_catalog qualified. Null
-- if it has none. Other date styles print a zone's abbreviation, which may be read as another's.
CREATE OR REPLACE FUNCTION serialgrain_internal.trigger_condition(trigger_id oid) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET DateStyle = ISO AS $$
    -- Quoted names and strings are passed over whole, as they may hold our keywords.
    SELECT substring(pg_get_triggerdef(trigger_id) FROM format(
        '^%1$s FOR EACH ROW WHEN ([(]%1$s[)]) EXECUTE FUNCTION ', '(?:"[^"]*"|''[^'']*''|[^"''])*'))
$$;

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

-- Without a series in front, only the rows can say which counters are a trigger's: those `in_use`.
CREATE OR REPLACE FUNCTION serialgrain_internal.counters_of(triggers oid[], in_use text[])
    RETURNS TABLE (name text, first bigint, last bigint, last_date date, in_date_order boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH declared AS MATERIALIZED (
        SELECT serialgrain_internal.series_prefix(series) AS prefix,
               bool_or(in_date_order) AS in_date_order
        FROM pg_trigger, serialgrain_internal.trigger_options(tgargs)
        WHERE oid = ANY (triggers) GROUP BY series)
    SELECT c.name, c.first, c.last, c.last_date, d.in_date_order
    FROM declared AS d, serialgrain.list_counters(d.prefix) AS c
    WHERE CASE d.prefix WHEN '' THEN c.name IN (SELECT unnest(in_use)) AND NOT c.name ^@ '{='
          ELSE serialgrain_internal.without_prefix(c.name, d.prefix) IS NOT NULL END
$$;
