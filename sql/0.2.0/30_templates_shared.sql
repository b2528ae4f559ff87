COMMENT ON FUNCTION serialgrain.parse_number(text, text) IS
    'the number in a text that a template printed, or NULL if it could not have printed that text';
COMMENT ON FUNCTION serialgrain.series_name(text, text, text[], date, text) IS
    'internal: the name of the counter for a series, a template, its scopes and a date';
COMMENT ON FUNCTION serialgrain.read_number(text, text, text[], date) IS
    'internal: the number in a text that a template prints for these scopes and this date';
COMMENT ON FUNCTION serialgrain.template_facts(text, text) IS
    'internal: the range of a template, and what it and its counter need';
COMMENT ON FUNCTION serialgrain.scope_of(text) IS
    'internal: the first scope in a counter''s name, or NULL';

