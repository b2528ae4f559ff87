
COMMENT ON FUNCTION serial_next_between(text, bigint, bigint, boolean) IS
    'the next number of a counter, within a range';
COMMENT ON FUNCTION serialgrain.totals() IS 'internal: use the view serialgrain.stats';

REVOKE ALL ON FUNCTION serial_next_between(text, bigint, bigint, boolean), serialgrain.totals()
    FROM PUBLIC;
GRANT EXECUTE ON FUNCTION serial_next_between(text, bigint, bigint, boolean), serialgrain.totals()
    TO pg_database_owner WITH GRANT OPTION;
GRANT EXECUTE ON FUNCTION serialgrain.totals() TO pg_monitor;

CREATE VIEW serialgrain.stats AS
    SELECT leases, settles, evictions, waits, timeouts, errors FROM serialgrain.totals();
COMMENT ON VIEW serialgrain.stats IS 'counts for the whole server since it started';

-- Skips

-- It has no key and no check, so that no row can stop a draw, a restore or replication.
CREATE TABLE serialgrain.skips (
    name text COLLATE pg_catalog."C" NOT NULL,
    after bigint NOT NULL,
    through bigint NOT NULL,
    noticed_at timestamptz NOT NULL DEFAULT pg_catalog.now()
) WITH (vacuum_truncate = false);
ALTER TABLE serialgrain.skips REPLICA IDENTITY FULL;
COMMENT ON TABLE serialgrain.skips IS 'the leases that a crash, failover or restore cut short';
COMMENT ON COLUMN serialgrain.skips.name IS 'the counter''s name';
COMMENT ON COLUMN serialgrain.skips.after IS 'numbers above this may never have been issued';
COMMENT ON COLUMN serialgrain.skips.through IS 'the counter went on after this number';
COMMENT ON COLUMN serialgrain.skips.noticed_at IS 'when the counter was next used';

GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON serialgrain.skips
    TO pg_database_owner WITH GRANT OPTION;
GRANT SELECT ON serialgrain.stats TO pg_database_owner WITH GRANT OPTION;
GRANT SELECT ON serialgrain.skips, serialgrain.stats TO pg_monitor;
