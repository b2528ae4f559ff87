-- Comparing the counters with the rows: audit() reports, and catch_up() raises the counters.

-- Empty if there are none. The largest bigint has no successor to bound a range with.
CREATE OR REPLACE FUNCTION serialgrain_internal.numbers_between(low bigint, high bigint)
    RETURNS int8multirange LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN low OPERATOR(pg_catalog.<=) high
        THEN pg_catalog.int8multirange(pg_catalog.int8range(low, CASE
            WHEN high OPERATOR(pg_catalog.<) 9223372036854775807
            THEN high OPERATOR(pg_catalog.+) 1::bigint END))
        ELSE '{}'::pg_catalog.int8multirange END;

-- Sums up the rows of each counter, in one sort. Rows that have no counter come under a null one.
-- Given the caller's search_path, it also counts the rows that meet a condition and lack a number,
-- and lists the counters that have only drafts.
CREATE OR REPLACE FUNCTION serialgrain_internal.numbers_held(triggers oid[], path text)
    RETURNS TABLE (
        counter text, rows bigint, lowest bigint, highest bigint, latest_day date,
        holes bigint[], repeated int8multirange, out_of_order bigint, unreadable bigint,
        unnumbered bigint, minds_unreadable boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT serialgrain_internal.lock_tables(array_agg(tgrelid::regclass), 'ACCESS SHARE')
    FROM pg_trigger WHERE oid = ANY (triggers);
    SELECT count(serialgrain_internal.require_unchanged(id)) FROM unnest(triggers) AS id;

    SELECT counter, count(*) FILTER (WHERE is_numbered), min(n), max(n),
           max(day) FILTER (WHERE n IS NOT NULL AND isfinite(day)),
           array_agg(ARRAY[below, n]) FILTER (WHERE n - 1 > below),
           coalesce(range_agg(serialgrain_internal.numbers_between(n, n))
                    FILTER (WHERE n = below), '{}'),
           count(*) FILTER (WHERE n > below AND day < day_below),
           count(*) FILTER (WHERE is_numbered AND n IS NULL),
           count(*) FILTER (WHERE NOT is_numbered),
           bool_or(is_numbered AND n IS NULL AND NOT ignore_unreadable)
    FROM (SELECT d.counter COLLATE "C", is_numbered, n, day, ignore_unreadable,
                 lag(n) OVER by_number AS below, lag(day) OVER by_number AS day_below
          FROM pg_trigger AS t, serialgrain_internal.trigger_options(t.tgargs),
              serialgrain_internal.documents(
                  t.oid, serialgrain_internal.with_partitions(t.tgrelid), path) AS d
          WHERE t.oid = ANY (triggers)
          WINDOW by_number AS (PARTITION BY d.counter COLLATE "C" ORDER BY n, day)) AS sorted
    GROUP BY counter
$$;

-- Where rows bring their own templates, two counters of one scope can print the same text.
CREATE OR REPLACE FUNCTION serialgrain_internal.texts_repeated(triggers oid[])
    RETURNS TABLE (counter text, numbers int8multirange)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH with_own_templates AS MATERIALIZED (
        SELECT oid, tgrelid FROM pg_trigger, serialgrain_internal.trigger_options(tgargs)
        WHERE oid = ANY (triggers) AND template_column IS NOT NULL AND series <> ''
    ), printed_twice AS MATERIALIZED (
        SELECT counter, n, printed
        FROM (SELECT d.*, min(d.counter) OVER same_text <> max(d.counter) OVER same_text AS is_shared
              FROM with_own_templates AS t, serialgrain_internal.documents(
                  t.oid, serialgrain_internal.with_partitions(t.tgrelid), NULL) AS d
              WHERE n IS NOT NULL WINDOW same_text AS (PARTITION BY printed COLLATE "C")) AS texts
        WHERE is_shared)
    SELECT counter, range_agg(serialgrain_internal.numbers_between(n, n))
    FROM (SELECT counter, n, count(*) OVER (PARTITION BY series, scopes, printed) AS holders
          FROM printed_twice, serialgrain_internal.split_name(counter)) AS counted
    WHERE holders > 1 GROUP BY counter
$$;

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
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT serialgrain_internal.lock_tables(array_agg(on_table), 'ACCESS SHARE')
    FROM serialgrain_internal.triggers_sharing(relation, only_gapless => true);
    SELECT serialgrain_internal.save_gapless_counters();
$$;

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

CREATE OR REPLACE FUNCTION serialgrain_internal.audit_rows(relation regclass, path text)
    RETURNS TABLE (
        counter text, scope text, first bigint, last bigint, rows bigint, missing int8multirange,
        repeated int8multirange, out_of_order bigint, unreadable bigint, unnumbered bigint,
        ok boolean, rebuilt_at timestamptz)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT serialgrain_internal.require_covered(relation);

    WITH shared AS MATERIALIZED (
        SELECT array_agg(id) AS triggers
        FROM serialgrain_internal.triggers_sharing(relation, only_gapless => true)
    ), held AS (
        SELECT h.* FROM shared, serialgrain_internal.numbers_held(triggers, path) AS h
        WHERE h.rows > 0 OR h.unnumbered > 0
    ), stored AS (
        SELECT c.* FROM shared,
            serialgrain_internal.counters_of(triggers, ARRAY(SELECT counter FROM held)) AS c
    ), compared AS MATERIALIZED (
        SELECT coalesce(c.name, h.counter) AS counter,
               CASE WHEN c.name IS NOT NULL THEN coalesce(c.first, h.lowest) END AS first, c.last,
               coalesce(h.rows, 0) AS rows,
               -- What the counter has issued, less what the tables hold.
               serialgrain_internal.missing_numbers(
                   ARRAY[[NULL, h.lowest]] || h.holes || ARRAY[[h.highest, NULL]],
                   coalesce(c.first, h.lowest, 1), coalesce(c.last, h.highest, 0)) AS missing,
               coalesce(h.repeated, '{}') + coalesce(twice.numbers, '{}') AS repeated,
               coalesce(h.out_of_order, 0) AS out_of_order,
               coalesce(h.unreadable, 0) AS unreadable, coalesce(h.unnumbered, 0) AS unnumbered,
               (h.highest > coalesce(c.last, -1) OR h.lowest < c.first OR h.minds_unreadable
                OR c.in_date_order AND h.out_of_order > 0) IS TRUE AS has_stray_rows,
               c.rebuilt_at, c.is_own_draw
        FROM held AS h FULL JOIN stored AS c ON c.name = h.counter
        LEFT JOIN (SELECT t.* FROM shared, serialgrain_internal.texts_repeated(triggers) AS t)
            AS twice ON twice.counter = h.counter)
    SELECT counter, CASE WHEN counter IS NOT NULL THEN serialgrain_internal.scope_of(counter) END,
           first, last, rows, missing, repeated, out_of_order, unreadable, unnumbered,
           CASE WHEN is_own_draw AND NOT isempty(missing)
                THEN serialgrain_internal.refuse_old_snapshot(counter)
                ELSE isempty(missing) AND isempty(repeated) AND unnumbered = 0
                    AND NOT has_stray_rows END,
           rebuilt_at
    FROM compared ORDER BY counter COLLATE "C"
$$;

-- It sets no search_path, so as to hand the caller's on to the conditions. Every name is qualified.
CREATE OR REPLACE FUNCTION serialgrain.audit(relation regclass)
    RETURNS TABLE (
        counter text, scope text, first bigint, last bigint, rows bigint, missing int8multirange,
        repeated int8multirange, out_of_order bigint, unreadable bigint, unnumbered bigint,
        ok boolean, rebuilt_at timestamptz)
    LANGUAGE plpgsql AS $$
BEGIN
    PERFORM serialgrain_internal.prepare_audit(relation);
    RETURN QUERY
    SELECT *
    FROM serialgrain_internal.audit_rows(relation, pg_catalog.current_setting('search_path'));
END $$;
COMMENT ON FUNCTION serialgrain.audit IS
    'compares each gapless counter of a table with the numbers that its rows hold';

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
    RETURN raised;
END $$;
COMMENT ON FUNCTION serialgrain.catch_up IS
    'raises a table''s counters to the numbers that it holds, and returns how many';
