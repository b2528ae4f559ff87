-- The grammar of templates, as in src/core/template. The differential test holds the two together.

CREATE TYPE serialgrain_portable.part AS (
    kind text,          -- text, number, scope, year or date
    form text,          -- the text as written, or the token's format for to_char()
    pattern text,       -- a regular expression for what a year or date prints
    n integer,          -- a scope's column, or what is added to a year
    first_day integer,  -- a year's, as 406 for 6 April
    last_year integer
);

CREATE TYPE serialgrain_portable.template AS (
    parts serialgrain_portable.part[],
    width integer,
    lowest bigint,
    highest bigint,
    has_date boolean,
    scopes_needed integer
);

-- Null if the token, which is in capitals and without its braces, is no year and no date.
CREATE FUNCTION serialgrain_portable.parse_date(token text) RETURNS serialgrain_portable.part
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    months constant text[] := '{JAN,FEB,MAR,APR,MAY,JUN,JUL,AUG,SEP,OCT,NOV,DEC}';
    digits text := '[0-9]{' || length(substring(token FROM '^[A-Z]*')) || '}';
    m text[];
    month integer;
    day integer;
BEGIN
    IF token IN ('YYYY', 'YY') THEN
        RETURN ('year'::text, token, digits, 0, 101, 9999);
    ELSIF token IN ('MM', 'DD', 'DDD', 'IYYY', 'IW', 'Q') THEN
        RETURN ('date'::text, token, digits, 0, 0, 0);
    ELSIF token IN ('M', 'D') THEN
        RETURN ('date'::text, 'FM' || token || token, '[0-9]{1,2}'::text, 0, 0, 0);
    ELSIF token IN ('MON', 'RM') THEN
        RETURN ('date'::text, 'FM' || token,
                CASE token WHEN 'MON' THEN '[A-Z]{3}' ELSE '[IVX]{1,4}' END, 0, 0, 0);
    END IF;

    m := regexp_match(token, '^(YYYY|YY)([+-]0*[0-9]{1,4})$');
    IF m[1] = 'YY' THEN
        RETURN ('year'::text, m[1], digits, m[2]::integer, 101, 19998);
    ELSIF m[1] = 'YYYY' THEN
        RETURN ('year'::text, 'FMYYYY'::text, '[0-9]{1,5}'::text, m[2]::integer, 101, 19998);
    END IF;

    m := regexp_match(token, '^(YYYY|YY):([A-Z]{3})(0*[1-9][0-9]?)?(\+1)?$');
    month := array_position(months, m[2]);
    day := coalesce(m[3], '1');
    IF day <= ('{31,28,31,30,31,30,31,31,30,31,30,31}'::integer[])[month] THEN
        RETURN ('year'::text, m[1], digits, coalesce(m[4], '0')::integer, month * 100 + day, 9999);
    END IF;
    RETURN NULL;
END $$;

-- Sets template, or else fault to what is wrong. The source must have the collation "C".
CREATE FUNCTION serialgrain_portable.try_parse(
    source text, OUT template serialgrain_portable.template, OUT fault text
) LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    piece text;
    token text;
    m text[];
    part serialgrain_portable.part;
    widest numeric;
    varies boolean;
    after_varying boolean := false;  -- with no literal non-digit since
    has_week boolean := false;
    has_calendar_year boolean := false;
BEGIN
    template := ('{}'::serialgrain_portable.part[], 0, 0, 0, false, 0);
    FOR piece IN
        SELECT (regexp_matches(source, '\{\{|\}\}|\{[^{}]*\}|[^{}]+|.', 'g'))[1]
    LOOP
        token := upper(substring(piece FROM '^\{(.*)\}$'));
        part := NULL;
        varies := false;
        IF piece IN ('{', '}') THEN
            fault := format('A "%s" has no partner. Write {{ and }} for braces.', piece);
        ELSIF token IS NULL THEN
            part := ('text', piece, NULL, 0, 0, 0);
            after_varying := after_varying AND piece ~ '^[0-9]*$';
        ELSIF token ~ '^#+!?(:([0-9]+\.\.[0-9]*|\.\.[0-9]+))?$' AND template.width = 0 THEN
            m := regexp_match(token, '^(#+)(!)?(:)?([0-9]+)?\.*([0-9]+)?$');
            part := ('number', '{#}', NULL, 0, 0, 0);
            varies := m[2] IS NULL;
            template.width := length(m[1]);
            widest := least(CASE WHEN NOT varies THEN repeat('9', template.width)::numeric END,
                            9223372036854775807);
            IF coalesce(m[4]::numeric, 1) BETWEEN 1 AND coalesce(m[5]::numeric, widest)
                AND coalesce(m[5]::numeric, 1) <= widest
            THEN
                template.lowest := coalesce(m[4]::bigint, (m[3] IS NOT NULL)::integer);
                template.highest := coalesce(m[5]::bigint, widest);
            ELSE
                fault := format('The range of "%s" is empty, or does not fit.', piece);
            END IF;
        ELSIF token ~ '^SCOPE(:0*[1-8])?$' THEN
            part := ('scope', '{scope}', NULL, coalesce(substring(token FROM '[1-8]'), '1'), 0, 0);
            part.form := CASE part.n WHEN 1 THEN '{scope}' ELSE format('{scope:%s}', part.n) END;
            template.scopes_needed := greatest(template.scopes_needed, part.n);
            varies := true;
        ELSE
            part := serialgrain_portable.parse_date(token);
            IF part.kind IS NULL THEN
                fault := format('"%s" is not a token, or is a second number.', piece);
            END IF;
            template.has_date := true;
            varies := part.form IN ('FMMM', 'FMDD', 'FMYYYY');
            has_week := has_week OR part.form = 'IW';
            has_calendar_year := has_calendar_year OR part.first_day = 101;
        END IF;

        IF varies AND after_varying THEN
            fault := format('"%s" runs together with another part whose width varies.', piece);
        ELSIF has_week AND has_calendar_year THEN
            fault := 'An ISO week goes with {IYYY}, and not with a calendar year.';
        END IF;
        EXIT WHEN fault IS NOT NULL;
        after_varying := after_varying OR varies;
        template.parts := template.parts || part;
    END LOOP;
END $$;

CREATE FUNCTION serialgrain_portable.parse(source text, role text DEFAULT 'template')
    RETURNS serialgrain_portable.template
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parsed record;
BEGIN
    IF octet_length(source) > 512 THEN
        RAISE name_too_long USING MESSAGE = format('%s is too long', role),
            DETAIL = format('It has %s bytes, and the limit is 512.', octet_length(source));
    END IF;
    parsed := serialgrain_portable.try_parse(source COLLATE "C");
    IF parsed.fault IS NOT NULL OR (role = 'template' AND (parsed.template).width = 0) THEN
        RAISE invalid_parameter_value USING MESSAGE = format('invalid %s "%s"', role, source),
            DETAIL = coalesce(parsed.fault, 'It has no place for the number, such as {####}.');
    END IF;
    RETURN parsed.template;
END $$;

-- True for T-{####}, which somebody may have taken for the name of its counter, T-{#}.
CREATE FUNCTION serialgrain_portable.is_unfilled_template(name text) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT p.fault IS NULL AND ((p.template).has_date
        OR stem <> (SELECT coalesce(string_agg(form, ''), '') FROM unnest((p.template).parts)))
    FROM regexp_replace(name COLLATE "C", '^\{=([^}]|\}\})*\}?(\{\})?', '') AS rest,
         substring(rest FROM '^(?:[^{]|\{[^+@]|\{$)*') AS stem,
         serialgrain_portable.try_parse(stem) AS p
$$;
