-- Reading stored rows: which counter each belongs to, and its number. Plain SQL cannot do that as
-- the table's owner, so it refuses to run the owner's code for anyone who has other rights.

-- Planning a query runs what it can of indexes, statistics and partition keys. A domain's check is
-- code too, and so is a cast, which may be chosen when the condition is parsed again.
CREATE FUNCTION serialgrain_portable.has_custom_code(trigger_id oid, parts regclass[])
    RETURNS boolean LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH tree (nodes) AS (
        SELECT tgqual::text FROM pg_trigger WHERE oid = trigger_id
        UNION ALL SELECT concat(indexprs, indpred) FROM pg_index WHERE indrelid = ANY (parts)
        UNION ALL SELECT stxexprs::text FROM pg_statistic_ext WHERE stxrelid = ANY (parts)
        UNION ALL SELECT partexprs::text FROM pg_partitioned_table WHERE partrelid = ANY (parts))
    -- What PostgreSQL brings has an OID below 16384. Of that, only what cannot act is harmless.
    SELECT EXISTS (
        SELECT FROM tree, regexp_matches(nodes, 'funcid (\d+)', 'g') AS m, pg_proc AS p
        WHERE p.oid = m[1]::oid AND (p.oid >= 16384 OR provolatile <> 'i' AND p.oid NOT IN (
            SELECT oprcode FROM pg_operator WHERE oid < 16384))
        UNION ALL
        SELECT FROM tree, regexp_matches(nodes, ':(?:consttype|resulttype|typid) (\d+)', 'g') AS m
        WHERE m[1]::oid >= 16384 AND NOT EXISTS (
            SELECT FROM pg_type WHERE typtype = 'e' AND m[1]::oid IN (oid, typarray))
        UNION ALL
        SELECT FROM pg_cast JOIN pg_proc AS p ON p.oid = castfunc
        WHERE castcontext = 'i' AND p.oid >= 16384
            AND NOT pg_has_role(proowner, current_user, 'MEMBER'))
$$;

-- Whether the owner's code would gain nothing by running as the caller. It could undo a SET ROLE,
-- except inside a definer's function.
CREATE FUNCTION serialgrain_portable.acts_as_owner(relation regclass) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN pg_has_role(relowner, current_user, 'MEMBER')
        AND (pg_has_role(relowner, session_user, 'MEMBER')
             OR current_user <> serialgrain_portable.session_role())
    FROM pg_class WHERE oid = relation;
END $$;

-- `condition` is the trigger whose condition will run, if one will.
CREATE FUNCTION serialgrain_portable.require_every_row(relation regclass, condition oid) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT has_table_privilege(relation, 'SELECT') THEN
        RAISE insufficient_privilege USING MESSAGE = format('permission denied for table %s', relation);
    ELSIF row_security_active(relation) THEN
        RAISE insufficient_privilege USING HINT = 'Use a role with BYPASSRLS.',
            MESSAGE = format('row-level security may hide numbered rows of table %s', relation);
    ELSIF NOT serialgrain_portable.acts_as_owner(relation) AND serialgrain_portable.has_custom_code(
        condition, serialgrain_internal.with_partitions(relation))
    THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('reading table %s may run code that its owner chose', relation),
            HINT = 'Connect as its owner, or use a SECURITY DEFINER function of that role.';
    END IF;
END $$;

-- For a FROM. A table that inherits from it is none of its series' business.
CREATE FUNCTION serialgrain_portable.rows_of(relation regclass) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN concat(CASE relkind WHEN 'r' THEN 'ONLY ' END,
                  (pg_identify_object('pg_class'::regclass, relation, 0)).identity)
    FROM pg_class WHERE oid = relation;
END $$;

-- The numbered rows for which the SQL `filter` holds. Given a path, also the others.
CREATE FUNCTION serialgrain_portable.read_rows(
    d serialgrain_portable.declaration, filter text, path text
) RETURNS TABLE (number text, is_numbered boolean, template text, scopes text[], day date)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET constraint_exclusion = off
    SET enable_nestloop = on AS $$
DECLARE
    zone text := serialgrain.time_zone();
    query text := format(
        'SELECT number, is_numbered, (document).* FROM (
             SELECT %s AS number, %s AS document,
                    CASE WHEN new.%I IS NOT NULL THEN true WHEN %s THEN false END AS is_numbered
             FROM %s AS new WHERE %s %s OFFSET 0) AS rows',
        d.number_sql, d.document_sql, d.number_column,
        coalesce(CASE WHEN path IS NOT NULL THEN d.condition END, 'true'),
        serialgrain_portable.rows_of(d.relation), filter,
        CASE WHEN path IS NULL THEN format('AND new.%I IS NOT NULL', d.number_column) END);
BEGIN
    IF path IS NOT NULL AND serialgrain_portable.acts_as_owner(d.relation) THEN
        PERFORM set_config('search_path', serialgrain_portable.path_for_condition(path), true);
    END IF;
    RETURN QUERY EXECUTE query USING zone;
END $$;

-- A template, the pattern that its counters are named after, and the two on a row's day.
CREATE TYPE serialgrain_portable.format AS (
    template text, pattern text, form serialgrain_portable.form
);

-- The form is null if the template is bad, or cannot be printed on that day.
CREATE FUNCTION serialgrain_portable.try_format(
    template text, pattern text, scope_count integer, day date,
    parsed serialgrain_portable.template DEFAULT NULL
) RETURNS serialgrain_portable.format
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (template, pattern,
            serialgrain_portable.form_of(template, scope_count, day, pattern, parsed));
EXCEPTION WHEN data_exception OR name_too_long THEN
    RETURN (template, pattern, NULL::serialgrain_portable.form);
END $$;

CREATE FUNCTION serialgrain_portable.is_printable(day date) RETURNS boolean LANGUAGE sql IMMUTABLE
    RETURN (day BETWEEN '0001-01-01' AND '9999-12-31') IS TRUE;

-- That of today's template comes first, and the former ones follow.
CREATE FUNCTION serialgrain_portable.formats_for(
    d serialgrain_portable.declaration, template text, day date
) RETURNS serialgrain_portable.format[]
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    formats serialgrain_portable.format[];
BEGIN
    IF template IS NULL THEN
        RETURN '{}';
    ELSIF NOT serialgrain_portable.is_printable(day) THEN
        day := serialgrain.today();
    END IF;
    formats := ARRAY[serialgrain_portable.try_format(
        template, d.pattern, cardinality(d.scope_columns), day,
        CASE WHEN d.template_column IS NULL THEN d.parsed_template END)];
    FOR place IN 1..cardinality(d.formerly) LOOP
        formats := formats || serialgrain_portable.try_format(
            d.formerly[place], coalesce(d.former_counters[place], nullif(d.pattern, ''), template),
            cardinality(d.scope_columns), day);
    END LOOP;
    RETURN formats;
END $$;

-- If two templates read a text, the one with the smaller number has explained more of it.
CREATE FUNCTION serialgrain_portable.read_document(
    series text, formats serialgrain_portable.format[], scopes text[], day date, printed text,
    OUT counter text, OUT n bigint
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    f serialgrain_portable.format;
    reading bigint;
    digits integer;
    dated record;
    stem text;
BEGIN
    IF array_position(scopes, NULL) IS NOT NULL THEN
        RETURN;
    END IF;
    FOREACH f IN ARRAY formats LOOP
        reading := serialgrain_portable.read_number(f.form, scopes, printed COLLATE "C");
        IF reading > 0 AND (n IS NULL OR reading < n) THEN
            n := reading;
            stem := (f.form).stem;
        END IF;
    END LOOP;

    -- A number counts in the period that it prints, whatever the date of its row has become.
    IF n IS NULL AND printed IS NOT NULL THEN
        FOREACH f IN ARRAY formats LOOP
            CONTINUE WHEN (f.form).has_date IS NOT TRUE;
            -- The full padding comes first: {###!}{M} prints 1011 for 101 in January, and never for 10.
            FOREACH digits IN ARRAY ARRAY[(f.form).width, 1] LOOP
                dated := serialgrain_portable.read_number_and_date(
                    serialgrain_portable.parse(f.template), scopes, printed COLLATE "C",
                    CASE WHEN serialgrain_portable.is_printable(day) THEN day
                         ELSE serialgrain.today() END, digits);
                EXIT WHEN dated.n IS NOT NULL;
            END LOOP;
            IF dated.n > 0 AND (n IS NULL OR dated.n < n) THEN
                n := dated.n;
                stem := ((serialgrain_portable.try_format(
                    f.template, f.pattern, cardinality(scopes), dated.day)).form).stem;
            END IF;
        END LOOP;
    END IF;

    -- Without a number to go by, a bad date matters to a template that prints it.
    IF n IS NULL AND (serialgrain_portable.is_printable(day) OR NOT (formats[1].form).has_date) THEN
        stem := (formats[1].form).stem;
    END IF;
    counter := CASE WHEN stem IS NOT NULL
        THEN serialgrain_portable.name_counter(series, stem, scopes) END;
    IF (octet_length(counter) <= 255) IS NOT TRUE THEN
        counter := NULL;
        n := NULL;
    END IF;
END $$;

-- As documents(), for a caller that has seen to the rights.
CREATE FUNCTION serialgrain_portable.documents_where(
    d serialgrain_portable.declaration, filter text, path text
) RETURNS TABLE (counter text, is_numbered boolean, n bigint, day date, printed text)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
    SET enable_nestloop = off AS $$
#variable_conflict use_column
BEGIN
    -- Many rows share a template and a day, and parsing is what costs.
    RETURN QUERY
    WITH rows AS MATERIALIZED (
        SELECT number, is_numbered, template COLLATE "C", scopes, day, coalesce(day, 'infinity') AS key
        FROM serialgrain_portable.read_rows(d, filter, path)
    ), kinds AS MATERIALIZED (
        SELECT template, key, serialgrain_portable.formats_for(d, template, key) AS formats
        FROM (SELECT DISTINCT template, key FROM rows) AS distinct_kinds
    ), readings AS (
        SELECT rows.*, serialgrain_portable.read_document(
                   d.series, coalesce(formats, '{}'), scopes, day, number) AS reading
        FROM rows LEFT JOIN kinds USING (template, key) OFFSET 0)
    SELECT (reading).counter COLLATE "default", is_numbered, (reading).n,
           CASE WHEN d.date_column IS NOT NULL THEN day END,
           CASE WHEN (reading).n IS NULL OR d.template_column IS NOT NULL
                THEN number COLLATE "default" END
    FROM readings;
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.documents(trigger oid, parts regclass[], path text)
    RETURNS TABLE (counter text, is_numbered boolean, n bigint, day date, printed text)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    d serialgrain_portable.declaration := serialgrain_portable.declaration_of(trigger);
BEGIN
    PERFORM serialgrain_portable.require_every_row(
        d.relation, CASE WHEN path IS NOT NULL THEN trigger END);
    IF NOT d.is_traceable OR path IS NOT NULL AND d.reads_old THEN
        RAISE feature_not_supported USING
            MESSAGE = format('the hand-written trigger of table %s does not say enough', d.relation),
            HINT = 'Give it the full form, with serialgrain.alter_gapless().';
    END IF;
    RETURN QUERY SELECT * FROM serialgrain_portable.documents_where(
        d, format('new.tableoid = ANY (%L::oid[])', parts::oid[]), path);
END $$;

-- The same for a trigger's NEW or OLD.
CREATE FUNCTION serialgrain_portable.fields_of(
    r anyelement, d serialgrain_portable.declaration,
    OUT number text, OUT document serialgrain_portable.document
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    fields record;
BEGIN
    EXECUTE format('SELECT %s AS number, %s AS document FROM (SELECT ($2).*) AS new',
                   d.number_sql, d.document_sql) INTO fields USING serialgrain.time_zone(), r;
    number := fields.number;
    document := fields.document;
END $$;

CREATE FUNCTION serialgrain_portable.reading_of(
    d serialgrain_portable.declaration, document serialgrain_portable.document, printed text,
    OUT counter text, OUT n bigint
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    SELECT * INTO counter, n FROM serialgrain_portable.read_document(
        d.series, serialgrain_portable.formats_for(d, document.template COLLATE "C", document.day),
        document.scopes, document.day, printed);
END $$;

-- The numbers from `low` to `high` that lie strictly between the two of some pair of `neighbours`.
-- A null neighbour is no bound.
CREATE OR REPLACE FUNCTION serialgrain_internal.missing_numbers(
    neighbours bigint[], low bigint, high bigint
) RETURNS int8multirange
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(range_agg(serialgrain_internal.numbers_between(
                        greatest(below + 1, low), least(above - 1, high))), '{}')
    FROM (SELECT number AS below, lead(number) OVER () AS above, place
          FROM unnest(neighbours) WITH ORDINALITY AS each (number, place)) AS pairs
    WHERE place % 2 = 1 AND (below >= high OR above <= low) IS NOT TRUE
$$;
