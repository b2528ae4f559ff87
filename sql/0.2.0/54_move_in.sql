-- What add_gapless() does once the triggers stand and the writers are locked out: it starts the
-- series where the table's earlier numbering stopped.

-- Raises the counters past the numbers held, and past the counters that the rows would have used
-- without a series. Those are the ones of a hand-written trigger or of serial_next_text(). Returns
-- the names of the counters that the rows belong to.
CREATE FUNCTION serialgrain.continue_numbering(relation regclass, trigger_id oid, series text)
    RETURNS text[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    prefix text := serialgrain.series_prefix(series);
    counter record;
    earlier_last bigint;
    first bigint;
    last bigint;
    unreadable bigint := 0;
    in_use text[] := '{}';
    shared text[] := '{}';
BEGIN
    FOR counter IN
        WITH gapless AS MATERIALIZED (SELECT * FROM serialgrain.list_counters('') WHERE is_gapless)
        SELECT h.counter AS name, h.lowest, h.highest, h.holes, h.unreadable, plain_name,
               plain.first AS plain_first, plain.last AS plain_last,
               greatest(h.latest_day, own.last_date) AS latest_day, own.name IS NULL AS is_new,
               own.name IS NULL OR h.highest > own.last AS is_arriving
        FROM serialgrain.numbers_held(ARRAY[trigger_id], '{true}') AS h
        CROSS JOIN serialgrain.without_prefix(h.counter, prefix) AS plain_name
        LEFT JOIN gapless AS own ON own.name = h.counter
        LEFT JOIN gapless AS plain ON plain.name = plain_name
        ORDER BY h.counter COLLATE "C"
    LOOP
        unreadable := unreadable + counter.unreadable;
        CONTINUE WHEN counter.name IS NULL;
        in_use := in_use || counter.name;

        -- A series that is only being set up again took over the earlier counters the first time,
        -- and another table may have drawn from them since. peek() knows a busy one's position.
        earlier_last := NULL;
        first := counter.lowest;
        IF counter.is_arriving THEN
            earlier_last := nullif(
                greatest(counter.plain_last, serialgrain.peek(counter.plain_name)), 0);
            first := least(first, counter.plain_first);
        END IF;
        last := greatest(counter.highest, earlier_last);
        CONTINUE WHEN last IS NULL;

        PERFORM serialgrain.gapless_raise(
            counter.name, coalesce(first, last + 1), last,
            CASE WHEN counter.highest IS NOT NULL THEN counter.latest_day END);

        -- Numbers that the rows lack are the only sign that something else draws from a counter.
        -- If the series had it already, the lower ones were warned of when it was first continued.
        IF earlier_last > coalesce(counter.highest, 0)
            OR (earlier_last IS NOT NULL AND counter.is_new AND (
                counter.lowest > coalesce(counter.plain_first, 1) OR NOT isempty(counter.holes)))
        THEN
            shared := shared || counter.name;
        END IF;
    END LOOP;
    PERFORM serialgrain.warn_of_unreadable(relation, unreadable);
    PERFORM serialgrain.warn_of_shared_counters(relation, series, shared);
    RETURN in_use;
END $$;
COMMENT ON FUNCTION serialgrain.continue_numbering(regclass, oid, text) IS
    'internal: starts a series after the table''s earlier numbers';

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
    has_rows boolean;
    in_use text[] := '{}';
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
        in_use := serialgrain.continue_numbering(relation, trigger_id, d.series);
        PERFORM serialgrain.warn_of_unnumbered(relation, trigger_id, path);
    END IF;
    PERFORM serialgrain.warn_of_other_counters(relation, trigger_id, has_rows);
    PERFORM serialgrain.warn_of_unused_counters(trigger_id, d.series, in_use);
    PERFORM serialgrain.warn_of_no_unique_index(
        relation, d.number_column, d.scope_columns || d.template_column);
    PERFORM serialgrain.warn_of_uncovered(relation);
    PERFORM serialgrain.warn_of_uncovered(inhparent)
    FROM pg_inherits JOIN pg_class AS parent ON parent.oid = inhparent
    WHERE inhrelid = relation AND parent.relkind = 'r';
END $$;
COMMENT ON FUNCTION serialgrain.move_in(regclass, text, boolean, text) IS
    'internal: the part of add_gapless that follows the triggers';

