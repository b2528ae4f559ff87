-- A row's counter and its next text, from the values that such a row would have.

-- `fields` are its scopes, date and template as text. Their columns' types read them, beneath any
-- domain, because a domain's check is the owner's code.
CREATE FUNCTION serialgrain_portable.draw_for_fields(d serialgrain_portable.declaration, fields text[])
    RETURNS serialgrain_portable.draw LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    given record;
BEGIN
    IF NOT has_table_privilege(d.relation, 'SELECT') THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied for table %s', d.relation);
    END IF;
    PERFORM serialgrain_internal.require_own_series(d.root_trigger);

    SELECT jsonb_object_agg(attname, field) AS values,
           string_agg(DISTINCT format('%I %s', attname, format_type(
               serialgrain_internal.base_type(d.relation, attname), greatest(atttypmod, typtypmod))),
               ', ') AS columns
    INTO given
    FROM unnest(array_remove(d.scope_columns || d.date_column || d.template_column, NULL), fields)
        AS listed (column_name, field)
    JOIN pg_attribute ON attrelid = d.relation AND attname = column_name
    JOIN pg_type AS t ON t.oid = atttypid;
    BEGIN
        EXECUTE concat('SELECT ', d.document_sql, ' AS document',
                       ' FROM jsonb_to_record($2) AS new (' || given.columns || ')')
            INTO given USING serialgrain.time_zone(), given.values;
    EXCEPTION WHEN data_exception THEN
        RAISE invalid_parameter_value USING MESSAGE = 'document has a bad value: ' || SQLERRM;
    END;
    RETURN serialgrain_portable.draw_for(d, given.document);
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.counter_for(
    trigger oid, fields text[], OUT name text, OUT lowest bigint, OUT highest bigint
) LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    SELECT draw.counter, draw.lowest, draw.highest INTO name, lowest, highest
    FROM serialgrain_portable.draw_for_fields(
        serialgrain_portable.declaration_of(trigger), fields) AS draw;
    PERFORM serialgrain_portable.check_name(name);
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.next_text(trigger oid, fields text[], last bigint)
    RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    d serialgrain_portable.declaration := serialgrain_portable.declaration_of(trigger);
    draw serialgrain_portable.draw := serialgrain_portable.draw_for_fields(d, fields);
    fellows oid[] := serialgrain_portable.fellows_of(d.series, trigger);
    way record;
BEGIN
    PERFORM serialgrain_portable.require_every_row(tgrelid, NULL) FROM pg_trigger
    WHERE oid = ANY (fellows);
    IF last IS NOT NULL AND serialgrain_portable.has_partitions(d) THEN
        -- A standby has no marks.
        IF pg_is_in_recovery() OR (serialgrain_portable.unmarked(d, draw.counter)).filled IS NOT NULL
        THEN
            last := greatest(last, (serialgrain_portable.held_by(fellows, draw.counter)).highest);
        END IF;
    END IF;
    way := serialgrain_portable.way_on(d, draw, last);
    last := greatest(last, (way.held).highest, way.free - 1, 0);
    IF d.job = 'stamp' AND last BETWEEN 1 AND draw.lowest - 2 THEN
        RAISE invalid_parameter_value USING MESSAGE = format(
            'a range that starts at %s would leave a gap in gapless counter "%s"',
            draw.lowest, draw.counter);
    ELSIF last >= draw.highest THEN
        RAISE sequence_generator_limit_exceeded USING
            MESSAGE = format('counter "%s" is exhausted', draw.counter);
    END IF;
    RETURN serialgrain_portable.print(draw.form, draw.scopes, greatest(last + 1, draw.lowest));
END $$;
