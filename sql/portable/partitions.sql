-- Plain SQL is not told when a partition is attached, so its numbers may lie ahead of their counters.
-- A draw therefore holds its counter, and then reads the partitions that this one has yet to count.
-- It touches no other counter, so it adds no wait between writers.
--
-- A partition is known by its copy of the numbering trigger, which each ATTACH makes anew.
CREATE VIEW serialgrain_portable.partition_triggers AS
    SELECT t.oid AS id, tgrelid AS relation, tgargs,
           concat(t.oid, ' ', t.xmin) AS version, relkind = 'f' AS is_foreign
    FROM pg_trigger AS t JOIN pg_class AS c ON c.oid = tgrelid
    WHERE tgparentid <> 0 AND relkind <> 'p'
        AND tgfoid IN ('@extschema@.serial_gapless()'::regprocedure,
                       'serialgrain.fill_number()'::regprocedure);
GRANT SELECT ON serialgrain_portable.partition_triggers TO PUBLIC;

-- A dump carries these rows to where the same OIDs may be those of other triggers. So a row holds only
-- while `written_by` is its xmin. There is no key, on which first writers would wait for each other.
CREATE UNLOGGED TABLE serialgrain_portable.counted (
    counter text COLLATE "C" NOT NULL,  -- '' stands for all
    versions text[] NOT NULL,
    written_by xid
);
CREATE INDEX ON serialgrain_portable.counted (counter);

-- A preview reads these with its caller's rights.
CREATE VIEW serialgrain_portable.readable_marks WITH (security_barrier) AS
    SELECT counter, versions FROM serialgrain_portable.counted
    WHERE written_by = xmin AND (counter = '' OR serialgrain_internal.may_read_counter(counter));
GRANT SELECT ON serialgrain_portable.readable_marks TO PUBLIC;

CREATE FUNCTION serialgrain_portable.counted_by(name text) RETURNS SETOF text LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT unnest(versions) FROM serialgrain_portable.readable_marks WHERE counter IN ('', name);
END;

-- In a subtransaction, only a row that has been written tells its xmin.
CREATE FUNCTION serialgrain_portable.mark_counted(name text, triggers oid[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    mark tid;
    marked text[];
BEGIN
    INSERT INTO serialgrain_portable.counted
    SELECT name, array_agg(version) FROM serialgrain_portable.partition_triggers
    WHERE id = ANY (triggers) AND version NOT IN (SELECT * FROM serialgrain_portable.counted_by(name))
    HAVING count(*) > 0 RETURNING ctid, versions INTO mark, marked;
    UPDATE serialgrain_portable.counted SET written_by = xmin WHERE ctid = mark;

    -- Those that are void go, and those that a mark for all has made needless.
    IF FOUND AND current_setting('transaction_isolation') ^@ 'read' THEN
        DELETE FROM serialgrain_portable.counted WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM serialgrain_portable.counted WHERE counter = name AND (
                written_by <> xmin OR NOT EXISTS (
                    SELECT FROM pg_trigger, unnest(versions) AS version
                    WHERE oid = split_part(version, ' ', 1)::oid))
                OR name = '' AND counter <> '' AND versions <@ marked
            FOR UPDATE SKIP LOCKED));
    END IF;
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.note_counted(triggers oid[]) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH part AS MATERIALIZED (
        SELECT tgname, unnest(serialgrain_internal.with_partitions(tgrelid)) AS tgrelid
        FROM pg_trigger WHERE oid = ANY (triggers))
    SELECT serialgrain_portable.request('count', jsonb_build_object('triggers', array_agg(oid)::text))
    FROM part JOIN pg_trigger USING (tgrelid, tgname) WHERE tgparentid <> 0 HAVING count(*) > 0
$$;

-- The triggers of the partitioned tables that count with this one.
CREATE FUNCTION serialgrain_portable.partitioned_with(d serialgrain_portable.declaration)
    RETURNS TABLE (id oid, relation regclass, trigger_name name) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT t.oid, tgrelid, tgname
    FROM unnest(serialgrain_portable.fellows_of(d.series, d.root_trigger)) AS fellow
    JOIN pg_trigger AS t ON t.oid = fellow WHERE pg_partition_root(tgrelid) IS NOT NULL;
END;

-- A quick first test of a trigger. Those written by hand name no series, and may share one.
CREATE FUNCTION serialgrain_portable.may_count_in(tgargs bytea, series text) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN CASE series WHEN '' THEN NOT serialgrain_portable.names_series(tgargs)
                       ELSE serialgrain_portable.has_argument(tgargs, 'series=' || series) END;

-- Whether a draw must look for uncounted partitions. Every draw asks, so this leaves out whether
-- their table has a right to the series. It may wait for them, so ask before holding the counter.
CREATE FUNCTION serialgrain_portable.has_partitions(d serialgrain_portable.declaration)
    RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    unseen regclass;
BEGIN
    IF d.relation IS NOT DISTINCT FROM d.root AND NOT EXISTS (
        SELECT FROM pg_partitioned_table, LATERAL (
            SELECT FROM pg_trigger WHERE tgrelid = partrelid AND tgparentid = 0
                AND tgfoid IN (serialgrain_internal.gapless_function(),
                               'serialgrain.fill_number()'::regprocedure)
                AND serialgrain_portable.may_count_in(tgargs, d.series) OFFSET 0) AS t)
    THEN
        RETURN false;
    ELSIF current_setting('transaction_isolation') ^@ 'read' THEN
        RETURN true;
    END IF;

    -- pg_partition_tree() has the latest partitions, whatever the snapshot. A foreign one has no file.
    SELECT relid INTO unseen
    FROM serialgrain_portable.partitioned_with(d), pg_partition_tree(relation)
    WHERE isleaf AND level > 0 AND CASE WHEN NOT EXISTS (
        SELECT FROM pg_trigger WHERE tgrelid = relid AND tgname = trigger_name
            AND (xmax = 0 OR NOT serialgrain_internal.is_outdated(xmax)))
        THEN pg_relation_size(relid) > 0 OR pg_relation_filenode(relid) IS NULL END;
    IF FOUND THEN
        RAISE serialization_failure USING
            MESSAGE = format('partition %s is newer than this transaction''s snapshot', unseen);
    END IF;
    RETURN true;
END $$;

-- The WAL leaves out which command wrote a row, so a crash or failover sets some rows' cmin to 0.
-- Either also empties this table, so the cmin of whatever was written after its row is true.
CREATE UNLOGGED TABLE serialgrain_portable.since_recovery ();

-- Transaction IDs wrap around, so the sign of their 32-bit difference tells which is later.
CREATE FUNCTION serialgrain_portable.is_since_recovery(writer xid) RETURNS boolean
    LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    RETURN EXISTS (SELECT FROM serialgrain_portable.since_recovery
                   WHERE (age(xmin)::bigint - age(writer))::bit(32)::integer >= 0);

-- False only if it and its parents were created as partitions, so that all its rows came through the
-- trigger. CREATE writes the catalog's rows of all columns in one command, and the link to the parent
-- in a later one. ATTACH writes the link as it updates all but the system's columns, such as cmax.
CREATE FUNCTION serialgrain_portable.may_have_been_attached(relation regclass) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT bool_or(NOT EXISTS (
        SELECT FROM pg_attribute AS own JOIN pg_attribute AS system USING (attrelid)
            JOIN pg_inherits AS link ON inhrelid = attrelid
        WHERE attrelid = relid AND own.attinhcount > 0 AND system.attname = 'cmax'
            AND own.xmin = link.xmin AND system.xmin = link.xmin
            AND own.cmin = system.cmin AND own.cmin::text::bigint < link.cmin::text::bigint
            AND own.xmax = 0 AND system.xmax = 0
            AND serialgrain_portable.is_since_recovery(link.xmin)))
    FROM pg_partition_ancestors(relation) WHERE relid <> pg_partition_root(relation)
$$;

-- The triggers through which a definer can read those partitions, or null. A parent's policies do not
-- apply to a partition that is named, nor do its grants. Many are quicker to read as one, and a foreign
-- one can be locked only through its parent.
CREATE FUNCTION serialgrain_portable.way_to_read(d serialgrain_portable.declaration, partitions oid[])
    RETURNS oid[] LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parents oid[] := ARRAY(SELECT id FROM serialgrain_portable.partitioned_with(d));
    can_read_parents boolean := serialgrain_portable.may_read_all_safely(parents);
BEGIN
    IF NOT (can_read_parents AND cardinality(partitions) > 1) AND NOT EXISTS (
        SELECT FROM serialgrain_portable.partition_triggers WHERE id = ANY (partitions) AND is_foreign)
    THEN
        IF serialgrain_portable.may_read_all_safely(partitions) THEN
            RETURN partitions;
        END IF;
    END IF;
    RETURN CASE WHEN can_read_parents THEN parents END;
END $$;

-- The triggers of the partitions that a counter has no mark for, by whether they may have brought rows.
CREATE FUNCTION serialgrain_portable.unmarked(
    d serialgrain_portable.declaration, counter text, OUT came_empty oid[], OUT filled oid[]
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    WITH candidate AS MATERIALIZED (
        SELECT id, relation, is_foreign FROM serialgrain_portable.partition_triggers
        WHERE serialgrain_portable.may_count_in(tgargs, d.series)
            AND version NOT IN (SELECT * FROM serialgrain_portable.counted_by(counter))
    ), judged AS MATERIALIZED (
        SELECT id, CASE WHEN is_foreign THEN true
                        WHEN serialgrain_portable.may_have_been_attached(relation)
                        THEN pg_relation_size(relation) > 0 ELSE false END AS brought_rows
        FROM candidate AS c
        WHERE ARRAY(SELECT relid FROM pg_partition_ancestors(c.relation))
            && ARRAY(SELECT p.relation FROM serialgrain_portable.partitioned_with(d) AS p))
    SELECT array_agg(id) FILTER (WHERE NOT brought_rows), array_agg(id) FILTER (WHERE brought_rows)
    INTO came_empty, filled FROM judged;
END $$;

-- The triggers of the partitions that a counter must read before its next draw, or null.
CREATE FUNCTION serialgrain_portable.uncounted(
    d serialgrain_portable.declaration, counter text, for_row boolean DEFAULT true
) RETURNS oid[] LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    came_empty oid[];
    filled oid[];
BEGIN
    INSERT INTO serialgrain_portable.since_recovery
    SELECT WHERE NOT EXISTS (SELECT FROM serialgrain_portable.since_recovery);

    SELECT * INTO came_empty, filled FROM serialgrain_portable.unmarked(d, counter);
    IF came_empty IS NOT NULL THEN
        PERFORM serialgrain_portable.mark_counted('', came_empty);
    END IF;

    -- Where they cannot be read, a lone table's unique index will do if each number has one text.
    IF filled IS NOT NULL AND for_row AND d.formerly = '{}' AND d.pattern = ''
        AND d.template_column IS NULL AND serialgrain_portable.has_unique_index(d)
        AND cardinality(serialgrain_portable.fellows_of(d.series, d.root_trigger)) = 1
        AND serialgrain_portable.way_to_read(d, filled) IS NULL
    THEN
        RETURN NULL;
    END IF;
    RETURN filled;
END $$;

-- What those partitions hold of a counter, which the caller has locked and must raise to that.
CREATE FUNCTION serialgrain_portable.count_partitions(
    d serialgrain_portable.declaration, counter text, partitions oid[]
) RETURNS serialgrain_portable.held LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    triggers oid[] := serialgrain_portable.way_to_read(d, partitions);
    unread regclass;
BEGIN
    IF triggers IS NULL THEN
        unread := tgrelid FROM pg_trigger WHERE oid = partitions[1];
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('partition %s may hold numbers that lie ahead of counter "%s"',
                             unread, counter),
            DETAIL = format('It may have been attached, and role %I cannot read it.', current_user),
            HINT = format('SELECT serialgrain.catch_up(%L);',
                          coalesce(d.root, pg_partition_root(unread)));
    END IF;
    PERFORM serialgrain_portable.mark_counted(counter, partitions);
    RETURN serialgrain_portable.held_by(triggers, counter);
END $$;

-- Finds the uncounted partitions and reads them. If it cannot, a draw for a row may rely on that row's
-- unique index instead.
CREATE FUNCTION serialgrain_portable.count_new_partitions(
    d serialgrain_portable.declaration, counter text, for_row boolean
) RETURNS serialgrain_portable.held
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = on AS $$
BEGIN
    RETURN serialgrain_portable.count_partitions(
        d, counter, serialgrain_portable.uncounted(d, counter, for_row));
END $$;

-- The hand-written triggers that may draw from a counter. Its name begins as their pattern does, and
-- has a number if that has one. To list one too many only costs a read.
CREATE FUNCTION serialgrain_portable.hand_written_on(counter text) RETURNS SETOF oid
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT id FROM serialgrain_portable.members_of('') JOIN pg_trigger AS t ON t.oid = id,
        serialgrain_portable.read_arguments(tgargs) AS o,
        coalesce(nullif(o.counted_as, ''), nullif(o.counter, ''),
                 CASE WHEN o.template_column IS NULL THEN o.template END, '') AS p (restart)
    WHERE $1 COLLATE "C" ^@ substring(restart COLLATE "C" FROM '^[^{}]*(?:[{]#)?')
        AND (strpos($1 COLLATE "C", '{#') > 0 OR strpos(restart COLLATE "C", '{#') = 0)
        AND pg_partition_root(tgrelid) IS NOT NULL
    ORDER BY id
$$;

-- For a draw by name: as much of a declaration as this file needs, since a whole one would wait for any
-- ALTER TABLE. There is one if the counter's series has partitions. A counter with no series has one
-- for each partitioned table whose hand-written trigger may draw from it.
CREATE FUNCTION serialgrain_portable.partitioned_series(counter text)
    RETURNS SETOF serialgrain_portable.declaration
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = on SET jit = off AS $$
DECLARE
    d serialgrain_portable.declaration;
    root_trigger oid;
BEGIN
    d.series := serialgrain_portable.series_in(counter);
    IF NOT serialgrain_portable.has_partitions(d) THEN
        RETURN;
    END IF;
    FOREACH root_trigger IN ARRAY CASE WHEN d.series <> '' THEN '{NULL}'
        ELSE ARRAY(SELECT serialgrain_portable.hand_written_on(counter)) END
    LOOP
        d.root_trigger := root_trigger;

        -- This refuses a snapshot that misses a partition. The first call did not know the trigger.
        PERFORM serialgrain_portable.has_partitions(d) WHERE d.series = '';

        -- This waits for a migration of those that must be read, which may itself want the counter.
        PERFORM serialgrain_portable.unmarked(d, counter);
        RETURN NEXT d;
    END LOOP;
END $$;
