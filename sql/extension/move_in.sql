-- Starting a series where its table's earlier numbering stopped. The writers are locked out.

CREATE OR REPLACE FUNCTION serialgrain_internal.holds_numbers(trigger_id oid) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    relation constant regclass := (SELECT tgrelid FROM pg_trigger WHERE oid = trigger_id);
BEGIN
    IF NOT serialgrain_internal.has_pages(relation) THEN
        RETURN false;
    END IF;
    PERFORM serialgrain_internal.require_read_committed('this call');
    RETURN EXISTS (SELECT FROM serialgrain_internal.documents(
        trigger_id, serialgrain_internal.with_partitions(relation)));
END $$;

-- Without the lock, or with a snapshot from before it, two transactions could each take the series
-- unseen by the other. A default series is named after the table, which is locked already.
CREATE OR REPLACE FUNCTION serialgrain_internal.claim_series(d serialgrain_internal.definition)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rival regclass;
BEGIN
    IF NOT d.is_default_series THEN
        PERFORM serialgrain_internal.require_read_committed('this call');
    END IF;
    PERFORM pg_advisory_xact_lock(hashtextextended('serialgrain series ' || d.series, 0));
    SELECT min(carrier.on_table) INTO rival
    FROM serialgrain_internal.carriers_of(d.series) AS carrier
    JOIN pg_trigger AS t ON t.oid = carrier.id JOIN pg_class AS c ON c.oid = carrier.on_table
    WHERE d.is_default_series OR c.relowner <> (SELECT relowner FROM pg_class WHERE oid = d.relation)
        OR (t.tgfoid = serialgrain_internal.gapless_function()) <> d.is_gapless;
    IF rival IS NOT NULL THEN
        RAISE duplicate_object USING
            MESSAGE = format('series "%s" belongs to table %s', d.series, rival),
            HINT = 'Name another series. Tables of one owner and one kind of numbers can share one '
                   'by each naming it.';
    END IF;
END $$;

-- What a pattern makes of the days from ten years ahead to fifty years back.
CREATE OR REPLACE FUNCTION serialgrain_internal.recent_stems(pattern text) RETURNS SETOF text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    today constant date := serialgrain.today();
BEGIN
    FOR distance IN REVERSE 10 * 366 .. -50 * 366 LOOP
        RETURN NEXT serialgrain_internal.stem_of(pattern, today + distance);
    END LOOP;
EXCEPTION WHEN data_exception THEN
    RETURN;  -- the pattern's era began after that day
END $$;

-- The counters that a table takes along when it gets another series, under their names with no
-- series in front. Those of a hand-written trigger are known only by what its pattern made of the
-- latest day that they numbered. One that 0.1.0 wrote, or that was only advanced, lacks that day.
CREATE OR REPLACE FUNCTION serialgrain_internal.counters_to_take(old serialgrain_internal.definition)
    RETURNS SETOF serialgrain_internal.readable_counters
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT serialgrain_internal.without_prefix(name, serialgrain_internal.series_prefix(old.series)),
           is_gapless, first, last, last_date, rebuilt_at, is_own_draw, last_seal
    FROM serialgrain.list_counters(old.series), serialgrain_internal.split_name(name) AS part
    WHERE is_gapless = old.is_gapless AND serialgrain_internal.has_own_series(old.id)
        AND (old.series <> '' OR
             cardinality(part.scopes) = greatest(cardinality(old.scope_columns), 1)
             AND (part.scopes[1] = '' OR old.scope_columns <> '{}')
             AND CASE WHEN last_date IS NULL
                 THEN part.stem IN (SELECT serialgrain_internal.recent_stems(
                     serialgrain_internal.counter_pattern(old)))
                 ELSE part.stem = serialgrain_internal.stem_of(
                     serialgrain_internal.counter_pattern(old), last_date) END)
$$;

-- A table that was dropped leaves its counters. Whether a new one continues its documents or begins
-- afresh, only the owner knows. A counter that was merely advanced has been prepared for this table.
CREATE OR REPLACE FUNCTION serialgrain_internal.refuse_leftovers(d serialgrain_internal.definition)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    example record;
BEGIN
    SELECT name, last INTO example FROM serialgrain.list_counters(d.series)
    WHERE is_gapless AND last >= coalesce(first, 1) ORDER BY name LIMIT 1;
    IF FOUND AND NOT serialgrain_internal.holds_numbers(d.id) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('series "%s" has issued numbers, and table %s holds none',
                             d.series, d.relation),
            DETAIL = format('Counter "%s" stands at %s.', example.name, example.last),
            HINT = 'Add continue_from => ''counters'' to go on after those numbers, or '
                   'continue_from => ''rows'' to issue them again.';
    END IF;
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.refuse_unreadable(
    d serialgrain_internal.definition, how_many numeric
) RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE invalid_parameter_value USING
        MESSAGE = format('column "%s" of %s holds numbers that no template of its series prints',
                         d.number_column, d.relation),
        DETAIL = format('Rows: %s. The first are %s.', how_many, (
            SELECT string_agg(quote_literal(left(printed, 60)), ', ')
            FROM (SELECT printed FROM serialgrain_internal.documents(
                      d.id, serialgrain_internal.with_partitions(d.relation))
                  WHERE n IS NULL LIMIT 5) AS first_few)),
        HINT = 'Set placeholders to NULL, and name earlier templates in formerly. To leave the '
               'rest as they are, add ignore_unreadable => true.';
END $$;

-- An ordinary counter skips numbers, so its position may be a gap that a gapless series should not
-- have. Or it may have issued numbers whose rows are gone.
CREATE OR REPLACE FUNCTION serialgrain_internal.refuse_higher_counter(
    name text, position_reached bigint, highest_held bigint
) RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('ordinary counter "%s" stands higher than the rows that it may have numbered',
                         name),
        DETAIL = format('It stands at %s, and the rows at %s.', position_reached, highest_held),
        HINT = 'Add continue_from => ''counters'' to go on after the counter, or '
               'continue_from => ''rows'' to go on after the rows.';
END $$;

-- Raises the counters past the numbers held, and past the counters that the rows would have used
-- without a series. Those are the ones of a hand-written trigger or of serial_next_text(). The
-- series may also have been of the other kind before.
CREATE OR REPLACE FUNCTION serialgrain_internal.continue_numbering(
    d serialgrain_internal.definition, is_own boolean, continue_from text, path text
) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    counter record;
    ordinary bigint;
    first bigint;
    last bigint;
BEGIN
    FOR counter IN
        SELECT h.counter AS name, h.lowest, h.highest,
               coalesce(other_kind.first, plain.first) AS plain_first,
               greatest(plain.last, CASE WHEN other_kind.is_gapless THEN other_kind.last END)
                   AS plain_last,
               CASE WHEN NOT other_kind.is_gapless THEN h.counter ELSE plain_name END AS ordinary_name,
               greatest(h.latest_day, own.last_date) AS latest_day,
               own.name IS NULL OR h.highest > own.last AS is_arriving,
               is_own AND own.name IS NULL AND other_kind.name IS NULL AS was_lost,
               sum(h.unreadable) OVER () AS unreadable
        FROM serialgrain_internal.numbers_held(ARRAY[d.id], path) AS h
        CROSS JOIN serialgrain_internal.without_prefix(
            h.counter, serialgrain_internal.series_prefix(d.series)) AS plain_name
        LEFT JOIN serialgrain.list_counters(d.series) AS own
            ON own.name = h.counter AND own.is_gapless = d.is_gapless
        LEFT JOIN serialgrain.list_counters(d.series) AS other_kind
            ON other_kind.name = h.counter AND other_kind.is_gapless <> d.is_gapless
        LEFT JOIN serialgrain.list_counters('') AS plain ON plain.name = plain_name
        ORDER BY h.counter COLLATE "C"
    LOOP
        IF counter.unreadable > 0 AND NOT d.ignore_unreadable THEN
            PERFORM serialgrain_internal.refuse_unreadable(d, counter.unreadable);
        END IF;
        CONTINUE WHEN counter.name IS NULL;

        -- A series that is only being set up again took over the earlier counters the first time,
        -- and another table may have drawn from them since.
        first := counter.lowest;
        last := counter.highest;
        IF counter.is_arriving AND continue_from IS DISTINCT FROM 'rows' THEN
            ordinary := nullif(serialgrain_internal.ordinary_position(counter.ordinary_name), 0);
            first := least(first, counter.plain_first);
            last := greatest(last, nullif(counter.plain_last, 0));
            IF d.is_gapless AND continue_from IS NULL AND ordinary > coalesce(last, 0) THEN
                PERFORM serialgrain_internal.refuse_higher_counter(
                    counter.ordinary_name, ordinary, coalesce(last, 0));
            END IF;
            last := greatest(last, ordinary);
        END IF;
        CONTINUE WHEN last IS NULL;

        PERFORM serialgrain.gapless_raise(
            counter.name, coalesce(first, last + 1), last,
            CASE WHEN counter.highest IS NOT NULL THEN counter.latest_day END, counter.was_lost);
    END LOOP;
END $$;

-- A counter that has been started from one table would repeat the numbers of the others.
CREATE OR REPLACE FUNCTION serialgrain_internal.follow_other_tables(
    d serialgrain_internal.definition
) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    others constant oid[] :=
        ARRAY(SELECT id FROM serialgrain_internal.triggers_in_series(d.id) WHERE id <> d.id);
BEGIN
    PERFORM serialgrain.gapless_raise(
        c.name, h.lowest, h.highest, greatest(h.latest_day, c.last_date), is_rebuilt => true)
    FROM serialgrain_internal.numbers_held(others, NULL) AS h
    JOIN serialgrain.list_counters(d.series) AS c ON c.name = h.counter
    WHERE c.is_gapless = d.is_gapless AND (h.highest > c.last OR h.lowest < c.first)
    ORDER BY c.name COLLATE "C";
END $$;

-- Write-offs explain the numbers around them, so they stay for as long as the table has any.
CREATE OR REPLACE FUNCTION serialgrain_internal.forget_counters(d serialgrain_internal.definition)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM serialgrain_internal.write_offs_of(ARRAY[d.id], NULL))
        AND serialgrain_internal.holds_numbers(d.id)
    THEN
        PERFORM serialgrain_internal.delete_counters(d.series, name)
        FROM serialgrain.list_counters(d.series) ORDER BY NOT is_gapless, name COLLATE "C";
    ELSE
        PERFORM serialgrain_internal.delete_counters(d.series, NULL);
    END IF;
END $$;

-- `is_own` says that the series' counters are known to be this table's. `taken` are those that it
-- brings from another series.
CREATE OR REPLACE FUNCTION serialgrain_internal.move_in(
    d serialgrain_internal.definition, is_own boolean, continue_from text,
    taken serialgrain_internal.readable_counters[], path text
) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tables constant regclass[] :=
        ARRAY(SELECT on_table FROM serialgrain_internal.triggers_in_series(d.id));
    has_pages constant boolean := serialgrain_internal.has_pages(d.relation);
    counters_before bigint;
BEGIN
    IF has_pages THEN
        PERFORM serialgrain_internal.require_read_committed('this call');
        PERFORM serialgrain_internal.lock_tables(tables, 'SHARE ROW EXCLUSIVE');
    END IF;
    PERFORM serialgrain_internal.save_gapless_counters();

    IF cardinality(tables) = 1 AND continue_from = 'rows' THEN
        PERFORM serialgrain_internal.forget_counters(d);
    ELSIF cardinality(tables) = 1 AND continue_from IS NULL AND d.protect AND NOT is_own THEN
        PERFORM serialgrain_internal.refuse_leftovers(d);
    ELSIF cardinality(tables) > 1 AND (has_pages OR taken <> '{}') THEN
        counters_before := (SELECT count(*) FROM serialgrain.list_counters(d.series));
    END IF;

    PERFORM serialgrain.gapless_raise(
        serialgrain_internal.with_prefix(name, serialgrain_internal.series_prefix(d.series)),
        first, last, last_date, rebuilt_at IS NOT NULL, last_seal)
    FROM unnest(taken) WHERE continue_from IS DISTINCT FROM 'rows' ORDER BY name;
    IF has_pages THEN
        PERFORM serialgrain_internal.continue_numbering(d, is_own, continue_from, path);
    END IF;
    IF counters_before IS NOT NULL
        AND counters_before < (SELECT count(*) FROM serialgrain.list_counters(d.series))
    THEN
        PERFORM serialgrain_internal.follow_other_tables(d);
    END IF;
    PERFORM serialgrain_internal.note_counted(ARRAY[d.id]);
END $$;
