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
        unnumbered bigint)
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
           count(*) FILTER (WHERE NOT is_numbered)
    FROM (SELECT d.counter COLLATE "C", is_numbered, n, day,
                 lag(n) OVER by_number AS below, lag(day) OVER by_number AS day_below
          FROM pg_trigger AS t, serialgrain_internal.documents(
              t.oid, serialgrain_internal.with_partitions(t.tgrelid), path) AS d
          WHERE t.oid = ANY (triggers)
          WINDOW by_number AS (PARTITION BY d.counter COLLATE "C" ORDER BY n, day)) AS sorted
    GROUP BY counter
$$;

CREATE OR REPLACE FUNCTION serialgrain_internal.warn_of_unreadable(
    relation regclass, unreadable numeric
) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF unreadable > 0 THEN
        RAISE WARNING USING
            MESSAGE = format('the series of %s has numbers that its template does not print',
                             relation),
            DETAIL = format('No counter was raised for them. Rows: %s.', unreadable),
            HINT = 'serialgrain.audit() counts them as unreadable. Check their scopes and dates.';
    END IF;
END $$;

-- A query on a table shows the rows of its partitions and of the tables that inherit from it.
CREATE OR REPLACE FUNCTION serialgrain_internal.warn_of_uncovered(relation regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parts regclass[] := ARRAY(
        WITH RECURSIVE part (id) AS (
            SELECT inhrelid FROM pg_inherits WHERE inhparent = relation
            UNION
            SELECT inhrelid FROM pg_inherits JOIN part ON inhparent = id)
        SELECT id FROM part JOIN pg_class AS c ON c.oid = id WHERE c.relkind <> 'p');
    numbered record;
    uncovered regclass;
BEGIN
    IF parts = '{}' THEN
        RETURN;
    END IF;
    FOR numbered IN
        SELECT number_column, array_agg(id) AS triggers, min(series) AS series
        FROM serialgrain_internal.gapless_triggers(relation) GROUP BY 1 ORDER BY 1
    LOOP
        SELECT min(part) INTO uncovered FROM unnest(parts) AS part
        WHERE part NOT IN (
            SELECT unnest(serialgrain_internal.with_partitions(on_table))
            FROM unnest(numbered.triggers) AS own, serialgrain_internal.triggers_in_series(own));
        CONTINUE WHEN uncovered IS NULL;

        RAISE WARNING USING
            MESSAGE = format('tables that are part of %s, such as %s, are not covered',
                             relation, uncovered),
            DETAIL = format('The series of column "%s" does not number, count or audit their rows, '
                            'so the numbers that they hold could repeat.', numbered.number_column),
            HINT = format('Call serialgrain.add_gapless() on each, with series => %L.',
                          numbered.series);
    END LOOP;
END $$;

-- This comes before the audit's snapshot, which at READ COMMITTED is then newer than the locks.
CREATE OR REPLACE FUNCTION serialgrain_internal.prepare_audit(relation regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    foreign_table regclass;
BEGIN
    PERFORM serialgrain_internal.lock_tables(array_agg(on_table), 'ACCESS SHARE')
    FROM serialgrain_internal.triggers_sharing(relation) WHERE has_same_owner;
    FOR foreign_table IN
        SELECT on_table FROM serialgrain_internal.triggers_sharing(relation) WHERE NOT has_same_owner
    LOOP
        RAISE WARNING USING
            MESSAGE = format('table %s of another owner draws from the series of %s',
                             foreign_table, relation),
            DETAIL = 'Its rows are not read, so the numbers that it took count as missing.';
    END LOOP;
    PERFORM serialgrain_internal.warn_of_uncovered(relation);
    PERFORM serialgrain_internal.save_gapless_counters();
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.audit_rows(relation regclass, path text)
    RETURNS TABLE (
        counter text, scope text, first bigint, last bigint, rows bigint, missing int8multirange,
        repeated int8multirange, out_of_order bigint, unreadable bigint, unnumbered bigint,
        ok boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH shared AS (
        SELECT array_agg(id) AS triggers
        FROM serialgrain_internal.triggers_sharing(relation) WHERE has_same_owner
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
               coalesce(h.repeated, '{}') AS repeated, coalesce(h.out_of_order, 0) AS out_of_order,
               coalesce(h.unreadable, 0) AS unreadable, coalesce(h.unnumbered, 0) AS unnumbered,
               coalesce(h.highest > coalesce(c.last, -1), false) AS is_behind,
               coalesce(c.in_date_order, false) AS in_date_order
        FROM held AS h FULL JOIN stored AS c ON c.name = h.counter)
    SELECT counter, CASE WHEN counter IS NOT NULL THEN serialgrain_internal.scope_of(counter) END,
           first, last, rows, missing, repeated, out_of_order, unreadable, unnumbered,
           isempty(missing) AND isempty(repeated) AND unreadable = 0 AND unnumbered = 0
               AND NOT is_behind AND NOT (in_date_order AND out_of_order > 0)
    FROM compared ORDER BY counter COLLATE "C"
$$;

-- It sets no search_path, so as to hand the caller's on to the conditions. Every name is qualified.
CREATE OR REPLACE FUNCTION serialgrain.audit(relation regclass)
    RETURNS TABLE (
        counter text, scope text, first bigint, last bigint, rows bigint, missing int8multirange,
        repeated int8multirange, out_of_order bigint, unreadable bigint, unnumbered bigint,
        ok boolean)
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
    foreign_table regclass;
    triggers oid[];
    counter record;
    raised bigint := 0;
    unreadable bigint := 0;
BEGIN
    PERFORM serialgrain_internal.lock_tables(array_agg(on_table), 'SHARE ROW EXCLUSIVE')
    FROM serialgrain_internal.triggers_sharing(relation) WHERE has_same_owner;
    PERFORM serialgrain_internal.require_read_committed('serialgrain.catch_up()');
    PERFORM serialgrain_internal.save_gapless_counters();

    -- Nothing says whose series it is, and one owner's rows must not move the other's counters.
    SELECT array_agg(id), min(on_table) FILTER (WHERE NOT has_same_owner)
    INTO triggers, foreign_table FROM serialgrain_internal.triggers_sharing(relation);
    IF foreign_table IS NOT NULL THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('table %s of another owner draws from the series of %s',
                             foreign_table, relation),
            HINT = 'Give the tables one owner, or give each a series of its own.';
    END IF;

    -- In the order of their names, as a commit locks them.
    FOR counter IN
        WITH h AS (SELECT * FROM serialgrain_internal.numbers_held(triggers, NULL))
        SELECT coalesce(c.name, h.counter) AS name, h.lowest, h.highest, h.latest_day, h.unreadable,
               h.highest > coalesce(c.last, -1) OR h.lowest < c.first
                   OR (c.first IS NULL AND h.lowest IS NOT NULL)
                   OR h.latest_day IS DISTINCT FROM c.last_date AS must_change
        FROM h FULL JOIN serialgrain_internal.counters_of(triggers, ARRAY(SELECT h.counter FROM h))
            AS c ON c.name = h.counter
        ORDER BY coalesce(c.name, h.counter) COLLATE "C"
    LOOP
        unreadable := unreadable + coalesce(counter.unreadable, 0);
        IF counter.must_change THEN
            raised := raised + serialgrain.gapless_raise(
                counter.name, counter.lowest, coalesce(counter.highest, 0),
                counter.latest_day)::integer;
        END IF;
    END LOOP;
    PERFORM serialgrain_internal.warn_of_unreadable(relation, unreadable);
    PERFORM serialgrain_internal.warn_of_uncovered(relation);
    RETURN raised;
END $$;
COMMENT ON FUNCTION serialgrain.catch_up IS
    'raises a table''s gapless counters to the numbers that it holds, and returns how many';
