-- The arguments that seal a table: reading them, and what they ask of the table and of its lines.

-- The foreign keys that could tie those lines to their documents, with the columns at each end. Once
-- the series uses one, those that were added later do not count.
CREATE OR REPLACE FUNCTION serialgrain_internal.foreign_keys(
    lines regclass, d serialgrain_internal.definition
) RETURNS TABLE (line_columns name[], parent_columns name[])
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH candidate AS (
        SELECT oid, conkey, confkey FROM pg_constraint
        WHERE conrelid = lines AND confrelid = d.relation AND contype = 'f' AND conparentid = 0)
    SELECT DISTINCT array_agg(l.attname ORDER BY place), array_agg(p.attname ORDER BY place)
    FROM candidate AS c, unnest(conkey, confkey) WITH ORDINALITY AS k (line_key, parent_key, place)
    JOIN pg_attribute AS l ON l.attrelid = lines AND l.attnum = line_key
    JOIN pg_attribute AS p ON p.attrelid = d.relation AND p.attnum = parent_key
    WHERE c.oid = ANY (d.line_keys) OR NOT EXISTS (SELECT FROM candidate WHERE oid = ANY (d.line_keys))
    GROUP BY c.oid
$$;

-- Only tables that refer to `relation` can be meant, so no search path has a say. Among namesakes,
-- the one in its own schema is.
CREATE OR REPLACE FUNCTION serialgrain_internal.table_of_lines(relation regclass, spelling text)
    RETURNS regclass LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parent constant pg_class := (SELECT c FROM pg_class AS c WHERE oid = relation);
    parts text[];
    lines record;
BEGIN
    BEGIN
        parts := parse_ident(spelling);
    EXCEPTION WHEN invalid_parameter_value THEN
        parts := ARRAY[spelling];
    END;
    SELECT c.oid::regclass AS id, relowner,
           EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND confrelid = relation) AS refers
    INTO lines FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace
    WHERE relname = ANY (parts || spelling) AND relkind IN ('r', 'p')
        AND (relname = spelling OR parts IN (ARRAY[relname::text], ARRAY[nspname::text, relname]))
    ORDER BY refers DESC, relnamespace <> parent.relnamespace, relname <> spelling, c.oid LIMIT 1;

    IF NOT FOUND THEN
        RAISE undefined_table USING MESSAGE = format('sealed names no table "%s"', spelling);
    ELSIF lines.id = relation THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a table cannot hold its own lines';
    ELSIF lines.relowner <> parent.relowner THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('table %s and its lines in %s have different owners', relation, lines.id);
    END IF;
    RETURN lines.id;
END $$;

-- An item is one column of the table itself, and `lines` is then null, or columns of its lines.
CREATE OR REPLACE FUNCTION serialgrain_internal.sealed_items(relation regclass, sealed text)
    RETURNS TABLE (place bigint, lines regclass, columns name[])
    LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    blanks constant text := E' \t\r\n';
    name constant text := '[[:space:]]*(?:"[^"]*"|[^",()[:space:]])(?:"[^"]*"|[^",()])*';
    item constant text := format('(%1$s)(?:[(](%1$s(?:,%1$s)*)[)][[:space:]]*)?', name);
    spelled text[];
BEGIN
    IF octet_length(sealed) > 16000 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'sealed is longer than 16000 bytes';
    ELSIF sealed !~ format('^%1$s(?:,%1$s)*$', item) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'sealed is not a list of columns and of tables with their columns',
            HINT = 'Write it as ''customer_id, total, invoice_line(item, quantity, price)''.';
    ELSIF regexp_count(sealed, name) - regexp_count(sealed, name || '[(]') > 200 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'sealed has more than 200 columns';
    END IF;

    FOR spelled, place IN SELECT * FROM regexp_matches(sealed, item, 'g') WITH ORDINALITY LOOP
        lines := CASE WHEN spelled[2] IS NOT NULL
            THEN serialgrain_internal.table_of_lines(relation, btrim(spelled[1], blanks)) END;
        columns := ARRAY(
            SELECT serialgrain_internal.required_column(coalesce(lines, relation), btrim(c[1], blanks))
            FROM regexp_matches(coalesce(spelled[2], spelled[1]), name, 'g') AS c);
        RETURN NEXT;
    END LOOP;
END $$;

-- The name is the caller's, so it is looked up on the caller's path.
CREATE OR REPLACE FUNCTION serialgrain_internal.seal_function_named(
    relation regclass, spelling text, path text
) RETURNS regprocedure LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    document constant regtype := (SELECT reltype FROM pg_class WHERE oid = relation);
    signature constant text := CASE WHEN spelling ~ '[)][[:space:]]*$' THEN spelling
                                    ELSE format('%s(%s, pg_catalog.text)', spelling, document) END;
    function regprocedure;
BEGIN
    BEGIN
        PERFORM set_config('search_path', path, true);
        function := pg_catalog.to_regprocedure(signature);
    EXCEPTION WHEN syntax_error_or_access_rule_violation OR data_exception OR feature_not_supported THEN
        NULL;
    END;
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);

    IF NOT EXISTS (
        SELECT FROM pg_proc WHERE oid = function AND prokind = 'f' AND NOT proretset
            AND prorettype = 'text'::regtype
            AND proargtypes = format('%s %s', document::oid, 'text'::regtype::oid)::oidvector)
    THEN
        RAISE undefined_function USING
            MESSAGE = format('there is no function %s(%s, text) that returns text', spelling, document);
    END IF;
    RETURN function;
END $$;

-- Whether the default seal has a text for the values of that type.
CREATE OR REPLACE FUNCTION serialgrain_internal.can_be_hashed(type regtype) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT typcategory IN ('S', 'E') OR type = ANY ('{smallint, integer, bigint, numeric, boolean,
               uuid, date, timestamp, timestamptz, bytea, jsonb}'::regtype[])
    FROM pg_type WHERE oid = type
$$;

-- A line is found by its document's key, and the document by the line's, with no cast between them.
CREATE OR REPLACE FUNCTION serialgrain_internal.require_one_key(
    lines regclass, d serialgrain_internal.definition
) RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parent constant regclass := d.relation;
    keys constant bigint := (SELECT count(*) FROM serialgrain_internal.foreign_keys(lines, d));
    unlike constant name := (
        SELECT min(line_column)
        FROM serialgrain_internal.foreign_keys(lines, d),
            unnest(line_columns, parent_columns) AS k (line_column, parent_column),
            LATERAL (VALUES (ARRAY[serialgrain_internal.base_type(lines, line_column),
                                   serialgrain_internal.base_type(parent, parent_column)])) AS t (types)
        WHERE NOT (types[1] = types[2] OR types <@ '{smallint, integer, bigint}'
                   OR types <@ '{text, varchar}')
            OR (SELECT count(DISTINCT attcollation) > 1 AND NOT every(collisdeterministic)
                FROM pg_attribute JOIN pg_collation AS c ON c.oid = attcollation
                WHERE (attrelid, attname) IN ((lines, line_column), (parent, parent_column))));
BEGIN
    IF keys <> 1 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('table %s has %s foreign keys to %s, and lines need exactly one',
                             lines, keys, parent);
    ELSIF unlike IS NOT NULL THEN
        RAISE feature_not_supported USING
            MESSAGE = format('column "%s" of %s differs in type or collation from the key of %s',
                             unlike, lines, parent);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.require_seal_column(d serialgrain_internal.definition)
    RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    c constant pg_attribute :=
        (SELECT a FROM pg_attribute AS a WHERE attrelid = d.relation AND attname = d.seal_column);
    type constant regtype := serialgrain_internal.base_type(d.relation, d.seal_column);
    own_columns constant name[] := ARRAY(
        SELECT columns[1] FROM serialgrain_internal.sealed_items(d.relation, d.sealed) WHERE lines IS NULL);
    too_narrow constant regclass := (
        SELECT min(id) FROM serialgrain_internal.indexes_of(d)
        WHERE is_unique AND keys = ARRAY[d.seal_column] AND d.seal_function IS NULL
            AND NOT serialgrain_internal.identifying_columns(d) <@ (own_columns || d.number_column));
BEGIN
    IF type <> ALL ('{text, varchar, bpchar}'::regtype[])
        OR d.seal_function IS NULL AND c.atttypmod BETWEEN 0 AND 64 + 3  -- a length counts its header
    THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('column "%s" must be of a text type that can hold a seal', d.seal_column);
    ELSIF c.attnotnull OR c.attgenerated <> '' THEN
        RAISE invalid_column_definition USING
            MESSAGE = format('column "%s" must be nullable and not generated, as it is filled at commit',
                             d.seal_column);
    ELSIF d.seal_column = ANY (serialgrain_internal.partition_columns(d.relation)) THEN
        RAISE feature_not_supported USING
            MESSAGE = format('table %s is partitioned by its seal', d.relation);
    ELSIF EXISTS (
        SELECT FROM pg_attrdef AS def
        JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
        JOIN pg_depend ON classid = def.tableoid AND objid = def.oid
        WHERE adrelid = d.relation AND attname = ANY (own_columns)
            AND refobjid = adrelid AND refobjsubid = c.attnum)
    THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'a column that is generated from the seal cannot be sealed';
    ELSIF too_narrow IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('unique index %s would not let two scopes have equal documents', too_narrow),
            DETAIL = 'A seal does not cover the scope, unless that is sealed or printed in the number.',
            HINT = serialgrain_internal.dropping_of(too_narrow);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.require_sealable(d serialgrain_internal.definition)
    RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    c record;
BEGIN
    IF NOT d.protect AND coalesce(d.sealed, d.seal_column) IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'sealed and seal_column need protect';
    ELSIF d.seal_function IS NOT NULL AND d.seal_column IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'seal_function needs a seal_column';
    ELSIF d.seal_column = ANY (d.scope_columns || d.number_column || d.date_column || d.template_column)
    THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a column is named twice';
    ELSIF d.seal_column IS NOT NULL THEN
        PERFORM serialgrain_internal.require_seal_column(d);
    END IF;

    FOR c IN
        SELECT lines, attname, attgenerated, serialgrain_internal.base_type(attrelid, attname) AS type,
               count(*) OVER (PARTITION BY lines, attname) > 1
                   OR lines IS NOT NULL AND place > min(place) OVER (PARTITION BY lines)
                   OR lines IS NULL AND attname = d.seal_column AS is_repeated
        FROM serialgrain_internal.sealed_items(d.relation, d.sealed), unnest(columns) AS sealed_column
        JOIN pg_attribute ON attname = sealed_column WHERE attrelid = coalesce(lines, d.relation)
    LOOP
        IF c.is_repeated THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('%s is named twice', coalesce(c.lines::text, quote_ident(c.attname)));
        ELSIF c.attgenerated = 'v' THEN
            RAISE feature_not_supported USING MESSAGE = format('column "%s" is virtual', c.attname);
        ELSIF d.seal_column IS NOT NULL AND d.seal_function IS NULL
            AND NOT serialgrain_internal.can_be_hashed(c.type)
        THEN
            RAISE feature_not_supported USING
                MESSAGE = format('the default seal cannot take column "%s" of type %s', c.attname, c.type),
                HINT = 'It takes text, integers, numeric, boolean, uuid, dates, timestamps, bytea, enums '
                       'and jsonb. For other types, write a seal_function.';
        END IF;
    END LOOP;

    PERFORM serialgrain_internal.require_permanent(lines), serialgrain_internal.refuse_heirs(lines),
            serialgrain_internal.require_one_key(lines, d)
    FROM serialgrain_internal.sealed_items(d.relation, d.sealed) WHERE lines IS NOT NULL;
END $$;

-- What is sealed, column by column. A column that has been renamed behind the back of the portable
-- edition is null.
CREATE OR REPLACE FUNCTION serialgrain_internal.seal_layout(trigger_id oid)
    RETURNS TABLE (place bigint, step bigint, on_table regclass, column_name name)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT item.place, step, item.on_table, serialgrain_internal.column_named(item.on_table, spelling)
    FROM (SELECT 0, relation, ARRAY[seal_column, date_column]
          FROM serialgrain_internal.definition_in(trigger_id)
          UNION ALL
          SELECT * FROM serialgrain_internal.stored_items(trigger_id)) AS item (place, on_table, columns),
        unnest(columns) WITH ORDINALITY AS c (spelling, step)
    WHERE spelling IS NOT NULL
$$;

-- Seals that were made in another way would all be broken.
CREATE OR REPLACE FUNCTION serialgrain_internal.refuse_changed_seal(
    old serialgrain_internal.definition, d serialgrain_internal.definition
) RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF d.seal_function IS DISTINCT FROM old.seal_function OR EXISTS (
        SELECT FROM serialgrain_internal.seal_layout(old.id) AS before
        FULL JOIN (
            SELECT place, step, coalesce(lines, d.relation) AS on_table, column_name
            FROM (SELECT 0, NULL, ARRAY[d.seal_column, d.date_column]
                  UNION ALL
                  SELECT * FROM serialgrain_internal.sealed_items(d.relation, d.sealed))
                    AS item (place, lines, columns),
                unnest(columns) WITH ORDINALITY AS c (column_name, step)
            WHERE column_name IS NOT NULL) AS after USING (place, step)
        WHERE before.on_table IS DISTINCT FROM after.on_table OR before.column_name <> after.column_name)
    THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot change how the documents of %s are sealed', d.relation),
            DETAIL = 'Their seals depend on sealed, seal_column, seal_function and date_column.';
    END IF;
END $$;

-- Without it, each seal would read all the lines of all documents while its counter is held.
CREATE OR REPLACE FUNCTION serialgrain_internal.index_lines(d serialgrain_internal.definition)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('CREATE INDEX ON %s (%s)', lines, serialgrain_internal.column_list(line_columns))
        FROM serialgrain_internal.sealed_items(d.relation, d.sealed),
            serialgrain_internal.foreign_keys(lines, d)
        WHERE NOT EXISTS (
            SELECT FROM pg_index JOIN pg_class AS c ON c.oid = indexrelid
            JOIN pg_am AS am ON am.oid = relam, LATERAL (
                SELECT array_agg(attname ORDER BY step)
                FROM unnest(indkey::smallint[]) WITH ORDINALITY AS k (number, step)
                LEFT JOIN pg_attribute ON attrelid = lines AND attnum = number
                WHERE step <= least(indnkeyatts, cardinality(line_columns))) AS leading_keys (keys)
            WHERE indrelid = lines AND indisvalid AND indpred IS NULL AND amname = 'btree'
                AND keys @> line_columns)
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;
