-- From the arguments of add_gapless() and its like to a definition, and from that to a trigger's
-- arguments. Most checks of them are check_trigger()'s.

CREATE OR REPLACE FUNCTION serialgrain_internal.default_series(relation regclass, number_column name)
    RETURNS text LANGUAGE sql STABLE
    SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off AS $$
    SELECT format('%I.%I.%I', n.nspname, c.relname, number_column)
    FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE c.oid = relation
$$;

-- The setting, unless it is a leftover: ALTER DATABASE does not reach the session that runs it, and
-- a migration would record a zone that no later session has.
CREATE OR REPLACE FUNCTION serialgrain_internal.agreed_time_zone() RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source constant text := (SELECT source FROM pg_settings WHERE name = 'serialgrain.time_zone');
    of_new_sessions constant text := (
        SELECT substr(setting, strpos(setting, '=') + 1)
        FROM pg_db_role_setting, unnest(setconfig) AS setting
        WHERE setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
            AND setrole IN (0, (SELECT oid FROM pg_roles WHERE rolname = session_user))
            AND starts_with(lower(setting), 'serialgrain.time_zone=')
        ORDER BY setrole = 0, setdatabase = 0 LIMIT 1);
BEGIN
    IF coalesce(source, '') NOT IN ('session', 'client') AND coalesce(
        lower(of_new_sessions) <> lower(serialgrain.time_zone()),
        source IN ('global', 'database', 'user', 'database user'))
    THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('this session dates documents in time zone %s, and a new one would not',
                             serialgrain.time_zone()),
            DETAIL = 'Name the zone in the argument time_zone, or set it in this session.',
            HINT = coalesce('SET serialgrain.time_zone = ' || quote_literal(of_new_sessions) || ';',
                            'Connect anew.');
    END IF;
    RETURN serialgrain.time_zone();
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.checked_formerly(formerly jsonb) RETURNS text[]
    LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF jsonb_array_length(formerly) > 32
        OR EXISTS (SELECT FROM jsonb_array_elements(formerly) WHERE jsonb_typeof(value) <> 'string')
    THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'formerly must be a flat list of at most 32 templates, none of them null',
            HINT = 'Write it as ARRAY[''OLD-{####}''], since a template has braces of its own.';
    END IF;
    RETURN ARRAY(SELECT jsonb_array_elements_text(formerly));
END $$;

-- What the counters are named after. Null if each row's own template says.
CREATE OR REPLACE FUNCTION serialgrain_internal.counter_pattern(d serialgrain_internal.definition)
    RETURNS text LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(nullif(d.counted_as, ''), nullif(d.counter, ''),
                    CASE WHEN d.template_column IS NULL THEN d.template END)
$$;

-- Whether two patterns divide the days among their counters in the same way. Four years have every
-- kind of year's end, and a leap day.
CREATE OR REPLACE FUNCTION serialgrain_internal.restarts_alike(one text, other text) RETURNS boolean
    LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT one = other OR (
        SELECT count(DISTINCT a) = count(DISTINCT (a, b)) AND count(DISTINCT b) = count(DISTINCT a)
        FROM generate_series(0, 4 * 366) AS day,
            serialgrain_internal.stem_of(one, date '2024-01-01' + day) AS a,
            serialgrain_internal.stem_of(other, date '2024-01-01' + day) AS b)
$$;

-- Gives `d` the earlier templates, and the counters to go on with. Counters keep their names through
-- a change of template, so that nothing has to be moved and a dump of any age still fits.
-- If the series was dropped, `old` has no trigger and all its templates are among the former ones.
CREATE OR REPLACE FUNCTION serialgrain_internal.with_history(
    d serialgrain_internal.definition, old serialgrain_internal.definition, given_formerly text[]
) RETURNS serialgrain_internal.definition
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    old_pattern constant text := serialgrain_internal.counter_pattern(old);
    templates text[] := old.formerly;
    patterns text[] := array_replace(old.former_counters, NULL, old_pattern);
    own_pattern text;
    pattern text;
    is_recounted boolean;
BEGIN
    IF old.id IS NOT NULL AND old.template_column IS NULL THEN
        templates := old.template || templates;
        patterns := old_pattern || patterns;
        given_formerly := CASE WHEN given_formerly IS NOT NULL THEN old.template || given_formerly END;
    END IF;

    d.counted_as := '';
    own_pattern := serialgrain_internal.counter_pattern(d);
    pattern := coalesce((
        SELECT earlier FROM unnest(old_pattern || patterns) WITH ORDINALITY AS p (earlier, age)
        WHERE serialgrain_internal.restarts_alike(earlier, own_pattern) ORDER BY age LIMIT 1),
        own_pattern);
    d.counted_as := coalesce(nullif(pattern, own_pattern), '');

    -- A number's text is all that tells which pattern it was counted under.
    is_recounted := CASE WHEN d.template_column IS NULL
        THEN patterns[array_position(templates, d.template)] <> pattern
        ELSE old.template_column IS NOT NULL AND pattern IS DISTINCT FROM old_pattern END;
    IF is_recounted IS TRUE AND old.id IS NOT NULL AND serialgrain_internal.holds_numbers(old.id)
    THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot change when the numbers of %s restart, and print them as before',
                             d.relation),
            HINT = 'Give the table a new template as well.';
    END IF;

    SELECT coalesce(array_agg(template ORDER BY age), '{}'),
           coalesce(array_agg(nullif(patterns[array_position(templates, template)], pattern)
                              ORDER BY age), '{}')
    INTO d.formerly, d.former_counters
    FROM (SELECT template, min(age) AS age
          FROM unnest(coalesce(given_formerly, templates)) WITH ORDINALITY AS t (template, age)
          WHERE template <> d.template OR d.template_column IS NOT NULL GROUP BY 1) AS former;
    PERFORM serialgrain_internal.checked_formerly(to_jsonb(d.formerly));
    RETURN d;
END $$;

-- `given` has the arguments of a call, with no null among them. What it lacks stays as in `old`.
CREATE OR REPLACE FUNCTION serialgrain_internal.with_arguments(
    old serialgrain_internal.definition, given jsonb, path text
) RETURNS serialgrain_internal.definition
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    d serialgrain_internal.definition :=
        jsonb_populate_record(old, given - 'formerly' - 'seal_function');
    columns name[];
BEGIN
    d.template := CASE WHEN d.template = '' AND old.id IS NOT NULL THEN '{#}' ELSE d.template END;
    d.scope_columns := serialgrain_internal.scope_columns(
        d.relation, coalesce(given->>'scope', serialgrain_internal.column_list(d.scope_columns), ''));
    d.date_column := serialgrain_internal.required_column(d.relation, nullif(d.date_column, ''));
    d.template_column :=
        serialgrain_internal.required_column(d.relation, nullif(d.template_column, ''));
    d.condition := nullif(d.condition, '');
    d.sealed := nullif(d.sealed, '');
    d.seal_column := serialgrain_internal.required_column(d.relation, nullif(d.seal_column, ''));
    IF given ? 'seal_function' THEN
        d.seal_function := serialgrain_internal.seal_function_named(
            d.relation, nullif(given->>'seal_function', ''), path);
    END IF;
    columns := array_remove(d.scope_columns || d.number_column || d.date_column, NULL);

    IF cardinality(columns) > (SELECT count(DISTINCT c) FROM unnest(columns) AS c)
        OR d.template_column = d.number_column
    THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a column is named twice';
    ELSIF d.counter <> btrim(d.counter) OR d.series <> btrim(d.series) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'counter and series must not begin or end with a space';
    ELSIF given->>'continue_from' NOT IN ('rows', 'counters') THEN
        RAISE invalid_parameter_value USING MESSAGE = 'continue_from must be rows or counters';
    ELSIF given->>'condition' <> '' THEN
        PERFORM serialgrain_internal.require_one_expression(d.condition);
    END IF;

    IF old.seal_column IS NOT NULL AND old.id IS NOT NULL THEN
        PERFORM serialgrain_internal.refuse_changed_seal(old, d);
    END IF;
    PERFORM serialgrain_internal.require_sealable(d);

    IF serialgrain_internal.base_type(d.relation, d.date_column) = 'timestamptz'::regtype THEN
        d.time_zone := coalesce(nullif(d.time_zone, ''), serialgrain_internal.agreed_time_zone());
    ELSIF given->>'time_zone' <> '' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'time_zone is only for a date_column of type timestamptz';
    ELSE
        d.time_zone := NULL;
    END IF;

    IF d.series = '' THEN
        d.series := serialgrain_internal.default_series(d.relation, d.number_column);
        d.is_default_series := true;
    ELSIF given ? 'series' THEN
        d.is_default_series := false;
    END IF;
    RETURN serialgrain_internal.with_history(
        d, old, serialgrain_internal.checked_formerly(given->'formerly'));
END $$;

-- An option's value is trimmed, unless it is in quotes.
CREATE OR REPLACE FUNCTION serialgrain_internal.column_option(key text, column_name name) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT key || '=' || CASE WHEN column_name::text = btrim(column_name) THEN column_name::text
                              ELSE quote_ident(column_name) END
$$;

-- As SQL. src/pg/series/options.cpp reads them.
CREATE OR REPLACE FUNCTION serialgrain_internal.trigger_arguments(d serialgrain_internal.definition)
    RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT string_agg(quote_literal(argument), ', ') FROM unnest(
        ARRAY[d.number_column::text, d.template]
        || ARRAY(
            SELECT serialgrain_internal.column_option(key, c)
            FROM (SELECT concat('scope', nullif(place, 1)), c
                  FROM unnest(d.scope_columns) WITH ORDINALITY AS listed (c, place)
                  UNION ALL VALUES ('date', d.date_column), ('template', d.template_column))
                AS named (key, c))
        || ARRAY[
            'zone=' || d.time_zone, 'counter=' || nullif(d.counter, ''), 'series=' || d.series,
            CASE WHEN d.in_date_order THEN 'order=date' END,
            CASE WHEN d.is_default_series THEN 'shared=no' END,
            CASE WHEN d.ignore_unreadable THEN 'unreadable=ignore' END,
            'counted_as=' || nullif(d.counted_as, '')]
        || ARRAY(
            SELECT unnest(ARRAY['formerly=' || template, 'formerly_counter=' || counter])
            FROM unnest(d.formerly, d.former_counters) AS former (template, counter))
        || ARRAY(
            SELECT CASE WHEN lines IS NULL THEN serialgrain_internal.column_option('sealed', columns[1])
                        ELSE 'lines=' || place END
            FROM serialgrain_internal.sealed_items(d.relation, d.sealed))
        || ARRAY(
            SELECT DISTINCT serialgrain_internal.column_option('key', unnest(parent_columns))
            FROM serialgrain_internal.sealed_items(d.relation, d.sealed),
                serialgrain_internal.foreign_keys(lines, d) ORDER BY 1)
        || ARRAY[serialgrain_internal.column_option('seal', d.seal_column),
                 CASE WHEN d.seal_function IS NOT NULL THEN 'seal_by=function' END]
    ) AS argument
$$;

-- The library calls this when a trigger with no series has been created outside a restore.
CREATE OR REPLACE FUNCTION serialgrain_internal.refuse_hand_written(trigger_id oid) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    d constant serialgrain_internal.definition := serialgrain_internal.definition_in(trigger_id);
BEGIN
    RAISE feature_not_supported USING
        MESSAGE = 'a gapless trigger cannot be written by hand',
        HINT = format('SELECT serialgrain.add_gapless(%s);', concat_ws(', ',
            quote_literal(d.relation), quote_literal(d.number_column), quote_literal(d.template),
            'scope => ' || quote_literal(serialgrain_internal.column_list(d.scope_columns)),
            'date_column => ' || quote_literal(d.date_column),
            'condition => ' || quote_literal(d.condition),
            'counter => ' || quote_literal(nullif(d.counter, '')),
            'template_column => ' || quote_literal(d.template_column),
            CASE WHEN d.in_date_order THEN 'in_date_order => true' END));
END $$;
