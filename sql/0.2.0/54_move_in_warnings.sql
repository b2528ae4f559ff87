
-- What add_gapless() finds and cannot decide. Counters are known only by their names, so whether
-- one belongs to the table is for its owner to say.

-- A series copies the counters that it continues. Whatever else drew from them keeps the originals.
CREATE FUNCTION serialgrain.warn_of_shared_counters(relation regclass, series text, copies text[])
    RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF copies <> '{}' THEN
        RAISE WARNING USING
            MESSAGE = format('series "%s" continues counters that have issued numbers which %s '
                             'does not hold', series, relation),
            DETAIL = format('Anything that still draws from them will give the same numbers as '
                            'this table. Counters: %s, continued as "%s"%s.', cardinality(copies),
                            array_to_string(copies[:10], '", "'),
                            CASE WHEN cardinality(copies) > 10 THEN ' and so on' END),
            HINT = format('If another table shares them, move it in too, in the same transaction '
                          'and with series => %L. If this table never drew from them, have the '
                          'database''s owner delete those names from serialgrain.gapless_counters '
                          'and call serialgrain.catch_up(), before the next number is given.',
                          series);
    END IF;
END $$;
COMMENT ON FUNCTION serialgrain.warn_of_shared_counters(regclass, text, text[]) IS
    'internal: says that the counters which a new series continues may be somebody else''s too';

-- Such a counter belongs to another table, or to a period or scope whose rows have been removed.
CREATE FUNCTION serialgrain.warn_of_other_counters(
    relation regclass, trigger_id oid, has_rows boolean
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off AS $$
DECLARE
    d record := serialgrain.gapless_declaration(trigger_id);
    prefix text := serialgrain.series_prefix(d.series);
    source text := coalesce(nullif(d.counter, ''),
                            CASE WHEN d.template_column IS NULL THEN d.template END);
    others text[] := ARRAY(
        SELECT name FROM serialgrain.list_counters(coalesce(split_part(source, '{', 1), ''))
        WHERE NOT starts_with(name, '{=')
        EXCEPT
        SELECT serialgrain.without_prefix(name, prefix) FROM serialgrain.list_counters(prefix));
    matching text[];
BEGIN
    IF source IS NOT NULL THEN
        matching := ARRAY(
            SELECT name FROM unnest(others) AS name
            WHERE serialgrain.could_name(source, name, NULL));
    ELSIF has_rows AND others <> '{}' THEN
        -- Each scope has templates of its own.
        EXECUTE format($query$
            SELECT array_agg(DISTINCT name) FROM unnest($1) AS name
            JOIN (SELECT DISTINCT template, coalesce(scopes[1], '') AS scope FROM (%s) AS document)
                AS used ON used.scope = coalesce(serialgrain.scope_of(name), '')
            WHERE serialgrain.could_name(used.template, name, NULL)
            $query$, serialgrain.documents_sql(trigger_id, 'true')) INTO matching USING others;
    END IF;

    IF matching <> '{}' THEN
        RAISE WARNING USING
            MESSAGE = format('other counters match the template of %s, and were not continued',
                             relation),
            DETAIL = format('No row belongs to them. Counters: %s, such as "%s".',
                            cardinality(matching),
                            (SELECT min(name) FROM unnest(matching) AS name)),
            HINT = format('To continue one, call serialgrain.gapless_advance() with its last '
                          'number, and with %L before its name.', prefix);
    END IF;
END $$;
COMMENT ON FUNCTION serialgrain.warn_of_other_counters(regclass, oid, boolean) IS
    'internal: names counters that a new series might have been meant to continue';

-- A changed template, counter or scope gives the counters other names. Those that rows belong to
-- have been raised under their new names, and the others would start again.
CREATE FUNCTION serialgrain.warn_of_unused_counters(trigger_id oid, series text, in_use text[])
    RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    prefix text := serialgrain.series_prefix(series);
    unused text[] := ARRAY(
        WITH declared AS MATERIALIZED (
            SELECT coalesce(nullif(counter, ''), arguments[2]) AS source,
                   counter = '' AND serialgrain.trigger_option(arguments, 'template') <> ''
                       AS has_own_templates,
                   cardinality(serialgrain.sample_scopes(arguments)) AS scope_count
            FROM serialgrain.triggers_in_series(trigger_id) JOIN pg_trigger AS t ON t.oid = id,
                serialgrain.trigger_arguments(t.tgargs) AS arguments,
                serialgrain.trigger_option(arguments, 'counter') AS counter)
        SELECT name
        FROM (SELECT name FROM serialgrain.list_counters(prefix) WHERE is_gapless
              EXCEPT SELECT unnest(in_use)) AS rowless,
            serialgrain.without_prefix(name, prefix) AS plain
        WHERE plain IS NOT NULL AND NOT EXISTS (
            SELECT FROM declared
            WHERE has_own_templates OR serialgrain.could_name(source, plain, scope_count))
        ORDER BY name COLLATE "C");
BEGIN
    IF unused <> '{}' THEN
        RAISE WARNING USING
            MESSAGE = format('series "%s" has counters that it no longer uses', series),
            DETAIL = format('A period or scope that has no rows left starts again. Counters: %s, '
                            'such as "%s".', cardinality(unused), unused[1]),
            HINT = 'To continue one, call serialgrain.gapless_advance() with its last number and '
                   'its new name. The audit lists it until it is deleted from '
                   'serialgrain.gapless_counters.';
    END IF;
END $$;
COMMENT ON FUNCTION serialgrain.warn_of_unused_counters(oid, text, text[]) IS
    'internal: names the counters of a series that none of its triggers can draw from';

CREATE FUNCTION serialgrain.warn_of_unnumbered(relation regclass, trigger_id oid, path text)
    RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off AS $$
DECLARE
    can_tell boolean := serialgrain.may_run_condition(trigger_id);
    condition text := CASE WHEN can_tell THEN serialgrain.condition_sql(trigger_id, path)
                           ELSE 'true' END;
    unnumbered bigint;
BEGIN
    EXECUTE format('SELECT count(*) FROM (%s) AS document WHERE number IS NULL',
                   serialgrain.documents_sql(trigger_id, condition)) INTO unnumbered;
    IF unnumbered > 0 THEN
        RAISE WARNING USING
            MESSAGE = format('table %s has rows that %s the condition and lack a number', relation,
                             CASE WHEN can_tell THEN 'meet' ELSE 'may meet' END),
            DETAIL = format('They were left as they are. Rows: %s.', unnumbered),
            HINT = 'Any UPDATE of such a row numbers it.';
    END IF;
END $$;
COMMENT ON FUNCTION serialgrain.warn_of_unnumbered(regclass, oid, text) IS
    'internal: counts the rows that should have had a number';

-- A further key, such as the date that a partitioned table must have in its index, lets a number in
-- twice. An expression gets the benefit of the doubt.
CREATE FUNCTION serialgrain.warn_of_no_unique_index(
    relation regclass, number_column name, allowed_keys name[]
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (
        SELECT FROM pg_class AS c
        WHERE c.oid = ANY (serialgrain.with_partitions(relation)) AND c.relkind = 'r'
        AND NOT EXISTS (
            SELECT FROM pg_index AS i JOIN pg_attribute AS a
                ON a.attrelid = i.indrelid AND a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1])
            WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid
            GROUP BY i.indexrelid
            HAVING number_column = ANY (array_agg(a.attname))
                AND array_agg(a.attname) <@ (allowed_keys || number_column)))
    THEN
        RAISE WARNING USING
            MESSAGE = format('no unique index covers column "%s" of %s', number_column, relation),
            DETAIL = 'After an import or an edit of a counter, a number could repeat unnoticed.',
            HINT = 'Create a unique index on the scope columns and the number alone. In a '
                   'partitioned table each partition can have its own, which guards the counters '
                   'whose rows all lie in that partition.';
    END IF;
END $$;
COMMENT ON FUNCTION serialgrain.warn_of_no_unique_index(regclass, name, name[]) IS
    'internal: says that nothing would stop a repeated number';
