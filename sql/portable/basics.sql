-- What the rest of the portable edition builds on.
--
-- All that the extension does not have is in one schema, which an update drops and a move leaves
-- out. A function there that has its caller's rights gives nobody anything, and is left to PUBLIC.
CREATE SCHEMA serialgrain_portable;
COMMENT ON SCHEMA serialgrain_portable IS 'the portable edition of serialgrain @version@';
GRANT USAGE ON SCHEMA serialgrain_portable TO PUBLIC;

-- The checks of arguments are all immutable, or the planner would run those first that are.
CREATE FUNCTION serialgrain_portable.require(VARIADIC arguments text[])
    RETURNS void LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF array_position(arguments, NULL) IS NOT NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'an argument must not be null';
    END IF;
END $$;

CREATE FUNCTION serialgrain_portable.check_name(name text)
    RETURNS void LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF name IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'counter name must not be null';
    ELSIF octet_length(name) = 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'counter name must not be empty';
    ELSIF octet_length(name) > 255 THEN
        RAISE name_too_long USING MESSAGE = 'counter name is too long',
            DETAIL = format('It has %s bytes, and the limit is 255.', octet_length(name));
    END IF;
END $$;

-- The role after SET ROLE, outside any definer's function.
CREATE FUNCTION serialgrain_portable.session_role() RETURNS name LANGUAGE sql STABLE
    RETURN coalesce(nullif(current_setting('role'), 'none')::name, session_user);

-- Whether this is a table's code that ANALYZE or the like is running. That has the rights of the
-- table's owner, and no claim to the session's. The server tells only by refusing some commands.
CREATE FUNCTION serialgrain_portable.is_restricted() RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DEALLOCATE "serialgrain: no such statement";
    RETURN false;
EXCEPTION WHEN invalid_sql_statement_name THEN
    RETURN false;
WHEN insufficient_privilege THEN
    RETURN true;
END $$;

-- Goes through the server's own setting, which is how the extension reads a zone's name. AT TIME
-- ZONE would take CET for an abbreviation that has no summer time.
CREATE FUNCTION serialgrain_portable.date_in(instant timestamptz, zone text) RETURNS date
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' AS $$
BEGIN
    PERFORM set_config('timezone', zone, true);
    RETURN instant::date;
END $$;

-- Without the library, only a superuser may give serialgrain.time_zone a default. So the database's
-- zone is the body of a function, which only this edition's owner can replace.
CREATE FUNCTION serialgrain_portable.set_time_zone(zone text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM serialgrain_portable.require(zone), serialgrain_portable.date_in(now(), zone);
    EXECUTE format('CREATE OR REPLACE FUNCTION serialgrain_portable.default_time_zone() RETURNS text
                    LANGUAGE sql STABLE PARALLEL SAFE RETURN %L', zone);
END $$;

SELECT serialgrain_portable.set_time_zone('UTC');

-- A commit has this one inlined. The public one must not depend on a schema that an update drops.
CREATE FUNCTION serialgrain_portable.time_zone() RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
    RETURN coalesce(nullif(current_setting('serialgrain.time_zone', true), ''),
                    serialgrain_portable.default_time_zone());

CREATE OR REPLACE FUNCTION serialgrain.time_zone() RETURNS text
    LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
    AS $$ BEGIN RETURN serialgrain_portable.time_zone(); END $$;

CREATE OR REPLACE FUNCTION serialgrain.today() RETURNS date
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
    AS $$ BEGIN RETURN serialgrain_portable.date_in(now(), serialgrain.time_zone()); END $$;
