
-- What a parsed template prints, and which counter it names.

-- These two set no path, so that they are inlined. They give null for a year that is out of range.
CREATE FUNCTION serialgrain_portable.spell_year(part serialgrain_portable.part, year integer)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT CASE WHEN year NOT BETWEEN 1 AND part.last_year THEN NULL
                WHEN part.form = 'FMYYYY' THEN year::text
                ELSE right('000' || year::text, length(part.form)) END
$$;

CREATE FUNCTION serialgrain_portable.spell(part serialgrain_portable.part, day date) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT CASE part.kind WHEN 'date' THEN to_char(day::timestamp, part.form)
        ELSE serialgrain_portable.spell_year(part, date_part('year', day)::integer + part.n
            - (to_char(day::timestamp, 'MMDD')::integer < part.first_day)::integer) END
$$;

CREATE FUNCTION serialgrain_portable.check_date(day date) RETURNS void
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF day NOT BETWEEN '0001-01-01' AND '9999-12-31' THEN
        RAISE datetime_field_overflow USING MESSAGE = 'date is out of range for a document number',
            DETAIL = 'The date must be finite, and in the years 1 to 9999.';
    END IF;
END $$;

-- The text before the number and the text after it. With null for scopes, the first is the whole
-- stem of a counter's name, in which braces stay doubled and the number and scopes are unfilled.
CREATE FUNCTION serialgrain_portable.fill(
    template serialgrain_portable.template, day date, scopes text[]
) RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    part serialgrain_portable.part;
    sides text[] := '{"", ""}';
    side integer := 1;
BEGIN
    FOREACH part IN ARRAY template.parts LOOP
        sides[side] := sides[side] || CASE
            WHEN part.kind IN ('year', 'date') THEN serialgrain_portable.spell(part, day)
            WHEN scopes IS NULL THEN part.form
            WHEN part.kind = 'scope' THEN coalesce(scopes[part.n], '')
            WHEN part.kind = 'number' THEN ''
            WHEN part.form IN ('{{', '}}') THEN left(part.form, 1)
            ELSE part.form END;
        IF sides[side] IS NULL THEN
            RAISE datetime_field_overflow USING MESSAGE = 'a year of the template is out of range';
        ELSIF part.kind = 'number' AND scopes IS NOT NULL THEN
            side := 2;
        END IF;
    END LOOP;
    RETURN sides;
END $$;

CREATE TYPE serialgrain_portable.series AS (
    stem text, before text, after text, width integer, lowest bigint, highest bigint
);

-- Checks its arguments in the extension's order, so that the first fault is the same.
CREATE FUNCTION serialgrain_portable.select_series(
    template text, scopes text[], day date, counter text
) RETURNS serialgrain_portable.series
    LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    document serialgrain_portable.template;
    named serialgrain_portable.template;
    sides text[];
    stem text;
BEGIN
    PERFORM serialgrain_portable.check_date(day);
    document := serialgrain_portable.parse(template);
    sides := serialgrain_portable.fill(document, day, scopes);
    named := CASE octet_length(counter) WHEN 0 THEN document
                  ELSE serialgrain_portable.parse(counter, 'counter') END;
    stem := (serialgrain_portable.fill(named, day, NULL))[1];
    IF cardinality(scopes) < greatest(document.scopes_needed, named.scopes_needed) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('template "%s" or its counter prints a scope that is not given',
                             template);
    END IF;
    RETURN (stem, sides[1], sides[2], document.width, document.lowest, document.highest);
END $$;

-- Names are stored, so this format must never change.
CREATE FUNCTION serialgrain_portable.name_counter(series text, stem text, scopes text[])
    RETURNS text LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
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
    PERFORM serialgrain_portable.check_name(name);
    RETURN name;
END $$;

CREATE FUNCTION serialgrain_portable.print(series serialgrain_portable.series, number bigint)
    RETURNS text LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF number NOT BETWEEN series.lowest AND series.highest THEN
        RAISE sequence_generator_limit_exceeded USING
            MESSAGE = format('number %s does not fit its template', number);
    END IF;
    RETURN concat(series.before, repeat('0', series.width - length(number::text)), number,
                  series.after);
END $$;
