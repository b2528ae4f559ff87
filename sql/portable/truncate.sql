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
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = on AS $$
BEGIN
    IF NOT serialgrain_portable.is_lifted(relation) AND serialgrain_internal.has_pages(relation) THEN
        PERFORM serialgrain_portable.refuse_truncate(relation, ARRAY[relation],
            serialgrain_portable.numbering_trigger(relation, number_column), 'true');
    END IF;
END $$;
