-- The library's functions for document numbers.

CREATE OR REPLACE FUNCTION serialgrain.time_zone() RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
    RETURN pg_catalog.current_setting('serialgrain.time_zone'::pg_catalog.text);

CREATE OR REPLACE FUNCTION serialgrain.today() RETURNS date
    AS 'MODULE_PATHNAME', 'serialgrain_today' LANGUAGE C STABLE PARALLEL SAFE;

CREATE OR REPLACE FUNCTION serial_next_text(
    template text, scope text DEFAULT '', on_date date DEFAULT serialgrain.today(),
    counter text DEFAULT ''
) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE OR REPLACE FUNCTION serialgrain.counter_name(
    template text, scope text DEFAULT '', on_date date DEFAULT serialgrain.today(),
    counter text DEFAULT ''
) RETURNS text
    AS 'MODULE_PATHNAME', 'serialgrain_counter_name' LANGUAGE C IMMUTABLE PARALLEL SAFE;

CREATE OR REPLACE FUNCTION serialgrain.format_number(
    template text, n bigint, on_date date DEFAULT serialgrain.today()
) RETURNS text
    AS 'MODULE_PATHNAME', 'serialgrain_format_number' LANGUAGE C IMMUTABLE PARALLEL SAFE;

CREATE OR REPLACE FUNCTION serialgrain.parse_number(template text, number text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'serialgrain_parse_number' LANGUAGE C IMMUTABLE PARALLEL SAFE;

-- The first scope in a counter's name, or null.
CREATE OR REPLACE FUNCTION serialgrain_internal.scope_of(name text) RETURNS text
    AS 'MODULE_PATHNAME', 'serialgrain_scope_of' LANGUAGE C IMMUTABLE PARALLEL SAFE;

-- What a counter's name was made of: see src/core/template/names.h. There is always a first scope,
-- which may be ''. All are null for a name that no template made.
CREATE OR REPLACE FUNCTION serialgrain_internal.split_name(
    name text, OUT series text, OUT stem text, OUT scopes text[])
    AS 'MODULE_PATHNAME', 'serialgrain_split_name' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

-- The stem of the names that a template or a restart pattern gives its counters on that day.
CREATE OR REPLACE FUNCTION serialgrain_internal.stem_of(pattern text, day date) RETURNS text
    AS 'MODULE_PATHNAME', 'serialgrain_stem_of' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
