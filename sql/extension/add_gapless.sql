-- Setting a gapless column up, and taking it down. Both run with the caller's rights, and leave or
-- remove nothing but ordinary triggers.

-- The server's parser is the judge. Text that closes a bracket which it did not open, in order to
-- go on with SQL of its own, cannot fit both kinds of bracket. Nothing is run or even analysed:
-- EXECUTE parses its whole string first, and then fails at the first statement.
CREATE OR REPLACE FUNCTION serialgrain_internal.require_one_expression(condition text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    enclosure text;
BEGIN
    FOREACH enclosure IN ARRAY ARRAY[E'(%s\n)', E'ARRAY[%s\n]'] LOOP
        BEGIN
            EXECUTE 'SELECT no_such_column; SELECT ' || format(enclosure, condition);
        EXCEPTION
            WHEN undefined_column THEN
                NULL;
            WHEN syntax_error THEN
                RAISE invalid_parameter_value USING
                    MESSAGE = 'condition is not one SQL expression',
                    DETAIL = format('The parser said: %s.', SQLERRM),
                    HINT = 'Write it as in a trigger''s WHEN, such as NEW.posted.';
        END;
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.lock_own_table(relation regclass, mode text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    owner oid := (SELECT relowner FROM pg_class WHERE oid = relation AND relkind IN ('r', 'p'));
BEGIN
    IF owner IS NULL THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a table', relation);
    ELSIF NOT pg_has_role(owner, 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = format('must be owner of table %s', relation);
    END IF;
    PERFORM serialgrain_internal.lock_tables(ARRAY[relation], mode);
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.scope_columns(relation regclass, scope text)
    RETURNS name[] LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    item constant text := '(?:"[^"]*"|[^",])+';
BEGIN
    IF scope = '' THEN
        RETURN '{}';
    ELSIF serialgrain_internal.column_named(relation, scope) IS NOT NULL THEN
        RETURN ARRAY[serialgrain_internal.column_named(relation, scope)];
    ELSIF scope !~ format('^%1$s(,%1$s){0,7}$', item) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('scope "%s" is not a list of one to eight columns', scope),
            HINT = 'Separate them with commas, and put double quotes around a name that has one.';
    END IF;
    RETURN ARRAY(SELECT serialgrain_internal.required_column(relation, btrim(spelling[1]))
                 FROM regexp_matches(scope, item, 'g') AS spelling);
END $$;

-- The arguments of serial_gapless. Most checks of them are check_trigger()'s.
CREATE OR REPLACE FUNCTION serialgrain_internal.gapless_arguments(
    relation regclass, number_column name, template text, scope text, date_column text,
    counter text, template_column text, series text, in_date_order boolean
) RETURNS text[]
    LANGUAGE plpgsql STABLE
    SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off AS $$
DECLARE
    scopes name[] := serialgrain_internal.scope_columns(relation, scope);
    day_source name := serialgrain_internal.required_column(relation, nullif(date_column, ''));
    template_source name :=
        serialgrain_internal.required_column(relation, nullif(template_column, ''));
    columns name[] := array_remove(scopes || number_column || day_source, NULL);
    options text[];
BEGIN
    IF cardinality(columns) > (SELECT count(DISTINCT c) FROM unnest(columns) AS c)
        OR template_source = number_column
    THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a column is named twice';
    ELSIF counter <> btrim(counter) OR series <> btrim(series) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'counter and series must not begin or end with a space';
    END IF;
    IF series = '' THEN
        SELECT format('%I.%I.%I', n.nspname, c.relname, number_column) INTO series
        FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE c.oid = relation;
    END IF;

    -- The trigger trims spaces from a value, but not inside quotes.
    options := ARRAY(
        SELECT key || '=' || CASE WHEN c::text = btrim(c) THEN c::text ELSE quote_ident(c) END
        FROM (SELECT 'scope' || coalesce(nullif(place, 1)::text, ''), c
              FROM unnest(scopes) WITH ORDINALITY AS listed (c, place)
              UNION ALL VALUES ('date', day_source), ('template', template_source))
            AS named (key, c));

    RETURN array_remove(ARRAY[number_column::text, template] || options || ARRAY[
        CASE WHEN serialgrain_internal.base_type(relation, day_source) = 'timestamptz'::regtype
             THEN 'zone=' || serialgrain.time_zone() END,
        'counter=' || nullif(counter, ''),
        'series=' || series,
        CASE WHEN in_date_order THEN 'order=date' END], NULL);
END $$;

-- The column comes last, because a name is cut to 63 bytes. Partitions get triggers of the same
-- name, so it must be free on them too.
CREATE OR REPLACE FUNCTION serialgrain_internal.free_trigger_name(
    relation regclass, job text, number_column name
) RETURNS name LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tables regclass[] := serialgrain_internal.with_partitions(relation);
    candidate name := format('gapless_%s_%s', job, number_column);
    attempt integer := 1;
BEGIN
    WHILE EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (tables) AND tgname = candidate) LOOP
        attempt := attempt + 1;
        candidate := format('gapless_%s%s_%s', job, attempt, number_column);
    END LOOP;
    RETURN candidate;
END $$;

-- Checks the call, locks the table, and returns the statements that create the triggers.
CREATE OR REPLACE FUNCTION serialgrain_internal.plan_gapless(
    relation regclass, number_column text, template text, scope text, date_column text,
    condition text, counter text, template_column text, series text, protect boolean,
    in_date_order boolean
) RETURNS text[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    column_name name;
    unfit regclass;
    arguments text;
BEGIN
    PERFORM serialgrain_internal.refuse_nulls(jsonb_build_object(
        'relation', relation, 'number_column', number_column, 'template', template, 'scope', scope,
        'date_column', date_column, 'condition', condition, 'counter', counter,
        'template_column', template_column, 'series', series, 'protect', protect,
        'in_date_order', in_date_order));
    IF current_setting('serialgrain.node_count', true) NOT IN ('', '1') THEN
        RAISE feature_not_supported USING
            MESSAGE = 'gapless numbers need a single writable server',
            HINT = 'Use serial_next_text(), or keep this table on a server whose '
                   'serialgrain.node_count is 1.';
    END IF;
    IF condition <> '' THEN
        PERFORM serialgrain_internal.require_one_expression(condition);
    END IF;
    PERFORM serialgrain_internal.lock_own_table(relation, 'SHARE ROW EXCLUSIVE');

    SELECT min(oid) INTO unfit FROM pg_class
    WHERE oid = ANY (serialgrain_internal.with_partitions(relation))
        AND (relpersistence <> 'p' OR relkind = 'f');
    IF unfit IS NOT NULL THEN
        RAISE wrong_object_type USING
            MESSAGE = format('%s is not a permanent table', unfit),
            DETAIL = 'It could lose its rows while the counters keep their numbers.';
    END IF;

    column_name := serialgrain_internal.required_column(relation, number_column);
    IF column_name IN (
        SELECT t.number_column FROM serialgrain_internal.gapless_triggers(relation) AS t)
    THEN
        RAISE duplicate_object USING
            MESSAGE = format('column "%s" of %s has a gapless trigger already',
                             column_name, relation),
            HINT = 'To replace it, call serialgrain.drop_gapless() first, in the same transaction.';
    END IF;

    SELECT string_agg(quote_literal(argument), ', ') INTO arguments
    FROM unnest(serialgrain_internal.gapless_arguments(
        relation, column_name, template, scope, date_column, counter, template_column, series,
        in_date_order)) AS argument;

    -- The condition ends its line, as it may end in a comment.
    RETURN ARRAY(
        SELECT format('CREATE TRIGGER %I %s ON %s FOR EACH %s',
                      serialgrain_internal.free_trigger_name(relation, job, column_name),
                      events, relation, rest)
        FROM (VALUES
            ('stamp', true, 'AFTER INSERT OR UPDATE',
             format('ROW WHEN (NEW.%I IS NULL%s) EXECUTE FUNCTION %s(%s)', column_name,
                    ' AND (' || nullif(condition, '') || E'\n)',
                    serialgrain_internal.gapless_function()::regproc, arguments)),
            ('keep', true, 'BEFORE UPDATE',
             format('ROW EXECUTE FUNCTION serialgrain.keep_number(%L)', column_name)),
            ('protect', protect, 'AFTER INSERT OR UPDATE OR DELETE',
             format('ROW EXECUTE FUNCTION serialgrain.protect(%s)', arguments)),
            ('truncate', protect, 'BEFORE TRUNCATE',
             format('STATEMENT EXECUTE FUNCTION serialgrain.protect(%s)', arguments))
        ) AS triggers (job, is_wanted, events, rest)
        WHERE is_wanted);
END $$;

-- It sets no search_path, because the names in the condition are the caller's. So it does as little
-- as it can itself, and qualifies every name.
CREATE OR REPLACE FUNCTION serialgrain.add_gapless(
    relation regclass, number_column text, template text DEFAULT '{#}', scope text DEFAULT '',
    date_column text DEFAULT '', condition text DEFAULT '', counter text DEFAULT '',
    template_column text DEFAULT '', series text DEFAULT '', protect boolean DEFAULT true,
    in_date_order boolean DEFAULT false
) RETURNS void
    LANGUAGE plpgsql AS $$
DECLARE
    statement pg_catalog.text;
BEGIN
    FOREACH statement IN ARRAY serialgrain_internal.plan_gapless(
        relation, number_column, template, scope, date_column, condition, counter, template_column,
        series, protect, in_date_order)
    LOOP
        BEGIN
            EXECUTE statement;
        EXCEPTION WHEN ambiguous_column THEN
            RAISE ambiguous_column USING
                MESSAGE = SQLERRM,
                HINT = 'In condition, write NEW. before each column, as in NEW.posted.';
        END;
    END LOOP;
    PERFORM serialgrain_internal.move_in(relation, number_column, series OPERATOR(pg_catalog.=) '',
                                pg_catalog.current_setting('search_path'));
END $$;
COMMENT ON FUNCTION serialgrain.add_gapless IS
    'numbers a column at commit with no gaps, continuing after the numbers that it holds';

-- The triggers are known by their functions and first argument, whatever they are called. So this
-- drops a hand-written one too, and one whose column has been renamed, under the old name.
CREATE OR REPLACE FUNCTION serialgrain.drop_gapless(relation regclass, number_column text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    dropped record;
BEGIN
    PERFORM serialgrain_internal.refuse_nulls(
        jsonb_build_object('relation', relation, 'number_column', number_column));

    -- DROP TRIGGER locks out readers. If we held a weaker lock first, a transaction that has read
    -- the table and goes on to write it would deadlock with us.
    PERFORM serialgrain_internal.lock_own_table(relation, 'ACCESS EXCLUSIVE');

    FOR dropped IN
        SELECT t.oid, t.tgname, t.tgfoid = serialgrain_internal.gapless_function() AS is_stamp,
               o.series, serialgrain_internal.is_outdated(t.xmax) AS is_outdated
        FROM pg_trigger AS t, serialgrain_internal.trigger_options(t.tgargs) AS o
        WHERE t.tgrelid = relation AND t.tgparentid = 0
            AND t.tgfoid IN (serialgrain_internal.gapless_function(),
                             'serialgrain.keep_number()'::regprocedure,
                             'serialgrain.protect()'::regprocedure)
            AND (o.number_column = drop_gapless.number_column
                 OR serialgrain_internal.column_named(relation, o.number_column)
                     = serialgrain_internal.column_named(relation, drop_gapless.number_column))
    LOOP
        -- Under an old snapshot, the name may have passed to another trigger.
        IF dropped.is_outdated THEN
            RAISE serialization_failure USING
                MESSAGE = 'a gapless trigger was changed by a concurrent transaction';
        END IF;
        EXECUTE format('DROP TRIGGER %I ON %s', dropped.tgname, relation);
        IF dropped.is_stamp AND dropped.series = '' THEN
            RAISE NOTICE 'the counters of trigger "%" are kept', dropped.tgname;
        ELSIF dropped.is_stamp THEN
            RAISE NOTICE 'the counters of series "%" are kept', dropped.series USING
                HINT = format('To continue them, give add_gapless() series => %L.', dropped.series);
        END IF;
    END LOOP;
    IF NOT FOUND THEN
        RAISE undefined_object USING
            MESSAGE = format('column "%s" of %s has no gapless trigger', number_column, relation),
            HINT = 'Name the table on which it was set up, and the column as it was called then.';
    END IF;
END $$;
COMMENT ON FUNCTION serialgrain.drop_gapless IS
    'drops the triggers of a gapless column, and keeps its counters';

-- The library calls this when a trigger with no series has been created outside a restore.
CREATE OR REPLACE FUNCTION serialgrain_internal.refuse_hand_written(trigger_id oid) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE feature_not_supported USING
        MESSAGE = 'a gapless trigger cannot be written by hand',
        HINT = (SELECT format('SELECT serialgrain.add_gapless(%s);', concat_ws(', ',
                    quote_literal(tgrelid::regclass), quote_literal(number_column),
                    quote_literal(template),
                    'scope => ' || quote_literal((
                        SELECT string_agg(quote_ident(
                            serialgrain_internal.required_column(tgrelid, spelling)), ', ')
                        FROM unnest(scope_columns) AS spelling)),
                    'date_column => ' || quote_literal(date_column),
                    'condition => ' || quote_literal(serialgrain_internal.trigger_condition(oid)),
                    'counter => ' || quote_literal(nullif(counter, '')),
                    'template_column => ' || quote_literal(template_column),
                    CASE WHEN in_date_order THEN 'in_date_order => true' END))
                FROM pg_trigger, serialgrain_internal.trigger_options(tgargs)
                WHERE oid = trigger_id);
END $$;
