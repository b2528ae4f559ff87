-- The functions that find a counter from a row's values, so that nobody has to build its name.

-- The document's scopes, date and template as text, in that order.
CREATE OR REPLACE FUNCTION serialgrain_internal.fields_of(
    d serialgrain_internal.definition, document jsonb
) RETURNS text[] LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    columns constant name[] :=
        array_remove(d.scope_columns || d.date_column || d.template_column, NULL);
    fault text;
BEGIN
    PERFORM serialgrain_internal.refuse_nulls(jsonb_build_object('document', document::text));
    fault := CASE WHEN jsonb_typeof(document) <> 'object' THEN 'document is not a JSON object'
    ELSE coalesce(
        (SELECT format('document has "%s", which is no column of %s', key, d.relation)
         FROM jsonb_object_keys(document) AS key WHERE key NOT IN (
             SELECT attname::text FROM pg_attribute WHERE attrelid = d.relation AND attnum > 0)
         LIMIT 1),
        (SELECT format('document needs a string or a number for column "%s"', c)
         FROM unnest(columns) AS c
         WHERE coalesce(jsonb_typeof(document->c), '') NOT IN ('string', 'number') LIMIT 1)) END;
    IF fault IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = fault,
            HINT = format('Write it as %L.', (
                SELECT coalesce(jsonb_object_agg(c, '...'::text), '{}') FROM unnest(columns) AS c));
    END IF;
    RETURN ARRAY(SELECT document->>c FROM unnest(columns) AS c);
END $$;

CREATE OR REPLACE FUNCTION serialgrain.counter_of(
    relation regclass, document jsonb DEFAULT '{}', number_column text DEFAULT NULL
) RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT target.name
    FROM serialgrain_internal.definition_of(relation, counter_of.number_column) AS d,
        serialgrain_internal.counter_for(d.id, serialgrain_internal.fields_of(d, document)) AS target
$$;
COMMENT ON FUNCTION serialgrain.counter_of IS 'the name of the counter that would number such a row';

CREATE OR REPLACE FUNCTION serialgrain.preview(
    relation regclass, document jsonb DEFAULT '{}', number_column text DEFAULT NULL
) RETURNS text LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT serialgrain_internal.next_text(d.id, fields, CASE
        WHEN d.is_gapless THEN (SELECT last FROM serialgrain_internal.readable_counters
                                WHERE is_gapless AND name = target.name COLLATE "C")
        ELSE serialgrain_internal.ordinary_position(target.name) END)
    FROM serialgrain_internal.definition_of(relation, preview.number_column) AS d,
        serialgrain_internal.fields_of(d, document) AS fields,
        serialgrain_internal.counter_for(d.id, fields) AS target
$$;
COMMENT ON FUNCTION serialgrain.preview IS 'the number that such a row would get next; takes nothing';

-- The counters of a hand-written trigger are not its own to lower or delete.
CREATE OR REPLACE FUNCTION serialgrain_internal.require_series(d serialgrain_internal.definition)
    RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF d.series = '' THEN
        RAISE feature_not_supported USING
            MESSAGE = format('the trigger of %s was written by hand, and has no series', d.relation),
            HINT = format('SELECT serialgrain.alter_gapless(%L, %L);', d.relation, d.number_column);
    END IF;
    PERFORM serialgrain_internal.require_own_series(d.id);
END $$;

CREATE OR REPLACE FUNCTION serialgrain.start_at(
    relation regclass, document jsonb, number bigint, number_column text DEFAULT NULL
) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    d serialgrain_internal.definition;
    target record;
    counter record;
    goes_down boolean;
    has_issued boolean;
BEGIN
    PERFORM serialgrain_internal.refuse_nulls(jsonb_build_object('number', number));
    PERFORM serialgrain_internal.require_owner(relation);
    d := serialgrain_internal.definition_of(relation, number_column);
    PERFORM serialgrain_internal.require_series(d);
    target := serialgrain_internal.counter_for(d.id, serialgrain_internal.fields_of(d, document));
    IF number NOT BETWEEN target.lowest AND target.highest THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('number %s is outside the range of %s, which is %s to %s',
                             number, relation, target.lowest, target.highest);
    END IF;

    -- An ordinary number is drawn before its row can be seen, so only a lock can show them all.
    goes_down := d.is_gapless OR number <= serialgrain_internal.ordinary_position(target.name);
    PERFORM serialgrain_internal.lock_tables(array_agg(on_table), CASE
        WHEN goes_down AND NOT d.is_gapless THEN 'SHARE ROW EXCLUSIVE' ELSE 'ACCESS SHARE' END)
    FROM serialgrain_internal.triggers_in_series(d.id);
    counter := serialgrain_internal.hold_counter(target.name);
    has_issued := counter.highest IS NOT NULL OR counter.last >= coalesce(counter.first, 1);

    IF number <= counter.highest THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('counter "%s" cannot give %s next, since a row or a write-off holds %s',
                             target.name, number, counter.highest);
    ELSIF d.is_gapless AND has_issued AND number - 1 > greatest(counter.last, counter.highest) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('counter "%s" has issued numbers, and would leave a gap below %s',
                             target.name, number),
            DETAIL = 'Numbers can be skipped only on record.',
            HINT = format('SELECT serialgrain.write_off(%L, %L, %L, ''skipped'');', relation, target.name,
                          serialgrain_internal.numbers_between(
                              greatest(counter.last, counter.highest) + 1, number - 1));
    END IF;

    -- A counter that this transaction has deleted starts again within it, so a rollback undoes both.
    IF goes_down THEN
        PERFORM serialgrain_internal.delete_counters(d.series, target.name);
    END IF;
    PERFORM serialgrain.gapless_raise(
        target.name, least(number, counter.lowest, CASE WHEN has_issued THEN counter.first END),
        number - 1, counter.latest_day);
END $$;
COMMENT ON FUNCTION serialgrain.start_at IS 'makes the counter of such a row give that number next';

CREATE OR REPLACE FUNCTION serialgrain.restart(relation regclass, number_column text DEFAULT NULL)
    RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    d serialgrain_internal.definition;
    holder regclass;
BEGIN
    PERFORM serialgrain_internal.require_owner(relation);
    d := serialgrain_internal.definition_of(relation, number_column);
    PERFORM serialgrain_internal.require_series(d);
    PERFORM serialgrain_internal.lock_tables(array_agg(on_table), 'SHARE ROW EXCLUSIVE')
    FROM serialgrain_internal.triggers_in_series(d.id);

    SELECT min(on_table) INTO holder FROM serialgrain_internal.triggers_in_series(d.id)
    WHERE serialgrain_internal.holds_numbers(id);
    IF holder IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot restart series "%s" while table %s holds numbers',
                             d.series, holder);
    END IF;
    RETURN serialgrain_internal.delete_counters(d.series, NULL);
END $$;
COMMENT ON FUNCTION serialgrain.restart IS
    'deletes the counters and write-offs of a series whose tables hold no numbers';
