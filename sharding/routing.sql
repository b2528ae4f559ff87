-- What the coordinator and the shards must agree on. Their scripts include this one.

CREATE SCHEMA IF NOT EXISTS sharding;
COMMENT ON SCHEMA sharding IS 'spreads serialgrain''s counters over several servers';

-- Not hashtext(), whose result depends on the processor and on the database's encoding. The library
-- computes the same, in src/pg/topology.cpp.
CREATE OR REPLACE FUNCTION sharding.bucket(name text) RETURNS integer
    LANGUAGE sql STABLE
    RETURN get_byte(sha256(convert_to(coalesce(name, ''), 'UTF8')), 0);
COMMENT ON FUNCTION sharding.bucket(text) IS
    'from 0 to 255; a name lives on the shard numbered bucket % shard_count';
