-- The library's functions that read a series from its trigger and its rows.

-- What pg_trigger.tgargs says, with the columns spelled as they are there. It checks nothing and
-- never fails. An option that is not given is null, but counter and series are then ''.
CREATE OR REPLACE FUNCTION serialgrain_internal.trigger_options(
    tgargs bytea,
    OUT number_column text, OUT template text, OUT template_column text, OUT scope_columns text[],
    OUT date_column text, OUT time_zone text, OUT counter text, OUT series text,
    OUT in_date_order boolean)
    AS 'MODULE_PATHNAME', 'serialgrain_trigger_options' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

-- Raises an error if a serial_gapless trigger does not suit its table, or its names are too long.
CREATE OR REPLACE FUNCTION serialgrain_internal.check_trigger(trigger oid) RETURNS void
    AS 'MODULE_PATHNAME', 'serialgrain_check_trigger' LANGUAGE C STABLE STRICT;

-- The numbered rows of `parts`, which are the trigger's table or partitions of it, under the
-- statement's snapshot. `counter` is null for a row whose scope, date or template is null or bad,
-- and `n` if the template could not have printed the number. No row makes it fail.
--
-- Given the caller's search_path, it also returns the unnumbered rows. `is_numbered` is false for
-- those that meet the condition, and null for the drafts.
--
-- It raises 42501 unless the caller may read every row of the trigger's table, and 0A000 for a
-- hand-written trigger that does not say enough to tell a row's counter afterwards.
CREATE OR REPLACE FUNCTION serialgrain_internal.documents(trigger oid, parts regclass[], path text)
    RETURNS TABLE (counter text, is_numbered boolean, n bigint, day date)
    AS 'MODULE_PATHNAME', 'serialgrain_documents' LANGUAGE C STABLE;
