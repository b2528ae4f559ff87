-- What add_gapless() does once the triggers stand and the writers are locked out: it starts the
-- series where the table's earlier numbering stopped, and warns of what it had to leave.

-- Raises the counters past the numbers held, and past the counters that the rows would have used
-- without a series. Those are the ones of a hand-written trigger or of serial_next_text().
CREATE FUNCTION serialgrain.continue_numbering(relation regclass, trigger_id oid) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    prefix text := serialgrain.series_prefix((serialgrain.gapless_declaration(trigger_id)).series);
    counter record;
    last bigint;
    unreadable bigint := 0;
BEGIN
    FOR counter IN
        WITH gapless AS MATERIALIZED (SELECT * FROM serialgrain.list_counters('') WHERE is_gapless)
        SELECT h.counter AS name, h.lowest, h.highest, h.unreadable, plain_name,
               plain.last AS plain_last, greatest(h.latest_day, own.last_date) AS latest_day,
               own.name IS NULL OR h.highest > own.last AS is_arriving
        FROM serialgrain.numbers_held(ARRAY[trigger_id], '{true}') AS h
        CROSS JOIN serialgrain.without_prefix(h.counter, prefix) AS plain_name
        LEFT JOIN gapless AS own ON own.name = h.counter
        LEFT JOIN gapless AS plain ON plain.name = plain_name
        ORDER BY h.counter COLLATE "C"
    LOOP
        unreadable := unreadable + counter.unreadable;
        CONTINUE WHEN counter.name IS NULL;

        -- A series that is only being set up again took over the earlier counters the first time,
        -- and another table may have drawn from them since. peek() knows a busy one's position.
        last := counter.highest;
        IF counter.is_arriving THEN
            last := greatest(last, nullif(counter.plain_last, 0),
                             nullif(serialgrain.peek(counter.plain_name), 0));
        END IF;

        IF counter.highest IS NOT NULL THEN
            PERFORM serialgrain.gapless_raise(
                counter.name, counter.lowest, last, counter.latest_day);
        ELSIF last IS NOT NULL THEN
            PERFORM serialgrain.gapless_raise(counter.name, last + 1, last, NULL);
        END IF;
    END LOOP;
    PERFORM serialgrain.warn_of_unreadable(relation, unreadable);
END $$;
COMMENT ON FUNCTION serialgrain.continue_numbering(regclass, oid) IS
    'internal: starts a series after the table''s earlier numbers';

-- Such a counter belongs to another table, or to a period or scope whose rows have been removed.
CREATE FUNCTION serialgrain.warn_of_other_counters(
    relation regclass, trigger_id oid, has_rows boolean
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off AS $$
DECLARE
    d record := serialgrain.gapless_declaration(trigger_id);
    prefix text := serialgrain.series_prefix(d.series);
    source text := coalesce(nullif(d.counter, ''),
                            CASE WHEN d.template_column IS NULL THEN d.template END);
    others text[] := ARRAY(
        SELECT name FROM serialgrain.list_counters(coalesce(split_part(source, '{', 1), ''))
        WHERE NOT starts_with(name, '{=')
        EXCEPT
        SELECT serialgrain.without_prefix(name, prefix) FROM serialgrain.list_counters(prefix));
    matching text[];
BEGIN
    IF source IS NOT NULL THEN
        matching := ARRAY(
            SELECT name FROM unnest(others) AS name
            WHERE serialgrain.could_name(source, name, NULL));
    ELSIF has_rows AND others <> '{}' THEN
        -- Each scope has templates of its own.
        EXECUTE format($query$
            SELECT array_agg(DISTINCT name) FROM unnest($1) AS name
            JOIN (SELECT DISTINCT template, coalesce(scopes[1], '') AS scope FROM (%s) AS document)
                AS used ON used.scope = coalesce(serialgrain.scope_of(name), '')
            WHERE serialgrain.could_name(used.template, name, NULL)
            $query$, serialgrain.documents_sql(trigger_id, 'true')) INTO matching USING others;
    END IF;

    IF matching <> '{}' THEN
        RAISE WARNING USING
            MESSAGE = format('other counters match the template of %s, and were not continued',
                             relation),
            DETAIL = format('No row belongs to them. Counters: %s, such as "%s".',
                            cardinality(matching),
                            (SELECT min(name) FROM unnest(matching) AS name)),
            HINT = format('To continue one, call serialgrain.gapless_advance() with its last '
                          'number, and with %L before its name.', prefix);
    END IF;
END $$;
COMMENT ON FUNCTION serialgrain.warn_of_other_counters(regclass, oid, boolean) IS
    'internal: names counters that a new series might have been meant to continue';

CREATE FUNCTION serialgrain.warn_of_unnumbered(relation regclass, trigger_id oid, path text)
    RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off AS $$
DECLARE
    can_tell boolean := serialgrain.may_run_condition(trigger_id);
    condition text := CASE WHEN can_tell THEN serialgrain.condition_sql(trigger_id, path)
                           ELSE 'true' END;
    unnumbered bigint;
BEGIN
    EXECUTE format('SELECT count(*) FROM (%s) AS document WHERE number IS NULL',
                   serialgrain.documents_sql(trigger_id, condition)) INTO unnumbered;
    IF unnumbered > 0 THEN
        RAISE WARNING USING
            MESSAGE = format('table %s has rows that %s the condition and lack a number', relation,
                             CASE WHEN can_tell THEN 'meet' ELSE 'may meet' END),
            DETAIL = format('They were left as they are. Rows: %s.', unnumbered),
            HINT = 'Any UPDATE of such a row numbers it.';
    END IF;
END $$;
COMMENT ON FUNCTION serialgrain.warn_of_unnumbered(regclass, oid, text) IS
    'internal: counts the rows that should have had a number';

CREATE FUNCTION serialgrain.warn_of_no_unique_index(relation regclass, number_column name)
    RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (
        SELECT FROM pg_class AS c
        WHERE c.oid = ANY (serialgrain.with_partitions(relation)) AND c.relkind = 'r'
        AND NOT EXISTS (
            SELECT FROM pg_index AS i JOIN pg_attribute AS a ON a.attrelid = i.indrelid
            WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid
                AND a.attname = number_column AND a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1])))
    THEN
        RAISE WARNING USING
            MESSAGE = format('no unique index covers column "%s" of %s', number_column, relation),
            DETAIL = 'After an import or an edit of a counter, a number could repeat unnoticed.',
            HINT = 'Create a unique index on the scope columns and the number.';
    END IF;
END $$;
COMMENT ON FUNCTION serialgrain.warn_of_no_unique_index(regclass, name) IS
    'internal: says that nothing would stop a repeated number';

CREATE FUNCTION serialgrain.move_in(
    relation regclass, number_column text, is_default_series boolean, path text
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tables regclass[] := serialgrain.with_partitions(relation);
    trigger_id oid := (
        SELECT t.id FROM serialgrain.gapless_triggers(relation) AS t
        WHERE t.number_column = serialgrain.column_named(relation, move_in.number_column));
    d record := serialgrain.gapless_declaration(trigger_id);
    rival regclass;
    heir regclass := (
        SELECT min(inhrelid) FROM pg_inherits
        WHERE inhparent = relation AND inhrelid <> ALL (tables));
    has_rows boolean;
BEGIN
    -- Each partition has defaults and constraints of its own.
    PERFORM serialgrain.gapless_declaration(oid) FROM pg_trigger
    WHERE tgrelid = ANY (tables) AND tgparentid <> 0
        AND tgname = (SELECT tgname FROM pg_trigger WHERE oid = trigger_id);

    -- Without the lock, or with a snapshot from before it, two transactions could each take the
    -- series unseen by the other. A default series is named after the table, which we have locked.
    IF NOT is_default_series THEN
        PERFORM serialgrain.require_read_committed('serialgrain.add_gapless()');
    END IF;
    PERFORM pg_advisory_xact_lock(hashtextextended('serialgrain series ' || d.series, 0));
    SELECT min(on_table) INTO rival FROM serialgrain.triggers_in_series(trigger_id)
    WHERE id <> trigger_id AND (is_default_series OR NOT has_same_owner);
    IF rival IS NOT NULL THEN
        RAISE duplicate_object USING
            MESSAGE = format('series "%s" belongs to table %s', d.series, rival),
            HINT = 'Name another series. Tables of one owner can share one by each naming it.';
    END IF;

    -- A file's size is not subject to any snapshot, so a new table can be set up at every
    -- isolation level, and under a forced row-level security policy.
    has_rows := (SELECT sum(pg_relation_size(t)) > 0 FROM unnest(tables) AS t);
    PERFORM serialgrain.save_gapless_counters();
    IF has_rows THEN
        PERFORM serialgrain.require_read_committed('serialgrain.add_gapless()');
        PERFORM serialgrain.lock_out_writers(
            ARRAY(SELECT on_table FROM serialgrain.triggers_in_series(trigger_id)));
        PERFORM serialgrain.continue_numbering(relation, trigger_id);
        PERFORM serialgrain.warn_of_unnumbered(relation, trigger_id, path);
    END IF;
    PERFORM serialgrain.warn_of_other_counters(relation, trigger_id, has_rows);
    PERFORM serialgrain.warn_of_no_unique_index(relation, d.number_column);
    IF heir IS NOT NULL THEN
        RAISE WARNING USING
            MESSAGE = format('tables that inherit from %s, such as %s, are not covered',
                             relation, heir),
            DETAIL = 'Their rows get no number, and the numbers that they hold could repeat.',
            HINT = format('Call serialgrain.add_gapless() on each, with series => %L.', d.series);
    END IF;
END $$;
COMMENT ON FUNCTION serialgrain.move_in(regclass, text, boolean, text) IS
    'internal: the part of add_gapless that follows the triggers';

