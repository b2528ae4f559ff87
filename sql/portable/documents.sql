-- Reading a series' rows for audit(), catch_up() and add_gapless(). Plain SQL cannot do that as the
-- table's owner, so it refuses to run the owner's code for anyone who has other rights.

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
        WHERE castcontext = 'i' AND p.oid >= 16384 AND NOT pg_has_role(proowner, current_user, 'MEMBER'))
$$;

-- The numbered rows, and given a path also those that meet the condition and lack a number.
CREATE FUNCTION serialgrain_portable.read_rows(
    trigger_id oid, d serialgrain_portable.declaration, parts regclass[], path text
) RETURNS TABLE (number text, template text, scopes text[], day date)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET constraint_exclusion = off AS $$
DECLARE
    t record := c FROM pg_class AS c WHERE oid = d.relation;
    -- The owner's code could undo a SET ROLE, except inside a definer's function.
    is_owner boolean := pg_has_role(t.relowner, current_user, 'MEMBER')
        AND (pg_has_role(t.relowner, session_user, 'MEMBER')
             OR current_user <> serialgrain_portable.session_role());
    zone text := serialgrain.time_zone();
    query text := format(
        'SELECT number, (document).* FROM (
             SELECT %s AS number, %s AS document, new.tableoid AS part,
                    CASE WHEN new.%I IS NULL THEN %s ELSE true END AS is_wanted
             FROM %s %s AS new OFFSET 0) AS rows WHERE is_wanted AND part = ANY ($2)',
        d.number_sql, d.document_sql, d.number_column,
        CASE WHEN path IS NULL THEN 'false'
             ELSE coalesce(d.condition, 'true') END,
        CASE t.relkind WHEN 'r' THEN 'ONLY' END,
        (pg_identify_object('pg_class'::regclass, d.relation, 0)).identity);
BEGIN
    IF row_security_active(d.relation) THEN
        RAISE insufficient_privilege USING HINT = 'Use a role with BYPASSRLS.',
            MESSAGE = format('row-level security may hide numbered rows of table %s', d.relation);
    ELSIF is_owner THEN
        PERFORM set_config('search_path', serialgrain_portable.path_for_condition(path), true);
    ELSIF serialgrain_portable.has_custom_code(
        CASE WHEN path IS NOT NULL THEN trigger_id END, parts)
    THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('reading table %s may run code that its owner chose', d.relation),
            HINT = 'Connect as its owner, or use a SECURITY DEFINER function of that role.';
    END IF;
    RETURN QUERY EXECUTE query USING zone, parts::pg_catalog.oid[];
END $$;

-- Null if the template is bad, or prints a date that is.
CREATE FUNCTION serialgrain_portable.try_form(template text, day date, counter text)
    RETURNS serialgrain_portable.form
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    has_day boolean := (day BETWEEN '0001-01-01' AND '9999-12-31') IS TRUE;
    form serialgrain_portable.form;
BEGIN
    form := serialgrain_portable.form_of(
        template, 8, CASE WHEN has_day THEN day ELSE current_date END, counter);
    RETURN CASE WHEN has_day OR NOT form.has_date THEN form END;
EXCEPTION WHEN data_exception OR name_too_long THEN
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.documents(trigger oid, parts regclass[], path text)
    RETURNS TABLE (counter text, is_numbered boolean, n bigint, day date)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
    SET enable_nestloop = off AS $$
#variable_conflict use_column
DECLARE
    d serialgrain_portable.declaration := serialgrain_portable.declaration_of(trigger);
BEGIN
    IF d.date_column IS NULL AND (serialgrain_portable.try_form(d.template, NULL, d.counter)) IS NULL
        OR d.template_column IS NOT NULL AND d.series = '' AND d.counter = ''
        OR path IS NOT NULL AND d.reads_old
    THEN
        RAISE feature_not_supported USING
            MESSAGE = format('the hand-written trigger of table %s does not say enough', d.relation),
            HINT = 'Replace the trigger, with serialgrain.drop_gapless() and add_gapless().';
    END IF;

    -- Many rows share a template and a day, and parsing is what costs.
    RETURN QUERY
    WITH rows AS MATERIALIZED (
        SELECT number COLLATE "C", template COLLATE "C", scopes, day, coalesce(day, 'infinity') AS key
        FROM serialgrain_portable.read_rows(trigger, d, parts, path)
    ), forms AS MATERIALIZED (
        SELECT template, key, serialgrain_portable.try_form(template, key, d.counter) AS form
        FROM (SELECT DISTINCT template, key FROM rows) AS kinds
    ), named AS (
        SELECT *, CASE WHEN (form).stem IS NOT NULL AND array_position(scopes, NULL) IS NULL
                       THEN serialgrain_portable.name_counter(d.series, (form).stem, scopes) END AS name
        FROM rows LEFT JOIN forms USING (template, key) OFFSET 0)
    SELECT CASE WHEN octet_length(name) <= 255 THEN name END COLLATE "default", number IS NOT NULL,
           CASE WHEN octet_length(name) <= 255 THEN serialgrain_portable.read_number(
               form, scopes || '{"", "", "", "", "", "", "", ""}', number) END,
           CASE WHEN d.date_column IS NOT NULL THEN day END
    FROM named;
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
