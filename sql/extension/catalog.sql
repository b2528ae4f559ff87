-- Checking arguments, and looking their tables and columns up in the server's catalog.
--
-- A helper that an audit calls often is in PL/pgSQL even if it is one query, as that keeps its plan.

CREATE OR REPLACE FUNCTION serialgrain_internal.refuse_nulls(arguments jsonb) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    argument text := (SELECT min(key) FROM jsonb_each(arguments) WHERE value = 'null');
BEGIN
    IF argument IS NOT NULL THEN
        RAISE null_value_not_allowed USING
            MESSAGE = format('argument "%s" must not be null', argument);
    END IF;
END $$;

-- As the trigger finds it: by its exact name, or else as one SQL identifier. Null if there is none.
CREATE OR REPLACE FUNCTION serialgrain_internal.column_named(relation regclass, spelling text)
    RETURNS name LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    columns text[] := ARRAY(
        SELECT attname FROM pg_attribute
        WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped);
BEGIN
    IF spelling = ANY (columns) THEN
        RETURN spelling;
    END IF;
    RETURN (SELECT c FROM unnest(columns) AS c WHERE ARRAY[c] = parse_ident(spelling));
EXCEPTION WHEN invalid_parameter_value THEN
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.required_column(relation regclass, spelling text)
    RETURNS name LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    column_name name := serialgrain_internal.column_named(relation, spelling);
BEGIN
    IF column_name IS NULL THEN
        RAISE undefined_column USING
            MESSAGE = format('table %s has no column "%s"', relation, spelling);
    END IF;
    RETURN column_name;
END $$;

-- A column's type, beneath any domains.
CREATE OR REPLACE FUNCTION serialgrain_internal.base_type(relation regclass, column_name name)
    RETURNS regtype LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (
        WITH RECURSIVE layer (type, depth) AS (
            SELECT atttypid, 0 FROM pg_attribute WHERE attrelid = relation AND attname = column_name
            UNION ALL
            SELECT typbasetype, depth + 1 FROM layer JOIN pg_type ON oid = type WHERE typtype = 'd')
        SELECT type::regtype FROM layer ORDER BY depth DESC LIMIT 1);
END $$;

-- A table and its partitions, as the snapshot has them. pg_partition_tree() would give the latest
-- ones, and lock them before their parent, which can deadlock with an ALTER TABLE.
CREATE OR REPLACE FUNCTION serialgrain_internal.with_partitions(relation regclass)
    RETURNS regclass[] LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE part (id) AS (
            SELECT relation::oid
            UNION ALL
            SELECT inhrelid FROM part JOIN pg_inherits ON inhparent = id
            JOIN pg_class AS c ON c.oid = inhrelid WHERE relispartition AND NOT inhdetachpending)
        SELECT id::regclass FROM part);
END $$;

-- The text of a trigger's WHEN, in brackets and with every name outside pg_catalog qualified. Null
-- if it has none. Other date styles print a zone's abbreviation, which may be read as another's.
CREATE OR REPLACE FUNCTION serialgrain_internal.trigger_condition(trigger_id oid) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET DateStyle = ISO AS $$
    -- Quoted names and strings are passed over whole, as they may hold our keywords.
    SELECT substring(pg_get_triggerdef(trigger_id) FROM format(
        '^%1$s FOR EACH ROW WHEN ([(]%1$s[)]) EXECUTE FUNCTION ', '(?:"[^"]*"|''[^'']*''|[^"''])*'))
$$;

CREATE OR REPLACE FUNCTION serialgrain_internal.scope_columns(relation regclass, scope text)
    RETURNS name[] LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    item constant text := '(?:"[^"]*"|[^",])+';
BEGIN
    IF scope = '' THEN
        RETURN '{}';
    ELSIF serialgrain_internal.column_named(relation, scope) IS NOT NULL THEN
        RETURN ARRAY[serialgrain_internal.column_named(relation, scope)];
    ELSIF scope !~ format('^%1$s(,%1$s){0,7}$', item) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('scope "%s" is not a list of one to eight columns', scope),
            HINT = 'Separate them with commas, and put double quotes around a name that has one.';
    END IF;
    RETURN ARRAY(SELECT serialgrain_internal.required_column(relation, btrim(spelling[1]))
                 FROM regexp_matches(scope, item, 'g') AS spelling);
END $$;

-- The server's parser is the judge. Text that closes a bracket which it did not open, in order to
-- go on with SQL of its own, cannot fit both kinds of bracket. Nothing is run or even analysed:
-- EXECUTE parses its whole string first, and then fails at the first statement.
CREATE OR REPLACE FUNCTION serialgrain_internal.require_one_expression(condition text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    enclosure text;
BEGIN
    FOREACH enclosure IN ARRAY ARRAY[E'(%s\n)', E'ARRAY[%s\n]'] LOOP
        BEGIN
            EXECUTE 'SELECT no_such_column; SELECT ' || format(enclosure, condition);
        EXCEPTION
            WHEN undefined_column THEN
                NULL;
            WHEN syntax_error THEN
                RAISE invalid_parameter_value USING
                    MESSAGE = 'condition is not one SQL expression',
                    DETAIL = format('The parser said: %s.', SQLERRM),
                    HINT = 'Write it as in a trigger''s WHEN, such as NEW.posted.';
        END;
    END LOOP;
END $$;

-- A file's size is not subject to any snapshot or policy. So a new table is known to be empty at
-- every isolation level, and under forced row-level security.
CREATE OR REPLACE FUNCTION serialgrain_internal.has_pages(relation regclass) RETURNS boolean
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT sum(pg_relation_size(part)) > 0
    FROM unnest(relation || ARRAY(SELECT relid FROM pg_partition_tree(relation))) AS part
$$;

CREATE OR REPLACE FUNCTION serialgrain_internal.require_owner(relation regclass) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    owner oid := (SELECT relowner FROM pg_class WHERE oid = relation AND relkind IN ('r', 'p'));
BEGIN
    PERFORM serialgrain_internal.refuse_nulls(jsonb_build_object('relation', relation));
    IF owner IS NULL THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a table', relation);
    ELSIF NOT pg_has_role(owner, 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = format('must be owner of table %s', relation);
    END IF;
END $$;
