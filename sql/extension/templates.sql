-- Document numbers: the comments on what each edition defines in its own way.

COMMENT ON FUNCTION serial_next_text(text, text, date, text) IS
    'the next document number of a template such as INV-{YYYY}-{#####}';
COMMENT ON FUNCTION serialgrain.counter_name IS 'the counter that serial_next_text would draw from';
COMMENT ON FUNCTION serialgrain.format_number IS
    'prints a number as a template would, and takes nothing';
COMMENT ON FUNCTION serialgrain.parse_number IS
    'the number in a text that a template printed, or NULL if it could not have printed that text';
COMMENT ON FUNCTION serialgrain.today IS 'the transaction''s date in serialgrain.time_zone';
COMMENT ON FUNCTION serialgrain.time_zone IS 'the time zone in which documents are dated';
