-- The triggers that this edition adds to a user's tables, where the library has a hook. Nothing drops
-- them with their series, so they do nothing once that is gone.

-- A partition inherits its parent's row triggers, but not the one on TRUNCATE. So it needs this one,
-- which does nothing once the partition is no longer protected.
CREATE FUNCTION serialgrain_portable.protect_partition() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- An older snapshot would hide the triggers of a partition that has since been set up or attached.
    PERFORM serialgrain_portable.fired(TG_RELID, TG_NAME);
    IF NOT current_setting('transaction_isolation') ^@ 'read' AND serialgrain_internal.is_outdated(xmax)
        FROM pg_class WHERE oid = TG_RELID
    THEN
        RAISE serialization_failure USING MESSAGE = format(
            'table %s was changed after this transaction''s snapshot', TG_RELID::regclass);
    END IF;
    PERFORM CASE tgfoid
        WHEN 'serialgrain.protect'::regproc THEN serialgrain_portable.check_truncate(
            tgrelid, (serialgrain_portable.read_arguments(tgargs)).number_column)
        WHEN 'serialgrain.protect_lines'::regproc THEN serialgrain_portable.check_truncate_of_lines(oid)
        END
    FROM pg_trigger WHERE tgrelid = TG_RELID AND tgparentid <> 0 AND tgenabled IN ('O', 'A');
    RETURN NULL;
END $$;

CREATE FUNCTION serialgrain_portable.lacks_guard(relation regclass) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN bool_or(tgfoid IN ('serialgrain.protect'::regproc, 'serialgrain.protect_lines'::regproc)
                   AND tgparentid <> 0)
        AND every(tgfoid <> 'serialgrain_portable.protect_partition'::regproc)
    FROM pg_trigger WHERE tgrelid = relation;
END $$;

-- It replaces a guard that is there, so that older snapshots can tell that they are behind.
CREATE FUNCTION serialgrain_portable.guard_partition(relation regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (
        SELECT FROM pg_trigger WHERE tgrelid = relation AND tgparentid <> 0
            AND tgfoid IN ('serialgrain.protect'::regproc, 'serialgrain.protect_lines'::regproc))
    THEN
        EXECUTE format('CREATE OR REPLACE TRIGGER gapless_truncate BEFORE TRUNCATE ON %s
                        EXECUTE FUNCTION serialgrain_portable.protect_partition()', relation);
    END IF;

    -- Once it has rows, this edition's owner may be unable to tell that it came with none.
    IF serialgrain_portable.may_have_been_attached(relation) THEN
        PERFORM serialgrain_internal.note_counted(array_agg(t.oid))
        FROM pg_trigger AS t JOIN pg_class AS c ON c.oid = tgrelid
        WHERE c.oid = relation AND relkind = 'r' AND pg_relation_size(relation) = 0;
    END IF;
END $$;

-- Only a superuser can have an event trigger, so a later partition gets its guard with its first
-- row. Two first writers would deadlock if they waited, so they leave it to the next.
CREATE FUNCTION serialgrain_portable.guard_new_partition(relation regclass) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = 1 AS $$
BEGIN
    PERFORM serialgrain_portable.guard_partition(relation)
    WHERE serialgrain_portable.lacks_guard(relation);
EXCEPTION WHEN lock_not_available THEN
    NULL;
WHEN insufficient_privilege THEN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('partition %s is not yet protected from TRUNCATE', relation),
        HINT = format('SELECT serialgrain_portable.guard_partition(%L);', relation);
END $$;

-- DROP COLUMN ... CASCADE takes the trigger whose condition has that column. Without protect(), no
-- other of ours would see the rows that then go unnumbered.
CREATE FUNCTION serialgrain_portable.check_numbering() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM serialgrain_portable.numbering_trigger(TG_RELID, TG_ARGV[0]) FROM pg_trigger
    WHERE tgrelid = TG_RELID AND tgfoid = 'serialgrain.keep_number'::regproc
        AND serialgrain_portable.begins_with(tgargs, TG_ARGV[0]);
    RETURN NULL;
END $$;

CREATE FUNCTION serialgrain_portable.guard_condition(trigger_id oid) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    d serialgrain_internal.definition := serialgrain_internal.definition_in(trigger_id);
BEGIN
    IF d.condition IS NOT NULL AND NOT d.protect AND d.series <> '' THEN
        EXECUTE format('CREATE OR REPLACE TRIGGER %I AFTER INSERT ON %s FOR EACH ROW
                        EXECUTE FUNCTION serialgrain_portable.check_numbering(%L)',
                       ('gapless_check_' || d.number_column)::name, d.relation, d.number_column);
    END IF;
END $$;

-- For tables that were set up by an older copy, or by the extension. They get the triggers above, and a
-- hand-written trigger's owner the grant that it needs here.
CREATE FUNCTION serialgrain_portable.adopt_tables() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    role name;
BEGIN
    PERFORM serialgrain_portable.guard_partition(oid) FROM pg_class
    WHERE relispartition AND has_table_privilege(oid, 'TRIGGER')
        AND has_schema_privilege(relnamespace, 'USAGE');
    PERFORM serialgrain_portable.guard_condition(t.oid)
    FROM pg_trigger AS t JOIN pg_class AS c ON c.oid = tgrelid
    WHERE tgfoid = serialgrain_internal.gapless_function() AND tgparentid = 0 AND relpersistence = 'p'
        AND has_table_privilege(c.oid, 'TRIGGER') AND has_schema_privilege(relnamespace, 'USAGE');
    FOR role IN SELECT DISTINCT pg_get_userbyid(owner) FROM serialgrain_portable.claims_on('') LOOP
        CONTINUE WHEN serialgrain_portable.may_write_by_hand(role);
        EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %I',
                       serialgrain_internal.gapless_function(), role);
    END LOOP;
END $$;
