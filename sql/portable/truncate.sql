-- Protection from TRUNCATE.

-- Refuses to empty `relation` if that trigger's table has a numbered row for which the SQL `filter`
-- holds, and which is not written off. Where a snapshot, a policy or a lack of grants on the tables
-- that are `read` could hide one, any row counts.
CREATE FUNCTION serialgrain_portable.refuse_truncate(
    relation regclass, read regclass[], stamp oid, filter text
) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    holds boolean := serialgrain_internal.has_pages(relation);
    d serialgrain_portable.declaration;
BEGIN
    IF holds AND current_setting('transaction_isolation') ^@ 'read' AND (
        SELECT every(has_table_privilege(t, 'SELECT') AND NOT row_security_active(t))
        FROM unnest(read) AS t)
    THEN
        d := serialgrain_portable.compiled(stamp);
        EXECUTE format('SELECT EXISTS (SELECT FROM %s AS new WHERE new.%I IS NOT NULL AND %s)',
                       serialgrain_portable.rows_of(d.relation), d.number_column, filter) INTO holds;
        IF holds AND EXISTS (SELECT FROM serialgrain_internal.write_offs_of(ARRAY[stamp], NULL)) THEN
            holds := EXISTS (
                SELECT FROM serialgrain_portable.documents_where(d, filter, NULL)
                GROUP BY counter HAVING count(n) < count(*) OR NOT range_agg(
                    serialgrain_internal.numbers_between(n, n))
                    <@ serialgrain_portable.written_off(counter));
        END IF;
    END IF;
    PERFORM serialgrain_portable.refuse_unless_lifted(
        relation, '23001', 'cannot truncate table %s, which has numbered rows or their lines')
    WHERE holds;
END $$;

CREATE FUNCTION serialgrain_portable.check_truncate(relation regclass, number_column text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT serialgrain_portable.is_lifted(relation) AND serialgrain_internal.has_pages(relation) THEN
        PERFORM serialgrain_portable.refuse_truncate(relation, ARRAY[relation],
            serialgrain_portable.numbering_trigger(relation, number_column), 'true');
    END IF;
END $$;

-- A partition inherits its parent's row triggers, but not the one on TRUNCATE. So it needs this one,
-- which does nothing once the partition is no longer protected.
CREATE FUNCTION serialgrain_portable.protect_partition() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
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
