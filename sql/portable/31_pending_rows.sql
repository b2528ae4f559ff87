
-- The rows that await their numbers, and the trigger that has them numbered at commit.

-- A row is deleted before its transaction commits. The writer inserts it with its own rights, as
-- from PostgreSQL 18 a deferred trigger runs as the role that queued it. So anyone can make one up,
-- and a pass believes only the columns that nobody may set.
CREATE UNLOGGED TABLE serialgrain_portable.pending (
    xact xid8 NOT NULL DEFAULT pg_catalog.pg_current_xact_id(),
    id bigint GENERATED ALWAYS AS IDENTITY,
    writer name NOT NULL DEFAULT current_user,
    is_claimed boolean NOT NULL DEFAULT false,
    is_first boolean NOT NULL,
    is_probe boolean NOT NULL DEFAULT false,
    trigger_id oid,  -- null in a row that only queues at_commit again
    relation oid,
    file oid,        -- the table's, which TRUNCATE and a rewrite replace
    version tid,
    old_row text,    -- null for an insert, and empty unless WHEN names OLD
    old_number text,
    zone text,
    PRIMARY KEY (xact, id)
);
GRANT INSERT (is_probe, trigger_id, relation, file, version, old_row, old_number, zone)
    ON serialgrain_portable.pending TO PUBLIC;

-- One trigger event serves a whole run of rows from one writer.
CREATE FUNCTION serialgrain_portable.begins_run(role name) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
BEGIN
    RETURN (SELECT is_claimed OR writer <> role FROM serialgrain_portable.pending
            WHERE xact = pg_current_xact_id() ORDER BY id DESC LIMIT 1) IS NOT FALSE;
END $$;
ALTER TABLE serialgrain_portable.pending
    ALTER is_first SET DEFAULT serialgrain_portable.begins_run(current_user);

-- SET CONSTRAINTS ALL IMMEDIATE fires this trigger too, long before the commit. To tell, it queues
-- itself once more, as a probe. If that fires at once, inside this call, the trigger defers itself
-- again. Otherwise the probe fires at commit, after the other deferred triggers have had their say.
--
-- It sets no search_path, so as to hand the session's on to the pass. Every name is qualified.
CREATE FUNCTION serialgrain_portable.at_commit() RETURNS trigger LANGUAGE plpgsql
AS $$
BEGIN
    IF pg_catalog.pg_trigger_depth() OPERATOR(pg_catalog.>) 1 THEN
        SET CONSTRAINTS serialgrain_portable.at_commit DEFERRED;
        INSERT INTO serialgrain_portable.pending (is_probe) VALUES (false);
    ELSIF NOT NEW.is_probe THEN
        INSERT INTO serialgrain_portable.pending (is_probe) VALUES (true);
    ELSE
        -- Deferred triggers that a stamp queued as another role must not get the session's path.
        PERFORM pg_catalog.set_config('search_path', path, true)
        FROM serialgrain_portable.number_rows(true, pg_catalog.current_setting('search_path'));
    END IF;
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON serialgrain_portable.pending
    DEFERRABLE INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.is_first OR NEW.trigger_id IS NULL)
    EXECUTE FUNCTION serialgrain_portable.at_commit();
ALTER TABLE serialgrain_portable.pending ENABLE ALWAYS TRIGGER at_commit;

-- Of a visible row's xmin. That can be a subtransaction's, so it is not enough to compare.
CREATE FUNCTION serialgrain_portable.is_own_write(writer xid) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    top bigint := pg_current_xact_id()::text::bigint;
    later_by integer := (writer::text::bigint - top)::bit(32)::integer;
BEGIN
    RETURN later_by >= 0 AND pg_xact_status((top + later_by)::text::xid8) = 'in progress';
END $$;

-- Follows a row through its updates, so a table needs no key. Null if a TRUNCATE took its page.
CREATE FUNCTION serialgrain_portable.latest_version(relation regclass, version tid) RETURNS tid
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN CASE WHEN (version::text::point)[0]
                    < pg_relation_size(relation) / current_setting('block_size')::integer
                THEN currtid2(relation::text, version) END;
END $$;

-- The same for a writer who may not read the table. It runs none of that table's code.
CREATE FUNCTION serialgrain_portable.latest_version(pending_id bigint) RETURNS tid
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
BEGIN
    RETURN (SELECT serialgrain_portable.latest_version(relation, version)
            FROM serialgrain_portable.pending
            WHERE xact = pg_current_xact_id() AND id = pending_id AND is_claimed);
END $$;

-- Tells a stamp from a number written by hand, for which it returns null. Anyone can set the
-- setting, but only while a pass is running does it lead to a claimed row.
CREATE FUNCTION serialgrain_portable.number_being_stamped(
    on_table oid, old_version tid, number_column name
) RETURNS text
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
DECLARE
    -- The pending row, its version, the column and the number.
    stamping text[] := nullif(current_setting('serialgrain_portable.stamping', true), '');
BEGIN
    RETURN (
        SELECT stamping[4] FROM serialgrain_portable.pending
        WHERE xact = pg_current_xact_id() AND id = stamping[1]::bigint AND is_claimed
            AND relation = on_table AND old_version = stamping[2]::tid
            AND number_column = stamping[3] AND old_number IS NULL);
END $$;
