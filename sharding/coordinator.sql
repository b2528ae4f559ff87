-- Gives a database serial_next, serial_next_batch and serial_next_text that draw from shards.
-- Run it with psql, as a superuser. Then create the foreign server serialgrain_shards.

BEGIN;
\ir routing.sql

CREATE EXTENSION IF NOT EXISTS plproxy;

-- Only for its templates. Its own serial_* functions stay out of the callers' search path.
CREATE EXTENSION serialgrain SCHEMA sharding;

-- Drawing

-- The shard sees a transaction of its own, and cannot tell that the caller's is read-only.
CREATE FUNCTION sharding.route(name text) RETURNS integer
    LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('transaction_read_only')::boolean THEN
        RAISE read_only_sql_transaction USING
            MESSAGE = 'cannot draw a number in a read-only transaction';
    END IF;
    RETURN sharding.bucket(name);
END $$;
COMMENT ON FUNCTION sharding.route(text) IS 'internal: the bucket, for a caller that may draw';

-- One row, never a set: PL/Proxy drops the rest of a set when the statement calls it again.
CREATE FUNCTION sharding.take(name text, n bigint, OUT first bigint, OUT step integer)
    LANGUAGE plproxy AS $$ CLUSTER 'serialgrain_shards'; RUN ON sharding.route(name); $$;
COMMENT ON FUNCTION sharding.take(text, bigint) IS 'internal: draws n numbers on the name''s shard';

-- These run as their owner, so a caller needs EXECUTE and no login on the shards.

CREATE FUNCTION serial_next(name text) RETURNS bigint
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    RETURN (sharding.take(name, 1)).first;
COMMENT ON FUNCTION serial_next(text) IS 'the next number of a counter, from its shard';

CREATE FUNCTION serial_next_batch(name text, n bigint) RETURNS SETOF bigint
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
    SELECT first + step * generate_series(0, greatest(n, 1) - 1) FROM sharding.take(name, n);
END;
COMMENT ON FUNCTION serial_next_batch(text, bigint) IS
    'the next n numbers of a counter, taken in one step on its shard';

CREATE FUNCTION serial_next_text(
    template text, scope text DEFAULT '', on_date date DEFAULT serialgrain.today(),
    counter text DEFAULT ''
) RETURNS text
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    RETURN serialgrain.format_number(template,
        serial_next(serialgrain.counter_name(template, scope, on_date, counter)), on_date);
COMMENT ON FUNCTION serial_next_text(text, text, date, text) IS
    'the next document number of a template, from the shard of its counter';

-- Splitting. Each of these calls commits on its shard by itself.

CREATE FUNCTION sharding.require_vacant(shard integer, shard_count integer) RETURNS uuid
    LANGUAGE plproxy AS $$ CLUSTER 'serialgrain_shards'; RUN ON shard; $$;
COMMENT ON FUNCTION sharding.require_vacant(integer, integer) IS 'internal: a step of split()';

CREATE FUNCTION sharding.release(
    shard integer, shard_count integer, heir uuid, OUT names text[], OUT positions bigint[]
)
    LANGUAGE plproxy AS $$ CLUSTER 'serialgrain_shards'; RUN ON shard; $$;
COMMENT ON FUNCTION sharding.release(integer, integer, uuid) IS 'internal: a step of split()';

CREATE FUNCTION sharding.adopt(shard integer, shard_count integer, names text[], positions bigint[])
    RETURNS void
    LANGUAGE plproxy AS $$ CLUSTER 'serialgrain_shards'; RUN ON shard; $$;
COMMENT ON FUNCTION sharding.adopt(integer, integer, text[], bigint[]) IS
    'internal: a step of split()';

-- A name is refused by its old shard before its new one serves it, wherever this may stop.
CREATE FUNCTION sharding.split(VARIADIC new_shards text[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    old_count integer := count(*) FROM pg_foreign_server, pg_options_to_table(srvoptions)
        WHERE srvname = 'serialgrain_shards' AND option_name ~ '^p[0-9]+$';
    heirs uuid[];
    moving record;
BEGIN
    IF cardinality(new_shards) IS DISTINCT FROM old_count OR old_count > 128 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('a split of %1$s shards needs %1$s new ones', old_count),
            DETAIL = 'There can be 256 in all.';
    END IF;

    -- Other sessions keep the old map until this transaction commits.
    EXECUTE format('ALTER SERVER serialgrain_shards OPTIONS (%s)', (
        SELECT string_agg(format('ADD p%s %L', old_count + turn - 1, address), ', ' ORDER BY turn)
        FROM unnest(new_shards) WITH ORDINALITY AS new_shard (address, turn)));

    -- Find a wrong address before any name stops being served.
    heirs := ARRAY(SELECT sharding.require_vacant(shard, 2 * old_count)
                   FROM generate_series(old_count, 2 * old_count - 1) AS shard ORDER BY shard);
    IF (SELECT count(DISTINCT heir) FROM unnest(heirs) AS heir) < old_count THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'two of the new shards are the same database, or copies of one',
            HINT = 'Run shard.sql in a separate database for each.';
    END IF;

    FOR shard IN 0 .. old_count - 1 LOOP
        moving := sharding.release(shard, old_count, heirs[shard + 1]);
        PERFORM sharding.adopt(shard + old_count, 2 * old_count, moving.names, moving.positions);
    END LOOP;
END $$;
COMMENT ON FUNCTION sharding.split(text[]) IS
    'doubles the shards, given the connection strings of the new ones';

REVOKE ALL ON FUNCTION
    serial_next(text), serial_next_batch(text, bigint), serial_next_text(text, text, date, text)
    FROM PUBLIC;
GRANT EXECUTE ON FUNCTION
    serial_next(text), serial_next_batch(text, bigint), serial_next_text(text, text, date, text)
    TO pg_database_owner WITH GRANT OPTION;

COMMIT;
