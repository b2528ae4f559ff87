-- Creating and dropping the triggers of a numbered column.

-- The column comes last, because a name is cut to 63 bytes. Partitions get triggers of the same
-- name, so it must be free on them too.
CREATE OR REPLACE FUNCTION serialgrain_internal.free_trigger_name(
    relation regclass, stem text, number_column name
) RETURNS name LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tables regclass[] := serialgrain_internal.with_partitions(relation);
    candidate name := format('%s_%s', stem, number_column);
    attempt integer := 1;
BEGIN
    WHILE EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (tables) AND tgname = candidate) LOOP
        attempt := attempt + 1;
        candidate := format('%s%s_%s', stem, attempt, number_column);
    END LOOP;
    RETURN candidate;
END $$;

-- Triggers fire in the order of their names. That of add_serial() should come last, when the table's
-- own have set the scope and the date. The condition ends its line, as it may end in a comment.
CREATE OR REPLACE FUNCTION serialgrain_internal.trigger_statements(d serialgrain_internal.definition)
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('CREATE TRIGGER %I %s ON %s FOR EACH %s',
                  serialgrain_internal.free_trigger_name(d.relation, stem, d.number_column),
                  events, d.relation, rest)
    FROM serialgrain_internal.trigger_arguments(d) AS arguments, LATERAL (VALUES
        ('gapless_stamp', d.is_gapless, 'AFTER INSERT OR UPDATE',
         format('ROW WHEN (NEW.%I IS NULL%s) EXECUTE FUNCTION %s(%s)', d.number_column,
                ' AND (' || d.condition || E'\n)', serialgrain_internal.gapless_function()::regproc,
                arguments)),
        ('zz_serial', NOT d.is_gapless, 'BEFORE INSERT',
         format('ROW EXECUTE FUNCTION serialgrain.fill_number(%s)', arguments)),
        (CASE WHEN d.is_gapless THEN 'gapless_keep' ELSE 'serial_keep' END, true, 'BEFORE UPDATE',
         format('ROW EXECUTE FUNCTION serialgrain.keep_number(%L)', d.number_column)),
        -- In the portable edition this one also makes the seal, so it should come last too.
        ('zz_gapless_seal', d.seal_column IS NOT NULL, 'BEFORE UPDATE',
         format('ROW EXECUTE FUNCTION serialgrain.keep_number(%L, ''seal'')', d.seal_column)),
        ('gapless_protect', d.protect, 'AFTER INSERT OR UPDATE OR DELETE',
         format('ROW EXECUTE FUNCTION serialgrain.protect(%s)', arguments)),
        ('gapless_truncate', d.protect, 'BEFORE TRUNCATE',
         format('STATEMENT %s EXECUTE FUNCTION serialgrain.protect(%s)',
                'WHEN (' || quote_literal(d.seal_function) || '::pg_catalog.regprocedure IS NOT NULL)',
                arguments))
    ) AS triggers (stem, is_wanted, events, rest)
    WHERE is_wanted
$$;

-- A table that was dropped has left its triggers on the lines, and its successor replaces them.
CREATE OR REPLACE FUNCTION serialgrain_internal.create_line_triggers(d serialgrain_internal.definition)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    item record;
    stale name;
    shape record;
BEGIN
    FOR item IN
        SELECT *, line_columns[cardinality(line_columns)] AS key_column
        FROM serialgrain_internal.sealed_items(d.relation, d.sealed),
            serialgrain_internal.foreign_keys(lines, d) ORDER BY lines
    LOOP
        FOR stale IN
            SELECT tgname FROM serialgrain_internal.line_triggers(d.series) JOIN pg_trigger ON oid = id
            WHERE on_table = item.lines AND key_columns = item.line_columns
        LOOP
            EXECUTE format('DROP TRIGGER %I ON %s', stale, item.lines);
        END LOOP;
        FOR shape IN
            SELECT * FROM (VALUES ('gapless_lines', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW'),
                                  ('gapless_truncate', 'BEFORE TRUNCATE', 'STATEMENT'))
                AS shapes (stem, events, each)
        LOOP
            EXECUTE format(
                'CREATE TRIGGER %I %s ON %s FOR EACH %s EXECUTE FUNCTION serialgrain.protect_lines(%s)',
                serialgrain_internal.free_trigger_name(item.lines, shape.stem, item.key_column),
                shape.events, item.lines, shape.each,
                (SELECT string_agg(quote_literal(argument), ', ') FROM unnest(
                     ARRAY[item.key_column::text, item.place::text, 'series=' || d.series]
                     || ARRAY(SELECT serialgrain_internal.column_option('key', unnest(item.line_columns)))
                     || ARRAY(SELECT serialgrain_internal.column_option('sealed', unnest(item.columns))))
                     AS argument));
        END LOOP;
    END LOOP;
    PERFORM serialgrain_internal.index_lines(d);
END $$;

-- All that serve a numbered column. Lines that have lost their foreign key count too. Those of
-- another owner do not, and their triggers stop guarding once the series has no lines.
CREATE OR REPLACE FUNCTION serialgrain_internal.triggers_of(d serialgrain_internal.definition)
    RETURNS TABLE (on_table regclass, name name, job text, firing "char", version_ended_by xid)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT d.relation, name, job, firing, version_ended_by
    FROM unnest(array_remove(ARRAY[d.number_column, d.seal_column], NULL)) AS guarded,
        serialgrain_internal.triggers_on(d.relation, guarded)
    UNION ALL
    SELECT on_table, tgname, 'lines', tgenabled, t.xmax
    FROM serialgrain_internal.line_triggers(d.series) JOIN pg_trigger AS t ON t.oid = id
    JOIN pg_class AS c ON c.oid = on_table
    WHERE d.sealed IS NOT NULL AND (d.relation = ANY (parents) OR parents = '{}')
        AND pg_has_role(relowner, 'USAGE')
$$;

-- The names in a condition are the caller's. The function's own SET undoes the change of path.
CREATE OR REPLACE FUNCTION serialgrain_internal.execute_with_path(statement text, path text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM set_config('search_path', path, true);
    EXECUTE statement;
EXCEPTION WHEN ambiguous_column THEN
    RAISE ambiguous_column USING
        MESSAGE = SQLERRM, HINT = 'In condition, write NEW. before each column, as in NEW.posted.';
END $$;

-- Returns the trigger that numbers the rows. `firings` is what drop_triggers() returned, or empty.
CREATE OR REPLACE FUNCTION serialgrain_internal.create_triggers(
    d serialgrain_internal.definition, path text, firings jsonb
) RETURNS oid LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    statement text;
    numbering record;
BEGIN
    FOREACH statement IN ARRAY ARRAY(SELECT serialgrain_internal.trigger_statements(d)) LOOP
        PERFORM serialgrain_internal.execute_with_path(statement, path);
    END LOOP;
    PERFORM serialgrain_internal.create_line_triggers(d);
    FOR statement IN
        SELECT format('ALTER TABLE %s %s TRIGGER %I', on_table, CASE firings->>job
            WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS' ELSE 'ENABLE REPLICA' END, name)
        FROM serialgrain_internal.triggers_of(d)
        WHERE firings->>job <> 'O'
    LOOP
        EXECUTE statement;
    END LOOP;

    SELECT id, name INTO STRICT numbering
    FROM serialgrain_internal.triggers_on(d.relation, d.number_column) WHERE job IN ('stamp', 'fill');

    -- Each partition has defaults and constraints of its own. These are the latest partitions,
    -- whatever the snapshot, and their parent is locked.
    PERFORM serialgrain_internal.check_trigger(oid) FROM pg_trigger
    WHERE tgrelid = ANY (d.relation || ARRAY(SELECT relid FROM pg_partition_tree(d.relation)))
        AND tgname = numbering.name;
    RETURN numbering.id;
END $$;

-- Returns how each job's trigger was enabled, which a subscriber's table must keep.
CREATE OR REPLACE FUNCTION serialgrain_internal.drop_triggers(d serialgrain_internal.definition)
    RETURNS jsonb LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    dropped record;
    firings jsonb := '{}';
BEGIN
    FOR dropped IN SELECT * FROM serialgrain_internal.triggers_of(d) LOOP
        -- Under an old snapshot, the name may have passed to another trigger.
        IF serialgrain_internal.is_outdated(dropped.version_ended_by) THEN
            RAISE serialization_failure USING
                MESSAGE = 'a gapless trigger was changed by a concurrent transaction';
        END IF;
        EXECUTE format('DROP TRIGGER %I ON %s', dropped.name, dropped.on_table);
        firings := firings || jsonb_build_object(dropped.job, dropped.firing);
    END LOOP;
    RETURN firings;
END $$;
