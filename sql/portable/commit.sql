-- Numbering a transaction's pending rows. The order of the steps keeps commits from deadlocking:
--
-- 1. Look at the rows, and lock them.
-- 2. Lock their counters, in the order of their names.
-- 3. Stamp the rows, in the order in which they were written or else by day.

-- It can see only the entries that this edition's owner wrote, so it lends nobody any rights.
CREATE FUNCTION serialgrain_portable.serve_as_owner(entry bigint, step text) RETURNS boolean
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    RETURN serialgrain_portable.serve(entry, step);

-- A table's code runs as the role that wrote the row, or not at all. SET ROLE is no way to become a
-- definer, whose code could undo that and so gain the session's rights.
CREATE FUNCTION serialgrain_portable.serve_as_writer(
    entry bigint, writer name, by_definer boolean, step text, OUT is_stamped boolean
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    own_role text := current_setting('role');
BEGIN
    IF writer = current_user THEN
        is_stamped := serialgrain_portable.serve(entry, step);
    ELSIF writer = pg_get_userbyid(nspowner)
        FROM pg_namespace WHERE nspname = 'serialgrain_portable'
    THEN
        is_stamped := serialgrain_portable.serve_as_owner(entry, step);
    ELSIF NOT by_definer AND current_user = serialgrain_portable.session_role() THEN
        PERFORM set_config('role', writer, true);
        is_stamped := serialgrain_portable.serve(entry, step);
        PERFORM set_config('role', own_role, true);
    ELSE
        RAISE feature_not_supported USING
            MESSAGE = format('role %I cannot number the rows that role %I wrote', current_user, writer),
            HINT = 'Call serial_gapless_now() as that role, such as in the function that writes them.';
    END IF;
END $$;

-- Locks the counters of the noted documents, and lists the entries in the order of their stamps.
-- Those that go by day trade places among themselves.
CREATE FUNCTION serialgrain_portable.hold_counters()
    RETURNS TABLE (id bigint, writer name, by_definer boolean)
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
#variable_conflict use_column
BEGIN
    PERFORM serialgrain_portable.hold(name) FROM (
        SELECT DISTINCT (draw).counter COLLATE "C" AS name FROM serialgrain_portable.pending
        WHERE xact = pg_current_xact_id() AND NOT is_done AND (draw).counter IS NOT NULL
        ORDER BY 1) AS names;

    -- One entry stands for all those that a TRUNCATE or a rewrite has made useless.
    DELETE FROM serialgrain_portable.pending WHERE xact = pg_current_xact_id() AND id IN (
        SELECT unnest((array_agg(id))[2:]) FROM serialgrain_portable.pending
        WHERE xact = pg_current_xact_id() AND NOT is_done AND file <> pg_relation_filenode(relation)
        GROUP BY trigger_id, writer);
    RETURN QUERY
    WITH entries AS MATERIALIZED (
        SELECT id, writer, by_definer, (draw).day, (draw).in_date_order IS TRUE AS goes_by_day,
               file <> pg_relation_filenode(relation) AS is_lost
        FROM serialgrain_portable.pending
        WHERE xact = pg_current_xact_id() AND NOT is_done AND is_probe IS NULL)
    SELECT id, writer, by_definer FROM entries
    ORDER BY is_lost, CASE WHEN NOT goes_by_day THEN id
        ELSE (ARRAY(SELECT id FROM entries WHERE goes_by_day ORDER BY id))[
            row_number() OVER (PARTITION BY goes_by_day ORDER BY day, id)] END;
END $$;

-- Returns how many of the entries' rows it has stamped.
CREATE FUNCTION serialgrain_portable.stamp_all(
    ids bigint[], writers name[], by_definers boolean[], step text
) RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- One row has one counter, and so needs no order.
    IF cardinality(ids) = 1 THEN
        RETURN serialgrain_portable.serve_as_writer(ids[1], writers[1], by_definers[1], step)::integer;
    END IF;
    PERFORM serialgrain_portable.serve_as_writer(id, writer, by_definer, 'look')
    FROM unnest(ids, writers, by_definers) AS e (id, writer, by_definer);
    RETURN count(*) FILTER (WHERE serialgrain_portable.serve_as_writer(id, writer, by_definer, step))
    FROM serialgrain_portable.hold_counters();
END $$;

-- The unique index has told of a counter that is behind its rows, or a stamp has missed its row.
CREATE FUNCTION serialgrain_portable.recount_all(ids bigint[], writers name[], by_definers boolean[])
    RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    schema_name text;
    table_name text;
    relation regclass;
BEGIN
    RETURN serialgrain_portable.stamp_all(ids, writers, by_definers, 'recount');
EXCEPTION WHEN unique_violation THEN
    GET STACKED DIAGNOSTICS schema_name = SCHEMA_NAME, table_name = TABLE_NAME;
    SELECT on_table INTO relation FROM pg_class AS c, serialgrain_internal.numbering_triggers(c.oid)
    WHERE relname = table_name AND relnamespace = to_regnamespace(quote_ident(schema_name))
        AND is_gapless AND row_security_active(on_table);
    IF FOUND THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the next number of %s is held by a row that a policy hides', relation),
            HINT = format('SELECT serialgrain.catch_up(%L);', relation);
    END IF;
    RAISE;
END $$;

-- Stamps may write further rows, which the next pass numbers. `safe_path` is for the deferred
-- triggers of stamps that ran as another role than the session's, and null if there were none. Before
-- PostgreSQL 18 those run as the session's role, and keep its path.
CREATE FUNCTION serialgrain_portable.number_rows(
    is_commit boolean, OUT filled bigint, OUT safe_path text
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    session_role name := serialgrain_portable.session_role();
    queue serialgrain_portable.work;
BEGIN
    filled := 0;
    FOR pass IN 1..100 LOOP
        queue := serialgrain_portable.queue();

        -- From PostgreSQL 18 each writer's event runs as that writer. The session's role has an
        -- event too, and can serve them all.
        IF queue.ids IS NULL
            OR is_commit AND current_user <> session_role AND session_role = ANY (queue.writers)
        THEN
            RETURN;
        ELSIF queue.paths IS NOT NULL AND current_setting('server_version_num')::integer >= 180000 THEN
            safe_path := CASE WHEN queue.paths = ARRAY[coalesce(safe_path, queue.paths[1])]
                              THEN queue.paths[1] ELSE 'pg_catalog, pg_temp' END;
        END IF;

        FOR place IN 1..queue.arrivals LOOP
            PERFORM serialgrain_portable.serve_as_writer(
                queue.ids[place], queue.writers[place], queue.by_definers[place], 'arrive');
        END LOOP;
        CONTINUE WHEN queue.arrivals > 0;
        BEGIN
            filled := filled + serialgrain_portable.stamp_all(
                queue.ids, queue.writers, queue.by_definers, 'stamp');
        EXCEPTION WHEN unique_violation OR no_data_found THEN
            filled := filled + serialgrain_portable.recount_all(
                queue.ids, queue.writers, queue.by_definers);
        END;
        IF serialgrain_portable.finish() THEN
            RETURN;
        END IF;
    END LOOP;
    RAISE statement_too_complex USING MESSAGE = 'gapless numbering did not end after 100 passes',
        HINT = 'Look for an UPDATE trigger that adds a row to be numbered whenever one is.';
END $$;

-- Most commits have one row, which the session's role wrote, and which one step numbers. Returns
-- whether that was all. If not, number_rows() goes on from wherever the entry stands.
CREATE FUNCTION serialgrain_portable.number_only_row() RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
BEGIN
    UPDATE serialgrain_portable.own_pending SET step = 'stamp'
    WHERE id = nullif(current_setting('serialgrain_portable.only_entry', true), '')::bigint
        AND current_user = serialgrain_portable.session_role();
    RETURN serialgrain_portable.finish();
EXCEPTION WHEN unique_violation OR no_data_found THEN
    RETURN false;
END $$;

-- Inside a stamp it leaves the rows to the pass that is running.
CREATE OR REPLACE FUNCTION @extschema@.serial_gapless_now() RETURNS bigint
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN pg_current_xact_id_if_assigned() IS NULL
                    OR (serialgrain_portable.being_stamped()).number IS NOT NULL THEN 0
                ELSE (serialgrain_portable.number_rows(false)).filled END
$$;

-- SET CONSTRAINTS ALL IMMEDIATE fires this trigger too, long before the commit. To tell, it queues
-- itself once more, as a probe. If that fires at once, inside this call, the trigger defers itself
-- again. Otherwise the probe fires at commit, after the other deferred triggers have had their say.
--
-- It sets no search_path, as it may have to leave one behind. Every name is qualified.
CREATE FUNCTION serialgrain_portable.at_commit() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    path pg_catalog.text;
BEGIN
    IF pg_catalog.pg_trigger_depth() OPERATOR(pg_catalog.>) 1 THEN
        SET CONSTRAINTS serialgrain_portable.at_commit DEFERRED;
        INSERT INTO serialgrain_portable.pending (is_probe) VALUES (false);
    ELSIF NEW.is_probe IS NOT TRUE THEN
        -- After RESET ALL, a later entry takes itself for the only one.
        IF pg_catalog.current_setting('serialgrain_portable.only_entry', true)
            OPERATOR(pg_catalog.<>) NEW.id::pg_catalog.text
        THEN
            PERFORM pg_catalog.set_config('serialgrain_portable.only_entry', '0', true);
        END IF;
        INSERT INTO serialgrain_portable.pending (is_probe) VALUES (true);
    ELSIF NOT serialgrain_portable.number_only_row() THEN
        path := (serialgrain_portable.number_rows(true)).safe_path;
        IF path IS NOT NULL THEN
            PERFORM pg_catalog.set_config('search_path', path, true);
        END IF;
    END IF;
    RETURN NEW;
END $$;

CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON serialgrain_portable.pending
    DEFERRABLE INITIALLY DEFERRED FOR EACH ROW
    WHEN (NEW.is_probe IS NOT NULL
          OR serialgrain_portable.needs_event(NEW.id, NEW.writer, NEW.is_arrival))
    EXECUTE FUNCTION serialgrain_portable.at_commit();
ALTER TABLE serialgrain_portable.pending ENABLE ALWAYS TRIGGER at_commit;
