-- Ordinary counters: their views, and the comments on what each edition defines in its own way.

COMMENT ON TABLE serialgrain.counters IS 'the stored bound of each counter';
COMMENT ON COLUMN serialgrain.counters.name IS 'the counter''s name, compared byte for byte';
COMMENT ON COLUMN serialgrain.counters.reserved IS
    'no number above this has been issued; exact while the counter is quiet';
COMMENT ON COLUMN serialgrain.counters.used_at IS 'the last use known when the row was written';
COMMENT ON COLUMN serialgrain.counters.leased_from IS
    'while the counter is busy, its position when the lease was taken';
COMMENT ON COLUMN serialgrain.counters.leased_by_publisher IS
    'true if that lease came by logical replication, and so has issued nothing here';

COMMENT ON TABLE serialgrain.skips IS 'the leases that a crash, failover or restore cut short';
COMMENT ON COLUMN serialgrain.skips.name IS 'the counter''s name';
COMMENT ON COLUMN serialgrain.skips.after IS 'numbers above this may never have been issued';
COMMENT ON COLUMN serialgrain.skips.through IS 'the counter went on after this number';
COMMENT ON COLUMN serialgrain.skips.noticed_at IS 'when the counter was next used';

COMMENT ON FUNCTION serial_next(text) IS 'the next number of a counter, which starts at 1';
COMMENT ON FUNCTION serial_next_batch(text, bigint) IS
    'the next n numbers of a counter, taken in one step';
COMMENT ON FUNCTION serial_next_between(text, bigint, bigint, boolean) IS
    'the next number of a counter, within a range';
COMMENT ON FUNCTION serialgrain.peek IS 'the last number issued, or null for an unknown name';
COMMENT ON FUNCTION serialgrain.advance IS
    'makes later numbers exceed last; never lowers, and is not rolled back';
COMMENT ON FUNCTION serialgrain.reset IS
    'sets a counter''s position, downwards too; is not rolled back';
COMMENT ON FUNCTION serialgrain.forget IS 'deletes a counter; is not rolled back';
COMMENT ON FUNCTION serialgrain.rename IS
    'renames the ordinary and the gapless counter of a name, and returns whether there was one';
COMMENT ON FUNCTION serialgrain.rename_scope IS
    'gives every counter of a first scope another scope, and returns how many';
COMMENT ON FUNCTION serialgrain.delete_scope IS
    'deletes every counter of a first scope, and returns how many';

-- An actor speaks for its row unless an edit has replaced that row.
CREATE OR REPLACE VIEW serialgrain.status AS
    SELECT c.name, coalesce(a.last_issued, c.reserved) AS last_issued, c.reserved,
           greatest(a.used_at, c.used_at) AS used_at, a.name IS NOT NULL AS in_memory,
           serialgrain_internal.scope_of(c.name) AS scope
    FROM serialgrain.counters AS c
    LEFT JOIN serialgrain.actors() AS a
        ON a.name OPERATOR(pg_catalog.=) c.name
        AND (a.is_current OR a.row_version OPERATOR(pg_catalog.=) c.xmin);
COMMENT ON VIEW serialgrain.status IS 'each counter of this database';
COMMENT ON COLUMN serialgrain.status.scope IS 'the first scope in the name, if it has one';
COMMENT ON FUNCTION serialgrain.actors IS 'the function behind the view serialgrain.status';

CREATE OR REPLACE VIEW serialgrain.workers AS
    SELECT d.datname AS database, w.pid, w.leases, w.settles, w.evictions, w.waits, w.last_error
    FROM serialgrain.worker_reports() AS w
    LEFT JOIN pg_catalog.pg_database AS d ON d.oid OPERATOR(pg_catalog.=) w.datid;
COMMENT ON VIEW serialgrain.workers IS 'each running worker of this server';
COMMENT ON FUNCTION serialgrain.worker_reports IS 'the function behind the view serialgrain.workers';

CREATE OR REPLACE VIEW serialgrain.stats AS
    SELECT leases, settles, evictions, waits, timeouts, errors FROM serialgrain.totals();
COMMENT ON VIEW serialgrain.stats IS 'counts for the whole server since it started';
COMMENT ON FUNCTION serialgrain.totals IS 'the function behind the view serialgrain.stats';
