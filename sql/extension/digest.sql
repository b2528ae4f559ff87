-- Digests: what a table's chains are today, to be kept where its owner cannot reach.

-- A run is a stretch of numbers whose rows are all there, with sound seals. Its last seal stands for
-- them all. A seal function can be replaced by one that agrees with anything, so under one the run
-- also has a hash of its rows' fingerprints.
CREATE OR REPLACE FUNCTION serialgrain_internal.digest_of(relation regclass, scope text, path text)
    RETURNS jsonb LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    triggers constant oid[] :=
        ARRAY(SELECT id FROM serialgrain_internal.triggers_sharing(relation, only_gapless => true));
    unsealed constant oid[] := ARRAY(
        SELECT unnest(triggers) EXCEPT SELECT unnest(serialgrain_internal.sealing_triggers(triggers)));
    counters jsonb;
BEGIN
    PERFORM serialgrain_internal.require_unchanged(id) FROM unnest(triggers) AS id;
    scope := serialgrain_internal.scope_as_counted(triggers, scope);
    WITH sound AS (
        SELECT counter, n, seal, content FROM serialgrain_internal.checked_links(triggers, scope, path)
        WHERE is_row AND NOT is_broken
        UNION ALL
        SELECT counter, n, NULL, NULL FROM serialgrain_internal.links(unsealed, scope, false)
        WHERE trigger_id IS NOT NULL
    ), runs AS (
        SELECT counter, min(n) AS first, max(n) AS last, max(seal) FILTER (WHERE is_last) AS seal,
               sha256(string_agg(content, '' ORDER BY n) FILTER (WHERE content IS NOT NULL)) AS content
        FROM (SELECT *, seal IS NULL AS is_unsealed, n - dense_rank() OVER by_number AS run,
                     lead(n) OVER by_number - 1 IS DISTINCT FROM n AS is_last
              FROM sound
              WINDOW by_number AS (PARTITION BY counter COLLATE "C", seal IS NULL ORDER BY n)) AS sorted
        GROUP BY counter, is_unsealed, run)
    SELECT jsonb_object_agg(counter, list) INTO counters
    FROM (SELECT counter, jsonb_agg(
                     jsonb_build_object('first', first, 'last', last, 'seal', seal)
                     || jsonb_strip_nulls(jsonb_build_object('content', encode(content, 'hex')))
                     ORDER BY first) AS list
          FROM runs GROUP BY counter) AS by_counter;
    PERFORM serialgrain_internal.require_unchanged_lines(triggers);
    RETURN jsonb_build_object('format', 1, 'counters', coalesce(counters, '{}'));
END $$;

-- It sets no search_path, so as to hand the caller's on to a seal function. Every name is qualified.
CREATE OR REPLACE FUNCTION serialgrain.digest(relation regclass, scope text DEFAULT NULL)
    RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    PERFORM serialgrain_internal.prepare_audit(relation);
    RETURN serialgrain_internal.digest_of(relation, scope, pg_catalog.current_setting('search_path'));
END $$;
COMMENT ON FUNCTION serialgrain.digest IS
    'the last number and seal of each unbroken run of rows, for a later audit to check';

CREATE OR REPLACE FUNCTION serialgrain_internal.refuse_digest(fault text) RETURNS void
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE invalid_parameter_value USING
        MESSAGE = 'digest is not one that serialgrain.digest() returns', DETAIL = fault;
END $$;

-- Each step may rely on the ones before it, which the parts of one condition may not.
CREATE OR REPLACE FUNCTION serialgrain_internal.runs_in(digest jsonb)
    RETURNS TABLE (counter text, first bigint, last bigint, seal text, content text)
    LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    counters constant jsonb := digest->'counters';
    run jsonb;
    below bigint;
    list jsonb;
BEGIN
    IF jsonb_typeof(counters) IS DISTINCT FROM 'object' OR digest->'format' IS DISTINCT FROM '1' THEN
        PERFORM serialgrain_internal.refuse_digest('It must be an object with "format": 1 and "counters".');
    ELSIF EXISTS (SELECT FROM jsonb_each(counters)
                  WHERE jsonb_typeof(value) <> 'array' OR octet_length(key) NOT BETWEEN 1 AND 255)
    THEN
        PERFORM serialgrain_internal.refuse_digest('Each counter must have a name and a list of runs.');
    ELSIF sum(jsonb_array_length(value)) > 1000000 FROM jsonb_each(counters) THEN
        PERFORM serialgrain_internal.refuse_digest('It has more than 1000000 runs.');
    END IF;

    FOR counter, list IN SELECT * FROM jsonb_each(counters) LOOP
        below := 0;
        FOR run IN SELECT jsonb_array_elements(list) LOOP
            IF jsonb_path_match(run, 'strict $.first.floor() == $.first && $.last.floor() == $.last
                    && $.first > $below && $.last >= $.first && $.last <= 9223372036854775807
                    && ($.seal == null || $.seal.type() == "string")',
                    jsonb_build_object('below', below), silent => true) IS NOT TRUE
                OR jsonb_typeof(run->'content') <> 'string'
            THEN
                PERFORM serialgrain_internal.refuse_digest(format(
                    'The runs of counter "%s" must each have "first", "last" and "seal", and rise.',
                    counter));
            END IF;
            first := (run->'first')::bigint;
            last := (run->'last')::bigint;
            seal := run->>'seal';
            content := run->>'content';
            below := last;
            RETURN NEXT;
        END LOOP;
    END LOOP;
END $$;

-- For each counter of the digest: the numbers that it vouches for, and whether the rows and seals
-- that are still there contradict it. What has been deleted is for the audit to judge.
CREATE OR REPLACE FUNCTION serialgrain_internal.compare_with_digest(
    triggers oid[], scope text, digest jsonb
) RETURNS TABLE (counter text, vouched int8multirange, differs boolean)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
    SET enable_nestloop = off SET enable_mergejoin = off AS $$
#variable_conflict use_column
BEGIN
    IF digest IS NULL THEN
        RETURN;
    END IF;
    RETURN QUERY
    WITH runs AS MATERIALIZED (
        SELECT * FROM serialgrain_internal.runs_in(digest)
        WHERE scope IS NULL OR coalesce(serialgrain_internal.scope_of(counter), '') = scope
    ), bounds AS MATERIALIZED (
        SELECT counter, array_agg(first ORDER BY first) AS firsts, array_agg(last ORDER BY first) AS lasts
        FROM runs GROUP BY counter
    ), placed AS (
        SELECT l.*, firsts[width_bucket(n, firsts)] AS first, lasts[width_bucket(n, firsts)] AS last
        FROM serialgrain_internal.links(triggers, scope, EXISTS (
            SELECT FROM pg_trigger, serialgrain_internal.trigger_options(tgargs)
            WHERE oid = ANY (triggers) AND is_sealed_by_function)) AS l
        JOIN bounds USING (counter)
    ), today AS (
        SELECT counter, first, count(trigger_id) AS rows, every(seal IS NOT NULL) AS is_sealed,
               array_agg(seal) FILTER (WHERE n = last) AS seals,
               encode(sha256(string_agg(fingerprint, '' ORDER BY n) FILTER (WHERE by_function)), 'hex')
                   AS content
        FROM placed WHERE n <= last GROUP BY counter, first)
    SELECT counter, range_agg(serialgrain_internal.numbers_between(first, last)),
           bool_or(seal IS NOT NULL AND (
               (seals IS NOT NULL AND (seal = ALL (seals)) IS NOT TRUE) OR is_sealed IS FALSE
               OR (rows > last - first AND today.content IS DISTINCT FROM runs.content) IS TRUE))
    FROM runs LEFT JOIN today USING (counter, first) GROUP BY counter;
END $$;
