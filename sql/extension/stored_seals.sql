-- What a table's triggers say of its seal. They name no other object, so that a rename, a clone or a
-- dump has nothing to put right: lines are found by their foreign key, and a function by the
-- server's own record of what a trigger depends on.

-- The triggers that guard the lines of a series. `place` is that of the lines in `sealed`, and
-- `keys` are the foreign keys on `key_columns`, which lead to `parents`. In the portable edition a
-- renamed column keeps its old name there, and then stands for any.
CREATE OR REPLACE FUNCTION serialgrain_internal.line_triggers(series text)
    RETURNS TABLE (id oid, on_table regclass, is_for_rows boolean, key_columns name[], place text,
                   columns name[], keys oid[], parents regclass[])
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH candidate AS MATERIALIZED (
        SELECT oid, tgrelid, tgtype, tgargs FROM pg_trigger
        WHERE tgfoid = 'serialgrain.protect_lines()'::regprocedure AND tgparentid = 0
            AND position((SELECT convert_to(series, getdatabaseencoding())) IN tgargs) > 0)
    SELECT t.oid, tgrelid, tgtype & 32 = 0,
           ARRAY(SELECT serialgrain_internal.column_meant(tgrelid, unnest(o.key_columns))), o.template,
           ARRAY(SELECT serialgrain_internal.column_meant(tgrelid, unnest(o.sealed))),
           coalesce(keys, '{}'), coalesce(parents, '{}')
    FROM candidate AS t, serialgrain_internal.trigger_options(tgargs) AS o,
        LATERAL (SELECT array_agg(c.oid), array_agg(confrelid::regclass) FROM pg_constraint AS c
                 WHERE conrelid = tgrelid AND contype = 'f' AND conparentid = 0
                     AND cardinality(conkey) = cardinality(o.key_columns) AND NOT EXISTS (
                         SELECT FROM unnest(conkey, o.key_columns) AS k (number, spelling)
                         JOIN pg_attribute ON attrelid = tgrelid AND attnum = number
                         WHERE attname <> serialgrain_internal.column_named(tgrelid, spelling)))
            AS found (keys, parents)
    WHERE o.series = line_triggers.series
$$;

-- The items of a numbering trigger's `sealed`. The table of lines that cannot be found is null.
CREATE OR REPLACE FUNCTION serialgrain_internal.stored_items(trigger_id oid)
    RETURNS TABLE (place bigint, on_table regclass, columns name[])
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT item.place, CASE WHEN spelling IS NULL THEN lines.on_table ELSE t.tgrelid::regclass END,
           coalesce(lines.columns, ARRAY[serialgrain_internal.column_meant(t.tgrelid, spelling)])
    FROM pg_trigger AS t JOIN pg_class AS parent ON parent.oid = t.tgrelid,
        serialgrain_internal.trigger_options(t.tgargs) AS o,
        unnest(o.sealed) WITH ORDINALITY AS item (spelling, place)
    LEFT JOIN LATERAL (
        SELECT l.* FROM serialgrain_internal.line_triggers(o.series) AS l
        JOIN pg_class AS c ON c.oid = l.on_table
        WHERE spelling IS NULL AND is_for_rows AND l.place = item.place::text
            AND t.tgrelid = ANY (parents) AND c.relowner = parent.relowner
        ORDER BY l.id LIMIT 1) AS lines ON true
    WHERE t.oid = trigger_id ORDER BY 1
$$;

-- As the argument takes it.
CREATE OR REPLACE FUNCTION serialgrain_internal.sealed_list(trigger_id oid) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT string_agg(CASE on_table WHEN tgrelid THEN list
                           ELSE format('%s(%s)', coalesce(on_table::text, '?'), list) END,
                      ', ' ORDER BY place)
    FROM pg_trigger, serialgrain_internal.stored_items(trigger_id),
        serialgrain_internal.column_list(columns) AS list
    WHERE oid = trigger_id
$$;

-- The WHEN of the trigger on TRUNCATE has it as a constant.
CREATE OR REPLACE FUNCTION serialgrain_internal.seal_function_of(relation regclass, number_column name)
    RETURNS regprocedure LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT min(refobjid)
    FROM serialgrain_internal.triggers_on(relation, number_column)
    JOIN pg_depend ON classid = 'pg_trigger'::regclass AND objid = id
    WHERE job = 'truncate' AND refclassid = 'pg_proc'::regclass
        AND refobjid <> 'serialgrain.protect()'::regprocedure
$$;

-- A query on the lines shows the rows of a table that inherits from them, but their foreign key and
-- their triggers pass those by.
CREATE OR REPLACE FUNCTION serialgrain_internal.refuse_heirs(lines regclass) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    heir constant regclass := (
        SELECT min(inhrelid) FROM pg_inherits JOIN pg_class AS c ON c.oid = inhrelid
        WHERE inhparent = lines AND NOT relispartition);
BEGIN
    IF heir IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('table %s inherits from %s, and its lines cannot be sealed', heir, lines),
            HINT = format('ALTER TABLE %s NO INHERIT %s;', heir, lines);
    END IF;
END $$;

-- A partial dump or a DROP can take the lines or the function away.
CREATE OR REPLACE FUNCTION serialgrain_internal.require_whole_seal(trigger_id oid) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    t record;
BEGIN
    SELECT tgrelid::regclass AS relation, o.* INTO t
    FROM pg_trigger, serialgrain_internal.trigger_options(tgargs) AS o WHERE oid = trigger_id;
    IF EXISTS (SELECT FROM serialgrain_internal.stored_items(trigger_id) WHERE on_table IS NULL) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the sealed lines of table %s cannot be found', t.relation),
            DETAIL = 'Their table must have its trigger, its foreign key and the same owner.';
    ELSIF t.is_sealed_by_function AND serialgrain_internal.seal_function_of(
        t.relation, serialgrain_internal.column_meant(t.relation, t.number_column)) IS NULL
    THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the seal function of table %s cannot be found', t.relation),
            DETAIL = 'The table''s trigger on TRUNCATE records it.';
    END IF;
END $$;
