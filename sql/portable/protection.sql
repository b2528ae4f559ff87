-- The triggers that keep a numbered row as it is.

CREATE OR REPLACE FUNCTION serialgrain.keep_number() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF serialgrain_portable.is_null(NEW, TG_RELID, TG_ARGV[0])
        AND NOT serialgrain_portable.is_null(OLD, TG_RELID, TG_ARGV[0])
    THEN
        RETURN jsonb_populate_record(NEW, jsonb_build_object(
            TG_ARGV[0], serialgrain_portable.text_of(OLD, TG_RELID, TG_ARGV[0])));
    END IF;
    RETURN NEW;
END $$;

CREATE FUNCTION serialgrain_portable.refuse_unless_lifted(relation regclass, code text, fault text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF (NOT nullif(current_setting('serialgrain.protect', true), '')::boolean AND pg_has_role(
        serialgrain_portable.session_role(), relowner, 'USAGE')) IS NOT TRUE
        FROM pg_class WHERE oid = relation
    THEN
        RAISE USING ERRCODE = code, MESSAGE = format(fault, relation),
            HINT = 'The table''s owner can lift the protection with SET serialgrain.protect = off.';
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
            TG_RELID, serialgrain_internal.required_column(TG_RELID, TG_ARGV[0]));
        RETURN NULL;
    END IF;

    d := serialgrain_portable.compiled(serialgrain_portable.fired(TG_RELID, TG_NAME));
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
    END IF;
    RETURN NULL;
END $$;
