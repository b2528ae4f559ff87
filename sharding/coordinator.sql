-- Gives a database serial_next, serial_next_batch, serial_next_between and serial_next_text that
-- draw from shards, or brings a coordinator up to date. Run it with psql, as a superuser. The first
-- time, create the foreign server serialgrain_shards afterwards, as docs/scaling.md shows. Grant
-- the four functions as on one server. Do not preload serialgrain here: serialgrain.advance() and
-- its like then fail, where they would act on the wrong server.
--
-- A server that has counters already must start as the only shard. Number it with shard_count => 1,
-- and give the foreign server p0 alone. Once every application draws through the coordinator, call
-- sharding.split() with one new address.
--
-- Run peek(), advance(), reset() and forget(), and read serialgrain.skips, on the shard numbered
-- sharding.bucket(name) % shard_count. Any other shard refuses that name. Run delete_scope() on
-- every shard. A shard refuses rename() and rename_scope(), because the new name may live on
-- another. Stop the name's writers, peek() at it on its shard, and advance() the new name on that
-- name's shard.
--
-- statement_timeout makes PL/Proxy send a cancel, and only query_timeout ends its wait for the
-- reply. In PL/Proxy 2.10 neither works alone. Against a lost host, also put libpq's
-- tcp_user_timeout and keepalives into each address. Lift both timeouts for a split of many
-- counters.
--
-- A split waits up to 5 seconds for transactions that have used a counter on a shard. If it fails,
-- cure the cause and run it again. Repeat it, with the same addresses, on any other coordinator.

BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS plproxy;

-- The bodies below run as a superuser, and their names are looked up now. On the usual path, a
-- function of the database's owner could be the best match.
SELECT pg_catalog.current_schema() AS home \gset
SET LOCAL search_path = pg_catalog, pg_temp;
\ir routing.sql

-- Only for its templates. Its own serial_* functions stay out of the callers' search path.
CREATE EXTENSION IF NOT EXISTS serialgrain SCHEMA sharding;
DO $$
BEGIN
    IF to_regproc('sharding.serial_next') IS NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'this database has counters of its own, and cannot be a coordinator',
            HINT = 'Use a database in which serialgrain has not been created.';
    ELSIF EXISTS (SELECT FROM pg_namespace JOIN pg_roles AS r ON r.oid = nspowner
                  WHERE nspname = 'sharding' AND NOT r.rolsuper) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'on a coordinator, schema "sharding" must belong to a superuser',
            HINT = 'Rename that schema, or use another database.';
    END IF;
END $$;
ALTER EXTENSION serialgrain UPDATE;

-- Drawing

-- The shard sees a transaction of its own, and cannot tell that the caller's is read-only.
CREATE OR REPLACE FUNCTION sharding.route(name text) RETURNS integer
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
CREATE OR REPLACE FUNCTION sharding.take(name text, n bigint, OUT first bigint, OUT step integer)
    LANGUAGE plproxy AS $$ CLUSTER 'serialgrain_shards'; RUN ON sharding.route(name); $$;
COMMENT ON FUNCTION sharding.take(text, bigint) IS 'internal: draws n numbers on the name''s shard';

CREATE OR REPLACE FUNCTION sharding.take_between(
    name text, minvalue bigint, maxvalue bigint, cycle boolean
) RETURNS bigint
    LANGUAGE plproxy AS $$ CLUSTER 'serialgrain_shards'; RUN ON sharding.route(name); $$;
COMMENT ON FUNCTION sharding.take_between(text, bigint, bigint, boolean) IS
    'internal: draws a number within a range on the name''s shard';

CREATE OR REPLACE FUNCTION sharding.take_text(
    name text, template text, scope text, days_since_2000 integer, counter text
) RETURNS text
    LANGUAGE plproxy AS $$ CLUSTER 'serialgrain_shards'; RUN ON sharding.route(name); $$;
COMMENT ON FUNCTION sharding.take_text(text, text, text, integer, text) IS
    'internal: draws a document number on the shard of its counter, which has that name';

-- These run as their owner, so a caller needs EXECUTE and no login on the shards.

CREATE OR REPLACE FUNCTION :"home".serial_next(name text) RETURNS bigint
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    RETURN (sharding.take(name, 1)).first;
COMMENT ON FUNCTION :"home".serial_next(text) IS 'the next number of a counter, from its shard';

CREATE OR REPLACE FUNCTION :"home".serial_next_batch(name text, n bigint) RETURNS SETOF bigint
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
    SELECT first + step * generate_series(0, greatest(n, 1) - 1) FROM sharding.take(name, n);
END;
COMMENT ON FUNCTION :"home".serial_next_batch(text, bigint) IS
    'the next n numbers of a counter, taken in one step on its shard';

CREATE OR REPLACE FUNCTION :"home".serial_next_between(
    name text, minvalue bigint, maxvalue bigint DEFAULT 9223372036854775807,
    cycle boolean DEFAULT false
) RETURNS bigint
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    RETURN sharding.take_between(name, minvalue, maxvalue, cycle);
COMMENT ON FUNCTION :"home".serial_next_between(text, bigint, bigint, boolean) IS
    'the next number of a counter within a range, from its shard';

CREATE OR REPLACE FUNCTION :"home".serial_next_text(
    template text, scope text DEFAULT '', on_date date DEFAULT serialgrain.today(),
    counter text DEFAULT ''
) RETURNS text
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    RETURN sharding.take_text(serialgrain.counter_name(template, scope, on_date, counter),
        template, scope, on_date - DATE '2000-01-01', counter);
COMMENT ON FUNCTION :"home".serial_next_text(text, text, date, text) IS
    'the next document number of a template, from the shard of its counter';

-- Splitting. Each of these calls commits on its shard by itself.

CREATE OR REPLACE FUNCTION sharding.require_vacant(shard integer, shard_count integer) RETURNS uuid
    LANGUAGE plproxy AS $$ CLUSTER 'serialgrain_shards'; RUN ON shard; $$;
COMMENT ON FUNCTION sharding.require_vacant(integer, integer) IS 'internal: a step of split()';

DROP FUNCTION IF EXISTS sharding.release(integer, integer, uuid);
CREATE FUNCTION sharding.release(shard integer, shard_count integer, heir uuid) RETURNS void
    LANGUAGE plproxy AS $$ CLUSTER 'serialgrain_shards'; RUN ON shard; $$;
COMMENT ON FUNCTION sharding.release(integer, integer, uuid) IS 'internal: a step of split()';

CREATE OR REPLACE FUNCTION sharding.released_counters(
    shard integer, shard_count integer, OUT names text[], OUT positions bigint[]
)
    LANGUAGE plproxy AS $$ CLUSTER 'serialgrain_shards'; RUN ON shard; $$;
COMMENT ON FUNCTION sharding.released_counters(integer, integer) IS 'internal: a step of split()';

CREATE OR REPLACE FUNCTION sharding.released_skips(shard integer, shard_count integer) RETURNS jsonb
    LANGUAGE plproxy AS $$ CLUSTER 'serialgrain_shards'; RUN ON shard; $$;
COMMENT ON FUNCTION sharding.released_skips(integer, integer) IS 'internal: a step of split()';

CREATE OR REPLACE FUNCTION sharding.adopt(
    shard integer, shard_count integer, names text[], positions bigint[]
) RETURNS void
    LANGUAGE plproxy AS $$ CLUSTER 'serialgrain_shards'; RUN ON shard; $$;
COMMENT ON FUNCTION sharding.adopt(integer, integer, text[], bigint[]) IS
    'internal: a step of split()';

CREATE OR REPLACE FUNCTION sharding.adopt_skips(shard integer, skips jsonb) RETURNS void
    LANGUAGE plproxy AS $$ CLUSTER 'serialgrain_shards'; RUN ON shard; $$;
COMMENT ON FUNCTION sharding.adopt_skips(integer, jsonb) IS 'internal: a step of split()';

-- A name is refused by its old shard before its new one serves it, wherever this may stop.
CREATE OR REPLACE FUNCTION sharding.split(VARIADIC new_shards text[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    old_count integer := count(*) FROM pg_foreign_server, pg_options_to_table(srvoptions)
        WHERE srvname = 'serialgrain_shards' AND option_name ~ '^(p|partition_)[0-9]+$';
    heirs uuid[];
    moving record;
BEGIN
    IF cardinality(new_shards) IS DISTINCT FROM old_count OR old_count > 128 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('a split of %1$s shards needs %1$s new ones', old_count),
            DETAIL = 'There can be 256 in all.';
    END IF;

    -- Other sessions keep the old map until this transaction commits. If old_count came from an
    -- outdated snapshot, these options exist already, and this fails.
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
        PERFORM sharding.release(shard, old_count, heirs[shard + 1]);
        moving := sharding.released_counters(shard, old_count);
        PERFORM sharding.adopt(shard + old_count, 2 * old_count, moving.names, moving.positions);
        PERFORM sharding.adopt_skips(shard + old_count, sharding.released_skips(shard, old_count));
    END LOOP;
END $$;
COMMENT ON FUNCTION sharding.split(text[]) IS
    'doubles the shards, given the connection strings of the new ones';

REVOKE ALL ON FUNCTION
    :"home".serial_next(text), :"home".serial_next_batch(text, bigint),
    :"home".serial_next_text(text, text, date, text),
    :"home".serial_next_between(text, bigint, bigint, boolean)
    FROM PUBLIC;
GRANT EXECUTE ON FUNCTION
    :"home".serial_next(text), :"home".serial_next_batch(text, bigint),
    :"home".serial_next_text(text, text, date, text),
    :"home".serial_next_between(text, bigint, bigint, boolean)
    TO pg_database_owner WITH GRANT OPTION;

COMMIT;
