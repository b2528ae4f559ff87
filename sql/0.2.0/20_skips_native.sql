
SELECT pg_catalog.pg_extension_config_dump('serialgrain.skips', '');

CREATE TRIGGER guard_rows BEFORE INSERT OR UPDATE OR DELETE ON serialgrain.skips
    FOR EACH ROW EXECUTE FUNCTION serialgrain.guard();
CREATE TRIGGER guard_truncate BEFORE TRUNCATE ON serialgrain.skips
    FOR EACH STATEMENT EXECUTE FUNCTION serialgrain.guard();
ALTER TABLE serialgrain.skips
    ENABLE ALWAYS TRIGGER guard_rows, ENABLE ALWAYS TRIGGER guard_truncate;
COMMENT ON TRIGGER guard_rows ON serialgrain.skips IS
    'skips replicated writes when serialgrain.node_count is above 1';
COMMENT ON TRIGGER guard_truncate ON serialgrain.skips IS
    'refuses when serialgrain.node_count is above 1';
