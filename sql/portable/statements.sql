-- Finding and reading the statements that are running, as far as upserts.sql needs it.
--
-- Write no backslash in words_of() or its callers. The installer would pin that function's
-- standard_conforming_strings, and so hide how the session's strings are to be read.

-- The words of a text in lower case, and its ( ) , . and ; but no strings, numbers or comments. A
-- quoted name keeps its case and its opening quote. One regular expression would not do: comments
-- nest, and a back reference to a dollar quote's tag takes quadratic time.
CREATE FUNCTION serialgrain_portable.words_of(source text) RETURNS SETOF text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    token text COLLATE "C"; previous text := ''; pair text; word text COLLATE "C" := '';
    closer text; comments integer := 0; has_escapes boolean;
BEGIN
    FOR token IN SELECT (regexp_matches(
        source COLLATE "C" || ' ', '[$]?(?:[[:alnum:]_]|[^[:ascii:]])+| +|.', 'g'))[1]
    LOOP
        pair := previous || left(token, 1);
        previous := token;
        IF closer = '"' AND token <> '"' THEN
            word := word || token;
        ELSIF closer = '''' AND has_escapes AND pair = chr(92) || left(token, 1) THEN
            previous := '';
        ELSIF closer IN (token, pair) THEN
            previous := CASE WHEN closer = token THEN token ELSE '' END;
            closer := NULL;
        ELSIF closer IS NOT NULL THEN
            CONTINUE;
        ELSIF pair = '/*' OR pair = '*/' AND comments > 0 THEN
            comments := comments + CASE pair WHEN '/*' THEN 1 ELSE -1 END;
            previous := '';
        ELSIF comments > 0 THEN
            CONTINUE;
        ELSIF pair = '""' THEN
            word := word || '"'; closer := '"';
        ELSIF token ^@ '$' AND word ~ '^[$](?![0-9])' THEN
            closer := pair; previous := ''; word := '';
        ELSIF token ~ '^([[:alnum:]_$]|[^[:ascii:]])' AND NOT word ^@ '"' THEN
            word := word || lower(token);
        ELSE
            IF word !~ '^([0-9$]|$)' THEN RETURN NEXT word; END IF;
            IF token IN ('(', ')', ',', '.', ';') THEN RETURN NEXT token; END IF;
            has_escapes := word = 'e' OR pair = '''''' AND has_escapes
                OR current_setting('standard_conforming_strings') = 'off';
            closer := CASE WHEN token IN ('''', '"') THEN token WHEN pair = '--' THEN chr(10) END;
            word := CASE WHEN token ~ '^(["[:alnum:]_$]|[^[:ascii:]])' THEN lower(token) ELSE '' END;
        END IF;
    END LOOP;
END $$;

-- The names in each part of a text, where a part is a statement or one of its WITH queries. `target`
-- is the part that the name stands for, if there is one. Part 'upserts' points to those that have
-- ON CONFLICT or write to one of `ruled`, and part 'prepared' has the names after EXECUTE.
CREATE FUNCTION serialgrain_portable.parts_of(source text, ruled name[])
    RETURNS TABLE (part text, target text, name name, is_written boolean)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    word text; previous text := ''; place bigint; statement bigint := 0; depth integer := 0;
    parts text[] := '[0:0]={0}'; declared text[]; -- for each depth of parentheses
BEGIN
    FOR word, place IN SELECT * FROM serialgrain_portable.words_of(source) WITH ORDINALITY LOOP
        name := CASE WHEN word ^@ '"' THEN substr(word, 2) ELSE word END;
        target := statement || ' ' || name;
        is_written := previous IN ('into', 'update', 'delete')
            OR is_written AND (previous IN ('.', 'from', 'only') OR word = '.');
        IF word = ';' THEN
            statement := place; depth := 0; parts[0] := place;
        ELSIF word = '(' THEN
            parts[depth + 1] := CASE WHEN previous IN ('as', 'materialized')
                                     THEN coalesce(declared[depth], parts[depth]) ELSE parts[depth] END;
            depth := depth + 1;
        ELSIF word = ')' THEN
            depth := greatest(depth - 1, 0);
        ELSIF previous = 'insert' AND word = 'into' OR previous = '(' AND word IN ('update', 'delete')
            AND parts[depth] = declared[depth - 1]
        THEN
            -- What a WITH query writes is stored, whatever becomes of the rows that it returns.
            parts[depth] := place;
        ELSIF previous = 'do' AND word IN ('nothing', 'update') THEN
            part := 'upserts'; target := parts[depth]; RETURN NEXT;
            parts[depth] := place; -- The rest is worked out only for a row that is written.
        ELSIF word <> ',' THEN
            IF previous IN ('with', 'recursive', ',') THEN declared[depth] := target; END IF;
            part := parts[depth]; RETURN NEXT;
            IF previous = 'execute' THEN part := 'prepared'; RETURN NEXT; END IF;
            IF is_written AND name = ANY (ruled) THEN
                part := 'upserts'; target := parts[depth]; RETURN NEXT;
            END IF;
        END IF;
        previous := word;
    END LOOP;
END $$;

-- A BEGIN ATOMIC body is stored as a tree, and printing that would lock its tables. This gives each
-- of its statements as an INSERT with the same names. The first table is the one that is written,
-- unless there is a WITH, and then any may be.
CREATE FUNCTION serialgrain_portable.outline_of(body pg_node_tree) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT string_agg(concat('insert ', (
        SELECT string_agg(concat(CASE WHEN place = 1 OR query ~ ' :cteList [(]' THEN 'into ' END,
                                 quote_ident(coalesce(relname, proname))), ' ' ORDER BY place)
        FROM regexp_matches(coalesce(substring(query FROM '^.* :onConflict [{]'), query),
                            ' :(?:relid ([0-9]+)|funcid ([0-9]+))', 'g')
            WITH ORDINALITY AS m (ids, place)
        LEFT JOIN pg_class AS c ON c.oid = ids[1]::oid LEFT JOIN pg_proc AS p ON p.oid = ids[2]::oid
    ), CASE WHEN query ~ ' :onConflict [{]' THEN ' on conflict do nothing' END), ';')
    FROM string_to_table(body::text, '} {QUERY ') AS query
$$;

-- The statements that a PG_CONTEXT quotes, and the bodies of the SQL functions that it names. Its
-- second line quotes the call of refuse_upsert(), and so shows how that is done in this language.
CREATE FUNCTION serialgrain_portable.texts_in(context text) RETURNS SETOF text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    around text[] := string_to_array(
        split_part(context, chr(10), 2), 'SELECT serialgrain_portable.refuse_upsert()');
    quote text := substring(around[1] FROM '[^ ]+ ?$');
BEGIN
    -- A statement ends before the line for the function that runs it: "PL/pgSQL function ...".
    RETURN QUERY SELECT regexp_replace(frame, around[2] || chr(10) || '([^-*[:space:]]+ )?PL/.*', '')
    FROM string_to_table(context, chr(10) || around[1]) AS frame
    UNION ALL
    SELECT CASE WHEN prosqlbody IS NULL THEN prosrc ELSE serialgrain_portable.outline_of(prosqlbody) END
    FROM pg_proc WHERE prolang = (SELECT oid FROM pg_language WHERE lanname = 'sql')
        AND proname = ANY (ARRAY(
            SELECT split_part(split_part(line, quote, 2), around[2], 1)::name
            FROM string_to_table(context, chr(10)) AS line WHERE line LIKE '%SQL%'));
END $$;
