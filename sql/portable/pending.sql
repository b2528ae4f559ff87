-- The rows that await their numbers. An entry never outlives its transaction.
--
-- Writers use this table with their own rights, so anyone can make an entry up. But nobody can
-- choose its writer or its number, or change another writer's entries, and only a role that may
-- update a table's number gets one from that table's counters.
CREATE UNLOGGED TABLE serialgrain_portable.pending (
    xact xid8 NOT NULL DEFAULT pg_current_xact_id(),
    id bigint GENERATED ALWAYS AS IDENTITY,
    writer name NOT NULL DEFAULT current_user,
    by_definer boolean NOT NULL DEFAULT current_user <> serialgrain_portable.session_role(),
    number text,
    number_column name,  -- that the number was drawn for
    is_probe boolean,  -- null, except in an entry that only queues at_commit again
    trigger_id oid,
    relation regclass,
    file oid,          -- the table's, which TRUNCATE and a rewrite replace
    version tid,
    old_row text,      -- if WHEN names OLD
    old_number text,   -- if null was written over it
    zone text,
    path text,
    document serialgrain_portable.document,
    is_done boolean NOT NULL DEFAULT false,
    PRIMARY KEY (xact, id)
);
CREATE VIEW serialgrain_portable.own_pending WITH (security_barrier) AS
    SELECT * FROM serialgrain_portable.pending
    WHERE xact = pg_current_xact_id_if_assigned() AND writer = current_user;

-- No grant is on a whole table or view, except SELECT, as any other lets its holder lock that.
GRANT INSERT (is_probe, trigger_id, relation, file, version, old_row, old_number, zone, path)
    ON serialgrain_portable.pending TO PUBLIC;
GRANT SELECT, UPDATE (version, document, is_done) ON serialgrain_portable.own_pending TO PUBLIC;

-- The table looks empty to the planner, so the functions that search it insist on its index. They
-- stand apart so that no table's triggers run under that setting.
CREATE FUNCTION serialgrain_portable.own_entry(entry bigint) RETURNS serialgrain_portable.pending
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    p serialgrain_portable.pending;
BEGIN
    SELECT * INTO p FROM serialgrain_portable.own_pending WHERE id = entry AND NOT is_done;
    RETURN p;
END $$;

CREATE FUNCTION serialgrain_portable.note(p serialgrain_portable.pending) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
BEGIN
    UPDATE serialgrain_portable.own_pending
    SET version = p.version, document = p.document, is_done = p.is_done WHERE id = p.id;
END $$;

-- The entry whose number is being written. Anyone can set the setting, but not an entry's number.
CREATE FUNCTION serialgrain_portable.being_stamped() RETURNS serialgrain_portable.pending LANGUAGE sql
    RETURN serialgrain_portable.own_entry(
        nullif(current_setting('serialgrain_portable.stamping', true), '')::bigint);

-- Clears away what is done, and lists the rest.
CREATE FUNCTION serialgrain_portable.queue()
    RETURNS TABLE (id bigint, writer name, by_definer boolean, path text)
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
BEGIN
    DELETE FROM serialgrain_portable.pending
    WHERE xact = pg_current_xact_id() AND (is_done OR is_probe IS NOT NULL);
    RETURN QUERY SELECT p.id, p.writer, p.by_definer, p.path FROM serialgrain_portable.pending AS p
                 WHERE xact = pg_current_xact_id() ORDER BY p.id;
END $$;

-- One trigger event serves all the entries of one writer.
CREATE FUNCTION serialgrain_portable.is_first(entry bigint, role name) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
BEGIN
    RETURN (SELECT writer <> role OR is_probe IS NOT NULL FROM serialgrain_portable.pending
            WHERE xact = pg_current_xact_id() AND id < entry ORDER BY id DESC LIMIT 1) IS NOT FALSE;
END $$;

CREATE FUNCTION serialgrain_portable.reads_old(condition pg_node_tree) RETURNS boolean
    LANGUAGE sql STABLE RETURN strpos(condition::text COLLATE "C", '{VAR :varno 1 ') > 0;

-- The server fires a table's latest triggers, and we read the catalog under the snapshot.
CREATE FUNCTION serialgrain_portable.fired(
    relation regclass, trigger_name name, spelling text,
    OUT id oid, OUT number_column name, OUT reads_old boolean, OUT is_inherited boolean
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    SELECT t.oid, attname, serialgrain_portable.reads_old(tgqual), tgparentid <> 0
    INTO id, number_column, reads_old, is_inherited
    FROM pg_trigger AS t LEFT JOIN pg_attribute ON attrelid = relation AND attname = spelling::name
    WHERE tgrelid = relation AND tgname = trigger_name
        AND (t.xmax = 0 OR NOT serialgrain_internal.is_outdated(t.xmax));
    IF NOT FOUND THEN
        RAISE serialization_failure USING MESSAGE = format(
            'trigger "%s" on %s is newer than this transaction''s snapshot', trigger_name, relation);
    ELSIF number_column IS NULL THEN
        number_column := serialgrain_internal.required_column(relation, coalesce(spelling, ''));
    END IF;
END $$;

-- A column of a trigger's NEW or OLD.
CREATE FUNCTION serialgrain_portable.text_of(r record, column_name name, OUT value text)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('SELECT concat(($1).%1$I) WHERE ($1).%1$I IS NOT NULL', column_name)
        INTO value USING r;
END $$;

-- It only notes the row. It sets no search_path, so as to note the writer's, and qualifies every name.
CREATE OR REPLACE FUNCTION @extschema@.serial_gapless() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    t pg_catalog.record := serialgrain_portable.fired(TG_RELID, TG_NAME, TG_ARGV[0]);
BEGIN
    IF TG_WHEN OPERATOR(pg_catalog.<>) 'AFTER' OR TG_LEVEL OPERATOR(pg_catalog.<>) 'ROW' THEN
        RAISE trigger_protocol_violated USING
            MESSAGE = 'serial_gapless() is only for the triggers that add_gapless() creates';
    ELSIF serialgrain_portable.text_of(NEW, t.number_column) IS NULL THEN
        INSERT INTO serialgrain_portable.pending
            (trigger_id, relation, file, version, zone, path, old_row, old_number)
        VALUES (t.id, TG_RELID, pg_catalog.pg_relation_filenode(TG_RELID), NEW.ctid,
                serialgrain.time_zone(), pg_catalog.current_setting('search_path'),
                CASE WHEN t.reads_old THEN pg_catalog.concat(OLD) END,
                CASE WHEN TG_OP OPERATOR(pg_catalog.=) 'UPDATE'
                     THEN serialgrain_portable.text_of(OLD, t.number_column) END);
    END IF;
    RETURN NULL;
END $$;
