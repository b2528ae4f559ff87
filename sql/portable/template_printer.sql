-- What a parsed template prints, and which counter it names.

-- Null for a year that is out of range.
CREATE FUNCTION serialgrain_portable.spell(part serialgrain_portable.part, day date)
    RETURNS text LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    year integer;
BEGIN
    IF part.kind = 'date' THEN
        RETURN to_char(day::timestamp, part.form);
    END IF;
    year := date_part('year', day)::integer + part.n
        - (to_char(day::timestamp, 'MMDD')::integer < part.first_day)::integer;
    RETURN CASE WHEN year NOT BETWEEN 1 AND part.last_year THEN NULL
                WHEN part.form = 'FMYYYY' THEN year::text
                ELSE right('000' || year::text, length(part.form)) END;
END $$;

-- A template on one day. `stem` begins a counter's name. `before` and `after` are the texts around
-- the number, as patterns for format() that take the scopes.
CREATE TYPE serialgrain_portable.form AS (
    stem text, before text, after text, width integer, lowest bigint, highest bigint,
    has_date boolean
);

CREATE FUNCTION serialgrain_portable.fill(template serialgrain_portable.template, day date)
    RETURNS serialgrain_portable.form
    LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form serialgrain_portable.form :=
        ('', '', '', template.width, template.lowest, template.highest, template.has_date);
    part serialgrain_portable.part;
    piece text;
BEGIN
    FOREACH part IN ARRAY template.parts LOOP
        piece := CASE WHEN part.kind IN ('year', 'date') THEN serialgrain_portable.spell(part, day)
                      ELSE part.form END;
        form.stem := form.stem || piece;
        IF piece IS NULL THEN
            RAISE datetime_field_overflow USING MESSAGE = 'a year of the template is out of range';
        ELSIF part.kind = 'number' THEN
            form.before := form.after;
            form.after := '';
        ELSE
            form.after := form.after || CASE WHEN part.kind = 'scope' THEN format('%%%s$s', part.n)
                WHEN piece IN ('{{', '}}') THEN left(piece, 1) ELSE replace(piece, '%', '%%') END;
        END IF;
    END LOOP;
    RETURN form;
END $$;

-- Checks its arguments in the extension's order, so that the first fault is the same. A caller that
-- has parsed the template or the counter passes that too.
CREATE FUNCTION serialgrain_portable.form_of(
    template text, scope_count integer, day date, counter text,
    document serialgrain_portable.template DEFAULT NULL,
    restart serialgrain_portable.template DEFAULT NULL
) RETURNS serialgrain_portable.form
    LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form serialgrain_portable.form;
BEGIN
    IF template IS NULL OR day IS NULL OR counter IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'a template, date or counter must not be null';
    ELSIF day NOT BETWEEN '0001-01-01' AND '9999-12-31' THEN
        RAISE datetime_field_overflow USING MESSAGE = 'date is out of range for a document number',
            DETAIL = 'The date must be finite, and in the years 1 to 9999.';
    END IF;
    document := coalesce(document, serialgrain_portable.parse(template));
    form := serialgrain_portable.fill(document, day);
    IF octet_length(counter) > 0 THEN
        restart := coalesce(restart, serialgrain_portable.parse(counter, 'counter'));
        form.stem := (serialgrain_portable.fill(restart, day)).stem;
        form.has_date := form.has_date OR restart.has_date;
    END IF;
    IF scope_count < greatest(document.scopes_needed, restart.scopes_needed) THEN
        RAISE invalid_parameter_value USING MESSAGE = format(
            'template "%s" or its counter prints a scope that is not given', template);
    END IF;
    RETURN form;
END $$;

-- Names are stored, so this format must never change.
CREATE FUNCTION serialgrain_portable.name_counter(series text, stem text, scopes text[])
    RETURNS text LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name text := stem;
    scope text COLLATE "C";
BEGIN
    IF octet_length(series) > 0 THEN
        name := concat('{=', regexp_replace(series COLLATE "C", '[{}]', '\&\&', 'g'), '}',
                       CASE WHEN stem COLLATE "C" ^@ '}' THEN '{}' END, stem);
    END IF;
    FOREACH scope IN ARRAY scopes[2:] LOOP
        name := concat(name, '{+', regexp_replace(scope, '[{}]', '\&\&', 'g'), '}');
    END LOOP;
    IF octet_length(scopes[1]) > 0 THEN
        name := concat(name, '{@', scopes[1], '}');
    END IF;
    RETURN name;
END $$;

-- For a number that is known to be in range.
CREATE FUNCTION serialgrain_portable.text_for(
    form serialgrain_portable.form, scopes text[], number bigint
) RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
    RETURN concat(format((form).before, VARIADIC scopes),
                  repeat('0', (form).width - length(number::text)), number,
                  format((form).after, VARIADIC scopes));

CREATE FUNCTION serialgrain_portable.print(
    form serialgrain_portable.form, scopes text[], number bigint
) RETURNS text LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF number NOT BETWEEN form.lowest AND form.highest THEN
        RAISE sequence_generator_limit_exceeded USING
            MESSAGE = format('number %s does not fit its template', number);
    END IF;
    RETURN serialgrain_portable.text_for(form, scopes, number);
END $$;

CREATE OR REPLACE FUNCTION serialgrain.counter_name(
    template text, scope text DEFAULT '', on_date date DEFAULT serialgrain.today(),
    counter text DEFAULT ''
) RETURNS text LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name text;
BEGIN
    PERFORM serialgrain_portable.require(scope);
    name := serialgrain_portable.name_counter(
        '', (serialgrain_portable.form_of(template, 1, on_date, counter)).stem, ARRAY[scope]);
    PERFORM serialgrain_portable.check_name(name);
    RETURN name;
END $$;

CREATE OR REPLACE FUNCTION serialgrain.format_number(
    template text, n bigint, on_date date DEFAULT serialgrain.today()
) RETURNS text LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM serialgrain_portable.require(template, n::text);
    IF n < 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a document number must not be negative';
    END IF;
    RETURN serialgrain_portable.print(
        serialgrain_portable.form_of(template, 0, on_date, ''), '{}', n);
END $$;
