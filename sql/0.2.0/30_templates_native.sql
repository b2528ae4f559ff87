-- Reading document numbers, and what the extension's own SQL needs to know about templates.

CREATE FUNCTION serialgrain.parse_number(template text, number text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'serialgrain_parse_number' LANGUAGE C IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION serialgrain.series_name(
    series text, template text, scopes text[], on_date date, counter text
) RETURNS text
    AS 'MODULE_PATHNAME', 'serialgrain_series_name' LANGUAGE C IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION serialgrain.read_number(template text, number text, scopes text[], on_date date)
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'serialgrain_read_number' LANGUAGE C IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION serialgrain.template_facts(
    template text, counter text, OUT minvalue bigint, OUT maxvalue bigint, OUT has_date boolean,
    OUT scopes_needed integer, OUT counter_is_safe boolean
)
    AS 'MODULE_PATHNAME', 'serialgrain_template_facts' LANGUAGE C IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION serialgrain.scope_of(name text) RETURNS text
    AS 'MODULE_PATHNAME', 'serialgrain_scope_of' LANGUAGE C IMMUTABLE PARALLEL SAFE;

