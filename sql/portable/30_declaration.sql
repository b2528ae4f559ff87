
-- Reading and checking the arguments of a gapless trigger, as src/pg/gapless/declaration.cpp does.

CREATE TYPE serialgrain_portable.declaration AS (
    number_column name,
    template text,
    template_column name,
    scope_columns name[],
    date_column name,
    time_zone text,
    counter text,
    series text,
    in_date_order boolean,
    stamps_as_owner boolean,
    integer_limit bigint  -- null for a text column
);

CREATE FUNCTION serialgrain_portable.refuse_if(is_wrong boolean, code text, fault text)
    RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF is_wrong THEN
        RAISE USING ERRCODE = code, MESSAGE = 'gapless trigger is misdeclared: ' || fault;
    END IF;
END $$;

CREATE FUNCTION serialgrain_portable.find_column(relation regclass, spelling text) RETURNS name
    LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    column_name name := serialgrain.required_column(relation, spelling);
BEGIN
    PERFORM serialgrain_portable.refuse_if(
        attgenerated = 'v', '0A000', format('column "%s" is virtual', column_name))
    FROM pg_attribute WHERE attrelid = relation AND attname = column_name;
    RETURN column_name;
END $$;

-- The server fires a table's latest triggers, and we read the catalog under the snapshot.
CREATE FUNCTION serialgrain_portable.require_seen(relation regclass, trigger_name name)
    RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relation AND tgname = trigger_name) THEN
        RAISE serialization_failure USING
            MESSAGE = format('trigger "%s" on %s is newer than this transaction''s snapshot',
                             trigger_name, relation);
    END IF;
END $$;

CREATE FUNCTION serialgrain_portable.read_options(relation regclass, arguments text[])
    RETURNS serialgrain_portable.declaration
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    option text COLLATE "C";
    key text;
    options jsonb := '{}';
    scopes text[];
    d serialgrain_portable.declaration;
BEGIN
    PERFORM serialgrain_portable.refuse_if(
        arguments[2] IS NULL, '22023', 'it needs a column and a template');
    FOREACH option IN ARRAY arguments[3:] LOOP
        key := lower(btrim(substring(option FROM '^([^=]*)=')));
        PERFORM serialgrain_portable.refuse_if(
            key ~ '^(scope[2-8]?|date|counter|template|series|zone|stamp|order)$' IS NOT TRUE
                OR options ? key,
            '22023', format('option "%s" is unknown or repeated', option));
        options := options || jsonb_build_object(key, btrim(substring(option FROM '=(.*)')));
    END LOOP;
    scopes := ARRAY(SELECT options ->> ('scope' || coalesce(nullif(n, 1)::text, ''))
                    FROM jsonb_object_keys(options) AS k, generate_series(1, 8) AS n
                    WHERE k ^@ 'scope' GROUP BY n HAVING n <= count(*) ORDER BY n);
    PERFORM serialgrain_portable.refuse_if(
        lower(options ->> 'stamp' COLLATE "C") NOT IN ('owner', 'writer')
            OR lower(options ->> 'order' COLLATE "C") NOT IN ('written', 'date')
            OR array_position(scopes, NULL) IS NOT NULL,
        '22023', 'a scope is left out, or the value of "stamp" or "order" is unknown');

    d.number_column := serialgrain_portable.find_column(relation, arguments[1]);
    d.date_column := serialgrain_portable.find_column(relation, options ->> 'date');
    d.template_column := serialgrain_portable.find_column(relation, options ->> 'template');
    d.scope_columns := ARRAY(
        SELECT serialgrain_portable.find_column(relation, scope) FROM unnest(scopes) AS scope);
    d.template := arguments[2];
    d.time_zone := options ->> 'zone';
    d.counter := coalesce(options ->> 'counter', '');
    d.series := coalesce(options ->> 'series', '');
    d.in_date_order := lower(options ->> 'order' COLLATE "C") IS NOT DISTINCT FROM 'date';
    d.stamps_as_owner := lower(options ->> 'stamp' COLLATE "C") IS DISTINCT FROM 'writer';
    d.integer_limit := CASE serialgrain.base_type(relation, d.number_column)::text
        WHEN 'smallint' THEN 32767 WHEN 'integer' THEN 2147483647
        WHEN 'bigint' THEN 9223372036854775807 END;
    RETURN d;
END $$;

CREATE FUNCTION serialgrain_portable.check_columns(
    relation regclass, d serialgrain_portable.declaration
) RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    c record;
BEGIN
    FOR c IN
        SELECT purpose, a.attname, a.attnotnull OR a.attgenerated <> '' AS is_never_null,
               coalesce(pg_get_expr(v.adbin, relation), own.typdefault) AS default_value,
               t.oid::regtype::text AS type, t.typcategory, t.typtype, l.collisdeterministic
        FROM unnest(ARRAY[d.number_column, d.date_column, d.template_column] || d.scope_columns,
                    '{number, date, template}'::text[]) WITH ORDINALITY AS u (name, purpose, place)
        JOIN pg_attribute AS a ON a.attrelid = relation AND a.attname = u.name
        JOIN pg_type AS own ON own.oid = a.atttypid
        JOIN pg_type AS t ON t.oid = (SELECT serialgrain.base_type(relation, u.name))
        LEFT JOIN pg_attrdef AS v ON v.adrelid = relation AND v.adnum = a.attnum
        LEFT JOIN pg_collation AS l ON l.oid = a.attcollation
        ORDER BY place
    LOOP
        IF c.purpose = 'number' AND (c.is_never_null
            OR c.default_value !~ '^\(*NULL(\)*::[^():|]+(\([0-9]+\))?)*$')
        THEN
            PERFORM serialgrain_portable.refuse_if(true, '42611',
                format('column "%s" must be nullable, and have no default', c.attname));
        ELSIF NOT (CASE c.purpose
            WHEN 'date' THEN c.type ~ '^(date|timestamp with(out)? time zone)$'
            WHEN 'number' THEN c.typcategory = 'S' AND c.type <> 'name'
                OR d.integer_limit IS NOT NULL
            WHEN 'template' THEN c.typcategory = 'S' AND c.type <> 'name'
            ELSE c.typcategory = 'S' OR c.typtype = 'e'
                OR c.type IN ('smallint', 'integer', 'bigint', 'numeric', 'uuid') END)
        THEN
            PERFORM serialgrain_portable.refuse_if(true, '42804',
                format('column "%s" is of type %s, and cannot hold a %s',
                       c.attname, c.type, coalesce(c.purpose, 'scope')));
        ELSIF c.attname = d.number_column AND c.purpose IS DISTINCT FROM 'number' THEN
            PERFORM serialgrain_portable.refuse_if(
                true, '22023', 'the number cannot be its own scope or template');
        ELSIF c.purpose IS NULL AND NOT c.collisdeterministic THEN
            PERFORM serialgrain_portable.refuse_if(true, '0A000',
                format('scope column "%s" has a nondeterministic collation', c.attname));
        END IF;
    END LOOP;
END $$;

-- Whether a template, the trigger's or a row's, suits the columns.
CREATE FUNCTION serialgrain_portable.check_template(
    d serialgrain_portable.declaration, template text
) RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    facts record := serialgrain.template_facts(template, d.counter);
BEGIN
    PERFORM serialgrain_portable.refuse_if(
        d.integer_limit IS NOT NULL
            AND (template !~ '^\{#[^{}]*\}$' OR d.series = '' AND template ^@ '{##'),
        '42804', 'an integer column takes only the template {#}'),
    serialgrain_portable.refuse_if(
        facts.scopes_needed > cardinality(d.scope_columns),
        '22023', 'the template prints a scope column that there is not'),
    serialgrain_portable.refuse_if(
        d.series <> '' AND facts.has_date AND d.date_column IS NULL,
        '22023', 'a template or counter with a date in it needs a date column'),
    serialgrain_portable.refuse_if(
        d.series <> '' AND NOT facts.counter_is_safe,
        '22023', 'two dates would print alike, and name different counters');
END $$;

CREATE FUNCTION serialgrain_portable.declaration_of(trigger_id oid)
    RETURNS serialgrain_portable.declaration
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    t record;
    d serialgrain_portable.declaration;
BEGIN
    PERFORM serialgrain_portable.require(trigger_id::text);
    SELECT tgrelid, tgtype, tgargs, relkind, relispartition, relpersistence INTO t
    FROM pg_trigger JOIN pg_class AS c ON c.oid = tgrelid
    WHERE pg_trigger.oid = trigger_id AND tgfoid = serialgrain.gapless_function();
    IF NOT FOUND THEN
        RAISE undefined_object USING MESSAGE = format('%s is not a gapless trigger', trigger_id);
    END IF;

    -- The bits of tgtype are ROW 1, BEFORE 2, INSERT 4, DELETE 8 and INSTEAD 64.
    PERFORM serialgrain_portable.refuse_if(
        t.tgtype & 75 <> 1 OR t.relispartition AND t.tgtype & 4 = 0,
        '39P01', 'it must fire AFTER INSERT OR UPDATE, FOR EACH ROW'),
    serialgrain_portable.refuse_if(
        t.relkind NOT IN ('r', 'p'), '42809', 'it must be on an ordinary or partitioned table');

    d := serialgrain_portable.read_options(t.tgrelid, serialgrain.trigger_arguments(t.tgargs));
    PERFORM serialgrain_portable.select_series(
        d.template, array_fill(''::text, '{8}'), serialgrain.today(), d.counter),
    serialgrain_portable.refuse_if(d.series <> '' AND t.relpersistence <> 'p',
        '42809', 'the table is temporary or unlogged, and could lose its rows'),
    serialgrain_portable.date_in(now(), coalesce(d.time_zone, 'UTC')),
    serialgrain_portable.refuse_if(d.in_date_order AND d.date_column IS NULL,
        '22023', 'numbering in date order needs a date column'),
    serialgrain_portable.check_columns(t.tgrelid, d);
    IF d.template_column IS NULL THEN
        PERFORM serialgrain_portable.check_template(d, d.template);
    END IF;
    RETURN d;
END $$;

-- What names a row's counter.
CREATE TYPE serialgrain_portable.document AS (template text, scopes text[], day date);

-- An expression for the document of a row called "new". $2 is the zone, if the trigger names none.
CREATE FUNCTION serialgrain_portable.document_sql(
    relation regclass, d serialgrain_portable.declaration
) RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN format('(%s, ARRAY[%s]::text[], %s)::serialgrain_portable.document',
        coalesce(serialgrain.column_sql(relation, d.template_column, 'text'),
                 format('%L::text', d.template)),
        (SELECT string_agg(serialgrain.column_sql(relation, scope, 'scope') || ' COLLATE "C"', ', ')
         FROM unnest(d.scope_columns) AS scope),
        format(CASE
            WHEN d.date_column IS NULL THEN 'serialgrain_portable.date_in(now(), %2$s)'
            WHEN serialgrain.base_type(relation, d.date_column) <> 'timestamptz'::regtype
                THEN 'new.%1$I::date'
            ELSE 'serialgrain_portable.date_in(new.%1$I, %2$s)' END,
            d.date_column, coalesce(quote_literal(d.time_zone), '$2')));
END $$;

-- A column of a trigger's NEW or OLD. No cast is involved, as that could be somebody's function.
CREATE FUNCTION serialgrain_portable.text_of(r record, column_name name) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    value text;
BEGIN
    EXECUTE format('SELECT concat(($1).%1$I) WHERE ($1).%1$I IS NOT NULL', column_name)
        INTO value USING r;
    RETURN value;
END $$;
