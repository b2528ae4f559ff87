-- The rows that await their numbers. An entry never outlives its transaction.
--
-- Writers use this table with their own rights, so anyone can make an entry up. But nobody can
-- choose its writer, or change another writer's entries, and all that a writer can change in its own
-- is the step that it asks for. The triggers in stamp.sql set the rest.
CREATE UNLOGGED TABLE serialgrain_portable.pending (
    xact xid8 NOT NULL DEFAULT pg_current_xact_id(),
    id bigint GENERATED ALWAYS AS IDENTITY,
    writer name NOT NULL DEFAULT current_user,
    by_definer boolean NOT NULL DEFAULT current_user <> serialgrain_portable.session_role(),
    is_probe boolean,  -- null, except in an entry that only queues at_commit again
    is_arrival boolean NOT NULL DEFAULT false,  -- if so, the row came with a number
    is_unseen boolean NOT NULL DEFAULT false,   -- the row is new, and has not been looked at
    trigger_id oid,
    relation regclass,
    file oid,          -- the table's, which TRUNCATE and a rewrite replace
    version tid,
    old_row text,      -- if WHEN names OLD
    old_number text,   -- if null was written over it
    zone text,
    path text,
    step text,         -- look or stamp; or hold, and then recount. A seal adds chain.
    is_done boolean NOT NULL DEFAULT false,
    draw serialgrain_portable.draw,
    last bigint,       -- the counter's, after the step hold. Null if it has yet to begin.
    held serialgrain_portable.held,
    free bigint,
    stamp_table text,
    number_column name,
    number text,
    is_sealed boolean NOT NULL DEFAULT false,
    must_read boolean, -- after the step hold: only the writer can read the rows
    has_partitions boolean,  -- whether any table of its series is partitioned
    uncounted oid[],   -- after the step hold: the triggers of partitions that must be read
    previous text,     -- the seal to go on from, for as long as the stamp lasts
    seal text,
    PRIMARY KEY (xact, id)
);
CREATE VIEW serialgrain_portable.own_pending WITH (security_barrier) AS
    SELECT id, step, is_done, is_arrival, trigger_id, relation, file, version, number_column, number,
           previous, path, is_unseen
    FROM serialgrain_portable.pending
    WHERE xact = pg_current_xact_id_if_assigned() AND writer = current_user;

-- No grant is on a whole table or view, except SELECT, as any other lets its holder lock that.
GRANT INSERT (is_probe, is_arrival, trigger_id, relation, file, version, old_row, old_number,
              zone, path, is_unseen)
    ON serialgrain_portable.pending TO PUBLIC;
GRANT SELECT, UPDATE (step) ON serialgrain_portable.own_pending TO PUBLIC;

-- The entry whose number is being written. Anyone can set the setting, but not an entry's number.
-- The table looks empty to the planner, so the functions that search it insist on its index.
CREATE FUNCTION serialgrain_portable.being_stamped(OUT p serialgrain_portable.own_pending)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    entry bigint := nullif(current_setting('serialgrain_portable.stamping', true), '');
BEGIN
    IF entry IS NOT NULL THEN
        SELECT * INTO p FROM serialgrain_portable.own_pending WHERE id = entry;
    END IF;
END $$;

CREATE TYPE serialgrain_portable.work AS (
    ids bigint[], writers name[], by_definers boolean[],
    paths text[],     -- of the writers that are not the session's role
    arrivals integer  -- how many there are. They come first, and each stands for all of its writer's.
);

-- Lists what is left to do, and if that is nothing clears the entries away.
CREATE FUNCTION serialgrain_portable.queue() RETURNS serialgrain_portable.work
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
DECLARE
    p record;
    ids bigint[];
    writers name[];
    by_definers boolean[];
    paths text[];
    arrivals integer := 0;
BEGIN
    FOR p IN SELECT id, writer, by_definer, path, is_arrival FROM serialgrain_portable.pending
             WHERE xact = pg_current_xact_id() AND NOT is_done AND is_probe IS NULL
             ORDER BY is_arrival DESC, id
    LOOP
        IF p.is_arrival THEN
            CONTINUE WHEN p.writer = ANY (writers);
            arrivals := arrivals + 1;
        END IF;
        ids := array_append(ids, p.id);
        writers := array_append(writers, p.writer);
        by_definers := array_append(by_definers, p.by_definer);
        IF p.writer <> serialgrain_portable.session_role()
            AND array_position(paths, p.path) IS NULL
        THEN
            paths := array_append(paths, p.path);
        END IF;
    END LOOP;
    IF ids IS NULL THEN
        PERFORM serialgrain_portable.finish();
    END IF;
    RETURN (ids, writers, by_definers, paths, arrivals);
END $$;

-- Clears the entries away if all are done, and returns whether they were.
CREATE FUNCTION serialgrain_portable.finish() RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
BEGIN
    DELETE FROM serialgrain_portable.pending WHERE xact = pg_current_xact_id() AND NOT EXISTS (
        SELECT FROM serialgrain_portable.pending
        WHERE xact = pg_current_xact_id() AND NOT is_done AND is_probe IS NULL);
    RETURN FOUND;
END $$;

-- Whether the entry before that one is the same writer's, and still awaits the commit.
CREATE FUNCTION serialgrain_portable.follows_own(entry bigint, role name) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
BEGIN
    RETURN (SELECT writer = role AND NOT is_done AND is_probe IS NULL FROM serialgrain_portable.pending
            WHERE xact = pg_current_xact_id() AND id < entry ORDER BY id DESC LIMIT 1) IS TRUE;
END $$;

-- One trigger event serves all the entries of one writer. A setting names the transaction's only
-- entry, or is 0 once there are more, which saves most commits two queries. A forged one can add
-- an event, but never suppress it.
CREATE FUNCTION serialgrain_portable.needs_event(entry bigint, role name, is_arrival boolean)
    RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF is_arrival OR current_setting('serialgrain_portable.only_entry', true) <> '' THEN
        RETURN set_config('serialgrain_portable.only_entry', '0', true) IS NOT NULL
            AND NOT serialgrain_portable.follows_own(entry, role);
    END IF;
    RETURN set_config('serialgrain_portable.only_entry', entry::text, true) IS NOT NULL;
END $$;

-- The server fires a table's latest triggers, and we read the catalog under the snapshot.
CREATE FUNCTION serialgrain_portable.fired(relation regclass, trigger_name name) RETURNS oid
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    t record;
BEGIN
    SELECT oid, xmax INTO t FROM pg_trigger WHERE tgrelid = relation AND tgname = trigger_name;
    IF t.xmax = 0 THEN
        RETURN t.oid;
    ELSIF NOT FOUND OR serialgrain_internal.is_outdated(t.xmax) THEN
        RAISE serialization_failure USING MESSAGE = format(
            'trigger "%s" on %s is newer than this transaction''s snapshot', trigger_name, relation);
    END IF;
    RETURN t.oid;
END $$;

-- These two read a column of a trigger's NEW or OLD. The first needs no query, and so no planning.
CREATE FUNCTION serialgrain_portable.is_null(r anyelement, relation regclass, spelling text)
    RETURNS boolean LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- The answer does not matter, but it fails if there is no column of exactly that name.
    RETURN has_column_privilege(relation, spelling, 'SELECT') IS NOT NULL
        AND record_image_eq(r, jsonb_populate_record(r, jsonb_build_object(spelling, NULL)));
EXCEPTION WHEN undefined_column THEN
    RETURN serialgrain_portable.text_of(r, relation, spelling) IS NULL;
END $$;

CREATE FUNCTION serialgrain_portable.text_of(
    r anyelement, relation regclass, spelling text, OUT value text
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('SELECT concat(($1).%1$I) WHERE ($1).%1$I IS NOT NULL',
                   serialgrain_portable.column_of(relation, spelling)) INTO value USING r;
END $$;

-- It only notes the row. It sets no search_path, so as to note the writer's, and qualifies every name.
CREATE OR REPLACE FUNCTION @extschema@.serial_gapless() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    id pg_catalog.oid;
    version pg_catalog.tid;
    old_row pg_catalog.text;
    old_number pg_catalog.text;
BEGIN
    IF TG_WHEN OPERATOR(pg_catalog.<>) 'AFTER' OR TG_LEVEL OPERATOR(pg_catalog.<>) 'ROW'
        OR TG_NARGS OPERATOR(pg_catalog.=) 0
    THEN
        RAISE trigger_protocol_violated USING
            MESSAGE = 'serial_gapless() is only for the triggers that add_gapless() creates';
    END IF;
    version := NEW.ctid;

    -- One statement does for the usual row, whose trigger's WHEN has seen that it lacks a number.
    INSERT INTO serialgrain_portable.pending (trigger_id, relation, file, version, is_unseen, zone, path)
    SELECT t.oid, TG_RELID, pg_catalog.pg_relation_filenode(TG_RELID), version, true,
           serialgrain_portable.time_zone(), pg_catalog.current_setting('search_path')
    FROM pg_catalog.pg_trigger AS t
    WHERE tgrelid OPERATOR(pg_catalog.=) TG_RELID AND tgname OPERATOR(pg_catalog.=) TG_NAME
        AND TG_OP OPERATOR(pg_catalog.=) 'INSERT' AND t.xmax OPERATOR(pg_catalog.=) 0
        AND serialgrain_portable.names_series(tgargs);
    IF FOUND OR NOT serialgrain_portable.is_null(NEW, TG_RELID, TG_ARGV[0]) THEN
        RETURN NEW;
    END IF;
    id := serialgrain_portable.fired(TG_RELID, TG_NAME);
    IF TG_OP OPERATOR(pg_catalog.=) 'UPDATE' THEN
        old_row := CASE WHEN (serialgrain_portable.compiled(id)).reads_old
                        THEN pg_catalog.concat(OLD) END;
        old_number := CASE WHEN NOT serialgrain_portable.is_null(OLD, TG_RELID, TG_ARGV[0])
                               AND NOT serialgrain_portable.wants_new_number(id, OLD, NEW)
                           THEN serialgrain_portable.text_of(OLD, TG_RELID, TG_ARGV[0]) END;
    END IF;
    INSERT INTO serialgrain_portable.pending
        (trigger_id, relation, file, version, zone, path, old_row, old_number)
    VALUES (id, TG_RELID, pg_catalog.pg_relation_filenode(TG_RELID), version,
            serialgrain.time_zone(), pg_catalog.current_setting('search_path'), old_row, old_number);
    RETURN NULL;
END $$;
