-- What add_gapless() does once the triggers stand and the writers are locked out: it starts the
-- series where the table's earlier numbering stopped.

-- Raises the counters past the numbers held, and past the counters that the rows would have used
-- without a series. Those are the ones of a hand-written trigger or of serial_next_text().
CREATE OR REPLACE FUNCTION serialgrain_internal.continue_numbering(
    relation regclass, trigger_id oid, series text, path text
) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    prefix text := serialgrain_internal.series_prefix(series);
    counter record;
    first bigint;
    last bigint;
    unreadable bigint := 0;
    unnumbered bigint := 0;
BEGIN
    FOR counter IN
        WITH gapless AS MATERIALIZED (SELECT * FROM serialgrain.list_counters(''))
        SELECT h.counter AS name, h.lowest, h.highest, h.unreadable, h.unnumbered, plain_name,
               plain.first AS plain_first, plain.last AS plain_last,
               greatest(h.latest_day, own.last_date) AS latest_day,
               own.name IS NULL OR h.highest > own.last AS is_arriving
        FROM serialgrain_internal.numbers_held(ARRAY[trigger_id], path) AS h
        CROSS JOIN serialgrain_internal.without_prefix(h.counter, prefix) AS plain_name
        LEFT JOIN gapless AS own ON own.name = h.counter
        LEFT JOIN gapless AS plain ON plain.name = plain_name
        ORDER BY h.counter COLLATE "C"
    LOOP
        unreadable := unreadable + counter.unreadable;
        unnumbered := unnumbered + counter.unnumbered;
        CONTINUE WHEN counter.name IS NULL;

        -- A series that is only being set up again took over the earlier counters the first time,
        -- and another table may have drawn from them since. peek() knows a busy one's position.
        first := counter.lowest;
        last := counter.highest;
        IF counter.is_arriving THEN
            first := least(first, counter.plain_first);
            last := greatest(last, nullif(
                greatest(counter.plain_last, serialgrain.peek(counter.plain_name)), 0));
        END IF;
        CONTINUE WHEN last IS NULL;

        PERFORM serialgrain.gapless_raise(
            counter.name, coalesce(first, last + 1), last,
            CASE WHEN counter.highest IS NOT NULL THEN counter.latest_day END);
    END LOOP;
    PERFORM serialgrain_internal.warn_of_unreadable(relation, unreadable);
    IF unnumbered > 0 THEN
        RAISE WARNING USING
            MESSAGE = format('table %s has rows that meet the condition and lack a number', relation),
            DETAIL = format('They were left as they are. Rows: %s.', unnumbered),
            HINT = 'Any UPDATE of such a row numbers it.';
    END IF;
END $$;

-- A further key, such as the date that a partitioned table must have in its index, lets a number in
-- twice. An expression gets the benefit of the doubt.
CREATE OR REPLACE FUNCTION serialgrain_internal.warn_of_no_unique_index(
    relation regclass, number_column name, allowed_keys name[]
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (
        SELECT FROM pg_class AS c
        WHERE c.oid = ANY (serialgrain_internal.with_partitions(relation)) AND c.relkind = 'r'
        AND NOT EXISTS (
            SELECT FROM pg_index AS i JOIN pg_attribute AS a
                ON a.attrelid = i.indrelid AND a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1])
            WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid
            GROUP BY i.indexrelid
            HAVING number_column = ANY (array_agg(a.attname))
                AND array_agg(a.attname) <@ (allowed_keys || number_column)))
    THEN
        RAISE WARNING USING
            MESSAGE = format('no unique index covers column "%s" of %s', number_column, relation),
            DETAIL = 'After an import or an edit of a counter, a number could repeat unnoticed.',
            HINT = 'Create a unique index on the scope columns and the number alone. In a '
                   'partitioned table each partition can have its own, which guards the counters '
                   'whose rows all lie in that partition.';
    END IF;
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.move_in(
    relation regclass, number_column text, is_default_series boolean, path text
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- The latest partitions, whatever the snapshot. Their parent is locked.
    tables regclass[] := relation || ARRAY(SELECT relid FROM pg_partition_tree(relation));
    trigger_id oid := (
        SELECT t.id FROM serialgrain_internal.gapless_triggers(relation) AS t
        WHERE t.number_column = serialgrain_internal.column_named(relation, move_in.number_column));
    d record := serialgrain_internal.trigger_options(tgargs) FROM pg_trigger WHERE oid = trigger_id;
    rival regclass;
BEGIN
    -- Each partition has defaults and constraints of its own.
    PERFORM serialgrain_internal.check_trigger(oid) FROM pg_trigger
    WHERE tgrelid = ANY (tables) AND tgname = (SELECT tgname FROM pg_trigger WHERE oid = trigger_id);

    -- Without the lock, or with a snapshot from before it, two transactions could each take the
    -- series unseen by the other. A default series is named after the table, which we have locked.
    IF NOT is_default_series THEN
        PERFORM serialgrain_internal.require_read_committed('serialgrain.add_gapless()');
    END IF;
    PERFORM pg_advisory_xact_lock(hashtextextended('serialgrain series ' || d.series, 0));
    SELECT min(on_table) INTO rival FROM serialgrain_internal.triggers_in_series(trigger_id)
    WHERE id <> trigger_id AND (is_default_series OR NOT has_same_owner);
    IF rival IS NOT NULL THEN
        RAISE duplicate_object USING
            MESSAGE = format('series "%s" belongs to table %s', d.series, rival),
            HINT = 'Name another series. Tables of one owner can share one by each naming it.';
    END IF;

    -- A file's size is not subject to any snapshot, so a new table can be set up at every
    -- isolation level, and under a forced row-level security policy.
    IF (SELECT sum(pg_relation_size(t)) > 0 FROM unnest(tables) AS t) THEN
        PERFORM serialgrain_internal.require_read_committed('serialgrain.add_gapless()');
        PERFORM serialgrain_internal.save_gapless_counters();
        PERFORM serialgrain_internal.lock_tables(array_agg(on_table), 'SHARE ROW EXCLUSIVE')
        FROM serialgrain_internal.triggers_in_series(trigger_id);
        PERFORM serialgrain_internal.continue_numbering(relation, trigger_id, d.series, path);
    END IF;
    PERFORM serialgrain_internal.warn_of_no_unique_index(
        relation, serialgrain_internal.column_named(relation, d.number_column),
        ARRAY(SELECT serialgrain_internal.column_named(relation, spelling)
              FROM unnest(d.scope_columns || d.template_column) AS spelling));
    PERFORM serialgrain_internal.warn_of_uncovered(relation);
    PERFORM serialgrain_internal.warn_of_uncovered(inhparent)
    FROM pg_inherits JOIN pg_class AS parent ON parent.oid = inhparent
    WHERE inhrelid = relation AND parent.relkind = 'r';
END $$;
