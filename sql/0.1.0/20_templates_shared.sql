
-- The comments and grants of document numbers.

COMMENT ON FUNCTION serialgrain.today() IS 'the transaction''s date in serialgrain.time_zone';
COMMENT ON FUNCTION serial_next_text(text, text, date, text) IS
    'the next document number of a template such as INV-{YYYY}-{#####}';

REVOKE ALL ON FUNCTION serial_next_text(text, text, date, text) FROM PUBLIC;
GRANT EXECUTE ON FUNCTION serial_next_text(text, text, date, text)
    TO pg_database_owner WITH GRANT OPTION;
COMMENT ON FUNCTION serialgrain.counter_name(text, text, date, text) IS
    'the counter that serial_next_text would draw from';
COMMENT ON FUNCTION serialgrain.format_number(text, bigint, date) IS
    'prints a number as a template would, and takes nothing';
