-- Reading back what templates print: numbers, and the names of counters.

CREATE OR REPLACE FUNCTION serialgrain_internal.scope_of(name text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN substring(name COLLATE "C" FROM '^(?:[^{]|\{[^@])*\{@(.+)\}$');

CREATE OR REPLACE FUNCTION serialgrain_internal.split_name(
    name text, OUT series text, OUT stem text, OUT scopes text[]
) LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    escaped constant text := '(?:[^{}]|\{\{|\}\})*';
    m text[] := regexp_match(name COLLATE "C", format(
        '^(?:\{=(%1$s)\}(?:\{\})?)?((?:[^{]|\{[^+@]|\{$)*)((?:\{\+%1$s\})*)(?:\{@(.+)\})?$',
        escaped));
BEGIN
    series := regexp_replace(coalesce(m[1], '') COLLATE "C", '([{}])\1', '\1', 'g');
    stem := m[2];
    scopes := ARRAY[coalesce(m[4], '')];
    IF m[3] COLLATE "C" <> '' THEN
        scopes := scopes || ARRAY(
            SELECT regexp_replace(scope[1], '([{}])\1', '\1', 'g')
            FROM regexp_matches(m[3] COLLATE "C", format('\{\+(%s)\}', escaped), 'g') AS scope);
    END IF;
    IF m IS NULL OR serialgrain_portable.name_counter(series, stem, scopes) <> name COLLATE "C" THEN
        SELECT NULL, NULL, NULL INTO series, stem, scopes;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.stem_of(pattern text, day date) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN (serialgrain_portable.fill(serialgrain_portable.parse(pattern, 'counter'), day)).stem;

-- It may have fewer leading zeros than the template prints. More are likely to be something else,
-- such as a month.
CREATE FUNCTION serialgrain_portable.number_in(
    digits text, width integer, lowest bigint, highest bigint
) RETURNS bigint LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN digits !~ '^0*[0-9]{1,19}$' OR length(digits) > width AND digits ^@ '0' THEN NULL
                WHEN digits::numeric BETWEEN lowest AND highest THEN digits::bigint END;

-- The number in a row's text. Null if the form could not have printed that.
CREATE FUNCTION serialgrain_portable.read_number(
    form serialgrain_portable.form, scopes text[], printed text
) RETURNS bigint LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    before text := format(form.before, VARIADIC scopes);
    after text := format(form.after, VARIADIC scopes);
    digits text :=
        left(substr(printed, length(before) + 1), length(printed) - length(before || after));
BEGIN
    RETURN CASE WHEN printed = before || digits || after
        THEN serialgrain_portable.number_in(digits, form.width, form.lowest, form.highest) END;
END $$;

CREATE FUNCTION serialgrain_portable.prints_on(
    parts serialgrain_portable.part[], texts text[], day date
) RETURNS boolean LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    FOR place IN 1..cardinality(parts) LOOP
        IF parts[place].kind <> 'number'
            AND serialgrain_portable.spell(parts[place], day) IS DISTINCT FROM texts[place]
        THEN
            RETURN false;
        END IF;
    END LOOP;
    RETURN true;
END $$;

-- The same for any date, with a day on which the template prints that text. If the text lacks the
-- whole year, the one nearest to `near` is taken. The days are tried in the extension's order.
CREATE FUNCTION serialgrain_portable.read_number_and_date(
    t serialgrain_portable.template, scopes text[], printed text, near date, fewest_digits integer,
    OUT n bigint, OUT day date
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tokens serialgrain_portable.part[] :=
        ARRAY(SELECT p FROM unnest(t.parts) AS p WHERE kind IN ('number', 'year', 'date'));
    texts text[] := regexp_match(printed, '^' || (
        SELECT string_agg(CASE
            WHEN kind = 'number' THEN format('([0-9]{%s,%s})', least(fewest_digits, 255),
                                             least(greatest(t.width, length(t.highest::text)), 255))
            WHEN pattern IS NOT NULL THEN '(' || pattern || ')'
            ELSE regexp_replace(
                CASE WHEN kind = 'scope' THEN scopes[p.n] WHEN form IN ('{{', '}}') THEN left(form, 1)
                     ELSE form END COLLATE "C", '[][\\^$.|?*+(){}]', '\\\&', 'g') END, '')
        FROM unnest(t.parts) AS p) || '$');
    year_token serialgrain_portable.part;
    year_text text;
    years integer[];
    year integer;
BEGIN
    IF texts IS NULL OR NOT t.has_date THEN
        RETURN;
    END IF;
    years := ARRAY(SELECT date_part('year', near) + step FROM generate_series(-50, 50) AS step
                   ORDER BY abs(step), step);
    FOR place IN 1..cardinality(tokens) LOOP
        IF tokens[place].kind = 'number' THEN
            n := serialgrain_portable.number_in(texts[place], t.width, t.lowest, t.highest);
        ELSIF (tokens[place].kind = 'year' OR tokens[place].form = 'IYYY')
            AND (year_text IS NULL OR year_token.form = 'YY')
        THEN
            year_token := tokens[place];
            year_text := texts[place];
        END IF;
    END LOOP;
    IF year_token.form <> 'YY' THEN
        year := year_text::integer - year_token.n;
        years := ARRAY[year, year + 1, year - 1];
    END IF;

    FOREACH year IN ARRAY years LOOP
        CONTINUE WHEN n IS NULL OR year NOT BETWEEN 1 AND 9999;
        CONTINUE WHEN year_token.kind = 'year' AND (year_text IN (
            serialgrain_portable.spell(year_token, make_date(year, 1, 1)),
            serialgrain_portable.spell(year_token, make_date(year, 12, 31)))) IS NOT TRUE;
        FOR month IN 1..12 LOOP
            day := make_date(year, month, 1) + interval '1 month - 1 day';
            WHILE date_part('month', day) = month LOOP
                IF serialgrain_portable.prints_on(tokens, texts, day) THEN
                    RETURN;
                END IF;
                day := day - 1;
            END LOOP;
        END LOOP;
    END LOOP;
    n := NULL;
END $$;

-- Whether there is a day on which each year or date among the parts prints its text.
CREATE FUNCTION serialgrain_portable.some_date_fits(parts serialgrain_portable.part[], texts text[])
    RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    WITH tokens AS MATERIALIZED (
        SELECT parts[i] AS part, texts[i] AS text FROM generate_subscripts(parts, 1) AS i
        WHERE (parts[i]).kind IN ('year', 'date')
    ), best AS (
        SELECT text::integer - (part).n AS year, (part).form = 'YY' AS is_short FROM tokens
        WHERE (part).kind = 'year' OR (part).form = 'IYYY' ORDER BY is_short LIMIT 1
    ), years AS (
        -- Five centuries have each kind of year with the same last digits, and 28 years every kind.
        SELECT generate_series(year - 1, year + 1) AS year FROM best WHERE NOT is_short
        UNION ALL SELECT y FROM best, generate_series(9500, 9999) AS y
            WHERE is_short AND (y - year + 20000) % 100 IN (0, 1)
        UNION ALL SELECT generate_series(9972, 9999) WHERE NOT EXISTS (TABLE best)
    )
    SELECT EXISTS (
        SELECT FROM (SELECT make_date(year, 1, 1) AS first, make_date(year, 12, 31) AS last
                     FROM years WHERE year BETWEEN 1 AND 9999) AS y,
            generate_series(0, last - first) AS day
        WHERE NOT EXISTS (
            SELECT FROM tokens
            WHERE serialgrain_portable.spell(part, first + day) IS DISTINCT FROM text))
$$;

-- Tries every way of cutting the text into the template's parts.
CREATE OR REPLACE FUNCTION serialgrain.parse_number(template text, number text) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    most_cuts constant integer := 100000;
    printed text COLLATE "C" := number;
    t serialgrain_portable.template;
    scopes integer[];
    cuts bigint;
    numbers bigint[];
BEGIN
    PERFORM serialgrain_portable.require(template, number);
    t := serialgrain_portable.parse(template);
    scopes := ARRAY(SELECT CASE kind WHEN 'scope' THEN n END FROM unnest(t.parts));
    IF octet_length(printed) > 531 + 255 * cardinality(array_remove(scopes, NULL)) THEN
        RETURN NULL;
    END IF;

    -- A scope that is printed once is not kept in texts, so that its many cuts merge again.
    WITH RECURSIVE cut (done, used, value, texts) AS (
        SELECT 0, 0, NULL::numeric, '{}'::text[] COLLATE "C"
        UNION
        SELECT done + 1, used + size, CASE p.kind WHEN 'number' THEN piece::numeric ELSE value END,
               texts || CASE WHEN p.kind <> 'scope' THEN piece
                             WHEN cardinality(array_positions(scopes, p.n)) > 1 THEN piece END
        FROM cut, unnest(t.parts[done + 1:done + 1]) AS p,
            LATERAL (SELECT CASE
                WHEN p.kind = 'scope' THEN texts[array_position(scopes, p.n)]
                WHEN p.form IN ('{{', '}}') THEN left(p.form, 1)
                WHEN p.kind = 'text' THEN p.form COLLATE "C" END AS known) AS k,
            generate_series(coalesce(length(known), 0), least(
                length(printed) - used, length(known),
                CASE p.kind WHEN 'number' THEN greatest(t.width, 19) WHEN 'year' THEN 5
                            WHEN 'date' THEN 4 END)) AS size,
            substr(printed, used + 1, size) AS piece
        WHERE CASE WHEN p.kind <> 'number'
                       THEN coalesce(piece = known, piece ~ ('^' || p.pattern || '$'), true)
                   WHEN piece ~ '^[0-9]+$' AND (size = t.width OR size > t.width AND piece !~ '^0')
                       THEN piece::numeric BETWEEN t.lowest AND t.highest END
    )
    SELECT count(*), array_agg(DISTINCT value) FILTER (
        WHERE CASE WHEN done < cardinality(t.parts) OR used < length(printed) THEN false
                   ELSE NOT t.has_date OR serialgrain_portable.some_date_fits(t.parts, texts) END)
    INTO cuts, numbers FROM (TABLE cut LIMIT most_cuts) AS tried;

    IF cuts = most_cuts OR cardinality(numbers) > 1 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('cannot tell which number "%s" has under template "%s"',
                             number, template),
            DETAIL = 'The text can be cut into scopes in more than one way.';
    END IF;
    RETURN numbers[1];
END $$;

-- Whether two days print alike and name different counters. The calendar repeats after four years,
-- or with ISO weeks after 28. Offsets are left out, so that every year can be printed.
CREATE FUNCTION serialgrain_portable.restarts_unseen(template text, counter text) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH tokens AS MATERIALIZED (
        SELECT DISTINCT is_printed,
            (kind, CASE kind WHEN 'year' THEN 'YYYY' ELSE form END, NULL, 0, first_day, 9999)
                ::serialgrain_portable.part AS part
        FROM (VALUES (true, template), (false, counter)) AS sources (is_printed, source),
            unnest((serialgrain_portable.parse(source, 'counter')).parts)
        WHERE kind IN ('year', 'date')
    ), days AS (
        SELECT array_agg(text ORDER BY place) FILTER (WHERE is_printed) AS printed,
               array_agg(text ORDER BY place) FILTER (WHERE NOT is_printed) AS name
        FROM (SELECT *, row_number() OVER () AS place FROM tokens) AS numbered,
            generate_series(0, 366 * CASE WHEN EXISTS (
                SELECT FROM tokens WHERE (part).form IN ('IW', 'IYYY')) THEN 29 ELSE 5 END) AS day,
            LATERAL (SELECT serialgrain_portable.spell(part, date '2001-01-01' + day) AS text) AS t
        GROUP BY day
    )
    SELECT EXISTS (SELECT part FROM tokens WHERE NOT is_printed
                   EXCEPT SELECT part FROM tokens WHERE is_printed)
        AND EXISTS (SELECT FROM days GROUP BY printed HAVING min(name) <> max(name))
$$;
