
COMMENT ON FUNCTION serialgrain.rename(text, text) IS
    'renames the ordinary and the gapless counter of a name, and returns whether there was one';
COMMENT ON FUNCTION serialgrain.rename_scope(text, text) IS
    'gives every counter of a first scope another scope, and returns how many';
COMMENT ON FUNCTION serialgrain.delete_scope(text) IS
    'deletes every counter of a first scope, and returns how many';

REVOKE ALL ON FUNCTION
    serialgrain.rename(text, text), serialgrain.rename_scope(text, text),
    serialgrain.delete_scope(text)
    FROM PUBLIC;
GRANT EXECUTE ON FUNCTION
    serialgrain.rename(text, text), serialgrain.rename_scope(text, text),
    serialgrain.delete_scope(text)
    TO pg_database_owner WITH GRANT OPTION;

-- An actor speaks for its row unless an edit has replaced that row. Replacing keeps the grants.
CREATE OR REPLACE VIEW serialgrain.status AS
    SELECT c.name, coalesce(a.last_issued, c.reserved) AS last_issued, c.reserved,
           greatest(a.used_at, c.used_at) AS used_at, a.name IS NOT NULL AS in_memory,
           serialgrain.scope_of(c.name) AS scope
    FROM serialgrain.counters AS c
    LEFT JOIN serialgrain.actors() AS a
        ON a.name OPERATOR(pg_catalog.=) c.name
        AND (a.is_current OR a.row_version OPERATOR(pg_catalog.=) c.xmin);
COMMENT ON COLUMN serialgrain.status.scope IS 'the first scope in the name, if it has one';
