-- Setting a numbered column up, changing it, and taking it down. All run with the caller's rights.

-- The series that a column had before drop_gapless(), so that add_gapless() can go on with it even
-- if the table has been renamed. This is a convenience for one migration, and need not be dumped.
-- `patterns` has, for each template that printed its numbers, what their counters are named after.
--
-- It is in this schema because users have told their migration tools to leave that one's tables alone.
CREATE UNLOGGED TABLE IF NOT EXISTS serialgrain.dropped_series (
    relation oid NOT NULL, column_number smallint NOT NULL, series text NOT NULL,
    templates text[] NOT NULL, patterns text[] NOT NULL);
COMMENT ON TABLE serialgrain.dropped_series IS 'internal: what drop_gapless leaves for add_gapless';

-- Whoever may delete from a table may also lock everyone out of it. So a new row replaces its
-- column's earlier one, and a row whose series is '' only deletes that.
GRANT SELECT, INSERT ON serialgrain.dropped_series TO PUBLIC;

-- Only a table's owner may write its rows. Others are passed over and not refused, since a restore
-- may bring some. A policy would fail every dump of the portable edition that another role takes.
CREATE OR REPLACE FUNCTION serialgrain_internal.guard_dropped_series() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN CASE WHEN (SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = NEW.relation)
                THEN NEW END;
END $$;

-- A definer's function cannot tell who called it. So it leaves that to the guard, whose trigger
-- sorts first, and serves no other table.
CREATE OR REPLACE FUNCTION serialgrain_internal.replace_dropped_series() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF TG_RELID <> 'serialgrain.dropped_series'::regclass THEN
        RAISE trigger_protocol_violated USING
            MESSAGE = 'replace_dropped_series() is only for table serialgrain.dropped_series';
    END IF;
    DELETE FROM serialgrain.dropped_series
    WHERE relation = NEW.relation AND column_number = NEW.column_number;

    -- A table that is gone prints as its OID, which another may get one day. No snapshot has a say
    -- in that, and two sessions that both find such a row must not wait for each other.
    IF current_setting('transaction_isolation') = 'read committed'
        AND pg_try_advisory_xact_lock(hashtextextended('serialgrain dropped series', 0))
    THEN
        DELETE FROM serialgrain.dropped_series WHERE relation::regclass::text = relation::text;
    END IF;
    RETURN CASE WHEN NEW.series <> '' THEN NEW END;
END $$;

CREATE OR REPLACE TRIGGER owners_only BEFORE INSERT ON serialgrain.dropped_series
    FOR EACH ROW EXECUTE FUNCTION serialgrain_internal.guard_dropped_series();
CREATE OR REPLACE TRIGGER replace_earlier BEFORE INSERT ON serialgrain.dropped_series
    FOR EACH ROW EXECUTE FUNCTION serialgrain_internal.replace_dropped_series();
ALTER TABLE serialgrain.dropped_series
    ENABLE ALWAYS TRIGGER owners_only, ENABLE ALWAYS TRIGGER replace_earlier;

-- Returns that series, and forgets it. Null if there was none, or if another table has it by now.
CREATE OR REPLACE FUNCTION serialgrain_internal.recall_series(of_table regclass, number_column name)
    RETURNS serialgrain.dropped_series
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH recalled AS (
        SELECT dropped.* FROM serialgrain.dropped_series AS dropped, pg_attribute
        WHERE relation = of_table AND attrelid = of_table AND attname = number_column
            AND attnum = column_number
    ), forgotten AS (
        INSERT INTO serialgrain.dropped_series SELECT relation, column_number, '', '{}', '{}' FROM recalled)
    SELECT * FROM recalled
    WHERE NOT EXISTS (SELECT FROM serialgrain_internal.carriers_of(series))
$$;

CREATE OR REPLACE FUNCTION serialgrain_internal.lock_own_table(
    relation regclass, number_column text, mode text
) RETURNS void LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT serialgrain_internal.refuse_nulls(jsonb_build_object('number_column', number_column));
    SELECT serialgrain_internal.require_owner(relation);
    SELECT serialgrain_internal.lock_tables(ARRAY[relation], mode);
$$;

-- `given` has the call's other arguments, and `path` is the caller's search_path.
CREATE OR REPLACE FUNCTION serialgrain_internal.add_series(
    relation regclass, number_column text, given jsonb, path text
) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    d serialgrain_internal.definition;
    recalled serialgrain.dropped_series;
BEGIN
    PERFORM serialgrain_internal.refuse_nulls(given - 'continue_from' - 'time_zone');
    IF (given->'is_gapless')::boolean
        AND current_setting('serialgrain.node_count', true) NOT IN ('', '1')
    THEN
        RAISE feature_not_supported USING
            MESSAGE = 'gapless numbers need a single writable server',
            HINT = 'Use serialgrain.add_serial(), or keep this table on a server whose '
                   'serialgrain.node_count is 1.';
    END IF;
    PERFORM serialgrain_internal.lock_own_table(relation, number_column, 'SHARE ROW EXCLUSIVE');
    PERFORM serialgrain_internal.require_permanent(relation);

    d.relation := relation;
    d.number_column := serialgrain_internal.required_column(relation, number_column);
    IF d.number_column IN (
        SELECT t.number_column FROM serialgrain_internal.numbering_triggers(relation) AS t)
    THEN
        RAISE duplicate_object USING
            MESSAGE = format('column "%s" of %s is numbered already', d.number_column, relation),
            HINT = 'To change how, call serialgrain.alter_gapless() or serialgrain.alter_serial().';
    END IF;

    -- The templates that the call names again go on with the counters that they had.
    recalled := serialgrain_internal.recall_series(relation, d.number_column);
    SELECT array_agg(template ORDER BY age), array_agg(pattern ORDER BY age)
    INTO d.formerly, d.former_counters
    FROM unnest(recalled.templates, recalled.patterns) WITH ORDINALITY AS t (template, pattern, age)
    WHERE given->>'series' IN ('', recalled.series)
        AND (template = given->>'template' OR given->'formerly' ? template);
    d := serialgrain_internal.with_arguments(d, jsonb_strip_nulls(given), path);
    d.series := coalesce(CASE WHEN d.is_default_series THEN recalled.series END, d.series);

    PERFORM serialgrain_internal.refuse_partitions_by_number(d);
    PERFORM serialgrain_internal.claim_series(d);
    d.id := serialgrain_internal.create_triggers(d, path, '{}');
    PERFORM serialgrain_internal.require_index(d, is_needed => true);
    PERFORM serialgrain_internal.move_in(
        d, d.series IS NOT DISTINCT FROM recalled.series, given->>'continue_from', '{}', path);
    PERFORM serialgrain_internal.seal_numbered_rows(d, true, path);
END $$;

-- The portable edition's triggers keep a renamed column's old name. A column that is not numbered
-- is taken for the one whose name is gone.
CREATE OR REPLACE FUNCTION serialgrain_internal.known_as(relation regclass, spelling text)
    RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN count(*) FILTER (WHERE is_gone) = 1
                    AND every(number_column <> serialgrain_internal.column_named(relation, spelling))
                THEN min(number_column) FILTER (WHERE is_gone) ELSE spelling END
    FROM serialgrain_internal.numbering_triggers(relation),
        LATERAL (SELECT serialgrain_internal.column_named(relation, number_column) IS NULL) AS g (is_gone)
    WHERE on_table = relation
$$;

CREATE OR REPLACE FUNCTION serialgrain_internal.alter_series(
    relation regclass, number_column text, given jsonb, path text
) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    old serialgrain_internal.definition;
    d serialgrain_internal.definition;
    taken serialgrain_internal.readable_counters[];
    written_off serialgrain_internal.own_write_offs[];
    firings jsonb;
    has_new_scope boolean;
BEGIN
    -- DROP TRIGGER locks out readers. If we held a weaker lock first, a transaction that has read
    -- the table and goes on to write it would deadlock with us.
    PERFORM serialgrain_internal.lock_own_table(relation, number_column, 'ACCESS EXCLUSIVE');
    PERFORM serialgrain_internal.require_permanent(relation);
    old := serialgrain_internal.definition_of(
        relation, serialgrain_internal.known_as(relation, number_column),
        (given->'is_gapless')::boolean);
    PERFORM serialgrain_internal.require_whole_seal(old.id);
    d := old;
    d.number_column := serialgrain_internal.required_column(relation, number_column);
    d.condition := serialgrain_internal.condition_of(old.id, d.number_column);

    -- Rows that this transaction has written get the numbers that they were written for.
    PERFORM serialgrain_internal.number_pending_rows();
    d := serialgrain_internal.with_arguments(d, jsonb_strip_nulls(given), path);

    -- A scope column that is gone under its old name has only been renamed.
    has_new_scope := cardinality(d.scope_columns) <> cardinality(old.scope_columns) OR EXISTS (
        SELECT FROM unnest(old.scope_columns, d.scope_columns) AS scope (before, after)
        WHERE serialgrain_internal.column_named(relation, before) <> after);
    IF has_new_scope AND serialgrain_internal.holds_numbers(old.id) THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot change the scope of %s, which has numbered rows', relation);
    END IF;

    IF d.series <> old.series THEN
        PERFORM serialgrain_internal.refuse_shared_counters(old, d);
        PERFORM serialgrain_internal.claim_series(d);
        taken := ARRAY(SELECT serialgrain_internal.counters_to_take(old));
        written_off := ARRAY(
            SELECT serialgrain_internal.write_offs_to_take(old.series, d.series)
            WHERE given->>'continue_from' IS DISTINCT FROM 'rows'
                OR serialgrain_internal.holds_numbers(old.id));
    END IF;
    firings := serialgrain_internal.drop_triggers(old);

    -- The server has printed the old condition for this function's path.
    d.id := serialgrain_internal.create_triggers(d, CASE WHEN given->>'condition' IS NULL
        THEN current_setting('search_path') ELSE path END, firings);
    PERFORM serialgrain_internal.require_own_series(d.id);
    PERFORM serialgrain_internal.require_index(d, is_needed => has_new_scope);
    INSERT INTO serialgrain_internal.own_write_offs SELECT * FROM unnest(written_off);
    PERFORM serialgrain_internal.move_in(
        d, d.series = old.series, given->>'continue_from', taken, path);
    PERFORM serialgrain_internal.seal_numbered_rows(d, old.seal_column IS NULL, path);
END $$;

-- Hand-written triggers of one pattern count together. If each got a series of its own, their tables
-- would go on to give the same numbers.
CREATE OR REPLACE FUNCTION serialgrain_internal.refuse_shared_counters(
    old serialgrain_internal.definition, d serialgrain_internal.definition
) RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    other constant regclass := (
        SELECT min(on_table) FROM serialgrain_internal.triggers_in_series(old.id) WHERE id <> old.id);
BEGIN
    IF old.series = '' AND d.is_default_series AND other IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('table %s shares its counters with table %s', d.relation, other),
            HINT = 'Alter them all in one transaction, and name a series: the same one if they '
                   'should go on sharing.';
    END IF;
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.drop_series(
    relation regclass, number_column text, is_gapless boolean
) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = on SET jit = off AS $$
DECLARE
    d serialgrain_internal.definition;
BEGIN
    PERFORM serialgrain_internal.lock_own_table(relation, number_column, 'ACCESS EXCLUSIVE');
    d := serialgrain_internal.definition_of(relation, number_column, is_gapless);
    PERFORM serialgrain_internal.recall_series(relation, d.number_column);
    INSERT INTO serialgrain.dropped_series
    SELECT attrelid, attnum, d.series, d.template || d.formerly,
           pattern || array_replace(d.former_counters, NULL, pattern)
    FROM pg_attribute, serialgrain_internal.counter_pattern(d) AS pattern
    WHERE attrelid = d.relation AND attname = d.number_column AND d.series <> ''
        AND serialgrain_internal.has_own_series(d.id);
    PERFORM serialgrain_internal.drop_triggers(d);
END $$;

-- The functions below set no search_path, because the names in a condition are the caller's. So
-- they qualify every name.
CREATE OR REPLACE FUNCTION serialgrain.add_gapless(
    relation regclass, number_column text, template text DEFAULT '{#}', scope text DEFAULT '',
    date_column text DEFAULT '', condition text DEFAULT '', counter text DEFAULT '',
    template_column text DEFAULT '', series text DEFAULT '', protect boolean DEFAULT true,
    in_date_order boolean DEFAULT false, formerly text[] DEFAULT '{}',
    ignore_unreadable boolean DEFAULT false, continue_from text DEFAULT NULL,
    time_zone text DEFAULT NULL, sealed text DEFAULT '', seal_column text DEFAULT '',
    seal_function text DEFAULT ''
) RETURNS void LANGUAGE sql AS $$
    SELECT serialgrain_internal.add_series(relation, number_column, pg_catalog.jsonb_build_object(
        'is_gapless', true, 'template', template, 'scope', scope, 'date_column', date_column,
        'condition', condition, 'counter', counter, 'template_column', template_column,
        'series', series, 'protect', protect, 'in_date_order', in_date_order, 'formerly', formerly,
        'ignore_unreadable', ignore_unreadable, 'continue_from', continue_from,
        'time_zone', time_zone, 'sealed', sealed, 'seal_column', seal_column,
        'seal_function', seal_function), pg_catalog.current_setting('search_path'))
$$;
COMMENT ON FUNCTION serialgrain.add_gapless IS
    'numbers a column at commit with no gaps, continuing after the numbers that it holds';

CREATE OR REPLACE FUNCTION serialgrain.alter_gapless(
    relation regclass, number_column text, template text DEFAULT NULL, scope text DEFAULT NULL,
    date_column text DEFAULT NULL, condition text DEFAULT NULL, counter text DEFAULT NULL,
    template_column text DEFAULT NULL, series text DEFAULT NULL, protect boolean DEFAULT NULL,
    in_date_order boolean DEFAULT NULL, formerly text[] DEFAULT NULL,
    ignore_unreadable boolean DEFAULT NULL, continue_from text DEFAULT NULL,
    time_zone text DEFAULT NULL, sealed text DEFAULT NULL, seal_column text DEFAULT NULL,
    seal_function text DEFAULT NULL
) RETURNS void LANGUAGE sql AS $$
    SELECT serialgrain_internal.alter_series(relation, number_column, pg_catalog.jsonb_build_object(
        'is_gapless', true, 'template', template, 'scope', scope, 'date_column', date_column,
        'condition', condition, 'counter', counter, 'template_column', template_column,
        'series', series, 'protect', protect, 'in_date_order', in_date_order, 'formerly', formerly,
        'ignore_unreadable', ignore_unreadable, 'continue_from', continue_from,
        'time_zone', time_zone, 'sealed', sealed, 'seal_column', seal_column,
        'seal_function', seal_function), pg_catalog.current_setting('search_path'))
$$;
COMMENT ON FUNCTION serialgrain.alter_gapless IS
    'changes the arguments of add_gapless that are not null, and goes on counting';

CREATE OR REPLACE FUNCTION serialgrain.drop_gapless(relation regclass, number_column text)
    RETURNS void LANGUAGE sql AS $$
    SELECT serialgrain_internal.drop_series(relation, number_column, true)
$$;
COMMENT ON FUNCTION serialgrain.drop_gapless IS
    'drops the triggers of a gapless column, and keeps its counters';

CREATE OR REPLACE FUNCTION serialgrain.add_serial(
    relation regclass, number_column text, template text DEFAULT '{#}', scope text DEFAULT '',
    date_column text DEFAULT '', counter text DEFAULT '', template_column text DEFAULT '',
    series text DEFAULT '', formerly text[] DEFAULT '{}', ignore_unreadable boolean DEFAULT false,
    continue_from text DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS void LANGUAGE sql AS $$
    SELECT serialgrain_internal.add_series(relation, number_column, pg_catalog.jsonb_build_object(
        'is_gapless', false, 'template', template, 'scope', scope, 'date_column', date_column,
        'counter', counter, 'template_column', template_column, 'series', series,
        'formerly', formerly, 'ignore_unreadable', ignore_unreadable,
        'continue_from', continue_from, 'time_zone', time_zone),
        pg_catalog.current_setting('search_path'))
$$;
COMMENT ON FUNCTION serialgrain.add_serial IS
    'numbers a column before each INSERT, continuing after the numbers that it holds';

CREATE OR REPLACE FUNCTION serialgrain.alter_serial(
    relation regclass, number_column text, template text DEFAULT NULL, scope text DEFAULT NULL,
    date_column text DEFAULT NULL, counter text DEFAULT NULL, template_column text DEFAULT NULL,
    series text DEFAULT NULL, formerly text[] DEFAULT NULL, ignore_unreadable boolean DEFAULT NULL,
    continue_from text DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS void LANGUAGE sql AS $$
    SELECT serialgrain_internal.alter_series(relation, number_column, pg_catalog.jsonb_build_object(
        'is_gapless', false, 'template', template, 'scope', scope, 'date_column', date_column,
        'counter', counter, 'template_column', template_column, 'series', series,
        'formerly', formerly, 'ignore_unreadable', ignore_unreadable,
        'continue_from', continue_from, 'time_zone', time_zone),
        pg_catalog.current_setting('search_path'))
$$;
COMMENT ON FUNCTION serialgrain.alter_serial IS
    'changes the arguments of add_serial that are not null, and goes on counting';

CREATE OR REPLACE FUNCTION serialgrain.drop_serial(relation regclass, number_column text)
    RETURNS void LANGUAGE sql AS $$
    SELECT serialgrain_internal.drop_series(relation, number_column, false)
$$;
COMMENT ON FUNCTION serialgrain.drop_serial IS
    'drops the triggers of a serial column, and keeps its counters';
