-- What the rows say of their counters. One that is missing, or whose next text is taken, continues
-- from this. The edition's owner reads the rows where it safely can, and otherwise the writer does.

-- `seal` is that of `sealed_number`, the highest that belongs to a chain.
CREATE TYPE serialgrain_portable.held AS (
    lowest bigint, highest bigint, latest_day date, sealed_number bigint, seal text
);

-- The triggers of the tables that count with this one.
CREATE FUNCTION serialgrain_portable.fellows_of(series text, root_trigger oid DEFAULT NULL)
    RETURNS oid[] LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF series = '' THEN
        RETURN ARRAY(SELECT id FROM serialgrain_internal.triggers_in_series(root_trigger));
    END IF;
    RETURN ARRAY(SELECT id FROM serialgrain_portable.members_of(series));
END $$;

-- For a definer's function: whether it would see every row, and run no code of another role's. The
-- planner goes by the latest catalog, so an old snapshot cannot tell. It would also run what it can
-- of a CHECK, so whoever then reads turns constraint_exclusion off.
CREATE FUNCTION serialgrain_portable.may_read_safely(relation regclass) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    t record;
BEGIN
    SELECT relowner, relnamespace INTO t FROM pg_class WHERE oid = relation;
    IF row_security_active(relation) OR NOT has_table_privilege(relation, 'SELECT')
        OR NOT has_schema_privilege(t.relnamespace, 'USAGE')
    THEN
        RETURN false;
    ELSIF pg_has_role(t.relowner, current_user, 'MEMBER') THEN
        RETURN true;
    ELSIF NOT current_setting('transaction_isolation') ^@ 'read' THEN
        RETURN false;
    END IF;
    PERFORM serialgrain_internal.lock_tables(ARRAY[relation], 'ACCESS SHARE');
    RETURN NOT row_security_active(relation) AND NOT serialgrain_portable.has_custom_code(
        NULL, serialgrain_internal.with_partitions(relation));
END $$;

CREATE FUNCTION serialgrain_portable.lock_readable(triggers oid[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM serialgrain_internal.lock_tables(array_agg(tgrelid::regclass), 'ACCESS SHARE')
    FROM pg_trigger AS t JOIN pg_class AS c ON c.oid = tgrelid
    WHERE t.oid = ANY (triggers) AND has_table_privilege(tgrelid, 'SELECT')
        AND has_schema_privilege(relnamespace, 'USAGE');
END $$;

-- All are locked first, as a table could gain code while we waited for the next.
CREATE FUNCTION serialgrain_portable.may_read_all_safely(triggers oid[]) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM serialgrain_portable.lock_readable(triggers);
    RETURN every(serialgrain_portable.may_read_safely(tgrelid)) IS NOT FALSE
    FROM pg_trigger WHERE oid = ANY (triggers);
END $$;

CREATE FUNCTION serialgrain_portable.report_unread_rows(counter text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE insufficient_privilege USING
        MESSAGE = format('counter "%s" must continue after rows that role %I cannot read',
                         counter, current_user),
        DETAIL = 'It reads another owner''s table only at READ COMMITTED, with a grant, and if no '
                 'policy or custom code applies.',
        HINT = 'The table''s owner can restore it with serialgrain.catch_up(), or start it with '
               'serialgrain.start_at().';
END $$;

-- SQL that finds the rows of those scopes, by an index if the table has one.
CREATE FUNCTION serialgrain_portable.scope_filter(d serialgrain_portable.declaration, scopes text[])
    RETURNS text LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    filter text := 'true';
BEGIN
    FOR place IN 1..cardinality(d.scope_columns) LOOP
        filter := concat(filter, ' AND ', d.scope_tests[place], quote_literal(scopes[place]));
    END LOOP;
    RETURN filter;
END $$;

CREATE FUNCTION serialgrain_portable.merged(a serialgrain_portable.held, b serialgrain_portable.held)
    RETURNS serialgrain_portable.held LANGUAGE sql IMMUTABLE
    RETURN (least((a).lowest, (b).lowest), greatest((a).highest, (b).highest),
            greatest((a).latest_day, (b).latest_day), greatest((a).sealed_number, (b).sealed_number),
            CASE WHEN (b).sealed_number > coalesce((a).sealed_number, 0) THEN (b).seal ELSE (a).seal END);

-- To an older snapshot, a table that has been truncated or rewritten looks empty. The caller has
-- locked it, so at READ COMMITTED its next snapshot is new enough.
CREATE FUNCTION serialgrain_portable.require_same_files(relation regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF current_setting('transaction_isolation') ^@ 'read' THEN
        RETURN;
    END IF;
    PERFORM FROM pg_class WHERE oid = ANY (serialgrain_internal.with_partitions(relation)::oid[])
        AND relfilenode <> pg_relation_filenode(oid);
    IF FOUND THEN
        RAISE serialization_failure USING
            MESSAGE = format('table %s was rewritten after this transaction''s snapshot', relation);
    END IF;
END $$;

-- The numbers of one counter in the rows that the caller sees.
CREATE FUNCTION serialgrain_portable.held_by(triggers oid[], name text)
    RETURNS serialgrain_portable.held LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    part record := serialgrain_internal.split_name(name);
    id oid;
    d serialgrain_portable.declaration;
    filter text;
    own record;
    held serialgrain_portable.held;
BEGIN
    PERFORM serialgrain_portable.lock_readable(triggers);
    FOREACH id IN ARRAY triggers LOOP
        d := CASE WHEN pg_is_in_recovery() THEN serialgrain_portable.declaration_of(id)
                  ELSE serialgrain_portable.compiled(id) END;
        CONTINUE WHEN (d.is_traceable
            AND greatest(cardinality(d.scope_columns), 1) = cardinality(part.scopes)) IS NOT TRUE;
        IF NOT has_table_privilege(d.relation, 'SELECT') THEN
            CONTINUE WHEN NOT serialgrain_internal.has_pages(d.relation);
            RAISE insufficient_privilege USING
                MESSAGE = format('counter "%s" must continue after the rows of %s', name, d.relation),
                HINT = format('GRANT SELECT ON %s TO %I;', d.relation, current_user);
        END IF;
        PERFORM serialgrain_portable.require_same_files(d.relation);

        -- A counter that is named after the template begins as its numbers do, which spares us from
        -- reading those of other periods.
        filter := serialgrain_portable.scope_filter(d, part.scopes);
        IF d.pattern = '' AND d.formerly = '{}' THEN
            filter := format('%s AND starts_with(%s, %L)', filter, d.number_sql,
                             substring(part.stem FROM '^[^{}]*'));
        END IF;
        BEGIN
            SELECT min(n) AS lowest, max(n) AS highest, max(day) FILTER (WHERE isfinite(day)) AS day,
                   max(ARRAY[lpad(n::text, 19, '0'), seal] COLLATE "C")
                       FILTER (WHERE d.seal_column IS NOT NULL) AS head
            INTO own FROM serialgrain_portable.documents_where(d, filter, NULL)
            WHERE counter = name COLLATE "C" AND n IS NOT NULL;
            held := serialgrain_portable.merged(
                held, (own.lowest, own.highest, own.day, own.head[1]::bigint, own.head[2]));
        EXCEPTION WHEN invalid_text_representation OR numeric_value_out_of_range THEN
            -- No value of this table's scope column prints that way.
        END;
    END LOOP;
    RETURN held;
END $$;

-- Whether an index of the whole table refuses a repeated number. For a hand-written trigger, a
-- partial one will do.
CREATE FUNCTION serialgrain_portable.has_unique_index(d serialgrain_portable.declaration)
    RETURNS boolean LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM pg_index, LATERAL (SELECT ARRAY(
            SELECT coalesce(attname, '') FROM unnest(indkey[0:indnkeyatts - 1]) AS key
            LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = key) AS keys) AS k
        WHERE indrelid = d.root AND indisunique AND indisvalid AND indimmediate
            AND (indpred IS NULL OR d.series = ''
                 OR pg_get_expr(indpred, indrelid) = format('(%I IS NOT NULL)', d.number_column))
            AND d.number_column = ANY (keys) AND keys <@ (d.scope_columns || d.number_column)::name[]);
END $$;

-- Where no unique index would tell of a counter that is behind, each text must be looked up first.
-- A table from before the index was required may have none to do that with.
CREATE FUNCTION serialgrain_portable.needs_look_up(d serialgrain_portable.declaration)
    RETURNS boolean LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN d.series <> '' AND NOT serialgrain_portable.has_unique_index(d) AND EXISTS (
        SELECT FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
        WHERE indrelid = d.relation AND attname = d.number_column);
END $$;

-- How a counter that stands at `last` goes on, where null says that it has yet to begin. `held` are
-- the rows that it must continue after. If `free` is not null, other templates have printed all its
-- texts below that number. A definer has asked may_read_safely() only about the row's own table.
CREATE FUNCTION serialgrain_portable.way_on(
    d serialgrain_portable.declaration, draw serialgrain_portable.draw, last bigint,
    is_definer boolean DEFAULT false, OUT held serialgrain_portable.held, OUT free bigint
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET constraint_exclusion = off AS $$
DECLARE
    -- A hand-written trigger may print one text in each period.
    may_repeat boolean := d.series = '' AND NOT serialgrain_portable.has_unique_index(d);
    look_up text := format('SELECT EXISTS (SELECT FROM %s AS new WHERE %s AND %s',
        serialgrain_portable.rows_of(
            CASE WHEN has_table_privilege(d.root, 'SELECT') THEN d.root ELSE d.relation END),
        serialgrain_portable.scope_filter(d, draw.scopes), d.number_test);
    has_read boolean := last IS NULL;
    is_taken boolean;
    printed text;
    triggers oid[];
BEGIN
    IF last IS NULL THEN
        held := serialgrain_portable.used_by(
            serialgrain_portable.fellows_of(d.series, d.root_trigger), draw.counter);
    END IF;
    last := greatest(last, held.highest, draw.lowest - 1);
    WHILE last < draw.highest AND NOT may_repeat LOOP
        printed := serialgrain_portable.print(draw.form, draw.scopes, last + 1);
        EXECUTE look_up || quote_literal(printed) || ')' INTO is_taken;
        EXIT WHEN NOT is_taken;
        IF NOT has_read THEN
            has_read := true;
            triggers := serialgrain_portable.fellows_of(d.series, d.root_trigger);
            IF is_definer AND NOT serialgrain_portable.may_read_all_safely(triggers) THEN
                PERFORM serialgrain_portable.report_unread_rows(draw.counter);
            END IF;
            held := serialgrain_portable.used_by(triggers, draw.counter);
            IF held.highest > last THEN
                last := held.highest;
                CONTINUE;
            END IF;
            held := NULL;
        END IF;
        last := last + 1;
        free := last + 1;
    END LOOP;
END $$;

-- Whether the running ALTER TABLE adds that column with its default. The catalog shows a column
-- that is retyped in the same way, so this goes by the statement's text, and in doubt says no.
CREATE FUNCTION serialgrain_portable.is_being_added(relation regclass, column_name name)
    RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    statements text COLLATE "C";
BEGIN
    GET DIAGNOSTICS statements = PG_CONTEXT;
    statements := concat(current_query(), ';', statements);
    RETURN statements !~* '\mTYPE\M[^;]*\mUSING\M((?!\mADD\M)[^;])*\mserial_next\M' AND EXISTS (
        SELECT FROM regexp_matches(statements, '\mADD\s+(?:COLUMN\s+)?(?:IF\s+NOT\s+EXISTS\s+)?'
            '((?:"[^"]*")+|[^\s"]+)(?=[^;]*\mserial_next\M)', 'gi') AS spelling
        WHERE serialgrain_internal.column_named(relation, spelling[1]) = column_name);
END $$;

-- The highest value in the columns whose default is serial_next() of exactly that name. Null if
-- there is none. If it cannot read one of them, it fails only if it `must`.
CREATE FUNCTION serialgrain_portable.highest_by_default(counter text, must boolean, OUT highest bigint)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on
    SET constraint_exclusion = off AS $$
DECLARE
    serial_next oid := serialgrain_portable.our_function('serial_next');
    -- How a default's stored tree shows the name, as far as that is the same on every platform.
    bytes text := (SELECT string_agg(' ' || ascii(letter), '')
                   FROM string_to_table(substring(counter FROM '^[ -~]*'), NULL) AS letter);
    user_of record;
    rewrite record;
    value bigint;
BEGIN
    FOR user_of IN
        -- Printing a default waits for its table's lock, so every other test comes first.
        WITH candidate AS MATERIALIZED (
            SELECT adrelid, adnum, adbin, a.xmin AS set_by
            FROM pg_depend JOIN pg_attrdef AS a ON a.oid = objid JOIN pg_class AS c ON c.oid = adrelid
            WHERE refclassid = 'pg_proc'::regclass AND refobjid = serial_next
                AND classid = 'pg_attrdef'::regclass AND relpersistence = 'p' AND relkind IN ('r', 'p')
                AND strpos(adbin::text COLLATE "C", coalesce(bytes, '')) > 0
                AND has_function_privilege(relowner, serial_next, 'EXECUTE'))
        SELECT adrelid::regclass AS relation, attname, set_by
        FROM candidate JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
        WHERE replace(counter, '''', '''''') = substring(pg_get_expr(adbin, adrelid) COLLATE "C" FROM
            '^[(]*(?:(?:"[^"]*")+|\w+)[.]"?serial_next"?[(](?:"?name"? => )?[(]*'
            '''((?:[^'']|'''')*)''(?:[)]|::[\w." ]+)*$')
    LOOP
        CONTINUE WHEN serialgrain_internal.base_type(user_of.relation, user_of.attname)
                <> ALL ('{int2, int4, int8}'::regtype[])
            OR NOT serialgrain_internal.has_pages(user_of.relation);

        -- While ALTER TABLE rewrites a table, that one and its relatives are half altered, and cannot
        -- be read. A column that it is adding holds nothing yet.
        SELECT xmin AS begun_by INTO rewrite FROM pg_class
        WHERE relrewrite = user_of.relation OR relrewrite <> 0
            AND EXISTS (SELECT FROM pg_inherits WHERE relrewrite IN (inhrelid, inhparent))
            AND EXISTS (SELECT FROM pg_inherits WHERE user_of.relation::oid IN (inhrelid, inhparent));
        IF FOUND THEN
            CONTINUE WHEN user_of.set_by = rewrite.begun_by
                AND serialgrain_portable.is_being_added(user_of.relation, user_of.attname);
            RAISE object_in_use USING
                MESSAGE = format('cannot start counter "%s" from within ALTER TABLE', counter),
                HINT = format('SELECT serialgrain.advance(%L, 0);', counter);
        END IF;
        IF serialgrain_portable.may_read_safely(user_of.relation) THEN
            PERFORM serialgrain_portable.require_same_files(user_of.relation);
            EXECUTE format('SELECT max(%I) FROM %s', user_of.attname,
                           serialgrain_portable.rows_of(user_of.relation)) INTO value;
            highest := greatest(highest, value, 0);
        ELSIF must THEN
            RAISE insufficient_privilege USING
                MESSAGE = format('counter "%s" must continue after the rows of %s, which role %I '
                                 'cannot read', counter, user_of.relation, current_user),
                DETAIL = 'It reads another owner''s table only at READ COMMITTED, with a grant, and if '
                         'no policy or custom code applies.',
                HINT = format('SELECT serialgrain.advance(%L, coalesce(max(%I), 0)) FROM %s;',
                              counter, user_of.attname, user_of.relation);
        END IF;
    END LOOP;
END $$;
