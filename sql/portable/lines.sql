-- Sealed lines, and the trigger that keeps those of a numbered document as they are.
--
-- Writing a line locks its document as a foreign key's check does, and a stamp first waits for all
-- such locks. So a line is either committed before the seal is made, or finds the number and fails.
-- Both sides read with the writer's rights, so they refuse whatever could hide a row from them.

-- From a table of lines, by its foreign key, to the trigger that numbers its documents.
CREATE TYPE serialgrain_portable.link AS (
    lines regclass, place text, keys name[], columns name[], key oid, documents regclass, stamp oid
);

-- Null if that trigger on lines has nothing to guard.
CREATE FUNCTION serialgrain_portable.link_of(guard oid, OUT link serialgrain_portable.link)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    g record;
    keys name[];
    key record;
BEGIN
    SELECT tgrelid::regclass AS lines, o.key_columns, o.template AS place, o.series, o.sealed
    INTO STRICT g FROM pg_trigger, serialgrain_portable.read_arguments(tgargs) AS o WHERE oid = guard;

    -- A column that has been renamed stands for any, so that the error can name the documents.
    keys := ARRAY(SELECT serialgrain_internal.column_named(g.lines, unnest(g.key_columns)));
    FOR key IN
        SELECT c.oid, confrelid, (
            SELECT min(t.oid) FROM pg_trigger AS t
            WHERE tgrelid = confrelid AND tgfoid = serialgrain_internal.gapless_function()
                AND tgparentid = 0 AND serialgrain_portable.has_argument(tgargs, 'series=' || g.series)
                AND serialgrain_portable.has_argument(tgargs, 'lines=' || g.place)) AS stamp
        FROM pg_constraint AS c
        WHERE conrelid = g.lines AND contype = 'f' AND cardinality(conkey) = cardinality(keys)
            AND NOT EXISTS (SELECT FROM unnest(conkey, keys) AS k (number, name) JOIN pg_attribute
                            ON attrelid = g.lines AND attnum = number WHERE attname <> name)
    LOOP
        CONTINUE WHEN key.stamp IS NULL;
        link := (g.lines, g.place, keys, ARRAY(
                     SELECT serialgrain_portable.column_of(g.lines, spelling, key.confrelid)
                     FROM unnest(g.key_columns || g.sealed) AS spelling),
                 key.oid, key.confrelid, key.stamp);
        link.columns := link.columns[cardinality(keys) + 1:];
        RETURN;
    END LOOP;

    -- A migration may drop the foreign key and add it again. No line can be judged meanwhile.
    IF NOT FOUND THEN
        PERFORM serialgrain_portable.report_lost_lines(relation)
        FROM serialgrain_portable.members_of(g.series) JOIN pg_trigger ON oid = id
        WHERE serialgrain_portable.has_argument(tgargs, 'lines=' || g.place);
    END IF;
END $$;

CREATE FUNCTION serialgrain_portable.report_lost_lines(documents regclass) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('the sealed lines of table %s cannot be found', documents),
        DETAIL = 'Their table must have its trigger, its foreign key and the same owner.';
END $$;

-- All that a series seals. The server's own triggers for a foreign key lead to its table.
CREATE FUNCTION serialgrain_portable.links_of(
    d serialgrain_portable.declaration, OUT links serialgrain_portable.link[]
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    guard oid;
    link serialgrain_portable.link;
    places text[] := array_positions(d.sealed, NULL);
BEGIN
    links := '{}';
    IF places = '{}' THEN
        RETURN;
    END IF;
    FOR guard IN
        SELECT g.oid FROM pg_trigger AS g JOIN pg_class AS c ON c.oid = tgrelid
        WHERE tgrelid = ANY (ARRAY(SELECT tgconstrrelid FROM pg_trigger WHERE tgrelid = d.root))
            AND tgfoid = 'serialgrain.protect_lines'::regproc AND tgparentid = 0 AND tgtype & 1 = 1
            AND serialgrain_portable.has_argument(tgargs, 'series=' || d.series)
            AND relowner = (SELECT relowner FROM pg_class WHERE oid = d.root)
        ORDER BY 1
    LOOP
        link := serialgrain_portable.link_of(guard);
        CONTINUE WHEN (link.stamp = d.root_trigger AND link.place = ANY (places)) IS NOT TRUE;
        links := links || link;
        places := array_remove(places, link.place);
    END LOOP;
    IF places <> '{}' THEN
        PERFORM serialgrain_portable.report_lost_lines(d.root);
    END IF;
END $$;

-- SQL that says that the row called "line" belongs to the one called "new". It suits an index of
-- whichever is `sought`.
CREATE FUNCTION serialgrain_portable.key_test(link serialgrain_portable.link, sought text)
    RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- A domain over an enum has no operator.
    RETURN string_agg(format(
        'new.%I%s OPERATOR(%s.%s) line.%I%2$s %6$s', p.attname,
        CASE WHEN t.typtype = 'd' AND t.typcategory = 'E'
             THEN '::' || serialgrain_internal.base_type(p.attrelid, p.attname)::text END,
        oprnamespace::regnamespace, oprname, l.attname,
        CASE WHEN p.attcollation <> l.attcollation THEN 'COLLATE ' || (
            CASE sought WHEN 'line' THEN l.attcollation ELSE p.attcollation END)::regcollation::text
        END), ' AND ')
    FROM pg_constraint AS c
    CROSS JOIN unnest(conkey, confkey, conpfeqop) AS k (line_key, document_key, equality)
    JOIN pg_attribute AS l ON l.attrelid = conrelid AND l.attnum = line_key
    JOIN pg_attribute AS p ON p.attrelid = confrelid AND p.attnum = document_key
    JOIN pg_type AS t ON t.oid = p.atttypid JOIN pg_operator AS o ON o.oid = equality
    WHERE c.oid = link.key;
END $$;

CREATE FUNCTION serialgrain_portable.require_latest_rows(relation regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM serialgrain_internal.require_read_committed('a check of sealed lines');
    IF row_security_active(relation) THEN
        RAISE insufficient_privilege USING HINT = 'Use a role with BYPASSRLS.', MESSAGE = format(
            'sealed lines cannot be checked, as row-level security may hide rows of %s', relation);
    END IF;
END $$;

-- Locks a line's document, and returns whether that is absent, a draft, numbered or written off. A
-- line whose key has a null belongs to no document, which is as good as to a draft.
CREATE FUNCTION serialgrain_portable.status_of_document(
    line anyelement, link serialgrain_portable.link
) RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    d serialgrain_portable.declaration := serialgrain_portable.compiled(link.stamp);
    source text := format('%s AS new, (SELECT ($2).*) AS line WHERE %s',
        serialgrain_portable.rows_of(d.root), serialgrain_portable.key_test(link, 'document'));
    is_locked boolean;
    seen record;
BEGIN
    PERFORM serialgrain_portable.require_latest_rows(d.root);

    -- This lock passes over an update that leaves the key alone, so the row is read afresh.
    EXECUTE format('SELECT true FROM %s FOR KEY SHARE OF new', source) INTO is_locked USING '', line;
    EXECUTE format('SELECT true AS is_there, %s AS number,
                           CASE WHEN new.%I IS NOT NULL THEN %s END AS document FROM %s',
                   d.number_sql, d.number_column, d.document_sql, source)
        INTO seen USING serialgrain.time_zone(), line;
    IF seen.number IS NOT NULL THEN
        RETURN CASE WHEN serialgrain_portable.is_written_off(d, seen.document, seen.number)
                    THEN 'written off' ELSE 'numbered' END;
    ELSIF seen.is_there AND is_locked IS NULL THEN
        RAISE serialization_failure USING
            MESSAGE = format('a row of %s was replaced while its line was written', d.root);
    ELSIF seen.is_there IS NULL THEN
        EXECUTE format('SELECT num_nulls(%s) > 0 AS is_there FROM (SELECT ($1).*) AS line',
                       serialgrain_internal.column_list(link.keys)) INTO seen USING line;
    END IF;
    RETURN CASE WHEN seen.is_there THEN 'draft' ELSE 'absent' END;
END $$;

CREATE FUNCTION serialgrain_portable.check_truncate_of_lines(guard oid) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    link serialgrain_portable.link := serialgrain_portable.link_of(guard);
BEGIN
    IF link.stamp IS NULL OR serialgrain_portable.is_lifted(link.lines) THEN
        RETURN;
    END IF;
    PERFORM serialgrain_portable.refuse_truncate(
        link.lines, ARRAY[link.lines, link.documents], link.stamp,
        format('EXISTS (SELECT FROM %s AS line WHERE %s)', serialgrain_portable.rows_of(link.lines),
               serialgrain_portable.key_test(link, 'line')));
END $$;

CREATE OR REPLACE FUNCTION serialgrain.protect_lines() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    guard oid := serialgrain_portable.fired(TG_RELID, TG_NAME);
    link serialgrain_portable.link;
    is_changed boolean;
    before text;
    after text;
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        PERFORM serialgrain_portable.check_truncate_of_lines(guard);
        RETURN NULL;
    ELSIF pg_partition_root(TG_RELID) IS NOT NULL THEN
        IF TG_OP = 'INSERT' AND serialgrain_portable.is_being_restored(TG_RELID) THEN
            RETURN NULL;
        ELSIF serialgrain_portable.lacks_guard(TG_RELID) THEN
            PERFORM serialgrain_portable.guard_new_partition(TG_RELID);
        END IF;
    END IF;
    IF NOT serialgrain_portable.is_lifted(TG_RELID) THEN
        link := serialgrain_portable.link_of(guard);
    END IF;
    IF link.stamp IS NULL THEN
        RETURN NULL;
    END IF;

    IF TG_OP = 'UPDATE' THEN
        EXECUTE (SELECT format(
            'SELECT (SELECT ROW(%1$s) FROM (SELECT ($1).*) AS line)
                *<> (SELECT ROW(%1$s) FROM (SELECT ($2).*) AS line)', string_agg(frozen, ', '))
            FROM serialgrain_portable.compiled(link.stamp) AS d,
                unnest(link.keys || link.columns) AS name,
                serialgrain_portable.sealed_column(d, link.lines, name, 'line'))
            INTO is_changed USING OLD, NEW;
        IF NOT is_changed THEN
            RETURN NULL;
        END IF;
    END IF;

    -- A document that is gone has been judged by its own trigger. A deferred foreign key would let a
    -- new line wait for a document that another transaction is sealing.
    IF TG_OP <> 'INSERT' THEN
        before := serialgrain_portable.status_of_document(OLD, link);
    END IF;
    IF TG_OP <> 'DELETE' THEN
        after := serialgrain_portable.status_of_document(NEW, link);
    END IF;
    IF 'numbered' IN (before, after) OR 'written off' IN (before, after) AND TG_OP <> 'DELETE' THEN
        PERFORM serialgrain_portable.refuse_unless_lifted(
            TG_RELID, '23001', 'cannot add, remove or change a line in table %s of a numbered row');
    ELSIF after = 'absent' THEN
        RAISE foreign_key_violation USING
            MESSAGE = format('a line of table %s refers to no row of %s', link.lines, link.documents),
            DETAIL = 'A document must be written before its sealed lines.';
    END IF;
    RETURN NULL;
END $$;
