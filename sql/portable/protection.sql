-- The triggers that keep a numbered row as it is.

CREATE FUNCTION serialgrain_portable.is_lifted(relation regclass) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF coalesce(nullif(current_setting('serialgrain.protect', true), '')::boolean, true) THEN
        RETURN false;
    END IF;
    RETURN NOT serialgrain_portable.is_restricted() AND EXISTS (
        SELECT FROM pg_class
        WHERE oid = relation AND pg_has_role(serialgrain_portable.session_role(), relowner, 'USAGE'));
END $$;

-- pg_restore --jobs can create a table's triggers before its partitions have rows. A dump is told by
-- these two settings, and gains nothing for the owner, who may lift the protection. Its rows only
-- raise counters that exist, since other jobs may hold the rest and the other partitions.
CREATE FUNCTION serialgrain_portable.is_being_restored(relation regclass) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF current_setting('row_security')::boolean OR current_setting('check_function_bodies')::boolean
        OR serialgrain_portable.is_lifted(relation)
    THEN
        RETURN false;
    END IF;
    RETURN NOT serialgrain_portable.is_restricted() AND EXISTS (
        SELECT FROM pg_class WHERE oid = relation AND relispartition
            AND pg_has_role(serialgrain_portable.session_role(), relowner, 'USAGE'));
END $$;

-- Notes a dump's row as an arrival if its gapless counter is behind it.
CREATE FUNCTION serialgrain_portable.note_restored_row(
    relation regclass, number_column text, r anyelement, version tid
) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = on AS $$
DECLARE
    id oid;
    d serialgrain_portable.declaration;
    fields record;
    reading record;
BEGIN
    SELECT oid INTO id FROM pg_trigger
    WHERE tgrelid = relation AND tgfoid = serialgrain_internal.gapless_function()
        AND serialgrain_portable.begins_with(tgargs, number_column);
    IF NOT FOUND OR serialgrain_portable.is_null(r, relation, number_column) THEN
        RETURN;
    END IF;
    d := serialgrain_portable.compiled(id);
    fields := serialgrain_portable.fields_of(r, d);
    reading := serialgrain_portable.reading_of(d, fields.document, fields.number);
    INSERT INTO serialgrain_portable.pending (is_arrival, trigger_id, relation, file, version, path)
    SELECT true, id, relation, pg_relation_filenode(relation), version, 'pg_catalog, pg_temp'
    FROM serialgrain_internal.readable_counters
    WHERE is_gapless AND name = reading.counter COLLATE "C" AND last < reading.n;
END $$;

-- With the protection lifted, null asks for a new number if the old one is unreadable, or if the row
-- moves to another counter. A number can lie in another counter than its row's date says, and the row
-- has then not moved.
CREATE FUNCTION serialgrain_portable.wants_new_number(
    trigger_id oid, before anyelement, after anyelement
) RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    d serialgrain_portable.declaration := serialgrain_portable.compiled(trigger_id);
    old record;
    new record;
    reading record;
BEGIN
    IF NOT d.is_traceable OR NOT serialgrain_portable.is_lifted(d.relation) THEN
        RETURN false;
    END IF;
    old := serialgrain_portable.fields_of(before, d);
    new := serialgrain_portable.fields_of(after, d);
    reading := serialgrain_portable.reading_of(d, old.document, old.number);
    RETURN reading.n IS NULL OR old.document <> new.document AND reading.counter IS DISTINCT FROM
        (serialgrain_portable.reading_of(d, new.document, NULL)).counter;
END $$;

-- The trigger that numbers the column which a guard's first argument names. DROP COLUMN ... CASCADE
-- takes it away if its condition has that column, and rows would then commit with no number.
CREATE FUNCTION serialgrain_portable.numbering_trigger(relation regclass, number_column text)
    RETURNS oid LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    id oid;
BEGIN
    SELECT oid INTO id FROM pg_trigger
    WHERE tgrelid = relation AND serialgrain_portable.begins_with(tgargs, number_column)
        AND tgfoid IN (serialgrain_internal.gapless_function(),
                       'serialgrain.fill_number()'::regprocedure);
    IF FOUND THEN
        RETURN id;
    ELSIF NOT current_setting('transaction_isolation') ^@ 'read' AND NOT EXISTS (
        SELECT FROM pg_trigger
        WHERE tgrelid = relation AND serialgrain_portable.begins_with(tgargs, number_column)
            AND tgfoid = 'serialgrain.keep_number()'::regprocedure)
    THEN
        RAISE serialization_failure USING MESSAGE = format(
            'the triggers of %s are newer than this transaction''s snapshot', relation);
    END IF;
    relation := coalesce(pg_partition_root(relation), relation);
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('table %s has lost the trigger that numbers column "%s"',
                         relation, number_column),
        DETAIL = 'Drop what is left, and then call serialgrain.add_gapless() again.',
        HINT = (SELECT string_agg(format('DROP TRIGGER %I ON %s;', name, relation), ' ')
                FROM serialgrain_internal.triggers_on(relation, number_column::name));
END $$;

-- The trigger for a seal has a second argument. It fires after the table's own, so it is also where
-- a stamp gets its seal.
CREATE OR REPLACE FUNCTION serialgrain.keep_number() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    id oid;
    d serialgrain_portable.declaration;
    number text;
    stamp serialgrain_portable.own_pending;
BEGIN
    IF TG_NARGS > 1 THEN
        stamp := serialgrain_portable.being_stamped();
        IF stamp.relation = TG_RELID AND stamp.version = OLD.ctid AND stamp.previous IS NOT NULL THEN
            d := serialgrain_portable.compiled(stamp.trigger_id);
        END IF;
        IF d.seal_column = TG_ARGV[0] AND NOT serialgrain_portable.is_null(NEW, TG_RELID, d.number_column)
        THEN
            RETURN jsonb_populate_record(NEW, jsonb_build_object(TG_ARGV[0], serialgrain_portable.seal_of(
                NEW, d, stamp.previous, stamp.path, is_stored => false)));
        END IF;
    END IF;
    IF NEW *<> jsonb_populate_record(NEW, jsonb_build_object(TG_ARGV[0], NULL))
        OR NOT serialgrain_portable.is_null(NEW, TG_RELID, TG_ARGV[0])
    THEN
        RETURN NEW;
    ELSIF TG_NARGS > 1 THEN
        RETURN jsonb_populate_record(NEW, jsonb_build_object(TG_ARGV[0],
            serialgrain_portable.text_of(OLD, TG_RELID, TG_ARGV[0])));
    END IF;
    id := serialgrain_portable.numbering_trigger(TG_RELID, TG_ARGV[0]);
    IF serialgrain_portable.is_null(OLD, TG_RELID, TG_ARGV[0]) THEN
        RETURN NEW;
    ELSIF NOT serialgrain_portable.is_lifted(TG_RELID)
        OR NOT serialgrain_portable.wants_new_number(id, OLD, NEW)
        OR EXISTS (SELECT FROM pg_trigger WHERE oid = id AND tgenabled = 'D')
    THEN
        number := serialgrain_portable.text_of(OLD, TG_RELID, TG_ARGV[0]);
    ELSE
        d := serialgrain_portable.compiled(id);
        IF d.job = 'fill' THEN
            number := serialgrain_portable.request('draw', jsonb_build_object('trigger', id)
                || to_jsonb((serialgrain_portable.fields_of(NEW, d)).document)) #>> '{}';
        END IF;
    END IF;
    RETURN jsonb_populate_record(NEW, jsonb_build_object(TG_ARGV[0], number));
END $$;

CREATE FUNCTION serialgrain_portable.refuse_unless_lifted(relation regclass, code text, fault text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT serialgrain_portable.is_lifted(relation) THEN
        RAISE USING ERRCODE = code, MESSAGE = format(fault, relation),
            DETAIL = 'The table''s owner can lift the protection. For psql or pg_restore, set '
                     'PGOPTIONS=''-c serialgrain.protect=off''.',
            HINT = 'SET serialgrain.protect = off;';
    END IF;
END $$;

-- Raises an error if that write is not allowed, and otherwise notes a number that has arrived.
CREATE FUNCTION serialgrain_portable.judge(
    relation regclass, trigger_name name, old anyelement, new anyelement, version tid, is_stamp boolean
) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = on AS $$
DECLARE
    id oid := serialgrain_portable.fired(relation, trigger_name);
    d serialgrain_portable.declaration := serialgrain_portable.compiled(id);
    is_delete boolean := version IS NULL;
    query text;
    before record;
    after record;
    is_moved boolean;
BEGIN
    query := format('SELECT %s AS number, %s AS document, %s AS seal, %s AS frozen
                     FROM (SELECT ($2).*) AS new', d.number_sql, d.document_sql,
                    coalesce(d.seal_sql, 'NULL::text'), coalesce(d.frozen_sql, 'ROW()'));
    EXECUTE query INTO before USING serialgrain.time_zone(), old;
    EXECUTE query INTO after USING serialgrain.time_zone(), new;
    is_moved := before.number IS DISTINCT FROM after.number
        OR before.number IS NOT NULL AND before.document <> after.document;

    IF before.number IS NULL THEN
        PERFORM serialgrain_portable.refuse_unless_lifted(
            relation, '428C9', 'cannot write a number or a seal into a gapless column of table %s')
        WHERE is_moved OR before.seal IS NULL AND after.seal IS NOT NULL;
    ELSIF is_delete AND serialgrain_portable.is_written_off(d, before.document, before.number)
        OR is_stamp AND after.number IS NULL
    THEN
        RETURN;
    ELSIF is_moved THEN
        PERFORM serialgrain_portable.refuse_unless_lifted(relation, '23001',
            'cannot remove a numbered row of table %s, or change its number, scope, day or template');
    ELSIF d.frozen_sql IS NOT NULL AND NOT is_stamp THEN
        -- The owner may fill a seal that is lacking, as add_gapless() does for the rows that it finds.
        PERFORM serialgrain_portable.refuse_unless_lifted(
            relation, '23001', 'cannot change a sealed column of a numbered row of table %s')
        FROM pg_class WHERE oid = relation AND (before.frozen *<> after.frozen
            OR before.seal IS DISTINCT FROM after.seal
                AND NOT (before.seal IS NULL AND pg_has_role(relowner, 'USAGE')));
    END IF;

    IF is_moved AND after.number IS NOT NULL THEN
        INSERT INTO serialgrain_portable.pending (is_arrival, trigger_id, relation, file, version, path)
        VALUES (true, id, relation, pg_relation_filenode(relation), version, 'pg_catalog, pg_temp');
    END IF;
END $$;

-- What every commit passes through is settled here, without a query that would have to be planned.
CREATE OR REPLACE FUNCTION serialgrain.protect() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    drawn text;
    written tid;
BEGIN
    IF TG_OP = 'UPDATE' THEN
        -- A BEFORE trigger can change what a stamp writes. So the stamp is judged like an update of
        -- a row that has the drawn number already, spelled as the column stores it.
        SELECT number INTO drawn FROM serialgrain_portable.own_pending
        WHERE id = nullif(current_setting('serialgrain_portable.stamping', true), '')::bigint
            AND relation = TG_RELID AND version = OLD.ctid AND number_column = TG_ARGV[0];
        IF drawn IS NOT NULL
            AND NEW *= jsonb_populate_record(OLD, jsonb_build_object(TG_ARGV[0], drawn))
        THEN
            RETURN NEW;
        ELSIF drawn IS NOT NULL THEN
            OLD := jsonb_populate_record(OLD, jsonb_build_object(TG_ARGV[0], drawn));
        END IF;
    ELSIF TG_OP = 'INSERT' THEN
        IF pg_partition_root(TG_RELID) IS NOT NULL THEN
            IF serialgrain_portable.is_being_restored(TG_RELID) THEN
                PERFORM serialgrain_portable.note_restored_row(TG_RELID, TG_ARGV[0], NEW, NEW.ctid);
                RETURN NULL;
            ELSIF serialgrain_portable.lacks_guard(TG_RELID) THEN
                PERFORM serialgrain_portable.guard_new_partition(TG_RELID);
            END IF;
        END IF;
        IF serialgrain_portable.is_null(NEW, TG_RELID, TG_ARGV[0])
            AND serialgrain_portable.numbering_trigger(TG_RELID, TG_ARGV[0]) IS NOT NULL
            AND strpos(array_to_string(TG_ARGV, ' '), ' seal=') = 0
        THEN
            RETURN NEW;
        END IF;
    ELSIF TG_OP = 'TRUNCATE' THEN
        PERFORM serialgrain_portable.check_truncate(TG_RELID, TG_ARGV[0]);
        RETURN NULL;
    END IF;

    IF TG_OP <> 'DELETE' THEN
        written := NEW.ctid;
    END IF;
    PERFORM serialgrain_portable.judge(TG_RELID, TG_NAME, OLD, NEW, written, drawn IS NOT NULL);
    RETURN NULL;
END $$;
