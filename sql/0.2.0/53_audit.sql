-- Comparing the counters with the rows: audit() reports, and catch_up() raises the counters.

-- This comes before the audit's snapshot. If a table were truncated or rewritten between the
-- snapshot and the lock, it would look empty. Unlike LOCK TABLE, a query needs only grants on
-- some columns.
CREATE FUNCTION serialgrain.prepare_audit(relation regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off AS $$
DECLARE
    shared record;
BEGIN
    FOR shared IN SELECT * FROM serialgrain.triggers_sharing(relation) ORDER BY on_table LOOP
        IF shared.has_same_owner THEN
            EXECUTE format('SELECT FROM %s LIMIT 0', shared.on_table);
        ELSE
            RAISE WARNING USING
                MESSAGE = format('table %s of another owner draws from the series of %s',
                                 shared.on_table, relation),
                DETAIL = 'Its rows are not read, so the numbers that it took count as missing.';
        END IF;
    END LOOP;

    -- Whoever we waited for may have replaced the triggers.
    PERFORM serialgrain.require_traceable(id)
    FROM serialgrain.triggers_sharing(relation) WHERE has_same_owner;
    PERFORM serialgrain.warn_of_uncovered(relation);
    PERFORM serialgrain.save_gapless_counters();
END $$;
COMMENT ON FUNCTION serialgrain.prepare_audit(regclass) IS
    'internal: locks and checks what an audit will read';

CREATE FUNCTION serialgrain.audit_rows(relation regclass, path text)
    RETURNS TABLE (
        counter text, scope text, first bigint, last bigint, rows bigint, missing int8multirange,
        repeated int8multirange, out_of_order bigint, unreadable bigint, unnumbered bigint,
        ok boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH shared AS (
        SELECT array_agg(id) AS triggers,
               array_agg(serialgrain.condition_sql(id, path)) AS conditions
        FROM serialgrain.triggers_sharing(relation) WHERE has_same_owner
    ), held AS (
        SELECT h.* FROM shared, serialgrain.numbers_held(triggers, conditions) AS h
    ), stored AS (
        SELECT c.*
        FROM shared, serialgrain.counters_of(triggers, ARRAY(SELECT counter FROM held)) AS c
    ), compared AS MATERIALIZED (
        SELECT coalesce(c.name, h.counter) AS counter,
               CASE WHEN c.name IS NOT NULL THEN coalesce(c.first, h.lowest) END AS first, c.last,
               coalesce(h.rows, 0) AS rows,
               -- What the counter has issued, less what the tables hold.
               serialgrain.numbers_between(
                       coalesce(c.first, h.lowest, 1), coalesce(c.last, h.highest))
                   - (serialgrain.numbers_between(h.lowest, h.highest) - coalesce(h.holes, '{}'))
                   AS missing,
               coalesce(h.repeated, '{}') AS repeated, coalesce(h.out_of_order, 0) AS out_of_order,
               coalesce(h.unreadable, 0) AS unreadable, coalesce(h.unnumbered, 0) AS unnumbered,
               coalesce(h.highest > coalesce(c.last, -1), false) AS is_behind,
               coalesce(c.in_date_order, false) AS in_date_order
        FROM held AS h FULL JOIN stored AS c ON c.name = h.counter)
    SELECT counter, CASE WHEN counter IS NOT NULL THEN serialgrain.scope_of(counter) END,
           first, last, rows, missing, repeated, out_of_order, unreadable, unnumbered,
           isempty(missing) AND isempty(repeated) AND unreadable = 0 AND unnumbered = 0
               AND NOT is_behind AND NOT (in_date_order AND out_of_order > 0)
    FROM compared ORDER BY counter COLLATE "C"
$$;
COMMENT ON FUNCTION serialgrain.audit_rows(regclass, text) IS
    'internal: an audit, under one snapshot';

-- It sets no search_path, so as to hand the caller's on to the conditions. Every name is qualified.
CREATE FUNCTION serialgrain.audit(relation regclass)
    RETURNS TABLE (
        counter text, scope text, first bigint, last bigint, rows bigint, missing int8multirange,
        repeated int8multirange, out_of_order bigint, unreadable bigint, unnumbered bigint,
        ok boolean)
    LANGUAGE plpgsql AS $$
BEGIN
    PERFORM serialgrain.prepare_audit(relation);
    RETURN QUERY
    SELECT * FROM serialgrain.audit_rows(relation, pg_catalog.current_setting('search_path'));
END $$;
COMMENT ON FUNCTION serialgrain.audit(regclass) IS
    'compares each gapless counter of a table with the numbers that its rows hold';

CREATE FUNCTION serialgrain.catch_up(relation regclass) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    foreign_table regclass;
    triggers oid[];
    counter record;
    raised bigint := 0;
    unreadable bigint := 0;
BEGIN
    PERFORM serialgrain.lock_out_writers(
        ARRAY(SELECT on_table FROM serialgrain.triggers_sharing(relation) WHERE has_same_owner));
    PERFORM serialgrain.require_read_committed('serialgrain.catch_up()');
    PERFORM serialgrain.save_gapless_counters();

    -- Nothing says whose series it is, and one owner's rows must not move the other's counters.
    SELECT array_agg(id), min(on_table) FILTER (WHERE NOT has_same_owner)
    INTO triggers, foreign_table FROM serialgrain.triggers_sharing(relation);
    IF foreign_table IS NOT NULL THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('table %s of another owner draws from the series of %s',
                             foreign_table, relation),
            HINT = 'Give the tables one owner, or give each a series of its own.';
    END IF;
    PERFORM serialgrain.require_traceable(id) FROM unnest(triggers) AS id;

    -- In the order of their names, as a commit locks them.
    FOR counter IN
        SELECT coalesce(c.name, h.counter) AS name, h.lowest, h.highest, h.latest_day, h.unreadable,
               h.highest > coalesce(c.last, -1) OR h.lowest < c.first
                   OR (c.first IS NULL AND h.lowest IS NOT NULL)
                   OR h.latest_day IS DISTINCT FROM c.last_date AS must_change
        FROM serialgrain.numbers_held(triggers, NULL) AS h
        FULL JOIN serialgrain.counters_of(triggers) AS c ON c.name = h.counter
        ORDER BY coalesce(c.name, h.counter) COLLATE "C"
    LOOP
        unreadable := unreadable + coalesce(counter.unreadable, 0);
        IF counter.must_change THEN
            raised := raised + serialgrain.gapless_raise(
                counter.name, counter.lowest, coalesce(counter.highest, 0),
                counter.latest_day)::integer;
        END IF;
    END LOOP;
    PERFORM serialgrain.warn_of_unreadable(relation, unreadable);
    PERFORM serialgrain.warn_of_uncovered(relation);
    RETURN raised;
END $$;
COMMENT ON FUNCTION serialgrain.catch_up(regclass) IS
    'raises a table''s gapless counters to the numbers that it holds, and returns how many';
REVOKE ALL ON FUNCTION serialgrain.catch_up(regclass) FROM PUBLIC;
GRANT EXECUTE ON FUNCTION serialgrain.catch_up(regclass) TO pg_database_owner WITH GRANT OPTION;

