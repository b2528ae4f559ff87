-- Makes a database that has serialgrain a shard, or brings a shard up to date. Run it with psql,
-- as the database's owner.
--
-- A coordinator's call is one statement, at whatever isolation level is the default here. Above
-- READ COMMITTED its snapshot is older than any lock that it has waited for, so nothing here relies
-- on reading a table after a wait.

BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL client_min_messages = warning;
SET LOCAL search_path = pg_catalog, pg_temp;

-- Draws queue behind this script, so it must not wait long itself, as it would behind a dump.
SET LOCAL lock_timeout = '5s';

DO $$
BEGIN
    IF to_regclass('serialgrain.skips') IS NULL OR to_regproc('sharding.split') IS NOT NULL
        OR (string_to_array(current_setting('serialgrain.library_version', true), '.')::integer[]
            >= '{0, 3}') IS NOT TRUE
    THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'a shard needs the latest serialgrain, and cannot be a coordinator too',
            HINT = 'Preload the latest library, and create or update the extension in a database '
                   'of its own.';
    END IF;
END $$;

\ir routing.sql

-- Which shard this is

CREATE TABLE IF NOT EXISTS sharding.identity AS SELECT gen_random_uuid() AS id;
COMMENT ON TABLE sharding.identity IS 'tells this database from others, whatever its address';

-- With this a shard refuses others' names, which would otherwise start again at 1. The library
-- reads the latest row before it changes a counter, whatever the caller's snapshot, and keeps its
-- lock until the caller commits. So a split waits for the draw, or the draw for the split.
CREATE TABLE IF NOT EXISTS sharding.place (
    shard integer NOT NULL,
    shard_count integer NOT NULL CHECK (shard_count IN (1, 2, 4, 8, 16, 32, 64, 128, 256)),
    heir uuid, -- the identity of the shard that took over names in the last split
    CHECK (shard >= 0 AND shard < shard_count)
);
LOCK sharding.place;
CREATE UNIQUE INDEX IF NOT EXISTS place_has_one_row ON sharding.place ((true));
COMMENT ON TABLE sharding.place IS 'which shard this is; empty until sharding.adopt()';

CREATE OR REPLACE FUNCTION sharding.serves(name text) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN EXISTS (SELECT FROM sharding.place WHERE sharding.bucket(name) % shard_count = shard);
COMMENT ON FUNCTION sharding.serves(text) IS 'whether that name lives on this shard';

-- Drawing

-- The library lets a shard that is not numbered yet serve any name, but a coordinator must not.
CREATE OR REPLACE FUNCTION sharding.require_home(name text) RETURNS void
    LANGUAGE plpgsql AS $$
BEGIN
    IF NOT sharding.serves(name) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('counter "%s" does not live on this shard', name),
            HINT = 'Try again once sharding.split() has succeeded, or correct the shard map.';
    END IF;
END $$;
COMMENT ON FUNCTION sharding.require_home(text) IS 'internal: refuses another shard''s name';

CREATE OR REPLACE FUNCTION sharding.take(name text, n bigint, OUT first bigint, OUT step integer)
    LANGUAGE plpgsql AS $$
BEGIN
    PERFORM sharding.require_home(name);

    -- A batch is taken in one step, so its first number stands for all of it.
    first := (SELECT serial_next_batch(name, n) LIMIT 1);
    step := current_setting('serialgrain.node_count');
END $$;
COMMENT ON FUNCTION sharding.take(text, bigint) IS 'internal: draws n numbers for a coordinator';

CREATE OR REPLACE FUNCTION sharding.take_between(
    name text, minvalue bigint, maxvalue bigint, cycle boolean
) RETURNS bigint
    LANGUAGE plpgsql AS $$
BEGIN
    PERFORM sharding.require_home(name);
    RETURN serial_next_between(name, minvalue, maxvalue, cycle);
END $$;
COMMENT ON FUNCTION sharding.take_between(text, bigint, bigint, boolean) IS
    'internal: draws a number within a range for a coordinator';

-- The date comes as a count of days, because the two servers may differ in DateStyle.
CREATE OR REPLACE FUNCTION sharding.take_text(
    name text, template text, scope text, days_since_2000 integer, counter text
) RETURNS text
    LANGUAGE plpgsql AS $$
BEGIN
    PERFORM sharding.require_home(name);
    RETURN serial_next_text(template, scope, DATE '2000-01-01' + days_since_2000, counter);
END $$;
COMMENT ON FUNCTION sharding.take_text(text, text, text, integer, text) IS
    'internal: draws a document number, whose counter has that name, for a coordinator';

-- Becoming a shard

CREATE OR REPLACE FUNCTION sharding.require_vacant(shard integer, shard_count integer) RETURNS uuid
    LANGUAGE plpgsql AS $$
DECLARE
    strays record;
BEGIN
    IF EXISTS (SELECT FROM sharding.place AS p WHERE (p.shard, p.shard_count) <> ($1, $2)) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot become shard %s of %s: this is another shard', $1, $2),
            HINT = 'Give each shard a database of its own.';
    END IF;

    -- A numbered shard may have rows of names that it has handed over in a split. The counters in
    -- memory include those that were started after our snapshot, while adopt() waited.
    SELECT count(*), min(name) INTO strays
        FROM (SELECT name FROM serialgrain.counters
              UNION SELECT name FROM serialgrain.actors() WHERE is_current) AS counters
        WHERE sharding.bucket(name) % $2 <> $1 AND NOT EXISTS (SELECT FROM sharding.place);
    IF strays.count > 0 THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot become shard %s of %s: this database has counters whose '
                             'names live on other shards', $1, $2),
            DETAIL = format('They would start again at 1 there. Counters: %s, such as "%s".',
                            strays.count, strays.min),
            HINT = 'Make this database shard 0 of 1, and split it. Or, if they were started here '
                   'by mistake, forget them.';
    END IF;
    RETURN (SELECT id FROM sharding.identity);
END $$;
COMMENT ON FUNCTION sharding.require_vacant(integer, integer) IS
    'internal: the identity of this database; fails if it cannot become the given shard';

-- The first lock waits for a rival. Then the check sees the rival's row, or else the INSERT fails
-- with 40001. The second waits for direct draws, which may be starting counters; a shard that is
-- numbered already is spared it. The place is not visible until the counters have been advanced.
CREATE OR REPLACE FUNCTION sharding.adopt(
    shard integer, shard_count integer, names text[] DEFAULT '{}', positions bigint[] DEFAULT '{}'
) RETURNS void
    LANGUAGE plpgsql SET lock_timeout = '5s' AS $$
BEGIN
    LOCK sharding.identity IN EXCLUSIVE MODE;
    IF NOT EXISTS (SELECT FROM sharding.place) THEN
        LOCK sharding.place;
    END IF;
    PERFORM sharding.require_vacant(shard, shard_count);
    INSERT INTO sharding.place VALUES (shard, shard_count) ON CONFLICT DO NOTHING;
    PERFORM count(serialgrain.advance(name, last))
        FROM unnest(names, positions) AS moved (name, last);
END $$;
COMMENT ON FUNCTION sharding.adopt(integer, integer, text[], bigint[]) IS
    'makes this database the given shard, continuing the given counters';

CREATE OR REPLACE FUNCTION sharding.adopt_skips(shard integer, skips jsonb) RETURNS void
    LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO serialgrain.skips (name, after, through, noticed_at)
        SELECT * FROM jsonb_to_recordset(skips)
            AS moved (name text, after bigint, through bigint, noticed_at timestamptz)
        EXCEPT SELECT name, after, through, noticed_at FROM serialgrain.skips;
END;
COMMENT ON FUNCTION sharding.adopt_skips(integer, jsonb) IS
    'internal: adds those rows of serialgrain.skips that this shard lacks';

-- Giving names away. A coordinator calls these three in order, each in a transaction of its own, so
-- that each has a snapshot that shows all that came before. The rows of the names that leave stay
-- behind unused, so that a failed split can be run again.

DROP FUNCTION IF EXISTS sharding.release(integer, integer, uuid);
CREATE FUNCTION sharding.release(shard integer, shard_count integer, heir uuid) RETURNS void
    LANGUAGE plpgsql SET lock_timeout = '5s' AS $$
BEGIN
    LOCK sharding.place;
    IF NOT EXISTS (
        SELECT FROM sharding.place AS p WHERE p.shard = $1 AND p.shard_count IN ($2, 2 * $2)
    ) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot split shard %s of %s: this is not that shard', $1, $2),
            HINT = 'Correct the shard map.';
    END IF;

    -- The first heir may have drawn since, which the rows here do not show.
    IF EXISTS (SELECT FROM sharding.place AS p
               WHERE p.shard_count = 2 * $2 AND p.heir IS DISTINCT FROM $3) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('shard %s has handed its names to another database', $1),
            HINT = format('Split to that one. Only if it never served a draw, set heir to %L in '
                          'sharding.place here.', $3);
    END IF;

    -- If the checks saw an outdated row, this fails with 40001.
    UPDATE sharding.place SET shard_count = 2 * $2, heir = $3;
END $$;
COMMENT ON FUNCTION sharding.release(integer, integer, uuid) IS
    'internal: stops serving half of this shard''s names';

-- Advancing to 0 moves no counter. It gives the exact position, and if a crash cut the counter's
-- lease short, it records that in serialgrain.skips as the next draw would have.
CREATE OR REPLACE FUNCTION sharding.released_counters(
    shard integer, shard_count integer, OUT names text[], OUT positions bigint[]
)
    LANGUAGE sql
BEGIN ATOMIC
    SELECT array_agg(name), array_agg(serialgrain.advance(name, 0)) FROM serialgrain.counters
        WHERE sharding.bucket(name) % (2 * shard_count) = shard + shard_count;
END;
COMMENT ON FUNCTION sharding.released_counters(integer, integer) IS
    'internal: the positions of the names that this shard has released';

CREATE OR REPLACE FUNCTION sharding.released_skips(shard integer, shard_count integer) RETURNS jsonb
    LANGUAGE sql
    RETURN (SELECT jsonb_agg(s) FROM serialgrain.skips AS s
            WHERE sharding.bucket(name) % (2 * shard_count) = shard + shard_count);
COMMENT ON FUNCTION sharding.released_skips(integer, integer) IS
    'internal: the rows of serialgrain.skips for the names that this shard has released';

-- Earlier versions of this script created these, and two triggers that go with the first.
DROP FUNCTION IF EXISTS sharding.copy_place(), sharding.warn_of_strays(integer, integer) CASCADE;

COMMIT;
