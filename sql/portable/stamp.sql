-- What a writer does for one pending row, with its own rights: it looks at the row, and stamps it.

-- Follows a row through its updates, so a table needs no key. Null if a TRUNCATE took its page.
CREATE FUNCTION serialgrain_portable.follow(relation regclass, version tid) RETURNS tid LANGUAGE sql
    RETURN CASE WHEN (version::text::point)[0]
                     < pg_relation_size(relation) / current_setting('block_size')::integer
                THEN currtid2(relation::text, version) END;

-- A writer seldom has grants on a partition. This runs none of that table's code.
CREATE FUNCTION serialgrain_portable.follow_in_partition(entry bigint) RETURNS tid
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
    SELECT serialgrain_portable.follow(relation, version) FROM serialgrain_portable.pending
    WHERE xact = pg_current_xact_id() AND id = entry
        AND has_table_privilege(writer, pg_partition_root(relation), 'SELECT')
$$;

-- The table through which a role can stamp rows: their own, or else the root of their partition.
CREATE FUNCTION serialgrain_portable.target(role name, d serialgrain_portable.declaration)
    RETURNS regclass LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    root regclass := coalesce(pg_partition_root(d.relation), d.relation);
    target regclass;
BEGIN
    FOREACH target IN ARRAY CASE WHEN row_security_active(d.relation)
        THEN ARRAY[root, d.relation] ELSE ARRAY[d.relation, root] END
    LOOP
        IF has_table_privilege(role, target, 'SELECT')
            AND has_column_privilege(role, target, d.number_column, 'UPDATE')
        THEN
            RETURN target;
        END IF;
    END LOOP;
    RAISE insufficient_privilege USING
        MESSAGE = format('role %I may not number the rows that it writes to %s', role, root),
        HINT = format('GRANT SELECT, UPDATE (%I) ON %s TO %I;', d.number_column, root, role);
END $$;

-- Takes the number for the document that an entry's writer has noted.
CREATE FUNCTION serialgrain_portable.draw_for(entry bigint) RETURNS text
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
DECLARE
    p serialgrain_portable.pending;
    d serialgrain_portable.declaration;
    c record;
BEGIN
    SELECT * INTO STRICT p FROM serialgrain_portable.pending
    WHERE xact = pg_current_xact_id() AND id = entry AND number IS NULL AND NOT is_done;
    d := serialgrain_portable.declaration_of(p.trigger_id);
    PERFORM serialgrain_portable.target(p.writer, d);
    c := serialgrain_portable.counter_of(d, p.document);
    p.number := serialgrain_portable.print(c.form, (p.document).scopes, serialgrain_portable.take(
        c.name, 1, greatest((c.form).lowest, 1), least((c.form).highest, d.integer_limit),
        CASE WHEN d.date_column IS NOT NULL THEN (p.document).day END, d.in_date_order));
    UPDATE serialgrain_portable.pending
    SET number = p.number, number_column = d.number_column, relation = d.relation
    WHERE xact = p.xact AND id = entry;
    RETURN p.number;
END $$;

-- Locks the row if it is there, and gives its document if it wants a number. With a null version,
-- any such row of the table will do.
CREATE FUNCTION serialgrain_portable.look(
    p serialgrain_portable.pending, d serialgrain_portable.declaration, target text,
    OUT is_there boolean, OUT document serialgrain_portable.document
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    r record;
    query text := format(
        'SELECT true AS is_there, CASE WHEN new.%I IS NULL AND %s THEN %s END AS document
         FROM %s AS new %s WHERE new.tableoid = $2 %s',
        d.number_column,
        coalesce(CASE WHEN p.old_number IS NULL
                      THEN serialgrain_internal.trigger_condition(p.trigger_id) END, 'true'),
        d.document_sql, target,
        CASE WHEN p.old_row IS NOT NULL THEN format(', unnest(ARRAY[$4::%s]) AS old', d.relation) END,
        CASE WHEN p.version IS NULL THEN 'ORDER BY 2' ELSE 'AND new.ctid = $3 FOR UPDATE OF new' END);
BEGIN
    PERFORM set_config('search_path', serialgrain_portable.path_for_condition(p.path), true);
    EXECUTE query INTO r USING p.zone, d.relation::pg_catalog.oid, p.version, p.old_row;
    is_there := r.is_there IS TRUE;
    document := r.document;
END $$;

-- Notes the document of an entry's row, and if `stamps` gives the row its number. Returns whether
-- it has. The row is looked at afresh each time, as an earlier stamp's triggers may have changed it.
CREATE FUNCTION serialgrain_portable.serve(entry bigint, stamps boolean) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    p serialgrain_portable.pending := serialgrain_portable.own_entry(entry);
    file oid := pg_relation_filenode(p.relation);
    d serialgrain_portable.declaration;
    target regclass;
    target_sql text;
    seen record;
    statement text;
    is_stamped boolean := false;
BEGIN
    -- A trigger that was replaced may name OLD, which the entry lacks.
    PERFORM FROM pg_trigger WHERE oid = p.trigger_id AND tgrelid = p.relation
        AND (p.old_row IS NOT NULL OR serialgrain_portable.reads_old(tgqual) IS NOT TRUE);
    IF file IS NULL THEN
        -- The entry is done, or its table was dropped.
        p.is_done := true;
        PERFORM serialgrain_portable.note(p);
        RETURN false;
    ELSIF NOT FOUND THEN
        RAISE object_in_use USING HINT = 'Call serial_gapless_now() before changing the table.',
            MESSAGE = format('the gapless trigger of %s was dropped while rows were pending', p.relation);
    END IF;
    d := serialgrain_portable.declaration_of(p.trigger_id);
    target := serialgrain_portable.target(current_user, d);
    target_sql := CASE target WHEN p.relation THEN 'ONLY ' ELSE '' END
        || (pg_identify_object('pg_class'::regclass, target, 0)).identity;

    IF file <> p.file THEN
        -- These come last. By then a TRUNCATE has left no row that wants a number, and a rewrite has.
        p.version := NULL;
        IF stamps AND ((serialgrain_portable.look(p, d, target_sql)).document).scopes IS NOT NULL THEN
            RAISE object_in_use USING HINT = 'Call serial_gapless_now() before changing the table.',
                MESSAGE = format('table %s was rewritten while rows were pending', p.relation);
        END IF;
        UPDATE serialgrain_portable.own_pending AS o SET is_done = true
        WHERE o.trigger_id = p.trigger_id AND o.file = p.file AND (stamps OR id > entry);
        RETURN false;
    END IF;

    seen := serialgrain_portable.look(p, d, target_sql);
    IF NOT seen.is_there THEN
        p.version := coalesce(CASE WHEN has_table_privilege(p.relation, 'SELECT')
            THEN serialgrain_portable.follow(p.relation, p.version)
            ELSE serialgrain_portable.follow_in_partition(entry) END, p.version);
        seen := serialgrain_portable.look(p, d, target_sql);
    END IF;
    IF NOT seen.is_there AND row_security_active(target) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('row-level security may hide a row of %s that awaits its number', target),
            HINT = format('Let role %I see and update the rows that it writes.', current_user);
    END IF;
    p.document := seen.document;
    p.is_done := (p.document).scopes IS NULL AND p.number IS NULL;
    PERFORM serialgrain_portable.note(p);
    IF p.is_done OR NOT stamps THEN
        RETURN false;
    END IF;

    -- This is parsed under the writer's path, which the table's triggers expect.
    statement := format(
        'UPDATE %s SET %2$I = %3$L WHERE tableoid OPERATOR(pg_catalog.=) $1
             AND ctid OPERATOR(pg_catalog.=) $2 RETURNING %2$I IS NOT NULL',
        target_sql, d.number_column, coalesce(p.old_number, serialgrain_portable.draw_for(entry)));
    PERFORM set_config('serialgrain_portable.stamping', entry::text, true),
            set_config('search_path', p.path, true);
    EXECUTE statement INTO is_stamped USING p.relation::pg_catalog.oid, p.version;
    SET LOCAL search_path = pg_catalog, pg_temp;
    IF is_stamped IS NOT TRUE THEN
        RAISE triggered_action_exception USING
            MESSAGE = format('a trigger kept a row of %s from getting its number', p.relation),
            HINT = format('Let an UPDATE set column "%s" where it is null.', d.number_column);
    END IF;
    p.is_done := true;
    PERFORM serialgrain_portable.note(p);
    RETURN true;
END $$;
