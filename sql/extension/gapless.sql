-- Gapless counters: their view, and the comments on what each edition defines in its own way.

COMMENT ON TABLE serialgrain.gapless_counters IS 'the counters of gapless numbers';
COMMENT ON COLUMN serialgrain.gapless_counters.name IS 'the counter''s name, compared byte for byte';
COMMENT ON COLUMN serialgrain.gapless_counters.last IS 'the last number issued';
COMMENT ON COLUMN serialgrain.gapless_counters.first IS
    'the number that the counter began with, if that is known';
COMMENT ON COLUMN serialgrain.gapless_counters.last_date IS
    'the latest date that the counter has numbered, if that is known';
COMMENT ON COLUMN serialgrain.gapless_counters.rebuilt_at IS
    'when the counter was last rebuilt from its rows, which cannot tell of deleted ones';
COMMENT ON COLUMN serialgrain.gapless_counters.last_seal IS
    'the seal of the latest document, unless that is to be read from the rows';

COMMENT ON FUNCTION serial_gapless_next(text, bigint, bigint) IS
    'the next number of a gapless counter, which stays locked until the transaction ends';
COMMENT ON FUNCTION serial_gapless_batch(text, bigint, bigint, bigint) IS
    'the next n numbers of a gapless counter, which stays locked until the transaction ends';
COMMENT ON FUNCTION serial_gapless_text(text, text, date, text) IS
    'the next gapless document number of a template; locks its counter until the transaction ends';
COMMENT ON FUNCTION serial_gapless_now() IS
    'fills this transaction''s pending gapless numbers now, and returns how many';
COMMENT ON FUNCTION serialgrain.gapless_advance IS
    'makes a gapless counter''s later numbers exceed last; never lowers, and is rolled back';

-- These are internal too, but dumps and users' grants name them, so they stay where they are.
COMMENT ON FUNCTION serial_gapless() IS 'a trigger of add_gapless: fills a column at commit';
COMMENT ON FUNCTION serialgrain.keep_number IS
    'a trigger of add_gapless: keeps a row''s number when null is written over it';
COMMENT ON FUNCTION serialgrain.protect IS
    'a trigger of add_gapless: refuses to delete or change a numbered row';
COMMENT ON FUNCTION serialgrain.protect_lines IS
    'a trigger of add_gapless: refuses to add, remove or change a line of a numbered row';
COMMENT ON FUNCTION serialgrain.gapless_raise IS 'internal: use serialgrain.catch_up';
COMMENT ON FUNCTION serialgrain.fill_number IS
    'a trigger of add_serial: fills a column before the row is stored';

CREATE OR REPLACE VIEW serialgrain.gapless_status AS
    SELECT name, serialgrain_internal.scope_of(name) AS scope, first, last, last_date, rebuilt_at
    FROM serialgrain_internal.gapless_positions;
COMMENT ON VIEW serialgrain.gapless_status IS 'each gapless counter of this database';
