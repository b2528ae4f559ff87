-- Telling our triggers from a table's others.

-- The body holds the function's OID, so its schema may be renamed.
CREATE OR REPLACE FUNCTION serialgrain_internal.gapless_function() RETURNS regprocedure
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN '@extschema@.serial_gapless()'::pg_catalog.regprocedure;

CREATE OR REPLACE FUNCTION serialgrain_internal.number_pending_rows() RETURNS bigint LANGUAGE sql
    RETURN @extschema@.serial_gapless_now();

-- The functions whose triggers define a series. The other triggers only guard it.
CREATE OR REPLACE FUNCTION serialgrain_internal.numbering_functions() RETURNS oid[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY[serialgrain_internal.gapless_function(),
                 'serialgrain.fill_number()'::regprocedure]::oid[]
$$;

-- A trigger's own spelling stands in for a column that no longer goes by that name.
CREATE OR REPLACE FUNCTION serialgrain_internal.column_meant(relation regclass, spelling text)
    RETURNS name LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(serialgrain_internal.column_named(relation, spelling), spelling::name)
$$;

-- The triggers that serve one column. They are known by their functions and first argument,
-- whatever they are called.
CREATE OR REPLACE FUNCTION serialgrain_internal.triggers_on(relation regclass, number_column name)
    RETURNS TABLE (id oid, name name, job text, firing "char", version_ended_by xid)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT t.oid, t.tgname, CASE WHEN t.tgtype & 32 <> 0 THEN 'truncate' ELSE j.job END,
           t.tgenabled, t.xmax
    FROM pg_trigger AS t
    JOIN (VALUES (serialgrain_internal.gapless_function(), 'stamp'),
                 ('serialgrain.fill_number()', 'fill'), ('serialgrain.keep_number()', 'keep'),
                 ('serialgrain.protect()', 'protect')) AS j (function, job) ON j.function = t.tgfoid
    WHERE t.tgrelid = relation AND t.tgparentid = 0
        AND serialgrain_internal.column_meant(
            relation, (serialgrain_internal.trigger_options(t.tgargs)).number_column) = number_column
$$;

-- A list as the argument `scope` takes it.
CREATE OR REPLACE FUNCTION serialgrain_internal.column_list(columns name[]) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT string_agg(quote_ident(c), ', ') FROM unnest(columns) AS c
$$;
