-- What the library needs on its tables.

SELECT pg_catalog.pg_extension_config_dump('serialgrain.counters', '');
SELECT pg_catalog.pg_extension_config_dump('serialgrain.gapless_counters', '');
SELECT pg_catalog.pg_extension_config_dump('serialgrain.skips', '');
SELECT pg_catalog.pg_extension_config_dump('serialgrain.write_offs', '');

CREATE OR REPLACE TRIGGER guard_rows BEFORE INSERT OR UPDATE OR DELETE ON serialgrain.counters
    FOR EACH ROW EXECUTE FUNCTION serialgrain_internal.guard();
CREATE OR REPLACE TRIGGER guard_truncate BEFORE TRUNCATE ON serialgrain.counters
    FOR EACH STATEMENT EXECUTE FUNCTION serialgrain_internal.guard();
CREATE OR REPLACE TRIGGER merge_copy BEFORE INSERT OR UPDATE ON serialgrain.counters
    FOR EACH ROW EXECUTE FUNCTION serialgrain_internal.merge_copy();
ALTER TABLE serialgrain.counters ENABLE ALWAYS TRIGGER guard_rows,
    ENABLE ALWAYS TRIGGER guard_truncate, ENABLE ALWAYS TRIGGER merge_copy;

CREATE OR REPLACE TRIGGER merge_copy BEFORE INSERT OR UPDATE ON serialgrain.gapless_counters
    FOR EACH ROW EXECUTE FUNCTION serialgrain_internal.merge_copy();
ALTER TABLE serialgrain.gapless_counters ENABLE ALWAYS TRIGGER merge_copy;

CREATE OR REPLACE TRIGGER guard_rows BEFORE INSERT OR UPDATE OR DELETE ON serialgrain.skips
    FOR EACH ROW EXECUTE FUNCTION serialgrain_internal.guard();
CREATE OR REPLACE TRIGGER guard_truncate BEFORE TRUNCATE ON serialgrain.skips
    FOR EACH STATEMENT EXECUTE FUNCTION serialgrain_internal.guard();
ALTER TABLE serialgrain.skips
    ENABLE ALWAYS TRIGGER guard_rows, ENABLE ALWAYS TRIGGER guard_truncate;
