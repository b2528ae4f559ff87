-- Makes a database that has serialgrain a shard. Run it with psql, as the database's owner.

BEGIN;
\ir routing.sql

CREATE TABLE sharding.identity AS SELECT gen_random_uuid() AS id;
COMMENT ON TABLE sharding.identity IS 'tells this database from others, whatever its address';

-- With this a shard refuses others' names, which a wrong map would otherwise restart at 1.
CREATE TABLE sharding.place (
    shard integer NOT NULL,
    shard_count integer NOT NULL CHECK (shard_count IN (1, 2, 4, 8, 16, 32, 64, 128, 256)),
    heir uuid, -- the identity of the shard that took over names in the last split
    CHECK (shard >= 0 AND shard < shard_count)
);
CREATE UNIQUE INDEX place_has_one_row ON sharding.place ((true));
COMMENT ON TABLE sharding.place IS 'which shard this is; empty until sharding.adopt()';

CREATE FUNCTION sharding.take(name text, n bigint, OUT first bigint, OUT step integer)
    LANGUAGE plpgsql AS $$
BEGIN
    -- The lock that this takes lasts until the draw commits, so a split waits for it.
    IF NOT EXISTS (SELECT FROM sharding.place WHERE shard = sharding.bucket(name) % shard_count)
    THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('counter "%s" does not live on this shard', name),
            HINT = 'Try again once sharding.split() has succeeded, or correct the shard map.';
    END IF;

    -- A batch is taken in one step, so its first number stands for all of it.
    first := (SELECT serial_next_batch(name, n) LIMIT 1);
    step := current_setting('serialgrain.node_count');
END $$;
COMMENT ON FUNCTION sharding.take(text, bigint) IS 'internal: draws n numbers for a coordinator';

CREATE FUNCTION sharding.require_vacant(shard integer, shard_count integer) RETURNS uuid
    LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM sharding.place AS p WHERE (p.shard, p.shard_count) <> ($1, $2)) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot become shard %s of %s: this is another shard', $1, $2),
            HINT = 'Give each shard a database of its own.';
    END IF;
    RETURN (SELECT id FROM sharding.identity);
END $$;
COMMENT ON FUNCTION sharding.require_vacant(integer, integer) IS
    'internal: the identity of this database; fails if it is some other shard';

CREATE FUNCTION sharding.adopt(
    shard integer, shard_count integer, names text[] DEFAULT '{}', positions bigint[] DEFAULT '{}'
) RETURNS void
    LANGUAGE sql
BEGIN ATOMIC
    SELECT sharding.require_vacant(shard, shard_count);
    INSERT INTO serialgrain.counters AS c (name, reserved) SELECT * FROM unnest(names, positions)
        ON CONFLICT (name) DO UPDATE SET reserved = excluded.reserved
        WHERE c.reserved < excluded.reserved;
    INSERT INTO sharding.place VALUES (shard, shard_count) ON CONFLICT DO NOTHING;
END;
COMMENT ON FUNCTION sharding.adopt(integer, integer, text[], bigint[]) IS
    'makes this database the given shard, continuing the given counters';

-- The rows of the names that leave stay behind unused, so that a failed split can be run again.
CREATE FUNCTION sharding.release(
    shard integer, shard_count integer, heir uuid, OUT names text[], OUT positions bigint[]
)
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

    -- After an UPDATE, a draw with an older snapshot would still see the old place.
    TRUNCATE sharding.place;
    INSERT INTO sharding.place VALUES (shard, 2 * shard_count, heir);

    SELECT array_agg(name), array_agg(last_issued) INTO names, positions FROM serialgrain.status
        WHERE sharding.bucket(name) % (2 * shard_count) = shard + shard_count;
END $$;
COMMENT ON FUNCTION sharding.release(integer, integer, uuid) IS
    'internal: stops serving half of this shard''s names, and returns their positions';

COMMIT;
