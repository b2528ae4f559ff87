-- The one order of locks and snapshots for whatever reads a series:
--
-- 1. Lock its tables, each before its partitions and in the strongest mode that will be needed.
-- 2. Read triggers, partitions, rows and counters under one snapshot. A STABLE function runs all
--    its queries under the snapshot of the statement that calls it.
-- 3. That snapshot can be older than a lock, so first make sure that it still describes the tables.
--    If it does not, raise 40001. A call that would set counters from it demands READ COMMITTED.
--
-- Counters come after tables: gapless ones in the order of their names, and then ordinary ones,
-- whose waits the deadlock detector cannot see. Only a rebuild locks tables while it holds its
-- counter.

-- It passes over a table that is dropped meanwhile, and follows one that is renamed.
CREATE OR REPLACE FUNCTION serialgrain_internal.lock_tables(tables regclass[], mode text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    relation regclass;
    kind "char";
    name text;
BEGIN
    FOR relation, kind IN SELECT oid, relkind FROM pg_class WHERE oid = ANY (tables) ORDER BY 1 LOOP
        -- A table that is gone prints as its OID.
        WHILE relation::text <> relation::oid::text LOOP
            name := relation::text;
            BEGIN
                EXECUTE format('LOCK TABLE %s %s IN %s MODE',
                               CASE kind WHEN 'r' THEN 'ONLY' END, name, mode);
            EXCEPTION WHEN undefined_table OR invalid_schema_name THEN
                IF relation::text = name THEN
                    RAISE;
                END IF;
            END;
            EXIT WHEN relation::text = name;
        END LOOP;
    END LOOP;
END $$;

-- Whether the xmax of a catalog's row is that of a committed change.
CREATE OR REPLACE FUNCTION serialgrain_internal.is_outdated(xmax xid) RETURNS boolean
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- xmax lacks its epoch, so take the full ID that is nearest to a recent one.
    SELECT pg_xact_status((recent + (replacer - recent)::bit(32)::integer)::text::xid8)
               IS NOT DISTINCT FROM 'committed'
    FROM CAST(pg_snapshot_xmax(pg_current_snapshot())::text AS bigint) AS recent,
        nullif(xmax::text::bigint, 0) AS replacer
$$;

-- To an older snapshot, a table that has been truncated or rewritten looks empty. A partition that
-- was dropped or detached has lost its copy of the trigger.
CREATE OR REPLACE FUNCTION serialgrain_internal.require_unchanged(trigger_id oid) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    changed text := (
        SELECT min(c.relname)
        FROM pg_trigger AS own, unnest(serialgrain_internal.with_partitions(own.tgrelid)) AS part
        JOIN pg_class AS c ON c.oid = part JOIN pg_trigger AS t ON t.tgrelid = part
        WHERE own.oid = trigger_id AND t.tgname = own.tgname
            AND (serialgrain_internal.is_outdated(t.xmax)
                 OR c.relfilenode <> pg_relation_filenode(part)));
BEGIN
    IF changed IS NOT NULL THEN
        RAISE serialization_failure USING
            MESSAGE = format('table "%s" or its numbering was changed by a concurrent transaction',
                             changed);
    END IF;
END $$;

-- Above READ COMMITTED the snapshot is older than our lock, and hides the rows of those whom the
-- lock waited for. A counter that missed them would issue their numbers again.
CREATE OR REPLACE FUNCTION serialgrain_internal.require_read_committed(caller text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    level text := current_setting('transaction_isolation');
BEGIN
    IF level IN ('repeatable read', 'serializable') THEN
        RAISE feature_not_supported USING
            MESSAGE = format('%s cannot see the latest changes at isolation level %s', caller, level),
            HINT = 'Begin the transaction with SET TRANSACTION ISOLATION LEVEL READ COMMITTED.';
    END IF;
END $$;
