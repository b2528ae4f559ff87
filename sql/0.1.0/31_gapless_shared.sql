
-- The comments and grants of gapless numbers.

COMMENT ON FUNCTION serial_gapless() IS 'a trigger that fills a column at commit, with no gaps';
COMMENT ON FUNCTION serial_gapless_now() IS
    'fills this transaction''s pending gapless numbers now, and returns how many';

REVOKE ALL ON FUNCTION serial_gapless(), serial_gapless_now() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION serial_gapless(), serial_gapless_now()
    TO pg_database_owner WITH GRANT OPTION;
