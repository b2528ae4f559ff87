\echo Use "CREATE EXTENSION serialgrain" or "ALTER EXTENSION serialgrain UPDATE" to load this file. \quit

-- The extension is trusted, so this script runs as a superuser for callers who are not one.
-- Nothing in it may resolve to an object that the caller could have made.

-- A server keeps the library that it preloaded until it restarts, whatever is installed meanwhile.
LOAD 'MODULE_PATHNAME';
DO $$
BEGIN
    IF NOT EXISTS (
        SELECT FROM pg_catalog.pg_settings
        WHERE name OPERATOR(pg_catalog.=) 'serialgrain.library_version'::pg_catalog.text
            AND setting OPERATOR(pg_catalog.=) '@version@'::pg_catalog.text)
    THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'the server is still running an older library of serialgrain',
            HINT = 'Restart the server, and then run this command again.';
    END IF;
END $$;
