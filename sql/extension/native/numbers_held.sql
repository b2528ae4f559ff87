-- What a series' rows hold, summed up by counter.

-- The pass behind numbers_held(). Each of `parts` stands beside its trigger, and is read as
-- documents() reads it.
CREATE OR REPLACE FUNCTION serialgrain_internal.sum_up_rows(
    triggers oid[], parts regclass[], path text, scope text
) RETURNS TABLE (
        counter text, rows bigint, lowest bigint, highest bigint, latest_day date,
        holes bigint[], repeated int8multirange, out_of_order bigint, unreadable bigint,
        unnumbered bigint, minds_unreadable boolean, earliest_day date, first_number text,
        last_number text, unreadable_numbers text[])
    AS 'MODULE_PATHNAME', 'serialgrain_sum_up_rows' LANGUAGE C STABLE;

-- One row for each counter, in no order. Rows that have no counter come under a null one. `holes` has
-- the numbers below and above each hole. Given the caller's search_path, it also counts the rows that
-- meet a condition and lack a number, and lists the counters that have only drafts.
CREATE OR REPLACE FUNCTION serialgrain_internal.numbers_held(
    triggers oid[], path text, scope text DEFAULT NULL
) RETURNS TABLE (
        counter text, rows bigint, lowest bigint, highest bigint, latest_day date,
        holes bigint[], repeated int8multirange, out_of_order bigint, unreadable bigint,
        unnumbered bigint, minds_unreadable boolean, earliest_day date, first_number text,
        last_number text, unreadable_numbers text[])
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    ids oid[];
    parts regclass[];
BEGIN
    PERFORM serialgrain_internal.lock_tables(array_agg(tgrelid::regclass), 'ACCESS SHARE')
    FROM pg_trigger WHERE oid = ANY (triggers);
    PERFORM serialgrain_internal.require_unchanged(id) FROM unnest(triggers) AS id;

    SELECT coalesce(array_agg(t.oid), '{}'), coalesce(array_agg(part), '{}') INTO ids, parts
    FROM pg_trigger AS t, unnest(serialgrain_internal.with_partitions(t.tgrelid)) AS part
    WHERE t.oid = ANY (triggers);
    RETURN QUERY SELECT * FROM serialgrain_internal.sum_up_rows(ids, parts, path, scope);
END $$;
