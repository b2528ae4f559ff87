-- What a series' rows hold, summed up by counter.

-- Sums up the rows of each counter, in one sort. Rows that have no counter come under a null one.
-- Given the caller's search_path, it also counts the rows that meet a condition and lack a number,
-- and lists the counters that have only drafts.
CREATE OR REPLACE FUNCTION serialgrain_internal.numbers_held(
    triggers oid[], path text, scope text DEFAULT NULL
) RETURNS TABLE (
        counter text, rows bigint, lowest bigint, highest bigint, latest_day date,
        holes bigint[], repeated int8multirange, out_of_order bigint, unreadable bigint,
        unnumbered bigint, minds_unreadable boolean, earliest_day date, first_number text,
        last_number text, unreadable_numbers text[])
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT serialgrain_internal.lock_tables(array_agg(tgrelid::regclass), 'ACCESS SHARE')
    FROM pg_trigger WHERE oid = ANY (triggers);
    SELECT count(serialgrain_internal.require_unchanged(id)) FROM unnest(triggers) AS id;

    SELECT counter, count(*) FILTER (WHERE is_numbered), min(n), max(n),
           max(day) FILTER (WHERE n IS NOT NULL AND isfinite(day)),
           array_agg(ARRAY[below, n] ORDER BY n) FILTER (WHERE n - 1 > below),
           coalesce(range_agg(serialgrain_internal.numbers_between(n, n))
                    FILTER (WHERE n = below), '{}'),
           count(*) FILTER (WHERE n > below AND day < day_below),
           count(*) FILTER (WHERE is_numbered AND n IS NULL),
           count(*) FILTER (WHERE NOT is_numbered),
           bool_or(is_numbered AND n IS NULL AND NOT ignore_unreadable),
           min(day) FILTER (WHERE n IS NOT NULL AND isfinite(day)),
           min(printed) FILTER (WHERE n IS NOT NULL AND below IS NULL),
           min(printed) FILTER (WHERE n IS NOT NULL AND above IS NULL),
           array_agg(printed ORDER BY printed COLLATE "C")
               FILTER (WHERE is_numbered AND n IS NULL AND is_among_first_five)
    FROM (SELECT d.counter COLLATE "C", is_numbered, n, day, printed, ignore_unreadable,
                 lag(n) OVER by_number AS below, lag(day) OVER by_number AS day_below,
                 lead(n) OVER by_number AS above,
                 lag(n, 5, 0) OVER by_number IS NOT NULL AS is_among_first_five
          FROM pg_trigger AS t, serialgrain_internal.trigger_options(t.tgargs),
              serialgrain_portable.documents(
                  t.oid, serialgrain_internal.with_partitions(t.tgrelid), path, scope) AS d
          WHERE t.oid = ANY (triggers)
          WINDOW by_number AS (PARTITION BY d.counter COLLATE "C"
              ORDER BY n, CASE WHEN n IS NOT NULL THEN day END, printed COLLATE "C")) AS sorted
    GROUP BY counter
$$;
