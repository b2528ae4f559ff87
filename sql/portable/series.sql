-- Reading a series from its trigger, and from a row what decides its counter. This is the
-- counterpart of src/pg/series, and the only place that knows either.

CREATE TYPE serialgrain_portable.document AS (template text, scopes text[], day date);

CREATE TYPE serialgrain_portable.declaration AS (
    number_column text, template text, template_column text, scope_columns text[], date_column text,
    time_zone text, counter text, series text, in_date_order boolean,
    is_well_formed boolean,
    -- Only declaration_of() sets the rest.
    relation regclass,
    is_gapless boolean,    -- false for a trigger that only guards
    columns name[],        -- all that are named above
    condition text,
    reads_old boolean,
    calls_code boolean,    -- whether the condition may need the caller's search_path
    parsed_template serialgrain_portable.template,
    parsed_counter serialgrain_portable.template,
    integer_limit bigint,  -- null for a text column
    number_sql text,       -- the number of a row called "new", as text
    document_sql text      -- its document, given as $1 the zone for a trigger that names none
);

-- What a row needs from its counter. `day` is null unless it is that of a date column.
CREATE TYPE serialgrain_portable.draw AS (
    counter text, form serialgrain_portable.form, scopes text[], lowest bigint, highest bigint,
    day date, in_date_order boolean
);

CREATE FUNCTION serialgrain_portable.read_arguments(tgargs bytea, OUT d serialgrain_portable.declaration)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    argument text COLLATE "C";
    key text;
    value text;
    keys text[] := '{}';
BEGIN
    SELECT '{}', '', '', false, true
    INTO d.scope_columns, d.counter, d.series, d.in_date_order, d.is_well_formed;
    WHILE tgargs <> '' LOOP
        -- Each argument ends in a zero byte.
        argument := convert_from(substr(tgargs, 1, position('\x00' IN tgargs) - 1),
                                 getdatabaseencoding());
        tgargs := substr(tgargs, octet_length(argument) + 2);
        key := lower(btrim(left(argument, greatest(strpos(argument, '=') - 1, 0))));
        value := btrim(substr(argument, strpos(argument, '=') + 1));
        CASE WHEN d.number_column IS NULL THEN d.number_column := argument; CONTINUE;
             WHEN d.template IS NULL THEN d.template := argument; CONTINUE;
             WHEN key = ANY (keys) THEN d.is_well_formed := false;
             WHEN key = 'series' THEN d.series := value;
             WHEN key = 'date' THEN d.date_column := value;
             WHEN key = 'scope' THEN d.scope_columns[1] := value;
             WHEN key = 'zone' THEN d.time_zone := value;
             WHEN key = 'counter' THEN d.counter := value;
             WHEN key = 'template' THEN d.template_column := value;
             WHEN key ~ '^scope[2-8]$' THEN d.scope_columns[right(key, 1)::integer] := value;
             WHEN key = 'order' AND value ~* '^(date|written)$' THEN d.in_date_order := value ~* '^d';
             -- Stored triggers may have this one, and it means nothing any more.
             ELSE d.is_well_formed := d.is_well_formed AND key = 'stamp';
        END CASE;
        keys := keys || key;
    END LOOP;
    d.is_well_formed := d.is_well_formed AND d.template IS NOT NULL
        AND array_position(d.scope_columns, NULL) IS NULL
        AND coalesce(array_lower(d.scope_columns, 1), 1) = 1;
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.trigger_options(
    tgargs bytea,
    OUT number_column text, OUT template text, OUT template_column text, OUT scope_columns text[],
    OUT date_column text, OUT time_zone text, OUT counter text, OUT series text,
    OUT in_date_order boolean) LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT number_column, template, template_column, scope_columns, date_column, time_zone, counter,
           series, in_date_order
    FROM serialgrain_portable.read_arguments(tgargs)
$$;

CREATE FUNCTION serialgrain_portable.refuse(relation regclass, code text, fault text)
    RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE USING ERRCODE = code,
        MESSAGE = format('table %s cannot have gapless numbers: %s', relation, fault);
END $$;

-- Checks that a column suits its purpose. `sql` reads it from a row called "new". No cast of a
-- user's type is involved, as that could be somebody's function.
CREATE FUNCTION serialgrain_portable.read_column(
    relation regclass, spelling text, purpose text, OUT name name, OUT type regtype, OUT sql text
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    category "char";
    is_virtual boolean;
BEGIN
    SELECT attname, atttypid, typcategory, attgenerated = 'v' INTO name, type, category, is_virtual
    FROM pg_attribute JOIN pg_type AS t ON t.oid = atttypid
    WHERE attrelid = relation AND attname = spelling::name AND attnum > 0;
    IF NOT FOUND THEN
        SELECT * INTO name, type, sql FROM serialgrain_portable.read_column(
            relation, serialgrain_internal.required_column(relation, spelling), purpose);
        RETURN;
    ELSIF type::oid >= 10000 THEN
        type := serialgrain_internal.base_type(relation, name);
    END IF;
    IF is_virtual THEN
        PERFORM serialgrain_portable.refuse(relation, '0A000', format('"%s" is virtual', name));
    ELSIF NOT (CASE WHEN purpose = 'date' THEN type = ANY ('{date, timestamp, timestamptz}'::regtype[])
        WHEN category = 'S' THEN purpose = 'scope' OR type <> 'name'::regtype
        WHEN type = ANY ('{int2, int4, int8}'::regtype[]) THEN purpose <> 'template'
        ELSE purpose = 'scope' AND (category = 'E' OR type = ANY ('{numeric, uuid}'::regtype[])) END)
    THEN
        PERFORM serialgrain_portable.refuse(relation, '42804', format(
            'column "%s" is of type %s, and cannot hold a %s', name, type, purpose));
    END IF;
    sql := format(CASE WHEN purpose = 'date' THEN 'new.%I' ELSE
        'CASE WHEN new.%1$I IS NOT NULL THEN ' || CASE
            WHEN type = 'bpchar'::regtype THEN 'pg_catalog.rtrim(pg_catalog.concat(new.%1$I))'
            WHEN type = 'numeric'::regtype THEN 'pg_catalog.trim_scale(new.%1$I)::text'
            WHEN purpose = 'scope' AND category = 'S' AND type::text ~ '(^|[.])citext$'
                THEN 'pg_catalog.lower(pg_catalog.concat(new.%1$I) COLLATE "default")'
            ELSE 'pg_catalog.concat(new.%1$I)' END || ' END COLLATE "C"' END, name);
END $$;

CREATE FUNCTION serialgrain_portable.declaration_of(
    trigger_id oid, OUT d serialgrain_portable.declaration
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    t record;
    c record;
    scope text;
    scopes text[];
    template text;
    zone text;
    day text := 'serialgrain_portable.date_in(now(), %2$s)';
BEGIN
    SELECT tgrelid, tgargs, tgtype, tgfoid, tgqual::text COLLATE "C" INTO STRICT t FROM pg_trigger WHERE oid = trigger_id;
    d := serialgrain_portable.read_arguments(t.tgargs);
    d.relation := t.tgrelid;
    d.is_gapless := t.tgfoid = serialgrain_internal.gapless_function();
    d.condition := serialgrain_internal.trigger_condition(trigger_id);
    d.reads_old := strpos(t.tgqual, '{VAR :varno 1 ') > 0 IS TRUE;
    d.calls_code := t.tgqual ~ 'FUNCEXPR|COERCE|funcid \d{5}' IS TRUE;
    IF NOT d.is_well_formed OR d.in_date_order AND d.date_column IS NULL THEN
        PERFORM serialgrain_portable.refuse(d.relation, '22023', CASE WHEN d.is_well_formed
            THEN 'date order needs a date column' ELSE 'its trigger has wrong arguments' END);
    ELSIF t.tgtype & 4 = 0 AND pg_partition_root(d.relation) IS NOT NULL THEN
        -- A row that moves to another partition arrives there as an INSERT, which is that bit.
        PERFORM serialgrain_portable.refuse(d.relation, '39P01', 'its trigger must fire on INSERT');
    END IF;
    c := serialgrain_portable.read_column(d.relation, d.number_column, 'number');
    d.number_column := c.name;
    d.number_sql := c.sql;
    d.columns := ARRAY(
        SELECT serialgrain_internal.required_column(d.relation, spelling)
        FROM unnest(d.scope_columns || ARRAY[d.number_column, d.date_column, d.template_column])
            AS spelling WHERE spelling IS NOT NULL);
    d.parsed_template := serialgrain_portable.parse(d.template);
    d.parsed_counter := serialgrain_portable.parse(nullif(d.counter, ''), 'counter');
    d.integer_limit := CASE c.type WHEN 'int2'::regtype THEN 32767
        WHEN 'int4'::regtype THEN 2147483647 WHEN 'int8'::regtype THEN 9223372036854775807 END;
    IF d.date_column IS NOT NULL THEN
        c := serialgrain_portable.read_column(d.relation, d.date_column, 'date');
        day := CASE c.type WHEN 'timestamptz'::regtype THEN 'serialgrain_portable.date_in(%s, %s)'
                           ELSE '%s::date' END;
    END IF;
    template := CASE WHEN d.template_column IS NULL THEN quote_literal(d.template)
        ELSE (serialgrain_portable.read_column(d.relation, d.template_column, 'template')).sql END;
    FOREACH scope IN ARRAY d.scope_columns LOOP
        scopes := scopes || (serialgrain_portable.read_column(d.relation, scope, 'scope')).sql;
    END LOOP;
    d.document_sql := format('(%s, ARRAY[%s]::text[], %s)::serialgrain_portable.document', template,
        array_to_string(scopes, ', '), format(day, c.sql, coalesce(quote_literal(d.time_zone), '$1')));
END $$;

-- Whether a template, the trigger's or a row's, suits the columns.
CREATE FUNCTION serialgrain_portable.check_template(
    d serialgrain_portable.declaration, template text, form serialgrain_portable.form
) RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF d.integer_limit IS NOT NULL AND template !~ '^\{#[^{}]*\}$' THEN
        PERFORM serialgrain_portable.refuse(d.relation, '42804', 'an integer takes only {#}');
    ELSIF d.series = '' THEN
        -- Hand-written triggers were not held to the rest.
    ELSIF form.has_date AND d.date_column IS NULL THEN
        PERFORM serialgrain_portable.refuse(d.relation, '22023', 'a date token needs date_column');
    ELSIF d.counter <> '' AND serialgrain_portable.restarts_unseen(template, d.counter) THEN
        PERFORM serialgrain_portable.refuse(
            d.relation, '22023', 'two dates would print alike, and name different counters');
    END IF;
END $$;

CREATE FUNCTION serialgrain_portable.draw_for(
    d serialgrain_portable.declaration, document serialgrain_portable.document
) RETURNS serialgrain_portable.draw LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form serialgrain_portable.form;
BEGIN
    IF array_position(document.scopes, NULL) IS NOT NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'cannot number a row whose scope is null';
    END IF;
    form := serialgrain_portable.form_of(
        document.template COLLATE "C", cardinality(document.scopes), document.day, d.counter,
        CASE WHEN d.template_column IS NULL THEN d.parsed_template END, d.parsed_counter);
    IF d.template_column IS NOT NULL OR d.series = '' THEN
        PERFORM serialgrain_portable.check_template(d, document.template COLLATE "C", form);
    END IF;
    RETURN (serialgrain_portable.name_counter(d.series, form.stem, document.scopes), form,
            document.scopes, greatest(form.lowest, 1), least(form.highest, d.integer_limit),
            CASE WHEN d.date_column IS NOT NULL THEN document.day END, d.in_date_order);
END $$;

-- add_gapless() calls this for its table and each partition, so it is also where those get their guard.
CREATE OR REPLACE FUNCTION serialgrain_internal.check_trigger(trigger oid) RETURNS void
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    d serialgrain_portable.declaration := serialgrain_portable.declaration_of(trigger);
    form serialgrain_portable.form := serialgrain_portable.form_of(
        d.template, CASE WHEN d.template_column IS NULL THEN cardinality(d.scope_columns) ELSE 8 END,
        serialgrain.today(), d.counter);
BEGIN
    PERFORM serialgrain_portable.refuse(d.relation, '42611', format(
        'column "%s" must be nullable, and have no default', attname))
    FROM pg_attribute JOIN pg_type AS t ON t.oid = atttypid
    LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
    WHERE attrelid = d.relation AND attname = d.number_column AND (attnotnull OR attgenerated <> ''
        OR coalesce(pg_get_expr(adbin, adrelid), typdefault)
            !~ '^\(*NULL(\)*::[^():|]+(\([0-9]+\))?)*$');
    PERFORM serialgrain_portable.refuse(d.relation, '0A000', format(
        'scope column "%s" has a nondeterministic collation', attname))
    FROM pg_attribute JOIN pg_collation AS c ON c.oid = attcollation
    WHERE attrelid = d.relation AND attname = ANY (d.scope_columns) AND NOT collisdeterministic;
    IF d.template_column IS NULL THEN
        PERFORM serialgrain_portable.check_template(d, d.template, form);
    END IF;
    PERFORM serialgrain_portable.check_name(serialgrain_portable.name_counter(
        d.series, form.stem, array_fill('x'::text, ARRAY[cardinality(d.scope_columns)])));
    PERFORM serialgrain_portable.guard_partition(d.relation);
END $$;

-- Our SQL and a printed condition take pg_catalog for granted. The functions that a condition calls
-- may need the rest of the path.
CREATE FUNCTION serialgrain_portable.path_for_condition(path text) RETURNS text LANGUAGE sql STABLE
    RETURN concat_ws(', ', 'pg_catalog', nullif(btrim(path), ''), 'pg_temp');
