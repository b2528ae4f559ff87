-- A counter's chain of seals: checking it, and sealing rows that had their numbers before.

CREATE OR REPLACE FUNCTION serialgrain_internal.sealing_triggers(triggers oid[]) RETURNS oid[]
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT oid FROM pg_trigger, serialgrain_internal.trigger_options(tgargs)
                 WHERE oid = ANY (triggers) AND seal_column IS NOT NULL);
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.default_seal(previous text, fingerprint bytea)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
    RETURN pg_catalog.encode(pg_catalog.sha256(
        pg_catalog.convert_to(previous, 'UTF8') OPERATOR(pg_catalog.||) fingerprint), 'hex');

-- The links of the chains, in no order: the rows, and the seals that write-offs have kept. Those have
-- no trigger. It sets no search_path so that it can be inlined, and a body in this form needs none.
CREATE OR REPLACE FUNCTION serialgrain_internal.links(
    triggers oid[], scope text, with_fingerprints boolean
) RETURNS TABLE (counter text, n bigint, seal text, fingerprint bytea, trigger_id oid, part oid,
                 version tid, by_function boolean)
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT d.counter, n, seal, fingerprint, t.oid, part, version, o.is_sealed_by_function
    FROM pg_catalog.pg_trigger AS t, serialgrain_internal.trigger_options(t.tgargs) AS o,
        serialgrain_internal.sealed_documents(
            t.oid, serialgrain_internal.with_partitions(t.tgrelid::pg_catalog.regclass), scope,
            with_fingerprints) AS d
    WHERE t.oid OPERATOR(pg_catalog.=) ANY (triggers)
    UNION ALL
    SELECT w.counter, n, seal, NULL, NULL, NULL, NULL, NULL
    FROM serialgrain_internal.write_offs_of(triggers, scope) AS w,
        ROWS FROM (pg_catalog.unnest(w.sealed_numbers), pg_catalog.unnest(w.seals)) AS kept (n, seal);
END;

-- A write-off keeps only the seal that ends each range. So while a range is partly deleted, the seal
-- before one of its rows can be gone. `below` is the nearest number that is still in the chain.
CREATE OR REPLACE FUNCTION serialgrain_internal.has_lost_predecessor(name text, n bigint, below bigint)
    RETURNS boolean LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF coalesce(below, 0) >= n - 1 THEN
        RETURN false;
    END IF;
    RETURN EXISTS (
        SELECT FROM serialgrain_internal.readable_write_offs
        WHERE counter = name COLLATE "C" AND numbers @> serialgrain_internal.numbers_between(n - 1, n));
END $$;

-- Each row is checked against the seal that is stored before it, and not against what that should
-- be. So a changed document breaks only its own link. `is_broken` is null where nothing is left to
-- check against. The collations are set beforehand, or the sort would carry those columns twice.
CREATE OR REPLACE FUNCTION serialgrain_internal.checked_links(triggers oid[], scope text, path text)
    RETURNS TABLE (counter text, n bigint, seal text, content bytea, is_row boolean, is_head boolean,
                   is_broken boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT counter, n, seal, CASE WHEN by_function THEN fingerprint END, trigger_id IS NOT NULL, is_head,
           CASE WHEN trigger_id IS NULL THEN (n = below AND seal <> previous) IS TRUE
                WHEN seal = CASE WHEN by_function
                    THEN serialgrain_internal.seal_by_function(trigger_id, part, version, previous, path)
                    ELSE serialgrain_internal.default_seal(previous, fingerprint) END THEN false
                WHEN seal IS NULL OR NOT serialgrain_internal.has_lost_predecessor(counter, n, below)
                THEN true END
    FROM (SELECT *, coalesce(lag(seal) OVER chain, '') AS previous, lag(n) OVER chain AS below,
                 lead(n) OVER chain IS NULL AS is_head
          FROM (SELECT counter COLLATE "C", n, seal COLLATE "C", fingerprint, trigger_id, part, version,
                       by_function
                FROM serialgrain_internal.links(serialgrain_internal.sealing_triggers(triggers), scope, true)
                OFFSET 0) AS links
          WINDOW chain AS (PARTITION BY counter ORDER BY n, trigger_id, seal))
        AS sorted
$$;

-- `unchecked` is null if every row could be checked. `head` is the chain's last number, and
-- `head_seal` its seal.
CREATE OR REPLACE FUNCTION serialgrain_internal.checked_chains(triggers oid[], scope text, path text)
    RETURNS TABLE (counter text, broken int8multirange, unchecked int8multirange, head bigint,
                   head_seal text)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    IF serialgrain_internal.sealing_triggers(triggers) = '{}' THEN
        RETURN;
    END IF;
    RETURN QUERY
    SELECT l.counter,
           coalesce(range_agg(serialgrain_internal.numbers_between(n, n)) FILTER (WHERE is_broken), '{}'),
           range_agg(serialgrain_internal.numbers_between(n, n)) FILTER (WHERE is_broken IS NULL),
           max(n), max(seal) FILTER (WHERE is_head)
    FROM serialgrain_internal.checked_links(triggers, scope, path) AS l
    WHERE is_broken IS NOT FALSE OR is_head GROUP BY 1;
    PERFORM serialgrain_internal.require_unchanged_lines(triggers);
END $$;

-- This comes after the lines have been read, because it is the reading that locks them.
CREATE OR REPLACE FUNCTION serialgrain_internal.require_unchanged_lines(triggers oid[]) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    PERFORM serialgrain_internal.require_unchanged(l.id), serialgrain_internal.refuse_heirs(l.on_table)
    FROM pg_trigger AS t, serialgrain_internal.trigger_options(t.tgargs) AS o,
        serialgrain_internal.line_triggers(o.series) AS l
    WHERE t.oid = ANY (triggers) AND t.tgrelid = ANY (l.parents);
END $$;

-- Seals the rows that come after the last seal of their chain. An earlier one cannot be sealed
-- without breaking its successor.
CREATE OR REPLACE FUNCTION serialgrain_internal.seal_tails(
    d serialgrain_internal.definition, triggers oid[], path text
) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    link record;
    previous text;
    parts oid[];
    versions tid[];
    seals text[];
BEGIN
    FOR link IN
        SELECT *, lag(n) OVER chain IS NULL AS is_first,
               count(seal) OVER (PARTITION BY counter COLLATE "C" ORDER BY n DESC) = 0 AS is_in_tail
        FROM (SELECT l.*, w.numbers @> n AS is_written_off
              FROM serialgrain_internal.links(triggers, NULL, true) AS l
              LEFT JOIN (SELECT counter, range_agg(numbers) AS numbers
                         FROM serialgrain_internal.write_offs_of(triggers, NULL) GROUP BY 1) AS w
                  USING (counter) OFFSET 0) AS all_links
        WINDOW chain AS (PARTITION BY counter COLLATE "C" ORDER BY n)
        ORDER BY counter COLLATE "C", n
    LOOP
        previous := coalesce(link.seal, CASE WHEN NOT link.is_first THEN previous END, '');
        CONTINUE WHEN NOT link.is_in_tail OR link.trigger_id IS DISTINCT FROM d.id;

        previous := CASE WHEN link.by_function
            THEN serialgrain_internal.seal_by_function(d.id, link.part, link.version, previous, path)
            ELSE serialgrain_internal.default_seal(previous, link.fingerprint) END;
        IF (octet_length(previous) BETWEEN 1 AND 1000) IS NOT TRUE THEN
            RAISE USING ERRCODE = CASE WHEN previous IS NULL THEN '22004' ELSE '22023' END,
                MESSAGE = 'the seal function must return 1 to 1000 bytes';
        ELSIF link.is_written_off THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('number %s of counter "%s" is written off, and cannot be sealed',
                                 link.n, link.counter),
                HINT = 'Delete the rows that are written off first.';
        END IF;
        parts := parts || link.part;
        versions := versions || link.version;
        seals := seals || previous;
        IF cardinality(seals) = 10000 THEN
            PERFORM serialgrain_internal.store_seals(d.id, parts, versions, seals, path);
            SELECT NULL, NULL, NULL INTO parts, versions, seals;
        END IF;
    END LOOP;
    IF seals IS NOT NULL THEN
        PERFORM serialgrain_internal.store_seals(d.id, parts, versions, seals, path);
    END IF;
END $$;

-- For a table that has been set up or altered, and whose writers are locked out. If its seal `is_new`,
-- the seals that its rows bring must verify. Otherwise a broken one is for the audit to tell.
CREATE OR REPLACE FUNCTION serialgrain_internal.seal_numbered_rows(
    d serialgrain_internal.definition, is_new boolean, path text
) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    triggers constant oid[] := serialgrain_internal.sealing_triggers(
        ARRAY(SELECT id FROM serialgrain_internal.triggers_in_series(d.id)));
    chain record;
BEGIN
    IF d.seal_column IS NULL OR NOT serialgrain_internal.has_pages(d.relation) THEN
        RETURN;
    ELSIF EXISTS (SELECT FROM serialgrain_internal.links(ARRAY[d.id], NULL, false) WHERE seal IS NULL) THEN
        PERFORM serialgrain_internal.seal_tails(d, triggers, path);
    ELSIF NOT is_new THEN
        RETURN;
    END IF;

    FOR chain IN
        SELECT checked.*, c.last, c.last_date
        FROM serialgrain_internal.checked_chains(triggers, NULL, path) AS checked
        JOIN serialgrain.list_counters(d.series) AS c ON c.name = checked.counter AND c.is_gapless
        ORDER BY counter COLLATE "C"
    LOOP
        IF is_new AND NOT isempty(chain.broken) THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('the seal of number %s of counter "%s" does not verify',
                                 lower(chain.broken), chain.counter),
                HINT = CASE cardinality(triggers)
                    WHEN 1 THEN 'To seal the documents as they are now, set their seals to NULL.'
                    ELSE 'Tables that share a series must be sealed before both have numbers.' END;
        END IF;
        PERFORM serialgrain.gapless_raise(
            chain.counter, NULL, chain.last, chain.last_date, last_seal => chain.head_seal);
    END LOOP;
END $$;
