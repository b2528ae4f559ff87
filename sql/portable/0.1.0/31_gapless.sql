
CREATE TRIGGER merge_copy BEFORE INSERT ON serialgrain.gapless_counters
    FOR EACH ROW WHEN (pg_catalog.current_setting('serialgrain_portable.own_insert', true)
                       OPERATOR(pg_catalog.=) 'on' IS NOT TRUE)
    EXECUTE FUNCTION serialgrain.merge_copy();
ALTER TABLE serialgrain.gapless_counters ENABLE ALWAYS TRIGGER merge_copy;

-- It only notes the row, which is numbered as its transaction commits.
CREATE FUNCTION serial_gapless() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    declared record;
    number_column name;
BEGIN
    SELECT oid, tgqual::text LIKE '%{VAR :varno 1 %' AS reads_old INTO declared
    FROM pg_trigger WHERE tgrelid = TG_RELID AND tgname = TG_NAME;
    IF NOT FOUND THEN
        PERFORM serialgrain_portable.require_seen(TG_RELID, TG_NAME);
    END IF;

    -- A misdeclared trigger should fail the statement, and not wait for the commit.
    IF current_setting('serialgrain_portable.checked', true)
        IS DISTINCT FROM concat(declared.oid, statement_timestamp())
    THEN
        PERFORM serialgrain_portable.declaration_of(declared.oid), set_config(
            'serialgrain_portable.checked', concat(declared.oid, statement_timestamp()), true);
    END IF;

    number_column := serialgrain.required_column(TG_RELID, TG_ARGV[0]);
    IF serialgrain_portable.text_of(NEW, number_column) IS NULL THEN
        INSERT INTO serialgrain_portable.pending
            (trigger_id, relation, file, version, zone, old_row, old_number)
        VALUES (declared.oid, TG_RELID, pg_relation_filenode(TG_RELID), NEW.ctid,
                serialgrain.time_zone(),
                CASE WHEN declared.reads_old THEN concat(OLD) WHEN TG_OP = 'UPDATE' THEN '' END,
                CASE TG_OP WHEN 'UPDATE' THEN serialgrain_portable.text_of(OLD, number_column) END);
    END IF;
    RETURN NULL;
END $$;

-- It sets no search_path, so as to hand the caller's on to the pass. Every name is qualified.
CREATE FUNCTION serial_gapless_now() RETURNS bigint LANGUAGE plpgsql
AS $$
BEGIN
    RETURN CASE WHEN pg_catalog.current_setting('transaction_read_only')::boolean THEN 0 ELSE
        (serialgrain_portable.number_rows(false, pg_catalog.current_setting('search_path'))).filled
        END;
END $$;

-- The body holds the function's OID, so its schema may be renamed.
CREATE FUNCTION serialgrain_portable.may_number_now(role name) RETURNS boolean LANGUAGE sql STABLE
    RETURN pg_catalog.has_function_privilege(
        role, 'serial_gapless_now()'::regprocedure::oid, 'EXECUTE'::text);
