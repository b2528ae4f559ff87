-- A gapless trigger's condition is SQL that somebody else wrote. This part checks it on its way
-- into a trigger, and decides whether the caller may run it over the table's rows.

-- The server's parser is the judge. Text that closes a bracket which it did not open, in order to
-- go on with SQL of its own, cannot fit both kinds of bracket. Nothing is run or even analysed:
-- EXECUTE parses its whole string first, and then fails at the first statement.
CREATE FUNCTION serialgrain.require_one_expression(condition text) RETURNS void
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
COMMENT ON FUNCTION serialgrain.require_one_expression(text) IS
    'internal: refuses a condition that holds more than an expression';

-- Whether a trigger's WHEN only computes on the row, whoever runs it. It may use built-in
-- operators, and immutable functions in C, which only a superuser can have installed. It may not
-- name a domain or a type that can hold one, since a domain's checks are the owner's code too.
-- Nor may it convert through text, or convert an array, beside a type that is not built in (OID
-- 16384 and up): we parse its text afresh, and would find any cast that the owner has made since.
-- It may not use a range of that kind at all, as a cast could make another operator the best match.
CREATE FUNCTION serialgrain.is_plain_condition(trigger_id oid) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT NOT EXISTS (
        -- The checks below know these kinds of expression. Others, such as those of SQL/JSON, can
        -- reach a cast or a domain without a trace in the tree or in pg_depend.
        SELECT FROM pg_trigger AS t
        CROSS JOIN regexp_matches(t.tgqual::text, '[{]([A-Z]+)', 'g') AS node (kind)
        WHERE t.oid = trigger_id AND node.kind[1] <> ALL ('{
            ARRAYCOERCEEXPR, ARRAYEXPR, BOOLEANTEST, BOOLEXPR, CASEEXPR, CASETESTEXPR, CASEWHEN,
            COALESCEEXPR, COERCEVIAIO, COLLATEEXPR, CONST, DISTINCTEXPR, FIELDSELECT, FUNCEXPR,
            MINMAXEXPR, NAMEDARGEXPR, NULLIFEXPR, NULLTEST, OPEXPR, RELABELTYPE, ROWCOMPAREEXPR,
            ROWEXPR, SCALARARRAYOPEXPR, SQLVALUEFUNCTION, SUBSCRIPTINGREF, VAR}')
    ) AND NOT EXISTS (
        SELECT FROM pg_trigger AS t
        CROSS JOIN regexp_matches(
            t.tgqual::text, ':(?:op)?funcid ([0-9]+)([^{]*:funcformat [12])?', 'g') AS called (part)
        CROSS JOIN LATERAL (SELECT part[1]::oid, part[2] IS NOT NULL) AS call (id, is_cast)
        LEFT JOIN pg_proc AS p ON p.oid = call.id
        LEFT JOIN pg_language AS l ON l.oid = p.prolang
        WHERE t.oid = trigger_id AND (
            l.lanname IN ('internal', 'c') AND (p.provolatile = 'i' OR p.oid IN (
                SELECT oprcode FROM pg_operator WHERE oprnamespace = 'pg_catalog'::regnamespace))
            -- The owner of a function could replace it. So could the owner of a range type, whose
            -- constructors come and go with the type, although they belong to a superuser.
            AND ARRAY[p.proowner, (SELECT typowner FROM pg_type WHERE oid = p.prorettype)]
                <@ ARRAY(SELECT oid FROM pg_roles WHERE rolsuper)
            -- Where the owner can create functions, one of theirs could match a loose call better.
            -- A loose cast may be the owner's, and is printed without the name of its function.
            AND (p.pronamespace = 'pg_catalog'::regnamespace AND NOT call.is_cast
                 OR p.provariadic = 0 AND NOT EXISTS (
                     SELECT FROM pg_type WHERE oid = ANY (p.proargtypes) AND typtype = 'p'))
        ) IS NOT TRUE
    ) AND NOT EXISTS (
        SELECT FROM pg_trigger AS t
        CROSS JOIN regexp_matches(t.tgqual::text, ':[a-z_]*type(?:id)? ([0-9]+)', 'g') AS used (id)
        WHERE t.oid = trigger_id AND used.id[1]::bigint >= 16384
            AND (t.tgqual::text ~ '[{](COERCEVIAIO|ARRAYCOERCEEXPR) '
                 OR used.id[1]::oid IN (SELECT oid FROM pg_type WHERE typtype IN ('r', 'm')))
    ) AND NOT EXISTS (
        -- Whatever its function, the owner's own operator can be given an overload or a negator.
        SELECT FROM pg_trigger AS t
        JOIN pg_depend AS d ON d.classid = 'pg_trigger'::regclass AND d.objid = t.oid
        JOIN pg_operator AS o ON d.refclassid = 'pg_operator'::regclass AND o.oid = d.refobjid
        WHERE t.oid = trigger_id
            AND (o.oprowner NOT IN (SELECT oid FROM pg_roles WHERE rolsuper)
                 OR EXISTS (SELECT FROM pg_type
                            WHERE oid IN (o.oprleft, o.oprright) AND typtype = 'p')
                 -- These have no place for an operator's schema, and need the caller's search_path.
                 OR t.tgqual::text ~ format(
                     '[{]((DISTINCT|NULLIF)EXPR :opno %s|CASETESTEXPR|ROWCOMPAREEXPR) ', o.oid))
    ) AND NOT EXISTS (
        SELECT FROM pg_depend AS d
        JOIN pg_type AS named ON d.refclassid = 'pg_type'::regclass AND named.oid = d.refobjid
        LEFT JOIN pg_type AS element ON element.oid = named.typelem
        WHERE d.classid = 'pg_trigger'::regclass AND d.objid = trigger_id
            AND (named.typtype NOT IN ('b', 'e') OR element.typtype NOT IN ('b', 'e')))
$$;
COMMENT ON FUNCTION serialgrain.is_plain_condition(oid) IS
    'internal: whether a trigger''s condition is safe for anyone to run';

-- Becoming the owner for the occasion would not do: the owner's code could RESET ROLE.
CREATE FUNCTION serialgrain.may_run_condition(trigger_id oid) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT pg_has_role(c.relowner, current_user, 'USAGE')
        OR serialgrain.is_plain_condition(trigger_id)
    FROM pg_trigger AS t JOIN pg_class AS c ON c.oid = t.tgrelid WHERE t.oid = trigger_id
$$;
COMMENT ON FUNCTION serialgrain.may_run_condition(oid) IS
    'internal: whether the caller can run a condition without lending rights to its author';

-- The owner's functions may count on the caller's search_path, as they do when a row is written.
-- The SET clause restores ours afterwards.
CREATE FUNCTION serialgrain.meets_condition(new_row anyelement, condition text, path text)
    RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- From a subquery, "new" would be a mere record, and match no function for the table's type.
    query text := format('SELECT %s FROM pg_catalog.unnest(ARRAY[$1]) AS new', condition);
    is_met boolean;
BEGIN
    PERFORM set_config('search_path', path, true);
    EXECUTE query INTO is_met USING new_row;
    RETURN is_met;
END $$;
COMMENT ON FUNCTION serialgrain.meets_condition(anyelement, text, text) IS
    'internal: evaluates a condition under a search_path';

-- pg_get_triggerdef() shows the latest version of a trigger, and is_plain_condition() the one in
-- our snapshot. Were the two to differ, the text that runs would not be the text that was judged.
CREATE FUNCTION serialgrain.trigger_definition(trigger_id oid) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    definition text := pg_get_triggerdef(trigger_id);
    replacer bigint := (
        SELECT nullif(xmax::text::bigint, 0) FROM pg_trigger WHERE oid = trigger_id);
    recent bigint := pg_snapshot_xmax(pg_current_snapshot())::text::bigint;
BEGIN
    -- xmax lacks its epoch, so take the full ID nearest to a recent one.
    replacer := recent + (replacer - recent)::bit(32)::integer;
    IF pg_xact_status(replacer::text::xid8) = 'committed' THEN
        RAISE serialization_failure USING
            MESSAGE = 'a gapless trigger was changed by a concurrent transaction';
    END IF;
    RETURN definition;
END $$;
COMMENT ON FUNCTION serialgrain.trigger_definition(oid) IS
    'internal: the definition of a trigger as the snapshot has it';

-- In brackets, with every name outside pg_catalog qualified. Null if the trigger has no WHEN.
-- Other date styles print a zone's abbreviation, which may be read back as another zone's.
CREATE FUNCTION serialgrain.trigger_condition(trigger_id oid) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET DateStyle = ISO AS $$
    -- Quoted names and strings are passed over whole, as they may hold our keywords.
    SELECT substring(serialgrain.trigger_definition(trigger_id) FROM format(
        '^%1$s FOR EACH ROW WHEN ([(]%1$s[)]) EXECUTE FUNCTION ', '(?:"[^"]*"|''[^'']*''|[^"''])*'))
$$;
COMMENT ON FUNCTION serialgrain.trigger_condition(oid) IS 'internal: the text of a trigger''s WHEN';

-- The trigger's WHEN, as an expression on a table that is called "new".
CREATE FUNCTION serialgrain.condition_sql(trigger_id oid, path text) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    declared record;
    condition text;
BEGIN
    SELECT t.tgname, t.tgqual::text AS tree, c.oid::regclass AS relation,
           c.relowner::regrole AS owner
    INTO STRICT declared
    FROM pg_trigger AS t JOIN pg_class AS c ON c.oid = t.tgrelid WHERE t.oid = trigger_id;

    IF declared.tree IS NULL THEN
        RETURN 'true';
    ELSIF declared.tree LIKE '%{VAR :varno 1 %' THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot tell which rows of %s should have a number',
                             declared.relation),
            DETAIL = format('The WHEN of trigger "%s" refers to OLD.', declared.tgname),
            HINT = 'Replace the trigger, with serialgrain.drop_gapless() and add_gapless().';
    ELSIF NOT serialgrain.may_run_condition(trigger_id) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('cannot run the condition of %s as role %I', declared.relation,
                             current_user),
            DETAIL = 'It calls code that would then have rights which the table''s owner lacks.',
            HINT = format('Connect as %s.', declared.owner);
    END IF;

    condition := serialgrain.trigger_condition(trigger_id);
    IF serialgrain.is_plain_condition(trigger_id) THEN
        RETURN condition;
    END IF;
    RETURN format('serialgrain.meets_condition(new.*, %L, %L)', condition, path);
END $$;
COMMENT ON FUNCTION serialgrain.condition_sql(oid, text) IS
    'internal: the condition of a gapless trigger, for use in a query';

