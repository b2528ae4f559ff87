-- Reading the numbers that tables hold, for audit(), catch_up() and add_gapless().
--
-- The functions that read are STABLE, so all their queries share the snapshot of the statement that
-- calls them. They run with the caller's rights, and with row_security off, under which a policy
-- that could hide a row is an error. An owner under FORCE ROW LEVEL SECURITY can turn that off and
-- on again around the call, in one transaction.

CREATE FUNCTION serialgrain.base_type(relation regclass, column_name name) RETURNS regtype
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE layer (type, depth) AS (
        SELECT atttypid, 0 FROM pg_attribute WHERE attrelid = relation AND attname = column_name
        UNION ALL
        SELECT typbasetype, depth + 1 FROM layer JOIN pg_type ON oid = type WHERE typtype = 'd')
    SELECT type FROM layer ORDER BY depth DESC LIMIT 1
$$;
COMMENT ON FUNCTION serialgrain.base_type(regclass, name) IS
    'internal: a column''s type, beneath any domains';

-- An expression for a column's value as text, or as a day. A cast of the owner's own type could be
-- the owner's function, so such a type goes through its output function, in concat().
CREATE FUNCTION serialgrain.column_sql(
    relation regclass, column_name name, purpose text, zone text DEFAULT ''
) RETURNS text
    LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format(CASE
        WHEN base.oid = 'timestamptz'::regtype THEN '(new.%1$I AT TIME ZONE %2$L)::date'
        WHEN purpose = 'day' THEN 'new.%1$I::date'
        WHEN base.oid = 'numeric'::regtype THEN 'trim_scale(new.%1$I)::text'
        WHEN purpose = 'scope' AND base.typcategory = 'S' AND EXISTS (
            SELECT FROM pg_depend AS d JOIN pg_extension AS e ON e.oid = d.refobjid
            WHERE d.classid = 'pg_type'::regclass AND d.objid = base.oid AND d.deptype = 'e'
                AND e.extname = 'citext')
        THEN 'CASE WHEN new.%1$I IS NOT NULL THEN lower(concat(new.%1$I) COLLATE "default") END'
        WHEN base.typnamespace = 'pg_catalog'::regnamespace THEN 'new.%1$I::text'
        ELSE 'CASE WHEN new.%1$I IS NOT NULL THEN concat(new.%1$I) END' END, column_name, zone)
    FROM pg_type AS base WHERE base.oid = (SELECT serialgrain.base_type(relation, column_name))
$$;
COMMENT ON FUNCTION serialgrain.column_sql(regclass, name, text, text) IS
    'internal: reads a column as a gapless trigger does';

-- Spells a zone so that AT TIME ZONE reads it as the setting does. The two differ over a bare
-- number of hours, and over names such as CET, which AT TIME ZONE takes for an abbreviation that
-- has no summer time. A leading colon says that a file of the zone database is meant.
CREATE FUNCTION serialgrain.zone_spelling(zone text) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' AS $$
    SELECT CASE WHEN canonical ~ '^[A-Za-z]+$' THEN ':' ELSE '' END || canonical
    FROM set_config('TimeZone', zone, true) AS canonical
$$;
COMMENT ON FUNCTION serialgrain.zone_spelling(text) IS 'internal: a zone, for AT TIME ZONE';

-- A query for the rows that have a number or meet a condition: what the trigger would see of each.
CREATE FUNCTION serialgrain.documents_sql(trigger_id oid, condition text) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    relation regclass := (SELECT tgrelid FROM pg_trigger WHERE oid = trigger_id);
    d record := serialgrain.gapless_declaration(trigger_id);
    zone text := serialgrain.zone_spelling(coalesce(d.time_zone, serialgrain.time_zone()));
    scopes text[] := ARRAY(
        SELECT format('(%s) COLLATE "C"', serialgrain.column_sql(relation, c, 'scope'))
        FROM unnest(d.scope_columns) AS c);
BEGIN
    RETURN format(
        'SELECT (%s) COLLATE "C" AS number, (%s) COLLATE "C" AS template, %s AS day,
                ARRAY[%s]::text[] AS scopes, %s AS scope_bytes
         FROM %s %s AS new WHERE CASE WHEN new.%I IS NULL THEN %s ELSE true END',
        serialgrain.column_sql(relation, d.number_column, 'text'),
        coalesce(serialgrain.column_sql(relation, d.template_column, 'text'),
                 format('%L::text', d.template)),
        coalesce(serialgrain.column_sql(relation, d.date_column, 'day', zone), 'NULL::date'),
        array_to_string(scopes, ', '),
        (SELECT coalesce(string_agg(format('octet_length(%s)', scope), ' + '), '0')
         FROM unnest(scopes) AS scope),
        -- A table that merely inherits from this one does not inherit its triggers.
        (SELECT 'ONLY' FROM pg_class WHERE oid = relation AND relkind = 'r'), relation,
        d.number_column, condition);
END $$;
COMMENT ON FUNCTION serialgrain.documents_sql(oid, text) IS
    'internal: a query for the documents of a gapless trigger';

-- A query for each document's counter, number and day.
--
-- No row may make it fail, but catching errors row by row would take several times as long. So it
-- calls series_name() bare where that is sure to work: for a template that was tried beforehand, a
-- day between those that it was tried on, and scopes that leave the name short enough.
CREATE FUNCTION serialgrain.numbers_sql(trigger_id oid, condition text) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET row_security = off AS $$
DECLARE
    d record := serialgrain.gapless_declaration(trigger_id);
    documents text := serialgrain.documents_sql(trigger_id, condition);
    templates text[] := ARRAY[d.template];
    -- Dates print longest in August (VIII) or December.
    trial_days date[] := CASE WHEN d.date_column IS NULL THEN '{NULL}'::date[]
                              ELSE '{1970-01-01, 2200-08-28, 2200-12-28}' END;
    doubtful text[];
    spare_bytes integer;
BEGIN
    IF d.template_column IS NOT NULL THEN
        EXECUTE format('SELECT ARRAY(SELECT DISTINCT template FROM (%s) AS document)',
                       serialgrain.documents_sql(trigger_id, 'true')) INTO templates;
    END IF;

    SELECT coalesce(array_agg(template) FILTER (WHERE NOT works), '{}'),
           255 - max(name_bytes) FILTER (WHERE works)
    INTO doubtful, spare_bytes
    FROM (SELECT template, every(name IS NOT NULL) AS works, max(octet_length(name)) AS name_bytes
          FROM unnest(templates) AS template, unnest(trial_days) AS day,
              serialgrain.try_series_name(
                  d.series, template, ARRAY(SELECT 'x' FROM unnest(d.scope_columns)), day, d.counter
              ) AS name
          WHERE template IS NOT NULL GROUP BY template) AS tried;

    -- OFFSET 0 keeps the planner from computing a name or number again for each use.
    RETURN format($query$
       (SELECT counter, number IS NOT NULL AS is_numbered, day,
               CASE WHEN counter IS NOT NULL AND number IS NOT NULL
                    THEN serialgrain.read_number(template, number, scopes, usable_day) END AS n
        FROM (SELECT *, CASE
                  WHEN template IS NOT NULL AND template <> ALL (%2$L::text[])
                      AND 2 * scope_bytes <= %3$L::integer AND %4$s
                  THEN serialgrain.series_name(%5$L, template, scopes, usable_day, %6$L)
                  ELSE serialgrain.try_series_name(%5$L, template, scopes, day, %6$L)
                  END COLLATE "C" AS counter
              FROM (SELECT *, CASE WHEN day BETWEEN '0001-01-01' AND '9999-12-31' THEN day
                                   ELSE '2000-01-01' END AS usable_day
                    FROM (%1$s) AS document) AS dated
              OFFSET 0) AS named
        OFFSET 0)
        $query$,
        documents, doubtful, spare_bytes,
        CASE WHEN d.date_column IS NULL THEN 'true'
             ELSE 'day BETWEEN ''1970-01-01'' AND ''2200-12-28''' END,
        d.series, d.counter);
END $$;
COMMENT ON FUNCTION serialgrain.numbers_sql(oid, text) IS
    'internal: a query for the numbers of a gapless trigger';

-- Empty if there are none. The largest bigint has no successor to bound a range with.
CREATE FUNCTION serialgrain.numbers_between(low bigint, high bigint) RETURNS int8multirange
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN low OPERATOR(pg_catalog.<=) high
        THEN pg_catalog.int8multirange(pg_catalog.int8range(low, CASE
            WHEN high OPERATOR(pg_catalog.<) 9223372036854775807
            THEN high OPERATOR(pg_catalog.+) 1::bigint END))
        ELSE '{}'::pg_catalog.int8multirange END;
COMMENT ON FUNCTION serialgrain.numbers_between(bigint, bigint) IS
    'internal: the numbers from low to high';

-- Sums up the rows of each counter, in one sort. Rows that have no counter come under a null one.
-- `conditions` says, for each trigger, which rows without a number to count.
CREATE FUNCTION serialgrain.numbers_held(triggers oid[], conditions text[])
    RETURNS TABLE (
        counter text, rows bigint, lowest bigint, highest bigint, latest_day date,
        holes int8multirange, repeated int8multirange, out_of_order bigint, unreadable bigint,
        unnumbered bigint)
    LANGUAGE plpgsql STABLE
    SET search_path = pg_catalog, pg_temp SET row_security = off SET jit = off AS $$
DECLARE
    numbers text := (
        SELECT string_agg(serialgrain.numbers_sql(id, coalesce(condition, 'false')), ' UNION ALL ')
        FROM unnest(triggers, conditions) AS source (id, condition));
BEGIN
    IF numbers IS NULL THEN
        RETURN;
    END IF;
    RETURN QUERY EXECUTE format($query$
        SELECT counter, count(*) FILTER (WHERE is_numbered), min(n), max(n),
               max(day) FILTER (WHERE n IS NOT NULL AND isfinite(day)),
               coalesce(range_agg(serialgrain.numbers_between(below + 1, n - 1))
                        FILTER (WHERE n - 1 > below), '{}'),
               coalesce(range_agg(serialgrain.numbers_between(n, n))
                        FILTER (WHERE n = below), '{}'),
               count(*) FILTER (WHERE n > below AND day < day_below),
               count(*) FILTER (WHERE is_numbered AND n IS NULL),
               count(*) FILTER (WHERE NOT is_numbered)
        FROM (SELECT *, lag(n) OVER by_number AS below, lag(day) OVER by_number AS day_below
              FROM (%s) AS numbers
              WINDOW by_number AS (PARTITION BY counter ORDER BY n, day)) AS sorted
        GROUP BY counter
        $query$, numbers);
END $$;
COMMENT ON FUNCTION serialgrain.numbers_held(oid[], text[]) IS
    'internal: what the tables hold of each counter';

-- A hand-written trigger may leave out what it takes to find a row's counter afterwards.
CREATE FUNCTION serialgrain.require_traceable(trigger_id oid) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    relation regclass := (SELECT tgrelid FROM pg_trigger WHERE oid = trigger_id);
    d record := serialgrain.gapless_declaration(trigger_id);
    reason text := CASE
        WHEN d.date_column IS NULL AND (serialgrain.template_facts(d.template, d.counter)).has_date
        THEN 'Its counters depend on the date, and the trigger names no date column.'
        WHEN d.template_column IS NOT NULL AND d.series = '' AND d.counter = ''
        THEN 'Its rows bring their own templates, and the trigger names no series or counter.'
        WHEN (SELECT count(*) > 1 FROM serialgrain.gapless_triggers(relation) AS t
              WHERE t.number_column = d.number_column)
        THEN format('Column "%s" has more than one gapless trigger.', d.number_column) END;
BEGIN
    IF reason IS NOT NULL THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot tell which counter each row of %s belongs to', relation),
            DETAIL = reason,
            HINT = 'Replace the trigger, with serialgrain.drop_gapless() and add_gapless().';
    END IF;
END $$;
COMMENT ON FUNCTION serialgrain.require_traceable(oid) IS
    'internal: refuses a gapless trigger that does not say enough';

CREATE FUNCTION serialgrain.lock_out_writers(tables regclass[], and_readers boolean DEFAULT false)
    RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    relation record;
BEGIN
    FOR relation IN
        SELECT oid::regclass, oid::regclass::text AS name, relkind FROM pg_class
        WHERE oid = ANY (tables) ORDER BY 1
    LOOP
        EXECUTE format('LOCK TABLE %s %s IN %s EXCLUSIVE MODE',
                       CASE relation.relkind WHEN 'r' THEN 'ONLY' END, relation.name,
                       CASE WHEN and_readers THEN 'ACCESS' ELSE 'SHARE ROW' END);
        IF to_regclass(relation.name) IS DISTINCT FROM relation.oid THEN
            RAISE serialization_failure USING
                MESSAGE = format('table %s was replaced by a concurrent transaction',
                                 relation.name);
        END IF;
    END LOOP;
END $$;
COMMENT ON FUNCTION serialgrain.lock_out_writers(regclass[], boolean) IS
    'internal: locks tables against writes until the transaction ends';

-- Above READ COMMITTED the snapshot is older than our lock, and hides the rows of those whom the
-- lock waited for. A counter that missed them would issue their numbers again.
CREATE FUNCTION serialgrain.require_read_committed(caller text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    level text := current_setting('transaction_isolation');
BEGIN
    IF level IN ('repeatable read', 'serializable') THEN
        RAISE feature_not_supported USING
            MESSAGE = format('%s cannot see the latest changes at isolation level %s', caller, level),
            HINT = 'Begin the transaction with SET TRANSACTION ISOLATION LEVEL READ COMMITTED.';
    END IF;
END $$;
COMMENT ON FUNCTION serialgrain.require_read_committed(text) IS
    'internal: refuses a snapshot that may be older than a lock';

CREATE FUNCTION serialgrain.warn_of_unreadable(relation regclass, unreadable numeric) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF unreadable > 0 THEN
        RAISE WARNING USING
            MESSAGE = format('the series of %s has numbers that its template does not print',
                             relation),
            DETAIL = format('No counter was raised for them. Rows: %s.', unreadable),
            HINT = 'serialgrain.audit() counts them as unreadable. Check their scopes and dates.';
    END IF;
END $$;
COMMENT ON FUNCTION serialgrain.warn_of_unreadable(regclass, numeric) IS
    'internal: says that catching up passed over some numbers';

-- A query on a table shows the rows of its partitions and of the tables that inherit from it.
CREATE FUNCTION serialgrain.warn_of_uncovered(relation regclass) RETURNS void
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
        SELECT number_column, array_agg(id) AS triggers,
               min(serialgrain.trigger_option(serialgrain.trigger_arguments(t.tgargs), 'series'))
                   AS series
        FROM serialgrain.gapless_triggers(relation) JOIN pg_trigger AS t ON t.oid = id
        GROUP BY number_column ORDER BY number_column
    LOOP
        SELECT min(part) INTO uncovered FROM unnest(parts) AS part
        WHERE part NOT IN (
            SELECT unnest(serialgrain.with_partitions(on_table))
            FROM unnest(numbered.triggers) AS own, serialgrain.triggers_in_series(own));
        CONTINUE WHEN uncovered IS NULL;

        RAISE WARNING USING
            MESSAGE = format('tables that are part of %s, such as %s, are not covered',
                             relation, uncovered),
            DETAIL = format('The series of column "%s" does not number, count or audit their rows, '
                            'so the numbers that they hold could repeat.', numbered.number_column),
            HINT = CASE numbered.series WHEN '' THEN 'Create the same trigger on each.' ELSE format(
                'Call serialgrain.add_gapless() on each, with series => %L.', numbered.series) END;
    END LOOP;
END $$;
COMMENT ON FUNCTION serialgrain.warn_of_uncovered(regclass) IS
    'internal: says that a table shows rows which are outside its series';

