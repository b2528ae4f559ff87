-- Whose a series is, and who may use its counters. This is the counterpart of src/pg/series/rights.cpp.

-- The triggers that name a series, or with '' the hand-written ones. A copy of a table carries its
-- triggers too. So the series is that of `holder`: the table that bears its name, or else the oldest.
-- A hand-written one is foreign if its owner may not have one. So is one whose series is named after
-- another owner's table, as that table's triggers may be gone for the length of a migration.
CREATE FUNCTION serialgrain_portable.claims_on(series text) RETURNS TABLE (
    id oid, relation regclass, owner oid, number_column text, is_gapless boolean, holder regclass,
    is_clone boolean, is_foreign boolean
) ROWS 1 LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
#variable_conflict use_variable
DECLARE
    bytes bytea := convert_to(series, getdatabaseencoding());
    gapless oid := serialgrain_internal.gapless_function();
    names text[] := ARRAY(
        SELECT replace(coalesce(part[1], part[2]), '""', '"')
        FROM regexp_matches(series COLLATE "C", '(?:"((?:[^"]|"")+)"|([^".]+))[.]', 'g') AS part);
    namesakes_owner oid := (
        SELECT relowner FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace
        WHERE nspname = names[1]::name AND relname = names[2]::name AND cardinality(names) = 2
            AND serialgrain_portable.bears_name(c.oid, series));
BEGIN
    RETURN QUERY
    WITH candidate AS MATERIALIZED (
        SELECT oid, tgrelid, tgfoid, tgargs FROM pg_trigger
        WHERE tgfoid IN (gapless, 'serialgrain.fill_number()'::regprocedure) AND tgparentid = 0
            AND CASE series WHEN '' THEN NOT serialgrain_portable.names_series(tgargs)
                            ELSE position(bytes IN tgargs) > 0 END
    ), claim AS (
        SELECT t.oid, tgrelid, tgfoid, relowner, pg_get_userbyid(relowner) AS owner_name,
               o.number_column, o.is_default_series,
               serialgrain_portable.bears_name(tgrelid, series) AS is_bearer
        FROM candidate AS t JOIN pg_class AS c ON c.oid = tgrelid,
            serialgrain_portable.read_arguments(tgargs) AS o
        WHERE o.series = series COLLATE "C" AND (series = '' OR relpersistence <> 't'))
    SELECT c.oid, tgrelid::regclass, relowner, c.number_column, tgfoid = gapless,
           first_value(tgrelid::regclass) OVER ranked,
           is_default_series AND NOT is_bearer AND sum(is_default_series::integer) OVER () > 1,
           CASE series WHEN '' THEN NOT serialgrain_portable.may_write_by_hand(owner_name)
                       ELSE relowner <> first_value(relowner) OVER ranked
                           OR relowner <> coalesce(namesakes_owner, relowner)
                               AND NOT serialgrain_portable.owns_database(owner_name) END
    FROM claim AS c WINDOW ranked AS (ORDER BY is_bearer DESC, c.oid);
END $$;

-- The column's name follows the table's, and may have changed since.
CREATE FUNCTION serialgrain_portable.bears_name(relation regclass, series text)
    RETURNS boolean LANGUAGE plpgsql STABLE
    SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off AS $$
BEGIN
    RETURN series COLLATE "C"
        ^@ concat((pg_identify_object('pg_class'::regclass, relation, 0)).identity, '.');
END $$;

-- Those of the triggers that have a right to the series.
CREATE FUNCTION serialgrain_portable.members_of(series text)
    RETURNS TABLE (id oid, relation regclass, owner oid, is_gapless boolean) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT id, relation, owner, is_gapless FROM serialgrain_portable.claims_on(series)
    WHERE NOT is_clone AND NOT is_foreign;
END;

CREATE FUNCTION serialgrain_portable.series_in(name text) RETURNS text LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN name COLLATE "C" ^@ '{='
                THEN coalesce((serialgrain_internal.split_name(name)).series, '') ELSE '' END;

CREATE OR REPLACE FUNCTION serialgrain_internal.has_own_series(trigger oid) RETURNS boolean
    LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT NOT EXISTS (
        SELECT FROM pg_trigger AS t,
            serialgrain_portable.claims_on((serialgrain_portable.read_arguments(tgargs)).series)
        WHERE t.oid = trigger AND id = trigger AND (is_clone OR is_foreign))
$$;

CREATE FUNCTION serialgrain_portable.require_claim(trigger_id oid, series text) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    claim record;
BEGIN
    SELECT * INTO claim FROM serialgrain_portable.claims_on(series) WHERE id = trigger_id;
    IF NOT FOUND THEN
        -- CREATE OR REPLACE can change a trigger, and leave its partitions' copies as they were.
        RAISE insufficient_privilege USING MESSAGE = format(
            'a partition carries series "%s", and the trigger of its table does not', series);
    ELSIF claim.is_clone OR claim.is_foreign THEN
        RAISE USING ERRCODE = CASE WHEN claim.is_clone THEN '55000' ELSE '42501' END,
            MESSAGE = format('table %s carries series "%s", and so does %s', claim.relation, series,
                CASE WHEN claim.is_clone THEN 'a copy of it' ELSE 'a table of another owner' END),
            HINT = format(
                'SELECT serialgrain.alter_%s(%L, %L, series => '''', continue_from => ''rows'');',
                CASE WHEN claim.is_gapless THEN 'gapless' ELSE 'serial' END, claim.relation,
                claim.number_column);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.require_own_series(trigger oid) RETURNS void
    LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT serialgrain_portable.require_claim(trigger, series)
    FROM pg_trigger, serialgrain_portable.read_arguments(tgargs)
    WHERE oid = trigger AND tgparentid = 0 AND series <> ''
$$;

-- One of the functions that are in the schema of the user's choice, or in serialgrain.
CREATE FUNCTION serialgrain_portable.our_function(function name) RETURNS oid
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN min(oid) FROM pg_proc WHERE proname = function AND pronamespace = CASE
        WHEN function ^@ 'serial_'
        THEN (SELECT pronamespace FROM pg_proc WHERE oid = serialgrain_internal.gapless_function())
        ELSE 'serialgrain'::regnamespace END;
END $$;

CREATE FUNCTION serialgrain_portable.may_call(role name, function name) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN has_function_privilege(role, serialgrain_portable.our_function(function), 'EXECUTE');

-- For a function that is open to all: whether the role has a grant on it besides.
CREATE FUNCTION serialgrain_portable.has_own_grant(role name, function name) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM pg_proc AS p, aclexplode(proacl)
        WHERE p.oid = serialgrain_portable.our_function(function)
            AND CASE WHEN grantee <> 0 THEN pg_has_role(role, grantee, 'USAGE') END);
END $$;

CREATE FUNCTION serialgrain_portable.may_write_by_hand(owner name) RETURNS boolean LANGUAGE sql STABLE
    RETURN serialgrain_portable.may_call(owner, 'serial_gapless_text')
        OR serialgrain_portable.has_own_grant(owner, 'serial_gapless');

-- Whether a trigger may draw. A hand-written one can reach every counter that has no series. The
-- extension asks for that right when the trigger is created, which plain SQL is not told of.
CREATE FUNCTION serialgrain_portable.require_right_to_draw(d serialgrain_portable.declaration)
    RETURNS void LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    owner name;
BEGIN
    IF d.series <> '' THEN
        PERFORM serialgrain_portable.require_claim(d.root_trigger, d.series);
        RETURN;
    END IF;
    owner := pg_get_userbyid(relowner) FROM pg_class WHERE oid = d.root;
    IF NOT serialgrain_portable.may_write_by_hand(owner) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('role %I may not have the hand-written trigger of %s', owner, d.root),
            HINT = format('GRANT EXECUTE ON FUNCTION %s TO %I;',
                          serialgrain_internal.gapless_function(), owner);
    END IF;
END $$;

CREATE FUNCTION serialgrain_portable.owns_database(role name) RETURNS boolean LANGUAGE sql STABLE
    RETURN pg_has_role(role, 'pg_database_owner', 'USAGE');

CREATE FUNCTION serialgrain_portable.require_owner(role name, series text) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT serialgrain_portable.owns_database(role) AND NOT EXISTS (
        SELECT FROM serialgrain_portable.members_of(series) WHERE pg_has_role(role, owner, 'USAGE'))
    THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('must be owner of a table of series "%s"', series);
    END IF;
END $$;

-- For the functions that take a name. A null kind fits both, and a null role may use any counter.
-- Returns whether the counter is one of a table's.
CREATE FUNCTION serialgrain_portable.check_use(role name, counter text, as_gapless boolean)
    RETURNS boolean LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    series text := serialgrain_portable.series_in(counter);
    claim record;
BEGIN
    IF series = '' THEN
        RETURN false;
    END IF;
    SELECT * INTO claim FROM serialgrain_portable.claims_on(series) WHERE relation = holder;
    IF NOT FOUND THEN
        RETURN false;
    ELSIF claim.is_gapless <> as_gapless THEN
        RAISE wrong_object_type USING HINT = 'To set its next number, use serialgrain.start_at().',
            MESSAGE = format('"%s" is a counter of the other kind, of table %s',
                             counter, claim.relation);
    ELSIF (NOT serialgrain_portable.owns_database(role) AND NOT pg_has_role(role, claim.owner, 'USAGE')
           OR role = serialgrain_portable.session_role() AND serialgrain_portable.is_restricted())
        AND (serialgrain_internal.definition_in(claim.id)).protect
    THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied for counter "%s"', counter),
            DETAIL = format('It numbers protected table %s, and answers only to the owner of that '
                            'table or of the database.', claim.relation);
    END IF;
    RETURN true;
END $$;

-- Whoever may draw from the counters that have no series can learn their positions anyway.
CREATE FUNCTION serialgrain_portable.may_draw_by_name(role name) RETURNS boolean LANGUAGE sql STABLE
    RETURN serialgrain_portable.may_call(role, 'peek')
        OR serialgrain_portable.may_call(role, 'serial_next_text')
        OR serialgrain_portable.may_call(role, 'serial_gapless_text');

-- The counters' names and positions tell of every tenant, so a policy must not stand between.
CREATE OR REPLACE FUNCTION serialgrain_internal.may_read_counter(name text) RETURNS boolean
    LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    series text;
BEGIN
    IF serialgrain_portable.owns_database(current_user)
        OR (SELECT pg_has_role(nspowner, 'USAGE') FROM pg_namespace WHERE nspname = 'serialgrain')
    THEN
        RETURN true;
    END IF;
    series := serialgrain_portable.series_in(name);
    RETURN series = '' AND serialgrain_portable.may_draw_by_name(current_user)
        OR EXISTS (
            SELECT FROM serialgrain_portable.members_of(series)
            WHERE pg_has_role(owner, 'USAGE')
                OR has_table_privilege(relation, 'SELECT') AND NOT row_security_active(relation));
END $$;

-- This spares a table's owner and readers any grant on our tables. An ordinary counter with no
-- series is no table's, and its name may tell of a tenant.
CREATE OR REPLACE VIEW serialgrain_internal.readable_counters WITH (security_barrier) AS
    SELECT name, true AS is_gapless, first, last, last_date, rebuilt_at, false AS is_own_draw, last_seal
    FROM serialgrain.gapless_counters WHERE serialgrain_internal.may_read_counter(name)
    UNION ALL
    SELECT name, false, NULL, reserved, NULL, NULL, false, NULL
    FROM serialgrain.counters WHERE name ^@ '{=' AND serialgrain_internal.may_read_counter(name);
GRANT SELECT ON serialgrain_internal.readable_counters TO PUBLIC;

CREATE OR REPLACE FUNCTION serialgrain_internal.ordinary_position(name text) RETURNS bigint
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT name COLLATE "C" ^@ '{=' THEN
        RETURN serialgrain_portable.request('peek', jsonb_build_object('name', name))->>'last';
    END IF;
    RETURN (SELECT last FROM serialgrain_internal.readable_counters AS c
            WHERE c.name = ordinary_position.name COLLATE "C" AND NOT is_gapless);
END $$;
