-- The triggers that keep a numbered row as it is.

CREATE FUNCTION serialgrain_portable.is_lifted(relation regclass) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF coalesce(nullif(current_setting('serialgrain.protect', true), '')::boolean, true) THEN
        RETURN false;
    END IF;
    RETURN pg_has_role(serialgrain_portable.session_role(), relowner, 'USAGE')
    FROM pg_class WHERE oid = relation;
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
    first_argument bytea := convert_to(number_column, getdatabaseencoding()) || '\x00'::bytea;
    id oid;
BEGIN
    SELECT oid INTO id FROM pg_trigger
    WHERE tgrelid = relation AND position(first_argument IN tgargs) = 1
        AND tgfoid IN (serialgrain_internal.gapless_function(),
                       'serialgrain.fill_number()'::regprocedure);
    IF FOUND THEN
        RETURN id;
    ELSIF NOT current_setting('transaction_isolation') ^@ 'read' AND NOT EXISTS (
        SELECT FROM pg_trigger WHERE tgrelid = relation AND position(first_argument IN tgargs) = 1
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

CREATE OR REPLACE FUNCTION serialgrain.keep_number() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    id oid;
    d serialgrain_portable.declaration;
    number text;
BEGIN
    IF NOT serialgrain_portable.is_null(NEW, TG_RELID, TG_ARGV[0]) THEN
        RETURN NEW;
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

-- Where a snapshot, a policy or a lack of grants could hide a numbered row, any row counts as one.
CREATE FUNCTION serialgrain_portable.check_truncate(relation regclass, number_column name)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    holds boolean := sum(pg_relation_size(t)) > 0
        FROM unnest(relation || ARRAY(SELECT relid FROM pg_partition_tree(relation))) AS t;
BEGIN
    IF holds AND current_setting('transaction_isolation') ^@ 'read'
        AND has_column_privilege(relation, number_column, 'SELECT')
        AND NOT row_security_active(relation)
    THEN
        EXECUTE format('SELECT EXISTS (SELECT FROM %s %s WHERE %I IS NOT NULL)',
                       (SELECT 'ONLY' FROM pg_class WHERE oid = relation AND relkind = 'r'),
                       relation, number_column) INTO holds;
    END IF;
    PERFORM serialgrain_portable.refuse_unless_lifted(
        relation, '23001', 'cannot truncate table %s, which has numbered rows') WHERE holds;
END $$;

-- A partition inherits its parent's row triggers, but not the one on TRUNCATE. So it needs this one,
-- which does nothing once the partition is no longer protected.
CREATE FUNCTION serialgrain_portable.protect_partition() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM serialgrain_portable.check_truncate(
        tgrelid, (serialgrain_portable.read_arguments(tgargs)).number_column::name)
    FROM pg_trigger WHERE tgrelid = TG_RELID AND tgfoid = 'serialgrain.protect'::regproc
        AND tgparentid <> 0 AND tgenabled IN ('O', 'A');
    RETURN NULL;
END $$;

CREATE FUNCTION serialgrain_portable.lacks_guard(relation regclass) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN bool_or(tgfoid = 'serialgrain.protect'::regproc AND tgparentid <> 0)
        AND every(tgfoid <> 'serialgrain_portable.protect_partition'::regproc)
    FROM pg_trigger WHERE tgrelid = relation;
END $$;

CREATE FUNCTION serialgrain_portable.guard_partition(relation regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF serialgrain_portable.lacks_guard(relation) THEN
        EXECUTE format('CREATE OR REPLACE TRIGGER gapless_truncate BEFORE TRUNCATE ON %s
                        EXECUTE FUNCTION serialgrain_portable.protect_partition()', relation);
    END IF;
END $$;

-- Only a superuser can have an event trigger, so a later partition gets its guard with its first
-- row. Two first writers would deadlock if they waited, so they leave it to the next.
CREATE FUNCTION serialgrain_portable.guard_new_partition(relation regclass) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = 1 AS $$
BEGIN
    PERFORM serialgrain_portable.guard_partition(relation);
EXCEPTION WHEN lock_not_available THEN
    NULL;
WHEN insufficient_privilege THEN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('partition %s is not yet protected from TRUNCATE', relation),
        HINT = format('SELECT serialgrain_portable.guard_partition(%L);', relation);
END $$;

CREATE OR REPLACE FUNCTION serialgrain.protect() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    stamp serialgrain_portable.own_pending;
    id oid;
    d serialgrain_portable.declaration;
    old_number text;
    new_number text;
    is_changed boolean;
BEGIN
    IF TG_OP = 'INSERT' THEN
        IF pg_partition_root(TG_RELID) IS NOT NULL AND serialgrain_portable.lacks_guard(TG_RELID) THEN
            PERFORM serialgrain_portable.guard_new_partition(TG_RELID);
        END IF;
        IF serialgrain_portable.is_null(NEW, TG_RELID, TG_ARGV[0]) THEN
            id := serialgrain_portable.numbering_trigger(TG_RELID, TG_ARGV[0]);
            RETURN NULL;
        END IF;
    ELSIF TG_OP = 'UPDATE' THEN
        -- A BEFORE trigger can change what a stamp writes. So the stamp is judged like an update of
        -- a row that has the drawn number already, spelled as the column stores it.
        stamp := serialgrain_portable.being_stamped();
        IF stamp.relation = TG_RELID AND stamp.version = OLD.ctid AND stamp.number_column = TG_ARGV[0]
        THEN
            OLD := jsonb_populate_record(OLD, jsonb_build_object(TG_ARGV[0], stamp.number));
            IF OLD *= NEW THEN
                RETURN NULL;
            END IF;
        END IF;
    ELSIF TG_OP = 'TRUNCATE' THEN
        PERFORM serialgrain_portable.check_truncate(
            TG_RELID, serialgrain_portable.column_of(TG_RELID, TG_ARGV[0]));
        RETURN NULL;
    END IF;

    id := serialgrain_portable.fired(TG_RELID, TG_NAME);
    d := serialgrain_portable.compiled(id);
    EXECUTE format('SELECT before.number, after.number, before.document <> after.document
                    FROM (SELECT %1$s FROM (SELECT ($2).*) AS new) AS before (number, document),
                         (SELECT %1$s FROM (SELECT ($3).*) AS new) AS after (number, document)',
                   d.number_sql || ', ' || d.document_sql)
        INTO old_number, new_number, is_changed USING serialgrain.time_zone(), OLD, NEW;
    is_changed := is_changed AND old_number = new_number;
    IF old_number IS NULL AND new_number IS NOT NULL THEN
        PERFORM serialgrain_portable.refuse_unless_lifted(
            TG_RELID, '428C9', 'cannot write a number into the gapless column of table %s');
    ELSIF is_changed OR old_number IS DISTINCT FROM new_number AND old_number IS NOT NULL
        AND (new_number IS NOT NULL OR stamp.number IS NULL)
    THEN
        PERFORM serialgrain_portable.refuse_unless_lifted(TG_RELID, '23001',
            'cannot remove a numbered row of table %s, or change its number, scope, day or template');
    ELSE
        RETURN NULL;
    END IF;

    IF new_number IS NOT NULL THEN
        INSERT INTO serialgrain_portable.pending (is_arrival, trigger_id, relation, file, version, path)
        VALUES (true, id, TG_RELID, pg_relation_filenode(TG_RELID), NEW.ctid, 'pg_catalog, pg_temp');
    END IF;
    RETURN NULL;
END $$;

-- For tables that were set up by an older copy, or by the extension. They get their partitions'
-- guards, and a hand-written trigger's owner the grant that it needs here.
CREATE FUNCTION serialgrain_portable.adopt_tables() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    role name;
BEGIN
    PERFORM serialgrain_portable.guard_partition(oid) FROM pg_class
    WHERE relispartition AND has_table_privilege(oid, 'TRIGGER')
        AND has_schema_privilege(relnamespace, 'USAGE');
    FOR role IN SELECT DISTINCT pg_get_userbyid(owner) FROM serialgrain_portable.claims_on('') LOOP
        CONTINUE WHEN serialgrain_portable.may_write_by_hand(role);
        EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %I',
                       serialgrain_internal.gapless_function(), role);
    END LOOP;
END $$;
