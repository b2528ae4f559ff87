-- Comparing the counters with the rows: audit() reports, and catch_up() raises the counters.

-- A multirange's operators take some 300 bytes for each range, even to subtract nothing.
CREATE OR REPLACE FUNCTION serialgrain_internal.without_numbers(
    numbers int8multirange, others int8multirange
) RETURNS int8multirange LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN others IS NULL THEN numbers ELSE numbers OPERATOR(pg_catalog.-) others END;

-- Where rows bring their own templates, two counters of one scope can print the same text.
CREATE OR REPLACE FUNCTION serialgrain_internal.texts_repeated(triggers oid[], scope text)
    RETURNS TABLE (counter text, numbers int8multirange)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
#variable_conflict use_column
DECLARE
    with_own_templates constant oid[] := ARRAY(
        SELECT oid FROM pg_trigger, serialgrain_internal.trigger_options(tgargs)
        WHERE oid = ANY (triggers) AND template_column IS NOT NULL AND series <> '');
BEGIN
    IF with_own_templates = '{}' THEN
        RETURN;
    END IF;
    RETURN QUERY
    WITH printed_twice AS MATERIALIZED (
        SELECT counter, n, printed
        FROM (SELECT d.*, min(d.counter) OVER same_text <> max(d.counter) OVER same_text AS is_shared
              FROM pg_trigger AS t, serialgrain_internal.documents(
                  t.oid, serialgrain_internal.with_partitions(t.tgrelid), scope) AS d
              WHERE t.oid = ANY (with_own_templates) AND n IS NOT NULL
              WINDOW same_text AS (PARTITION BY printed COLLATE "C")) AS texts
        WHERE is_shared)
    SELECT counter, range_agg(serialgrain_internal.numbers_between(n, n))
    FROM (SELECT counter, n, count(*) OVER (PARTITION BY series, scopes, printed) AS holders
          FROM printed_twice, serialgrain_internal.split_name(counter)) AS counted
    WHERE holders > 1 GROUP BY counter;
END $$;

-- A query on a table shows the rows of its partitions and of the tables that inherit from it. No
-- audit can vouch for those unless the series numbers them too.
CREATE OR REPLACE FUNCTION serialgrain_internal.require_covered(relation regclass) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parts regclass[] := ARRAY(
        WITH RECURSIVE part (id) AS (
            SELECT inhrelid FROM pg_inherits WHERE inhparent = relation AND NOT inhdetachpending
            UNION
            SELECT inhrelid FROM pg_inherits JOIN part ON inhparent = id WHERE NOT inhdetachpending)
        SELECT id FROM part JOIN pg_class AS c ON c.oid = id WHERE c.relkind <> 'p');
    numbered record;
    uncovered regclass;
BEGIN
    IF parts = '{}' THEN
        RETURN;
    END IF;
    FOR numbered IN
        SELECT number_column, array_agg(id) AS triggers, min(series) AS series
        FROM serialgrain_internal.numbering_triggers(relation) WHERE is_gapless GROUP BY 1 ORDER BY 1
    LOOP
        SELECT min(part) INTO uncovered
        FROM (SELECT unnest(parts) EXCEPT
              SELECT unnest(serialgrain_internal.with_partitions(on_table))
              FROM unnest(numbered.triggers) AS own, serialgrain_internal.triggers_in_series(own)
              OFFSET 0) AS others (part)
        WHERE pg_relation_size(part) > 0;
        CONTINUE WHEN uncovered IS NULL;

        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('table %s is part of %s, and not of its series', uncovered, relation),
            DETAIL = format('Its rows are not numbered or counted, so column "%s" could repeat.',
                            numbered.number_column),
            HINT = format('Call serialgrain.add_gapless() on it with the same arguments, and with '
                          'series => %L.', numbered.series);
    END LOOP;
END $$;

-- This comes before the audit's snapshot, which at READ COMMITTED is then newer than the locks.
CREATE OR REPLACE FUNCTION serialgrain_internal.prepare_audit(relation regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    PERFORM serialgrain_internal.lock_tables(array_agg(on_table), 'ACCESS SHARE')
    FROM serialgrain_internal.triggers_sharing(relation, only_gapless => true);
    PERFORM serialgrain_internal.save_gapless_counters();
END $$;

-- A transaction draws from the latest position of a counter, while an older snapshot hides the rows
-- that took it there.
CREATE OR REPLACE FUNCTION serialgrain_internal.refuse_old_snapshot(counter text) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE serialization_failure USING
            MESSAGE = format('counter "%s" may have moved since this transaction''s snapshot', counter),
            HINT = 'Audit in a transaction that draws no numbers, or at READ COMMITTED.';
    END IF;
    RETURN false;
END $$;

-- A line of audit(), which lists the same columns.
DO $$
BEGIN
    IF pg_catalog.to_regtype('serialgrain_internal.audit_line') IS NULL THEN
        CREATE TYPE serialgrain_internal.audit_line AS (
            counter text, scope text, first bigint, last bigint, rows bigint, missing int8multirange,
            repeated int8multirange, out_of_order bigint, unreadable bigint, unnumbered bigint,
            ok boolean, scopes text[], first_number text, last_number text, first_date date,
            last_date date, written_off int8multirange, broken int8multirange, matches_digest boolean,
            unreadable_numbers text[], rebuilt_at timestamptz);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.audit_table(
    relation regclass, only_scope text, digest jsonb, path text
) RETURNS SETOF serialgrain_internal.audit_line
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    triggers oid[];
    line serialgrain_internal.audit_line;
BEGIN
    PERFORM count(*) FROM serialgrain_internal.runs_in(digest);
    PERFORM serialgrain_internal.require_covered(relation);
    triggers := ARRAY(SELECT id FROM serialgrain_internal.triggers_sharing(relation, only_gapless => true));
    only_scope := serialgrain_internal.scope_as_counted(triggers, only_scope);

    -- RETURN QUERY would put the whole query into the context of every error.
    FOR line IN
    WITH held AS (
        SELECT * FROM serialgrain_internal.numbers_held(triggers, path, only_scope)
        WHERE rows > 0 OR unnumbered > 0
    ), stored AS (
        SELECT name AS counter, * FROM serialgrain_internal.counters_of(
            triggers, ARRAY(SELECT counter FROM held), only_scope)
    ), on_record AS (
        SELECT counter, range_agg(numbers) AS numbers
        FROM serialgrain_internal.write_offs_of(triggers, only_scope) GROUP BY counter
    ), compared AS MATERIALIZED (
        SELECT counter COLLATE "default", CASE WHEN c.name IS NOT NULL THEN coalesce(c.first, h.lowest) END AS first,
               c.last, coalesce(h.rows, 0) AS rows,
               -- What the counter has issued, less what the tables hold.
               serialgrain_internal.without_numbers(serialgrain_internal.missing_numbers(
                   ARRAY[[NULL, h.lowest]] || h.holes || ARRAY[[h.highest, NULL]],
                   coalesce(c.first, h.lowest, 1), coalesce(c.last, h.highest, 0)), w.numbers) AS missing,
               coalesce(h.repeated, '{}') + coalesce(twice.numbers, '{}') AS repeated,
               coalesce(h.out_of_order, 0) AS out_of_order,
               coalesce(h.unreadable, 0) AS unreadable, coalesce(h.unnumbered, 0) AS unnumbered,
               (h.highest > coalesce(c.last, -1) OR h.lowest < c.first OR h.minds_unreadable
                OR c.in_date_order AND h.out_of_order > 0) IS TRUE AS has_stray_rows,
               h.first_number, h.last_number, h.earliest_day, h.latest_day, h.unreadable_numbers,
               coalesce(w.numbers, '{}') AS written_off, coalesce(chain.broken, '{}') AS broken_links,
               CASE WHEN chain.head <= c.last AND chain.head_seal <> c.last_seal THEN chain.head END
                   AS disputed_head,
               v.vouched, v.differs, chain.unchecked,
               CASE WHEN v.vouched IS NOT NULL THEN v.vouched * serialgrain_internal.missing_numbers(
                   ARRAY[[NULL, h.lowest]] || h.holes || ARRAY[[h.highest, NULL]],
                   1, 9223372036854775807) END AS deleted,
               c.rebuilt_at, c.is_own_draw
        FROM held AS h FULL JOIN stored AS c USING (counter) FULL JOIN on_record AS w USING (counter)
        FULL JOIN serialgrain_internal.compare_with_digest(triggers, only_scope, digest) AS v USING (counter)
        LEFT JOIN serialgrain_internal.texts_repeated(triggers, only_scope) AS twice USING (counter)
        LEFT JOIN serialgrain_internal.checked_chains(triggers, only_scope, path) AS chain USING (counter))
    SELECT counter, CASE WHEN counter IS NOT NULL THEN serialgrain_internal.scope_of(counter) END,
           first, last, rows, missing, repeated, out_of_order, unreadable, unnumbered,
           CASE WHEN is_own_draw AND NOT isempty(missing)
                THEN serialgrain_internal.refuse_old_snapshot(counter)
                ELSE isempty(missing) AND isempty(repeated) AND unnumbered = 0 AND NOT has_stray_rows
                    AND isempty(broken) AND matches_digest IS NOT FALSE END,
           coalesce(nullif((serialgrain_internal.split_name(counter)).scopes, '{""}'), '{}'),
           first_number, last_number, earliest_day, latest_day, written_off, broken, matches_digest,
           coalesce(unreadable_numbers, '{}'), rebuilt_at
    FROM compared,
        -- The latest document has no successor to tell that it was sealed anew, but its counter does.
        LATERAL (SELECT broken_links + CASE WHEN upper(missing) > disputed_head THEN '{}'
                     ELSE serialgrain_internal.numbers_between(disputed_head, disputed_head) END)
            AS b (broken),
        LATERAL (SELECT CASE WHEN differs OR vouched && broken OR NOT deleted <@ written_off THEN false
                             WHEN vouched && unchecked THEN NULL
                             WHEN isempty(deleted) THEN true END) AS m (matches_digest)
    ORDER BY counter COLLATE "C"
    LOOP
        RETURN NEXT line;
    END LOOP;
END $$;

-- It sets no search_path, so as to hand the caller's on to the table's code. Every name is qualified.
-- It is in SQL because PL/pgSQL does not let an argument and a column share a name.
CREATE OR REPLACE FUNCTION serialgrain.audit(
    relation regclass, scope text DEFAULT NULL, digest jsonb DEFAULT NULL
) RETURNS TABLE (
        counter text, scope text, first bigint, last bigint, rows bigint, missing int8multirange,
        repeated int8multirange, out_of_order bigint, unreadable bigint, unnumbered bigint,
        ok boolean, scopes text[], first_number text, last_number text, first_date date,
        last_date date, written_off int8multirange, broken int8multirange, matches_digest boolean,
        unreadable_numbers text[], rebuilt_at timestamptz)
    LANGUAGE sql AS $$
    SELECT serialgrain_internal.prepare_audit($1);
    SELECT * FROM serialgrain_internal.audit_table($1, $2, $3, pg_catalog.current_setting('search_path'));
$$;
COMMENT ON FUNCTION serialgrain.audit IS
    'compares each gapless counter of a table with the numbers and seals that its rows hold';

CREATE OR REPLACE FUNCTION serialgrain.catch_up(relation regclass) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    triggers oid[];
    counter record;
    raised bigint := 0;
BEGIN
    PERFORM serialgrain_internal.lock_tables(array_agg(on_table), 'SHARE ROW EXCLUSIVE')
    FROM serialgrain_internal.triggers_sharing(relation, only_gapless => false);
    PERFORM serialgrain_internal.require_read_committed('serialgrain.catch_up()');
    PERFORM serialgrain_internal.save_gapless_counters();
    triggers := ARRAY(
        SELECT id FROM serialgrain_internal.triggers_sharing(relation, only_gapless => false));

    -- Gapless counters come first and in the order of their names, as a commit locks them.
    FOR counter IN
        WITH h AS (SELECT * FROM serialgrain_internal.numbers_held(triggers, NULL))
        SELECT coalesce(c.name, h.counter) AS name, h.lowest, h.highest, h.latest_day,
               c.name IS NULL AS was_lost
        FROM h FULL JOIN serialgrain_internal.counters_of(triggers, ARRAY(SELECT h.counter FROM h))
            AS c ON c.name = h.counter
        WHERE h.highest > coalesce(c.last, -1) OR c.is_gapless AND (
            h.lowest < c.first OR (c.first IS NULL AND h.lowest IS NOT NULL)
            OR h.latest_day IS DISTINCT FROM c.last_date)
        ORDER BY c.is_gapless IS FALSE, coalesce(c.name, h.counter) COLLATE "C"
    LOOP
        raised := raised + serialgrain.gapless_raise(
            counter.name, counter.lowest, coalesce(counter.highest, 0), counter.latest_day,
            counter.was_lost)::integer;
    END LOOP;
    PERFORM serialgrain_internal.note_counted(triggers);
    RETURN raised;
END $$;
COMMENT ON FUNCTION serialgrain.catch_up IS
    'raises a table''s counters to the numbers that it holds, and returns how many';
