-- Finding a table's series, the other tables that are in it, and its counters. The triggers'
-- arguments are the only record of a series, so it goes wherever the table goes.

-- What a numbered column's triggers say. A column that is not given is null, and so are `condition`,
-- `time_zone`, `sealed` and `seal_function`. `counter`, `counted_as` and `series` are then ''.
DO $$
BEGIN
    IF pg_catalog.to_regtype('serialgrain_internal.definition') IS NULL THEN
        CREATE TYPE serialgrain_internal.definition AS (
            id oid,  -- of the trigger that numbers the rows
            relation regclass, is_gapless boolean, number_column name, template text,
            scope_columns name[], date_column name, condition text, counter text,
            template_column name, series text, protect boolean, in_date_order boolean,
            formerly text[], ignore_unreadable boolean, time_zone text,
            former_counters text[],  -- for each of `formerly`: null if it shares today's count
            counted_as text,         -- an earlier pattern, whose counters today's goes on with
            is_default_series boolean, sealed text, seal_column name, seal_function regprocedure,
            line_keys oid[]);        -- the foreign keys by which the series finds its lines already
    END IF;
END $$;

-- The trigger's WHEN, less the test for a missing number that add_gapless() puts in front.
CREATE OR REPLACE FUNCTION serialgrain_internal.condition_of(trigger_id oid, number_column name)
    RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN whole = '(' || test || ')' THEN NULL
                WHEN starts_with(whole, '((' || test || ' AND ')
                THEN left(substr(whole, length('((' || test || ' AND ') + 1), -2)
                ELSE whole END
    FROM serialgrain_internal.trigger_condition(trigger_id) AS whole,
        format('(new.%I IS NULL)', number_column) AS test
$$;

CREATE OR REPLACE FUNCTION serialgrain_internal.definition_in(trigger_id oid)
    RETURNS serialgrain_internal.definition
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT t.oid, t.tgrelid::regclass, t.tgfoid = serialgrain_internal.gapless_function(), number,
           o.template,
           ARRAY(SELECT serialgrain_internal.column_meant(t.tgrelid, spelling)
                 FROM unnest(o.scope_columns) AS spelling),
           serialgrain_internal.column_meant(t.tgrelid, o.date_column),
           serialgrain_internal.condition_of(t.oid, number), o.counter,
           serialgrain_internal.column_meant(t.tgrelid, o.template_column), o.series,
           'protect' IN (SELECT job FROM serialgrain_internal.triggers_on(t.tgrelid, number)),
           o.in_date_order, o.formerly, o.ignore_unreadable, o.time_zone, o.former_counters,
           o.counted_as, o.is_default_series,
           CASE WHEN o.sealed <> '{}' THEN serialgrain_internal.sealed_list(t.oid) END,
           serialgrain_internal.column_meant(t.tgrelid, o.seal_column),
           CASE WHEN o.is_sealed_by_function
                THEN serialgrain_internal.seal_function_of(t.tgrelid, number) END,
           CASE WHEN o.sealed <> '{}'
                THEN ARRAY(SELECT unnest(keys) FROM serialgrain_internal.line_triggers(o.series)) END
    FROM pg_trigger AS t, serialgrain_internal.trigger_options(t.tgargs) AS o,
        serialgrain_internal.column_meant(t.tgrelid, o.number_column) AS number
    WHERE t.oid = trigger_id
$$;

CREATE OR REPLACE FUNCTION serialgrain_internal.readable_definitions()
    RETURNS SETOF serialgrain_internal.definition
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT d.* FROM pg_trigger AS t, serialgrain_internal.definition_in(t.oid) AS d
    WHERE t.tgfoid = ANY ((SELECT serialgrain_internal.numbering_functions())::oid[])
        AND t.tgparentid = 0 AND has_any_column_privilege(t.tgrelid, 'SELECT')
$$;

CREATE OR REPLACE VIEW serialgrain.series AS
    SELECT relation, number_column, is_gapless, template,
           serialgrain_internal.column_list(scope_columns) AS scope, date_column, condition, counter,
           template_column, series, protect, in_date_order, formerly, ignore_unreadable, time_zone,
           sealed, seal_column, seal_function
    FROM serialgrain_internal.readable_definitions();
COMMENT ON VIEW serialgrain.series IS 'each numbered column of the tables that the caller can read';

-- Those that number any row of the table. A partition's copy of its parent's trigger is left out.
CREATE OR REPLACE FUNCTION serialgrain_internal.numbering_triggers(relation regclass)
    RETURNS TABLE (id oid, on_table regclass, number_column name, series text, is_gapless boolean)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT t.oid, t.tgrelid::regclass, serialgrain_internal.column_meant(t.tgrelid, o.number_column),
           o.series, t.tgfoid = serialgrain_internal.gapless_function()
    FROM pg_trigger AS t, serialgrain_internal.trigger_options(t.tgargs) AS o
    WHERE t.tgrelid = ANY (serialgrain_internal.with_partitions(relation)
                           || ARRAY(SELECT relid FROM pg_partition_ancestors(relation)))
        AND t.tgfoid = ANY ((SELECT serialgrain_internal.numbering_functions())::oid[])
        AND t.tgparentid = 0;
END $$;

-- The definition that a call is about. A null `spelling` stands for the table's only numbered
-- column, and a null `of_kind` for either kind.
CREATE OR REPLACE FUNCTION serialgrain_internal.definition_of(
    relation regclass, spelling text, of_kind boolean DEFAULT NULL
) RETURNS serialgrain_internal.definition
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    kind constant text :=
        CASE of_kind WHEN true THEN 'gapless' WHEN false THEN 'serial' ELSE 'numbered' END;
    found_one record;
BEGIN
    PERFORM serialgrain_internal.refuse_nulls(jsonb_build_object('relation', relation));
    SELECT min(id) AS id, array_agg(DISTINCT number_column) AS columns INTO found_one
    FROM serialgrain_internal.numbering_triggers(relation)
    WHERE on_table = relation AND is_gapless = coalesce(of_kind, is_gapless)
        AND number_column
            = coalesce(serialgrain_internal.column_meant(relation, spelling), number_column);
    IF found_one.id IS NULL THEN
        RAISE undefined_object USING
            MESSAGE = concat(format('table %s has no %s column', relation, kind),
                             ' "' || spelling || '"'),
            HINT = 'The view serialgrain.series lists the tables on which numbers were set up.';
    ELSIF cardinality(found_one.columns) > 1 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('table %s has several numbered columns', relation),
            HINT = format('Name one of these as number_column: %s.',
                          serialgrain_internal.column_list(found_one.columns));
    END IF;
    RETURN serialgrain_internal.definition_in(found_one.id);
END $$;

-- The triggers that name a series, whether or not they have a right to it.
CREATE OR REPLACE FUNCTION serialgrain_internal.carriers_of(series text)
    RETURNS TABLE (id oid, on_table regclass)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH candidate AS MATERIALIZED (
        -- A database may have a table for each of many tenants, so the cheap tests come first.
        SELECT oid, tgrelid, tgargs FROM pg_trigger
        WHERE tgfoid = ANY ((SELECT serialgrain_internal.numbering_functions())::oid[])
            AND tgparentid = 0
            AND position((SELECT convert_to(series, getdatabaseencoding())) IN tgargs) > 0)
    SELECT oid, tgrelid FROM candidate
    WHERE (serialgrain_internal.trigger_options(tgargs)).series = carriers_of.series
$$;

-- The trigger itself, and the others in its series. A hand-written trigger names none. It is then
-- in one with those of its owner that have the same restart pattern and as many scope columns.
CREATE OR REPLACE FUNCTION serialgrain_internal.triggers_in_series(trigger_id oid)
    RETURNS TABLE (id oid, on_table regclass)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    WITH keyed AS (
        SELECT carrier.*, CASE WHEN o.series <> '' THEN '{}' ELSE ARRAY[
            regexp_replace(coalesce(nullif(o.counter, ''), o.template, ''), '[{]#[^}]*', '{#'),
            cardinality(o.scope_columns)::text, c.relowner::text] END AS key
        FROM pg_trigger AS own, serialgrain_internal.carriers_of(
            (serialgrain_internal.trigger_options(own.tgargs)).series) AS carrier
        JOIN pg_trigger AS t ON t.oid = carrier.id JOIN pg_class AS c ON c.oid = t.tgrelid,
            serialgrain_internal.trigger_options(t.tgargs) AS o
        WHERE own.oid = trigger_id AND (t.oid = trigger_id OR c.relpersistence <> 't'
                                        AND serialgrain_internal.has_own_series(t.oid)))
    SELECT other.id, other.on_table
    FROM keyed AS own JOIN keyed AS other USING (key) WHERE own.id = trigger_id;
END $$;

-- The numbering triggers of a table, and those of the tables that share a series with it.
CREATE OR REPLACE FUNCTION serialgrain_internal.triggers_sharing(
    relation regclass, only_gapless boolean
) RETURNS TABLE (id oid, on_table regclass)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM serialgrain_internal.refuse_nulls(jsonb_build_object('relation', relation));
    RETURN QUERY
    SELECT DISTINCT shared.*
    FROM serialgrain_internal.numbering_triggers(relation) AS own,
        serialgrain_internal.triggers_in_series(own.id) AS shared
    WHERE own.is_gapless OR NOT only_gapless;
    IF NOT FOUND THEN
        RAISE undefined_object USING
            MESSAGE = format('table %s has no %s column', relation,
                             CASE WHEN only_gapless THEN 'gapless' ELSE 'numbered' END),
            HINT = 'Set one up with serialgrain.add_gapless().';
    END IF;
    PERFORM serialgrain_internal.require_own_series(own.id)
    FROM serialgrain_internal.numbering_triggers(relation) AS own
    WHERE own.is_gapless OR NOT only_gapless;
END $$;
