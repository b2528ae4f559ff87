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

CREATE TYPE serialgrain_portable.reading AS (counter text, n bigint);

-- If two templates read a text, the one with the smaller number has explained more of it.
CREATE FUNCTION serialgrain_portable.read_document(
    series text, formats serialgrain_portable.format[], scopes text[], day date, printed text
) RETURNS serialgrain_portable.reading
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    counter text;
    n bigint;
    f serialgrain_portable.format;
    reading bigint;
    digits integer;
    dated record;
    stem text;
BEGIN
    IF array_position(scopes, NULL) IS NOT NULL THEN
        RETURN NULL;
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
    RETURN CASE WHEN octet_length(counter) <= 255 THEN (counter, n)::serialgrain_portable.reading END;
END $$;

-- As documents(), for a caller that has seen to the rights. It reads the numbered rows for which the
-- SQL `filter` holds, and given a path also the others.
--
-- Parsing is what costs, and many rows share a template and a day. The usual text is then read within
-- the query, and only the others are left to read_document().
CREATE FUNCTION serialgrain_portable.documents_where(
    d serialgrain_portable.declaration, filter text, path text, fingerprint_sql text DEFAULT NULL
) RETURNS TABLE (counter text, is_numbered boolean, n bigint, day date, printed text, seal text,
                 fingerprint bytea, part oid, version tid)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
    SET constraint_exclusion = off SET enable_nestloop = off SET enable_mergejoin = off AS $$
DECLARE
    zone text := serialgrain.time_zone();
    source text := format(
        '%s AS new WHERE %s %s', serialgrain_portable.rows_of(d.relation), filter,
        CASE WHEN path IS NULL THEN format('AND new.%I IS NOT NULL', d.number_column) END);
    query text := format($query$
        WITH kinds AS MATERIALIZED (
            SELECT template, key, formats, (formats[1].form).*, serialgrain_portable.name_counter(
                       ($2).series, (formats[1].form).stem, '{""}') AS name
            FROM (SELECT DISTINCT (%1$s).template COLLATE "C", coalesce((%1$s).day, 'infinity') AS key
                  FROM %2$s) AS distinct_kinds,
                serialgrain_portable.formats_for($2, template, key) AS formats
        ), rows AS (
            SELECT %3$s AS number, (%1$s).*,
                   CASE WHEN new.%4$I IS NOT NULL THEN true WHEN %5$s THEN false END AS is_numbered,
                   %6$s AS seal, %7$s AS fingerprint, new.tableoid AS part, new.ctid AS version
            FROM %2$s OFFSET 0
        ), framed AS (
            SELECT rows.*, formats, width, greatest(lowest, 1) AS lowest, highest, %8$s AS name,
                   CASE WHEN strpos(before, '%%') > 0 THEN format(before, VARIADIC scopes)
                        ELSE before END AS before,
                   CASE WHEN after <> '' THEN format(after, VARIADIC scopes) ELSE '' END AS after
            FROM rows LEFT JOIN kinds
                ON kinds.template = rows.template COLLATE "C" AND key = coalesce(day, 'infinity')
            OFFSET 0
        ), cut AS (
            SELECT *, CASE WHEN %9$L AND starts_with(number, before)
                               AND right(number, length(after)) = after AND octet_length(name) <= 255
                           THEN left(substr(number, length(before) + 1),
                                     length(number) - length(before) - length(after)) END AS digits
            FROM framed OFFSET 0
        ), usual AS (
            SELECT *, CASE WHEN octet_length(digits) BETWEEN 1 AND 18
                               AND octet_length(number) = octet_length(before || digits || after)
                               AND ltrim(digits, '0123456789') = ''
                               AND (octet_length(digits) <= width OR NOT starts_with(digits, '0'))
                           THEN digits::bigint END AS n
            FROM cut OFFSET 0
        ), readings AS (
            SELECT *, CASE WHEN (n BETWEEN lowest AND highest) IS NOT TRUE
                THEN serialgrain_portable.read_document(
                    ($2).series, coalesce(formats, '{}'), scopes, day, number) END AS other
            FROM usual OFFSET 0)
        SELECT CASE WHEN n BETWEEN lowest AND highest THEN name ELSE (other).counter END,
               is_numbered, CASE WHEN n BETWEEN lowest AND highest THEN n ELSE (other).n END,
               CASE WHEN %10$L THEN day END, number, seal, fingerprint, part, version
        FROM readings $query$,
        d.document_sql, source, d.number_sql, d.number_column,
        coalesce(CASE WHEN path IS NOT NULL THEN d.condition END, 'true'),
        coalesce(d.seal_sql, 'NULL::text'), coalesce(fingerprint_sql, 'NULL::bytea'),
        CASE cardinality(d.scope_columns) WHEN 0 THEN 'name'
            WHEN 1 THEN 'CASE scopes[1] WHEN '''' THEN name ELSE name || ''{@'' || scopes[1] || ''}'' END'
            ELSE 'CASE WHEN array_position(scopes, NULL) IS NULL
                      THEN serialgrain_portable.name_counter(($2).series, stem, scopes) END' END,
        d.formerly = '{}', d.date_column IS NOT NULL);
BEGIN
    IF path IS NOT NULL AND d.calls_code AND serialgrain_portable.acts_as_owner(d.relation) THEN
        PERFORM set_config('search_path', serialgrain_portable.path_for_condition(path), true);
    END IF;
    RETURN QUERY EXECUTE query USING zone, d;
END $$;

-- The declaration of a trigger whose rows the caller may read. Given a path, its condition will run.
CREATE FUNCTION serialgrain_portable.readable(
    trigger_id oid, path text, OUT d serialgrain_portable.declaration
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    d := serialgrain_portable.declaration_of(trigger_id);
    PERFORM serialgrain_portable.require_every_row(
        d.relation, CASE WHEN path IS NOT NULL THEN trigger_id END);
    IF NOT d.is_traceable OR path IS NOT NULL AND d.reads_old THEN
        RAISE feature_not_supported USING
            MESSAGE = format('the hand-written trigger of table %s does not say enough', d.relation),
            HINT = 'Give it the full form, with serialgrain.alter_gapless().';
    END IF;
END $$;

-- SQL that finds the rows of `parts` with that first scope, or with any. The first test of the scope
-- is for an index, and the second takes only the text that counters' names have.
CREATE FUNCTION serialgrain_portable.rows_filter(
    d serialgrain_portable.declaration, parts regclass[], scope text
) RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    filter text := format('new.tableoid = ANY (%L::oid[])', parts::oid[]);
BEGIN
    IF scope IS NULL OR d.scope_columns = '{}' THEN
        RETURN CASE WHEN octet_length(scope) > 0 THEN 'false' ELSE filter END;
    END IF;
    filter := format('%s AND %s %L AND (%s).scopes[1] = %3$L', filter, d.scope_tests[1], scope,
                     d.document_sql);
    EXECUTE format('SELECT FROM %s AS new WHERE false AND %s',
                   serialgrain_portable.rows_of(d.relation), filter) USING 'UTC';
    RETURN filter;
EXCEPTION WHEN invalid_text_representation OR numeric_value_out_of_range THEN
    RETURN 'false';  -- no value of the column prints that way
END $$;

-- Given the caller's search_path, it also returns the unnumbered rows. `is_numbered` is false for
-- those that meet the condition, and null for the drafts.
CREATE FUNCTION serialgrain_portable.documents(trigger oid, parts regclass[], path text, scope text)
    RETURNS TABLE (counter text, is_numbered boolean, n bigint, day date, printed text)
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT r.counter, r.is_numbered, r.n, r.day, r.printed
    FROM serialgrain_portable.readable(trigger, path) AS d, serialgrain_portable.documents_where(
        d, serialgrain_portable.rows_filter(d, parts, scope), path) AS r;
END;

CREATE OR REPLACE FUNCTION serialgrain_internal.documents(
    trigger oid, parts regclass[], scope text DEFAULT NULL
) RETURNS TABLE (counter text, n bigint, day date, printed text) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT r.counter, r.n, r.day, r.printed
    FROM serialgrain_portable.documents(trigger, parts, NULL, scope) AS r;
END;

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
