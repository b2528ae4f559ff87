-- write_off(): the owner's one tool for numbers that have no row.

-- The gapless column of that table whose series has such a counter.
CREATE OR REPLACE FUNCTION serialgrain_internal.definition_for(relation regclass, counter text)
    RETURNS serialgrain_internal.definition
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    d serialgrain_internal.definition;
BEGIN
    PERFORM serialgrain_internal.triggers_sharing(relation, only_gapless => true);
    SELECT own.* INTO d
    FROM serialgrain_internal.numbering_triggers(relation) AS t,
        serialgrain_internal.definition_in(t.id) AS own,
        serialgrain_internal.split_name(definition_for.counter) AS part
    WHERE t.is_gapless AND (own.series = '' OR own.series = part.series
        AND cardinality(part.scopes) = greatest(cardinality(own.scope_columns), 1))
    ORDER BY own.series = '' LIMIT 1;
    IF NOT FOUND THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('"%s" is no counter of table %s', counter, relation),
            HINT = 'Take its name from serialgrain.audit() or serialgrain.counter_of().';
    END IF;
    PERFORM serialgrain_internal.require_series(d);
    RETURN d;
END $$;

-- The number with which a counter that does not exist would begin.
CREATE OR REPLACE FUNCTION serialgrain_internal.lowest_number(
    d serialgrain_internal.definition, counter text
) RETURNS bigint LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET DateStyle = ISO AS $$
    SELECT target.lowest
    FROM serialgrain_internal.split_name(counter), serialgrain_internal.counter_for(d.id, array_remove(
        scopes[:cardinality(d.scope_columns)] || ARRAY[
            CASE WHEN d.date_column IS NOT NULL THEN serialgrain.today()::text END,
            CASE WHEN d.template_column IS NOT NULL THEN d.template END], NULL)) AS target
$$;

-- The seal that ends each range. If the counter's latest document is gone already, only the counter
-- still has its seal.
CREATE OR REPLACE FUNCTION serialgrain_internal.seals_to_keep(
    triggers oid[], name text, numbers int8multirange, last bigint, last_seal text,
    OUT sealed_numbers bigint[], OUT seals text[]
) LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH chain AS MATERIALIZED (
        SELECT n, seal FROM serialgrain_internal.links(
            serialgrain_internal.sealing_triggers(triggers),
            coalesce(serialgrain_internal.scope_of(name), ''), false)
        WHERE counter = name AND seal IS NOT NULL AND lower(numbers) <= last
    ), ends AS (
        SELECT DISTINCT ON (1) width_bucket(n, ARRAY(SELECT lower(r) FROM unnest(numbers) AS r)), n, seal
        FROM chain WHERE numbers @> n ORDER BY 1, n DESC
    ), kept AS (
        SELECT n, seal FROM ends
        UNION ALL
        SELECT upper(gone) - 1, last_seal
        FROM (SELECT n, seal FROM chain UNION ALL SELECT 0, '' ORDER BY n DESC LIMIT 1) AS head,
            LATERAL (SELECT numbers * serialgrain_internal.numbers_between(n + 1, last)) AS g (gone)
        WHERE seal <> last_seal AND NOT isempty(gone))
    SELECT coalesce(array_agg(n ORDER BY n), '{}'), coalesce(array_agg(seal ORDER BY n), '{}') FROM kept
$$;

CREATE OR REPLACE FUNCTION serialgrain.write_off(
    relation regclass, counter text, numbers int8multirange, reason text
) RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
#variable_conflict use_variable
DECLARE
    d serialgrain_internal.definition;
    triggers oid[];
    held record;
    stored record;
    last bigint;
    head text;
    again int8multirange;
BEGIN
    PERFORM serialgrain_internal.require_owner(relation);
    PERFORM serialgrain_internal.refuse_nulls(jsonb_build_object('numbers', isempty(numbers), 'reason', reason));
    IF reason !~ '[^[:space:]]' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a write-off needs a reason';
    ELSIF isempty(numbers) THEN
        RETURN 0;  -- as for a line of the audit that misses nothing
    ELSIF lower_inf(numbers) OR upper_inf(numbers) OR lower(numbers) < 1 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'numbers must be at least 1, and have an end';
    END IF;
    PERFORM serialgrain_internal.refuse_nulls(jsonb_build_object('counter', counter));

    PERFORM serialgrain_internal.prepare_audit(relation);
    PERFORM serialgrain_internal.require_read_committed('serialgrain.write_off()');
    d := serialgrain_internal.definition_for(relation, counter);
    triggers := ARRAY(SELECT id FROM serialgrain_internal.triggers_in_series(d.id));
    held := serialgrain_internal.hold_counter(counter);
    SELECT c.last_date, c.last_seal INTO stored
    FROM serialgrain_internal.readable_counters AS c WHERE is_gapless AND name = counter COLLATE "C";
    last := coalesce(nullif(greatest(held.last, held.highest), 0),
                     serialgrain_internal.lowest_number(d, counter) - 1);

    SELECT range_agg(w.numbers * numbers) INTO again FROM serialgrain_internal.readable_write_offs AS w
    WHERE w.counter = counter COLLATE "C" AND w.numbers && numbers;
    IF again IS NOT NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('number %s of counter "%s" is written off already', lower(again), counter);
    ELSIF upper(numbers) - 1 > last
        AND NOT numbers @> serialgrain_internal.numbers_between(last + 1, upper(numbers) - 1)
    THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('numbers that counter "%s" has yet to issue must follow on from %s',
                             counter, last);
    END IF;

    -- A counter that was lost, or is behind its rows, does not have their latest seal.
    head := CASE WHEN last = held.last THEN stored.last_seal END;
    INSERT INTO serialgrain_internal.own_write_offs
    SELECT counter, numbers, reason, kept.*
    FROM serialgrain_internal.seals_to_keep(triggers, counter, numbers, last, head) AS kept;

    PERFORM serialgrain.gapless_raise(
        counter, least(lower(numbers), coalesce(held.first, held.lowest)),
        greatest(last, upper(numbers) - 1), greatest(stored.last_date, held.latest_day),
        is_rebuilt => (held.highest > held.last) IS TRUE,
        last_seal => head);
    RETURN sum(upper(r) - lower(r)) FROM unnest(numbers) AS r;
END $$;
COMMENT ON FUNCTION serialgrain.write_off IS
    'puts on record that these gapless numbers have, or soon will have, no row, and returns how many';
