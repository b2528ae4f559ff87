-- Making a row's seal. This is the counterpart of src/pg/seal, and must give the same bytes.

-- SQL for a column of the row called `alias`. `field` gives its text in UTF-8, and `frozen` is what a
-- change is judged by. A seal function can take any type, and tell equal values apart.
CREATE FUNCTION serialgrain_portable.sealed_column(
    d serialgrain_portable.declaration, relation regclass, name name, alias text,
    OUT field text, OUT frozen text
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    t record;
    is_steady boolean;
    value text := format('%s.%I', alias, name);
BEGIN
    SELECT t0.oid::regtype AS type, typtype, typcategory INTO t
    FROM pg_attribute JOIN pg_type AS t0 ON t0.oid = atttypid
    WHERE attrelid = relation AND attname = name;
    IF t.typtype = 'd' THEN
        t.type := serialgrain_internal.base_type(relation, name);
    END IF;
    field := CASE
        WHEN t.type = 'bpchar'::regtype THEN 'rtrim(concat(%s))'
        WHEN t.type = 'numeric'::regtype THEN 'trim_scale(%s)::text'
        WHEN t.type = 'bytea'::regtype THEN 'concat(chr(92), ''x'', encode(%s, ''hex''))'
        WHEN t.type = 'timestamptz'::regtype THEN 'serialgrain_portable.in_utc(%s)'
        WHEN t.type = ANY ('{boolean, date, timestamp}'::regtype[]) THEN 'to_jsonb(%s) ->> 0'
        WHEN t.type = ANY ('{int2, int4, int8, uuid, jsonb}'::regtype[]) OR t.typcategory IN ('S', 'E')
            THEN 'concat(%s)' END;
    is_steady := field IS NOT NULL;
    field := format('CASE WHEN num_nulls(%s) = 0 THEN convert_to(%s, ''UTF8'') END',
                    value, format(coalesce(field, 'concat(%s)'), value));
    frozen := CASE WHEN is_steady AND NOT d.is_sealed_by_function THEN field ELSE value END;

    -- add_gapless() has checked the types, but ALTER TABLE can change them.
    IF NOT is_steady AND NOT d.is_sealed_by_function THEN
        field := format('serialgrain_portable.refuse_type(%L)', name);
    END IF;
END $$;

CREATE FUNCTION serialgrain_portable.refuse_type(name name) RETURNS bytea
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE feature_not_supported USING
        MESSAGE = format('the default seal cannot take the type of column "%s"', name);
END $$;

CREATE FUNCTION serialgrain_portable.in_utc(instant timestamptz) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET timezone = 'UTC'
    AS $$ BEGIN RETURN to_jsonb(instant) ->> 0; END $$;

CREATE FUNCTION serialgrain_portable.joined(fields bytea[], OUT content bytea)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    field bytea;
BEGIN
    content := '';
    FOREACH field IN ARRAY fields LOOP
        content := content || coalesce(
            convert_to(length(field)::text, 'UTF8') || ':'::bytea || field, '-') || ','::bytea;
    END LOOP;
END $$;

-- Adds what a sealed table's trigger says of its own columns.
CREATE FUNCTION serialgrain_portable.with_seal(d serialgrain_portable.declaration)
    RETURNS serialgrain_portable.declaration
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    c record;
    name name;
    spelling text;
    frozen text[];
BEGIN
    IF d.seal_column IS NOT NULL THEN
        c := serialgrain_portable.read_column(d.relation, d.seal_column, 'seal');
        d.seal_column := c.name;
        d.seal_sql := c.sql;
        d.columns := d.columns || c.name;
    END IF;

    -- Only a seal freezes the time of day.
    FOREACH spelling IN ARRAY
        ARRAY[d.number_column, CASE WHEN d.seal_column IS NOT NULL THEN d.date_column END]
        || d.sealed || d.key_columns
    LOOP
        name := CASE WHEN spelling IS NOT NULL
            THEN serialgrain_portable.column_of(d.relation, spelling) END;
        IF name IS NULL THEN
            d.fields := array_append(d.fields, NULL);
        ELSE
            c := serialgrain_portable.sealed_column(d, d.relation, name, 'new');
            d.fields := d.fields || c.field;
            d.columns := d.columns || name;
            frozen := frozen || c.frozen;
        END IF;
    END LOOP;
    d.fields := d.fields[:2 + cardinality(d.sealed)];
    d.frozen_sql := format('ROW(%s)', array_to_string(frozen[2:], ', '));
    RETURN d;
END $$;

-- SQL for the fingerprint of a row called "new". The lines are looked up each time, as nothing
-- tells us when their table changes.
CREATE FUNCTION serialgrain_portable.fingerprint_sql(d serialgrain_portable.declaration) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    link serialgrain_portable.link;
BEGIN
    FOREACH link IN ARRAY serialgrain_portable.links_of(d) LOOP
        d.fields[2 + link.place::integer] := format(
            '(SELECT coalesce(string_agg(encoded, '''' ORDER BY encoded), '''')
              FROM (SELECT serialgrain_portable.joined(ARRAY[%s]) AS encoded
                    FROM %s AS line WHERE %s OFFSET 0) AS lines)',
            (SELECT string_agg(field, ', ' ORDER BY place)
             FROM unnest(link.columns) WITH ORDINALITY AS c (name, place),
                 serialgrain_portable.sealed_column(d, link.lines, name, 'line')),
            serialgrain_portable.rows_of(link.lines), serialgrain_portable.key_test(link, 'line'));
    END LOOP;
    RETURN format('sha256(serialgrain_portable.joined(ARRAY[%s]))',
                  array_to_string(d.fields, ', ', 'NULL'));
END $$;

-- The columns of a row called "new", in the order of its series' table and without the seal. In a
-- BEFORE trigger the generated ones have yet to be computed.
CREATE FUNCTION serialgrain_portable.columns_sql(
    root regclass, seal_column text, computes boolean
) RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET DateStyle = ISO AS $$
BEGIN
    RETURN string_agg(CASE
        WHEN attname = seal_column OR attgenerated = 'v' THEN CASE
            WHEN atttypid < 16384 THEN 'NULL::' || format_type(atttypid, atttypmod)
            ELSE format('(NULL::%s).%I', root, attname) END
        WHEN attgenerated = 's' AND computes THEN format(
            '(%s)::%s', (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef
                         WHERE adrelid = root AND adnum = attnum), format_type(atttypid, atttypmod))
        ELSE format('new.%I', attname) END || format(' AS %I', attname), ', ' ORDER BY attnum)
    FROM pg_attribute WHERE attrelid = root AND attnum > 0 AND NOT attisdropped;
END $$;

-- SQL that calls the table's seal function on a row called "new", with $1 as the previous seal. The
-- WHEN of the trigger on TRUNCATE has it as a constant.
CREATE FUNCTION serialgrain_portable.function_sql(root regclass, number_column text, OUT sql text)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    SELECT format('%s.%I(ROW(new.*)::%s, $1)', pronamespace::regnamespace, proname,
                  (pg_identify_object('pg_type'::regclass, reltype, 0)).identity) INTO sql
    FROM pg_trigger AS t JOIN pg_class AS c ON c.oid = tgrelid
    JOIN pg_depend ON classid = 'pg_trigger'::regclass AND objid = t.oid
        AND refclassid = 'pg_proc'::regclass
    JOIN pg_proc AS p ON p.oid = refobjid
    WHERE tgrelid = root AND tgfoid = 'serialgrain.protect'::regproc AND tgtype & 32 <> 0
        AND serialgrain_portable.begins_with(tgargs, number_column)
        AND prorettype = 'text'::regtype AND pronargs = 2 AND proargtypes[0] = reltype
        AND proargtypes[1] = 'text'::regtype AND has_function_privilege(relowner, p.oid, 'EXECUTE');
    IF NOT FOUND THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the seal function of table %s cannot be found', root),
            DETAIL = 'The table''s trigger on TRUNCATE records it, and the table''s owner must be '
                     'allowed to execute it.';
    END IF;
END $$;

-- The seal of a row that is being stamped. It is volatile, so as to read the latest lines.
CREATE FUNCTION serialgrain_portable.seal_of(
    r anyelement, d serialgrain_portable.declaration, previous text, path text, is_stored boolean,
    OUT seal text
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    query text := format(
        'SELECT %s FROM (SELECT %s FROM (SELECT ($2).*) AS new) AS new',
        CASE WHEN d.is_sealed_by_function
            THEN serialgrain_portable.function_sql(d.root, d.number_column)
            ELSE format('serialgrain_internal.default_seal($1, %s)',
                        serialgrain_portable.fingerprint_sql(d)) END,
        serialgrain_portable.columns_sql(d.root, d.seal_column, computes => NOT is_stored));
BEGIN
    IF d.is_sealed_by_function THEN
        PERFORM serialgrain_portable.links_of(d);
        PERFORM set_config('search_path', serialgrain_portable.path_for_condition(path), true);
    END IF;
    EXECUTE query INTO seal USING previous, r;
    SET LOCAL search_path = pg_catalog, pg_temp;
    IF seal IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'the seal function returned null';
    ELSIF octet_length(seal) NOT BETWEEN 1 AND 1000 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'the seal function must return 1 to 1000 bytes';
    END IF;
END $$;

-- The settings are for the values that only a seal function can take.
CREATE OR REPLACE FUNCTION serialgrain_internal.sealed_documents(
    trigger oid, parts regclass[], scope text, with_fingerprints boolean
) RETURNS TABLE (counter text, n bigint, seal text, fingerprint bytea, part oid, version tid)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
    SET DateStyle = 'ISO, MDY' SET IntervalStyle = postgres SET TimeZone = UTC SET extra_float_digits = 1
    SET bytea_output = hex SET lc_monetary = 'C' AS $$
DECLARE
    d serialgrain_portable.declaration := serialgrain_portable.readable(trigger, NULL);
BEGIN
    with_fingerprints := with_fingerprints AND d.seal_column IS NOT NULL;
    IF with_fingerprints THEN
        PERFORM serialgrain_portable.require_every_row(lines, NULL)
        FROM unnest(serialgrain_portable.links_of(d));
    END IF;
    RETURN QUERY
    SELECT r.counter, r.n, r.seal, r.fingerprint, r.part, r.version
    FROM serialgrain_portable.documents_where(
        d, serialgrain_portable.rows_filter(d, parts, scope), NULL,
        CASE WHEN with_fingerprints THEN serialgrain_portable.fingerprint_sql(d) END) AS r
    WHERE r.n IS NOT NULL;
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.seal_by_function(
    trigger oid, part oid, version tid, previous text, path text
) RETURNS text LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    t record;
    query text;
    seal text;
BEGIN
    SELECT tgrelid::regclass AS root, o.number_column, o.seal_column INTO STRICT t
    FROM pg_trigger, serialgrain_portable.read_arguments(tgargs) AS o WHERE oid = trigger;
    IF NOT serialgrain_portable.acts_as_owner(t.root) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('checking the seals of table %s runs code that its owner chose', t.root),
            HINT = 'Connect as its owner, or use a SECURITY DEFINER function of that role.';
    END IF;
    query := format(
        'SELECT %s FROM (SELECT %s FROM %s AS new WHERE new.tableoid = $2 AND new.ctid = $3) AS new',
        serialgrain_portable.function_sql(t.root, t.number_column),
        serialgrain_portable.columns_sql(
            t.root, serialgrain_portable.column_of(t.root, t.seal_column), computes => false),
        serialgrain_portable.rows_of(t.root));
    PERFORM set_config('search_path', serialgrain_portable.path_for_condition(path), true);
    EXECUTE query INTO seal USING previous, part, version;
    RETURN seal;
END $$;

-- Plain SQL cannot take on the owner's rights alone, and an UPDATE can run its code in many ways.
CREATE OR REPLACE FUNCTION serialgrain_internal.store_seals(
    trigger oid, parts oid[], versions tid[], seals text[], path text
) RETURNS void LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    d constant serialgrain_internal.definition := serialgrain_internal.definition_in(trigger);
    statement constant text := format(
        'UPDATE %s AS t SET %I = s.seal
         FROM ROWS FROM (pg_catalog.unnest($1), pg_catalog.unnest($2), pg_catalog.unnest($3))
             AS s (part, version, seal)
         WHERE t.ctid OPERATOR(pg_catalog.=) ANY ($2) AND t.ctid OPERATOR(pg_catalog.=) s.version
             AND t.tableoid OPERATOR(pg_catalog.=) s.part', d.relation, d.seal_column);
BEGIN
    IF NOT serialgrain_portable.acts_as_owner(d.relation) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('sealing the rows of table %s may run code that its owner chose', d.relation),
            HINT = 'Connect as its owner, or use a SECURITY DEFINER function of that role.';
    END IF;
    PERFORM set_config('search_path', path, true);
    EXECUTE statement USING parts, versions, seals;
END $$;
