-- Reading a trigger's arguments and parsing its template cost more than the rest of a commit, so
-- writers keep the result here. A row counts only while all that it was made from is unchanged. So
-- the table needs no key, on which first writers would wait for each other.
--
-- A dump carries the rows too. So they name no table, which the restore might lack, and `origin`
-- tells those whose OIDs mean nothing here.
CREATE UNLOGGED TABLE serialgrain_portable.declarations (
    trigger_id oid NOT NULL,
    origin text NOT NULL,
    definition text NOT NULL,
    relation oid NOT NULL,
    root oid NOT NULL,
    types oid[] NOT NULL,  -- of the declaration's columns, in the order of their names
    declaration serialgrain_portable.declaration NOT NULL
);
ALTER TABLE serialgrain_portable.declarations ALTER declaration SET STORAGE EXTERNAL,
    SET (toast_tuple_target = 8160);
CREATE INDEX ON serialgrain_portable.declarations (trigger_id);

CREATE FUNCTION serialgrain_portable.origin_here() RETURNS text LANGUAGE sql STABLE
    RETURN concat('serialgrain_portable.declarations'::regclass::oid, ' ',
                  date_part('epoch', pg_postmaster_start_time())::bigint);

-- Null if the trigger is gone.
CREATE FUNCTION serialgrain_portable.compiled(id oid) RETURNS serialgrain_portable.declaration
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    latest text;
    kept record;
    d serialgrain_portable.declaration;
    nameless serialgrain_portable.declaration;
BEGIN
    SELECT declaration, relation, root INTO kept FROM serialgrain_portable.declarations
    WHERE trigger_id = id AND origin = serialgrain_portable.origin_here()
        AND definition = pg_get_triggerdef(id) AND types = ARRAY(
            SELECT atttypid FROM pg_attribute
            WHERE attrelid = relation AND attname = ANY ((declaration).columns)
                AND (xmax = 0 OR NOT serialgrain_internal.is_outdated(xmax)) ORDER BY attname);
    IF FOUND THEN
        d := kept.declaration;
        d.relation := kept.relation;
        d.root := kept.root;
        RETURN d;
    END IF;

    latest := pg_get_triggerdef(id);
    IF latest IS NULL THEN
        RETURN d;
    END IF;
    d := serialgrain_portable.declaration_of(id);
    IF current_setting('transaction_read_only')::boolean THEN
        RETURN d;
    ELSIF current_setting('transaction_isolation') ^@ 'read' THEN
        DELETE FROM serialgrain_portable.declarations WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM serialgrain_portable.declarations
            WHERE trigger_id = id OR NOT EXISTS (SELECT FROM pg_trigger WHERE oid = trigger_id)
            FOR UPDATE SKIP LOCKED));
    END IF;

    -- Under an old snapshot, what we have read may be older than `latest`.
    nameless := d;
    nameless.relation := NULL;
    nameless.root := NULL;
    INSERT INTO serialgrain_portable.declarations
    SELECT id, serialgrain_portable.origin_here(), latest, d.relation, d.root, ARRAY(
               SELECT atttypid FROM pg_attribute
               WHERE attrelid = d.relation AND attname = ANY (d.columns) ORDER BY attname), nameless
    FROM pg_trigger WHERE oid = id AND NOT serialgrain_internal.is_outdated(xmax);
    RETURN d;
END $$;
