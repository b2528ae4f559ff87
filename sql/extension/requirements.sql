-- What a table must be like to carry a series. The columns' types are checked by check_trigger().

CREATE OR REPLACE FUNCTION serialgrain_internal.require_permanent(relation regclass) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    unfit regclass := (
        SELECT min(oid) FROM pg_class
        WHERE oid = ANY (serialgrain_internal.with_partitions(relation))
            AND (relpersistence <> 'p' OR relkind = 'f'));
BEGIN
    IF unfit IS NOT NULL THEN
        RAISE wrong_object_type USING
            MESSAGE = format('%s is not a permanent table', unfit),
            DETAIL = 'It could lose its rows while the counters keep their numbers.';
    END IF;
END $$;

-- Those that decide where a row of the table goes, at any level. The server records each as a part
-- of its table that cannot be dropped, also if the key only has it in an expression.
CREATE OR REPLACE FUNCTION serialgrain_internal.partition_columns(relation regclass) RETURNS name[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(
        SELECT attname FROM pg_depend JOIN pg_attribute ON attrelid = objid AND attnum = objsubid
        WHERE classid = 'pg_class'::regclass AND refclassid = classid AND refobjid = objid
            AND deptype = 'i'
            AND objid = ANY (serialgrain_internal.with_partitions(relation)
                             || ARRAY(SELECT relid FROM pg_partition_ancestors(relation))))
$$;

-- A stamp cannot move its row to another partition.
CREATE OR REPLACE FUNCTION serialgrain_internal.refuse_partitions_by_number(
    d serialgrain_internal.definition
) RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF d.is_gapless AND d.number_column = ANY (serialgrain_internal.partition_columns(d.relation)) THEN
        RAISE feature_not_supported USING
            MESSAGE = format('table %s is partitioned by column "%s", which is filled only at commit',
                             d.relation, d.number_column),
            HINT = 'Partition it by a scope or by its date.';
    END IF;
END $$;

-- The columns that tell two documents apart: the number, and each scope that it does not print.
CREATE OR REPLACE FUNCTION serialgrain_internal.identifying_columns(d serialgrain_internal.definition)
    RETURNS name[] LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(
        SELECT scope FROM unnest(d.scope_columns) WITH ORDINALITY AS listed (scope, place)
        WHERE d.template_column IS NOT NULL OR strpos(
            replace(serialgrain_internal.stem_of(d.template, serialgrain.today()), '{{', ''),
            concat('{scope', ':' || nullif(place, 1), '}')) = 0) || d.number_column
$$;

-- The B-tree indexes of a table and its partitions that have every numbered row. An expression
-- among the `keys` is ''.
CREATE OR REPLACE FUNCTION serialgrain_internal.indexes_of(d serialgrain_internal.definition)
    RETURNS TABLE (id regclass, on_table regclass, is_unique boolean, keys name[])
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT indexrelid, indrelid, indisunique,
           ARRAY(SELECT coalesce(attname, '') FROM unnest(indkey[0:indnkeyatts - 1]) AS key
                 LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = key)
    FROM pg_index JOIN pg_class AS c ON c.oid = indexrelid JOIN pg_am AS am ON am.oid = relam
    WHERE indrelid = ANY (serialgrain_internal.with_partitions(d.relation))
        AND indisvalid AND amname = 'btree'
        AND (indpred IS NULL
             OR pg_get_expr(indpred, indrelid) = format('(%I IS NOT NULL)', d.number_column))
$$;

CREATE OR REPLACE FUNCTION serialgrain_internal.dropping_of(index regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(
        (SELECT format('ALTER TABLE %s DROP CONSTRAINT %I;', conrelid::regclass, conname)
         FROM pg_constraint WHERE conindid = index AND contype IN ('p', 'u')),
        format('DROP INDEX %s;', index))
$$;

-- The index is what turns a repeated number into an error, and what lets a lost counter be rebuilt
-- from one scope's rows. A table that is numbered already may go on without, unless `is_needed`.
CREATE OR REPLACE FUNCTION serialgrain_internal.require_index(
    d serialgrain_internal.definition, is_needed boolean
) RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    identifying constant name[] := serialgrain_internal.identifying_columns(d);
    all_keys constant name[] := d.scope_columns || d.number_column;
    can_be_unique constant boolean := NOT EXISTS (
        SELECT FROM pg_partitioned_table
        WHERE partrelid = ANY (serialgrain_internal.with_partitions(d.relation))
            AND (partexprs IS NOT NULL
                 OR NOT serialgrain_internal.partition_columns(d.relation) <@ all_keys));
    leaves constant regclass[] := ARRAY(
        SELECT oid FROM pg_class
        WHERE oid = ANY (serialgrain_internal.with_partitions(d.relation)) AND relkind = 'r');
    covered constant regclass[] := ARRAY(
        SELECT on_table FROM serialgrain_internal.indexes_of(d)
        WHERE keys @> identifying AND (is_unique AND keys <@ all_keys OR NOT can_be_unique));
    creation constant text := CASE
        WHEN d.relation <> ALL (covered) AND (leaves = '{}' OR NOT leaves <@ covered)
        THEN format('CREATE %sINDEX ON %s (%s);', CASE WHEN can_be_unique THEN 'UNIQUE ' END,
                    d.relation, serialgrain_internal.column_list(all_keys)) END;
    too_narrow constant regclass[] := ARRAY(
        SELECT i.id FROM serialgrain_internal.indexes_of(d) AS i JOIN pg_class AS c ON c.oid = i.id
        WHERE is_unique AND d.number_column = ANY (keys) AND keys <@ all_keys
            AND NOT keys @> identifying AND NOT relispartition
            -- A partition by scope may hold just one.
            AND (on_table = d.relation
                 OR NOT keys || serialgrain_internal.partition_columns(d.relation) @> identifying));
BEGIN
    IF too_narrow <> '{}' THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('unique index %s would not let two scopes have the same number',
                             too_narrow[1]),
            DETAIL = 'Each scope counts on its own, and the template does not print them all.',
            HINT = concat_ws(' ', (SELECT string_agg(serialgrain_internal.dropping_of(index), ' ')
                                   FROM unnest(too_narrow) AS index), creation);
    ELSIF is_needed AND creation IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('table %s needs %s index on (%s)', d.relation,
                             CASE WHEN can_be_unique THEN 'a unique' ELSE 'an' END,
                             serialgrain_internal.column_list(all_keys)),
            HINT = creation;
    END IF;
END $$;
