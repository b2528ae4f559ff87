-- Reading a series from its trigger, and from a row what decides its counter. This is the
-- counterpart of src/pg/series, and the only place that knows either.

CREATE TYPE serialgrain_portable.document AS (template text, scopes text[], day date);

-- What a row needs from its counter. `day` is null unless it is that of a date column.
CREATE TYPE serialgrain_portable.draw AS (
    counter text, form serialgrain_portable.form, scopes text[], lowest bigint, highest bigint,
    day date, in_date_order boolean
);

CREATE TYPE serialgrain_portable.declaration AS (
    number_column text, template text, template_column text, scope_columns text[], date_column text,
    time_zone text, counter text, series text, in_date_order boolean, counted_as text,
    formerly text[], former_counters text[], is_default_series boolean, ignore_unreadable boolean,
    sealed text[],         -- null where a table of lines stands
    key_columns text[], seal_column text, is_sealed_by_function boolean, is_well_formed boolean,
    -- Only declaration_of() sets the rest. It also spells the columns above as the table does.
    relation regclass,
    job text,              -- stamp, fill or guard
    root regclass,         -- the table on which the series was set up
    root_trigger oid,
    bears_name boolean,    -- if so, no other table can have a better claim to the series
    is_traceable boolean,  -- whether a stored row tells which counter numbered it
    only_draw serialgrain_portable.draw,  -- if every row wants a number, and from the one counter
    columns name[],        -- all that are named above
    condition text,
    reads_old boolean,
    calls_code boolean,    -- whether the condition may need the caller's search_path
    pattern text,          -- what names the counters in place of the template, or ''
    parsed_template serialgrain_portable.template,
    parsed_pattern serialgrain_portable.template,
    form serialgrain_portable.form,  -- the template's, if it prints no date
    integer_limit bigint,  -- null for a text column
    has_domain boolean,    -- the number's column
    number_sql text,       -- the number of a row called "new", as text
    document_sql text,     -- its document, given as $1 the zone for a trigger that names none
    number_test text,      -- these two lack only a literal to compare that row's column with
    scope_tests text[],
    seal_sql text,         -- its seal
    frozen_sql text,       -- a record of what is sealed in it, if anything is
    fields text[]          -- the fields of its fingerprint, with a null for lines and for no date
);

CREATE FUNCTION serialgrain_portable.read_arguments(
    tgargs bytea, OUT d serialgrain_portable.declaration
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    argument text COLLATE "C";
    key text;
    value text;
    keys text[] := '{}';
BEGIN
    SELECT '{}', '{}', '{}', '{}', '{}', '', '', '', false, false, false, false, true
    INTO d.scope_columns, d.formerly, d.former_counters, d.sealed, d.key_columns, d.counter,
         d.counted_as, d.series, d.in_date_order, d.is_default_series, d.ignore_unreadable,
         d.is_sealed_by_function, d.is_well_formed;
    WHILE tgargs <> '' LOOP
        -- Each argument ends in a zero byte.
        argument := convert_from(substr(tgargs, 1, position('\x00' IN tgargs) - 1),
                                 getdatabaseencoding());
        tgargs := substr(tgargs, octet_length(argument) + 2);
        key := lower(btrim(left(argument, greatest(strpos(argument, '=') - 1, 0))));
        value := btrim(substr(argument, strpos(argument, '=') + 1));
        CASE WHEN d.number_column IS NULL THEN d.number_column := argument; CONTINUE;
             WHEN d.template IS NULL THEN d.template := argument; CONTINUE;
             -- These three are templates, so their spaces count.
             WHEN argument ^@ 'counted_as=' THEN d.counted_as := substr(argument, 12);
             WHEN argument ^@ 'formerly=' THEN
                 d.formerly := array_append(d.formerly, substr(argument, 10));
                 d.former_counters := array_append(d.former_counters, NULL);
             WHEN argument ^@ 'formerly_counter=' AND d.formerly <> '{}' THEN
                 d.former_counters[cardinality(d.formerly)] := substr(argument, 18);
             WHEN key = 'sealed' THEN d.sealed := d.sealed || value;
             WHEN key = 'lines' THEN d.sealed := array_append(d.sealed, NULL);
             WHEN key = 'key' THEN d.key_columns := d.key_columns || value;
             WHEN key = ANY (keys) THEN d.is_well_formed := false;
             WHEN key = 'series' THEN d.series := value;
             WHEN key = 'date' THEN d.date_column := value;
             WHEN key = 'scope' THEN d.scope_columns[1] := value;
             WHEN key = 'zone' THEN d.time_zone := value;
             WHEN key = 'counter' THEN d.counter := value;
             WHEN key = 'template' THEN d.template_column := value;
             WHEN key ~ '^scope[2-8]$' THEN d.scope_columns[right(key, 1)::integer] := value;
             WHEN key = 'order' AND value ~* '^(date|written)$' THEN d.in_date_order := value ~* '^d';
             WHEN key = 'shared' THEN d.is_default_series := lower(value) = 'no';
             WHEN key = 'unreadable' THEN d.ignore_unreadable := lower(value) = 'ignore';
             WHEN key = 'seal' THEN d.seal_column := value;
             WHEN key = 'seal_by' THEN d.is_sealed_by_function := true;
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
    OUT in_date_order boolean, OUT counted_as text, OUT formerly text[], OUT former_counters text[],
    OUT is_default_series boolean, OUT ignore_unreadable boolean, OUT sealed text[],
    OUT seal_column text, OUT is_sealed_by_function boolean, OUT key_columns text[]
) LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT number_column, template, template_column, scope_columns, date_column, time_zone, counter,
           series, in_date_order, counted_as, formerly, former_counters, is_default_series,
           ignore_unreadable, sealed, seal_column, is_sealed_by_function, key_columns
    FROM serialgrain_portable.read_arguments(tgargs)
$$;

-- These are quicker than reading all the arguments. The last passes over the first argument.
CREATE FUNCTION serialgrain_portable.names_series(tgargs bytea) RETURNS boolean LANGUAGE sql IMMUTABLE
    RETURN position(E'\\000series='::bytea IN tgargs) > 0;
CREATE FUNCTION serialgrain_portable.begins_with(tgargs bytea, argument text) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN position(convert_to(argument, getdatabaseencoding()) || E'\\000'::bytea IN tgargs) = 1;
CREATE FUNCTION serialgrain_portable.has_argument(tgargs bytea, argument text) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN position(E'\\000'::bytea || convert_to(argument, getdatabaseencoding()) || E'\\000'::bytea
                    IN tgargs) > 0;

CREATE FUNCTION serialgrain_portable.refuse(relation regclass, code text, fault text)
    RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE USING ERRCODE = code,
        MESSAGE = format('table %s cannot be numbered: %s', relation, fault);
END $$;

-- Plain SQL is not told when a column is renamed, so the triggers keep its old name. For a column of
-- lines, `documents` is the table that they belong to.
CREATE FUNCTION serialgrain_portable.column_of(
    relation regclass, spelling text, documents regclass DEFAULT NULL
) RETURNS name LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    column_name name := serialgrain_internal.column_named(relation, spelling);
    d serialgrain_internal.definition;
    sealed text;
BEGIN
    IF column_name IS NOT NULL THEN
        RETURN column_name;
    END IF;
    SELECT found.* INTO d
    FROM serialgrain_internal.numbering_triggers(coalesce(documents, relation)) AS t,
        serialgrain_internal.definition_in(t.id) AS found
    ORDER BY documents IS NULL AND array_position(found.scope_columns || ARRAY[
        found.number_column, found.date_column, found.template_column, found.seal_column],
        spelling::name) IS NOT NULL DESC, found.sealed IS NULL;
    SELECT string_agg(CASE on_table WHEN d.relation THEN list ELSE format('%s(%s)', on_table, list) END,
                      ', ' ORDER BY place) INTO sealed
    FROM serialgrain_internal.stored_items(d.id), serialgrain_internal.column_list(CASE
        WHEN (on_table = d.relation) = (documents IS NULL)
        THEN array_replace(columns, spelling::name, 'new_name') ELSE columns END) AS list;
    RAISE undefined_column USING
        MESSAGE = format('column "%s" of %s, which numbers or seals need, was renamed or dropped',
                         spelling, relation),
        HINT = format('SELECT serialgrain.alter_%s(%L, %L%s);',
            CASE WHEN d.is_gapless IS FALSE THEN 'serial' ELSE 'gapless' END,
            coalesce(d.relation, relation),
            CASE WHEN documents IS NULL AND spelling = d.number_column THEN 'new_name'
                 ELSE d.number_column END,
            concat(CASE
                WHEN documents IS NOT NULL THEN NULL
                WHEN spelling = ANY (d.scope_columns) THEN format(
                    ', scope => %L', serialgrain_internal.column_list(
                        array_replace(d.scope_columns, spelling::name, 'new_name')))
                WHEN spelling = d.date_column THEN ', date_column => ''new_name'''
                WHEN spelling = d.template_column THEN ', template_column => ''new_name'''
                WHEN spelling = d.seal_column THEN ', seal_column => ''new_name''' END,
                ', sealed => ' || quote_literal(nullif(sealed, d.sealed))));
END $$;

-- Checks that a column suits its purpose. `sql` reads it from a row called "new", and `test` compares
-- it. No cast of a user's type is involved, as that could be somebody's function.
CREATE FUNCTION serialgrain_portable.read_column(
    relation regclass, spelling text, purpose text,
    OUT name name, OUT type regtype, OUT is_domain boolean, OUT sql text, OUT test text
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    category "char";
    is_virtual boolean;
    is_citext boolean;
BEGIN
    name := serialgrain_portable.column_of(relation, spelling);
    SELECT atttypid, typcategory, typtype = 'd', attgenerated = 'v'
    INTO type, category, is_domain, is_virtual
    FROM pg_attribute JOIN pg_type AS t ON t.oid = atttypid
    WHERE attrelid = relation AND attname = name;
    IF is_domain THEN
        type := serialgrain_internal.base_type(relation, name);
    END IF;
    is_citext := category = 'S' AND type::text ~ '(^|[.])citext$';
    IF is_virtual THEN
        PERFORM serialgrain_portable.refuse(relation, '0A000', format('"%s" is virtual', name));
    ELSIF NOT (CASE WHEN purpose = 'date' THEN type = ANY ('{date, timestamp, timestamptz}'::regtype[])
        WHEN category = 'S' THEN purpose = 'scope' OR type <> 'name'::regtype
        WHEN type = ANY ('{int2, int4, int8}'::regtype[]) THEN purpose IN ('number', 'scope')
        ELSE purpose = 'scope' AND (category = 'E' OR type = ANY ('{numeric, uuid}'::regtype[])) END)
    THEN
        PERFORM serialgrain_portable.refuse(relation, '42804', format(
            'column "%s" is of type %s, and cannot hold a %s', name, type, purpose));
    END IF;
    sql := format(CASE WHEN purpose = 'date' THEN 'new.%I' ELSE
        'CASE WHEN new.%1$I IS NOT NULL THEN ' || CASE
            WHEN type = 'bpchar'::regtype THEN 'pg_catalog.rtrim(pg_catalog.concat(new.%1$I))'
            WHEN type = 'numeric'::regtype THEN 'pg_catalog.trim_scale(new.%1$I)::text'
            WHEN purpose = 'scope' AND is_citext
                THEN 'pg_catalog.lower(pg_catalog.concat(new.%1$I) COLLATE "default")'
            ELSE 'pg_catalog.concat(new.%1$I)' END || ' END COLLATE "C"' END, name);

    -- A domain over an enum has no operator.
    test := CASE WHEN category = 'E' AND is_domain THEN sql || ' = '
        ELSE format('new.%I OPERATOR(%s.=) ', name, CASE WHEN is_citext
            THEN (SELECT typnamespace::regnamespace::text FROM pg_type WHERE oid = type)
            ELSE 'pg_catalog' END) END;
END $$;

-- Adds what the trigger's row in the catalog says, apart from its arguments.
CREATE FUNCTION serialgrain_portable.with_trigger(
    d serialgrain_portable.declaration, t pg_trigger
) RETURNS serialgrain_portable.declaration
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    d.relation := t.tgrelid;
    d.job := CASE t.tgfoid WHEN serialgrain_internal.gapless_function() THEN 'stamp'
                           WHEN 'serialgrain.fill_number()'::regprocedure THEN 'fill' ELSE 'guard' END;
    d.condition := CASE WHEN t.tgqual IS NOT NULL
        THEN serialgrain_internal.trigger_condition(t.oid) END;
    d.reads_old := strpos(t.tgqual::text COLLATE "C", '{VAR :varno 1 ') > 0 IS TRUE;
    d.calls_code := t.tgqual::text COLLATE "C" ~ 'FUNCEXPR|COERCE|funcid \d{5}' IS TRUE;
    d.bears_name := t.tgparentid = 0
        AND serialgrain_portable.bears_name(d.relation, d.series);
    IF NOT d.is_well_formed OR d.in_date_order AND d.date_column IS NULL THEN
        PERFORM serialgrain_portable.refuse(d.relation, '22023', CASE WHEN d.is_well_formed
            THEN 'date order needs a date column' ELSE 'its trigger has wrong arguments' END);
    ELSIF t.tgtype & 4 = 0 AND pg_partition_root(d.relation) IS NOT NULL THEN
        -- A row that moves to another partition arrives there as an INSERT, which is that bit.
        PERFORM serialgrain_portable.refuse(d.relation, '39P01', 'its trigger must fire on INSERT');
    ELSIF d.series <> '' AND relpersistence <> 'p' FROM pg_class WHERE oid = d.relation THEN
        PERFORM serialgrain_portable.refuse(d.relation, '42809', 'it could lose its rows');
    END IF;
    WHILE t.tgparentid <> 0 LOOP
        SELECT * INTO STRICT t FROM pg_trigger WHERE oid = t.tgparentid;
    END LOOP;
    d.root := t.tgrelid;
    d.root_trigger := t.oid;
    RETURN d;
END $$;

CREATE FUNCTION serialgrain_portable.declaration_of(
    trigger_id oid, OUT d serialgrain_portable.declaration
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    t pg_trigger;
    c record;
    scopes text[];
    template text;
    is_dated boolean;
    day text := 'serialgrain_portable.date_in(now(), %2$s)';
BEGIN
    SELECT * INTO STRICT t FROM pg_trigger WHERE oid = trigger_id;
    d := serialgrain_portable.with_trigger(serialgrain_portable.read_arguments(t.tgargs), t);
    c := serialgrain_portable.read_column(d.relation, d.number_column, 'number');
    SELECT c.name, c.is_domain, c.sql, c.test
    INTO d.number_column, d.has_domain, d.number_sql, d.number_test;
    d.integer_limit := CASE c.type WHEN 'int2'::regtype THEN 32767
        WHEN 'int4'::regtype THEN 2147483647 WHEN 'int8'::regtype THEN 9223372036854775807 END;

    template := quote_literal(d.template);
    IF d.template_column IS NOT NULL THEN
        c := serialgrain_portable.read_column(d.relation, d.template_column, 'template');
        d.template_column := c.name;
        template := c.sql;
    END IF;
    FOR place IN 1..cardinality(d.scope_columns) LOOP
        c := serialgrain_portable.read_column(d.relation, d.scope_columns[place], 'scope');
        d.scope_columns[place] := c.name;
        d.scope_tests[place] := c.test;
        scopes[place] := c.sql;
    END LOOP;
    d.pattern := coalesce(nullif(d.counted_as, ''), d.counter);
    d.parsed_template := serialgrain_portable.parse(d.template);
    d.parsed_pattern := serialgrain_portable.parse(nullif(d.pattern, ''), 'counter');
    is_dated := ((d.parsed_template).has_date OR (d.parsed_pattern).has_date) IS TRUE;
    IF d.date_column IS NOT NULL THEN
        c := serialgrain_portable.read_column(d.relation, d.date_column, 'date');
        d.date_column := c.name;
        -- AT TIME ZONE is much faster, and reads a name such as Europe/Berlin in the same way.
        day := CASE WHEN c.type <> 'timestamptz'::regtype THEN '%s::date'
                    WHEN d.time_zone !~ '^UTC$|/' IS NOT FALSE THEN 'serialgrain_portable.date_in(%s, %s)'
                    ELSE 'CASE WHEN %1$s BETWEEN ''0001-01-01Z'' AND ''9999-12-31Z''
                               THEN (%1$s AT TIME ZONE %2$s)::date
                               ELSE serialgrain_portable.date_in(%1$s, %2$s) END' END;
    ELSIF NOT is_dated AND d.template_column IS NULL AND d.formerly = '{}' THEN
        day := 'CURRENT_DATE';  -- any will do
    END IF;
    IF NOT is_dated AND d.template_column IS NULL THEN
        d.form := serialgrain_portable.fill(d.parsed_template, NULL);
    END IF;
    d.document_sql := format('(%s, ARRAY[%s]::text[], %s)::serialgrain_portable.document', template,
        array_to_string(scopes, ', '), format(day, c.sql, coalesce(quote_literal(d.time_zone), '$1')));
    d.columns := array_remove(
        d.scope_columns || ARRAY[d.number_column, d.date_column, d.template_column], NULL);
    d.is_traceable := (d.date_column IS NOT NULL OR NOT is_dated)
        AND (d.template_column IS NULL OR d.series <> '' OR d.counter <> '');
    IF d.series <> '' AND d.relation = d.root AND d.columns = ARRAY[d.number_column::name]
        AND NOT is_dated AND d.seal_column IS NULL AND d.condition IS NOT NULL AND d.pattern = ''
        AND (d.parsed_template).scopes_needed = 0
        AND serialgrain_internal.condition_of(trigger_id, d.number_column::name) IS NULL
    THEN
        d.only_draw := serialgrain_portable.draw_for(d, (d.template, '{}', CURRENT_DATE));
    END IF;
    IF d.sealed <> '{}' OR d.seal_column IS NOT NULL THEN
        d := serialgrain_portable.with_seal(d);
    END IF;

    -- SQL that was made for another type would seal other bytes, or run that type's casts and checks.
    IF NOT current_setting('transaction_isolation') ^@ 'read' AND EXISTS (
        SELECT FROM pg_attribute WHERE attrelid = d.relation AND attname = ANY (d.columns)
            AND serialgrain_internal.is_outdated(xmax))
    THEN
        RAISE serialization_failure USING MESSAGE = format(
            'a column of %s was changed after this transaction''s snapshot', d.relation);
    END IF;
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
    ELSIF d.pattern <> '' AND serialgrain_portable.restarts_unseen(template, d.pattern) THEN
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
    IF d.template_column IS NULL AND d.series <> '' AND d.pattern = ''
        AND serialgrain_portable.is_printable(document.day)
        AND (d.parsed_template).scopes_needed <= cardinality(document.scopes)
    THEN
        form := coalesce(d.form, serialgrain_portable.fill(d.parsed_template, document.day));
    ELSE
        form := serialgrain_portable.form_of(
            document.template COLLATE "C", cardinality(document.scopes), document.day, d.pattern,
            CASE WHEN d.template_column IS NULL THEN d.parsed_template END, d.parsed_pattern);
        IF d.template_column IS NOT NULL OR d.series = '' THEN
            PERFORM serialgrain_portable.check_template(d, document.template COLLATE "C", form);
        END IF;
    END IF;
    RETURN (serialgrain_portable.name_counter(d.series, form.stem, document.scopes), form,
            document.scopes, greatest(form.lowest, 1), least(form.highest, d.integer_limit),
            CASE WHEN d.date_column IS NOT NULL THEN document.day END, d.in_date_order);
END $$;

-- add_gapless() calls this for its table and each partition, so it is also where those get their guards.
CREATE OR REPLACE FUNCTION serialgrain_internal.check_trigger(trigger oid) RETURNS void
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    d serialgrain_portable.declaration := serialgrain_portable.declaration_of(trigger);
    form serialgrain_portable.form := serialgrain_portable.form_of(
        d.template, CASE WHEN d.template_column IS NULL THEN cardinality(d.scope_columns) ELSE 8 END,
        serialgrain.today(), d.pattern);
BEGIN
    PERFORM serialgrain_portable.refuse(d.relation, '42611', format(
        'column "%s" must be nullable, and have no default', attname))
    FROM pg_attribute JOIN pg_type AS t ON t.oid = atttypid
    LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
    WHERE attrelid = d.relation AND attname IN (d.number_column, d.seal_column) AND (
        attnotnull AND d.job = 'stamp' OR attgenerated <> '' OR attidentity <> ''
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
    FOR place IN 1..cardinality(d.formerly) LOOP
        PERFORM serialgrain_portable.form_of(
            d.formerly[place], cardinality(d.scope_columns), serialgrain.today(),
            coalesce(d.former_counters[place], ''));
        PERFORM serialgrain_portable.refuse(d.relation, '22023', 'an integer never had that template')
        WHERE d.integer_limit IS NOT NULL AND d.formerly[place] !~ '^\{#[^{}]*\}$';
    END LOOP;
    PERFORM serialgrain_portable.refuse_foreign_domain(d) WHERE d.job = 'fill' AND d.has_domain;
    PERFORM serialgrain_portable.guard_condition(trigger) WHERE d.relation = d.root AND d.job = 'stamp';
    PERFORM serialgrain_portable.guard_partition(d.relation);
    PERFORM serialgrain_portable.guard_partition(relid)
    FROM unnest(serialgrain_portable.links_of(d)), pg_partition_tree(lines) WHERE d.relation = d.root;
END $$;

-- Our SQL and a printed condition take pg_catalog for granted. The functions that a condition calls
-- may need the rest of the path.
CREATE FUNCTION serialgrain_portable.path_for_condition(path text) RETURNS text LANGUAGE sql STABLE
    RETURN concat_ws(', ', 'pg_catalog', nullif(btrim(path), ''), 'pg_temp');
