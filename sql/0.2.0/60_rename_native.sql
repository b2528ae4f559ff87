
-- Renaming and deleting counters

CREATE FUNCTION serialgrain.rename(old text, new text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'serialgrain_rename' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE FUNCTION serialgrain.rename_scope(old text, new text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'serialgrain_rename_scope' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE FUNCTION serialgrain.delete_scope(scope text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'serialgrain_delete_scope' LANGUAGE C VOLATILE PARALLEL UNSAFE;
