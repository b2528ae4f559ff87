
COMMENT ON FUNCTION serial_gapless_next(text, bigint, bigint) IS
    'the next number of a gapless counter, which stays locked until the transaction ends';
COMMENT ON FUNCTION serial_gapless_batch(text, bigint, bigint, bigint) IS
    'the next n numbers of a gapless counter, which stays locked until the transaction ends';
COMMENT ON FUNCTION serial_gapless_text(text, text, date, text) IS
    'the next gapless document number of a template; locks its counter until the transaction ends';
COMMENT ON FUNCTION serialgrain.gapless_advance(text, bigint) IS
    'makes a gapless counter''s later numbers exceed last; never lowers, and is rolled back';
COMMENT ON FUNCTION serialgrain.keep_number() IS
    'internal: a trigger that keeps a row''s number when null is written over it';
COMMENT ON FUNCTION serialgrain.protect() IS
    'internal: a trigger that refuses to delete or change a numbered row, or to take a number by hand';
COMMENT ON FUNCTION serialgrain.gapless_declaration(oid) IS
    'internal: what a serial_gapless trigger declares';
COMMENT ON FUNCTION serialgrain.gapless_raise(text, bigint, bigint, date) IS
    'internal: use serialgrain.catch_up';
COMMENT ON FUNCTION serialgrain.save_gapless_counters() IS
    'internal: writes this transaction''s draws into serialgrain.gapless_counters now';

REVOKE ALL ON FUNCTION
    serial_gapless_next(text, bigint, bigint), serial_gapless_batch(text, bigint, bigint, bigint),
    serial_gapless_text(text, text, date, text), serialgrain.gapless_advance(text, bigint),
    serialgrain.gapless_raise(text, bigint, bigint, date)
    FROM PUBLIC;
GRANT EXECUTE ON FUNCTION
    serial_gapless_next(text, bigint, bigint), serial_gapless_batch(text, bigint, bigint, bigint),
    serial_gapless_text(text, text, date, text), serialgrain.gapless_advance(text, bigint),
    serialgrain.gapless_raise(text, bigint, bigint, date)
    TO pg_database_owner WITH GRANT OPTION;
