-- The library's functions that read a series from its trigger and its rows, and reach its counters.
-- Anyone may call them, so each checks the caller's rights itself.

-- What pg_trigger.tgargs says, with the columns spelled as they are there. It checks nothing and
-- never fails. An option that is not given is null, but counter, series and counted_as are then ''.
-- `sealed` has a null where a table of lines stands.
CREATE OR REPLACE FUNCTION serialgrain_internal.trigger_options(
    tgargs bytea,
    OUT number_column text, OUT template text, OUT template_column text, OUT scope_columns text[],
    OUT date_column text, OUT time_zone text, OUT counter text, OUT series text,
    OUT in_date_order boolean, OUT counted_as text, OUT formerly text[], OUT former_counters text[],
    OUT is_default_series boolean, OUT ignore_unreadable boolean, OUT sealed text[],
    OUT seal_column text, OUT is_sealed_by_function boolean, OUT key_columns text[])
    AS 'MODULE_PATHNAME', 'serialgrain_trigger_options' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

-- Raises an error if a numbering trigger does not suit its table, or its names are too long.
CREATE OR REPLACE FUNCTION serialgrain_internal.check_trigger(trigger oid) RETURNS void
    AS 'MODULE_PATHNAME', 'serialgrain_check_trigger' LANGUAGE C STABLE STRICT;

-- False if the trigger's series is that of the table which this one is a copy of, or of another
-- owner. The second raises the error that the table's writers get then.
CREATE OR REPLACE FUNCTION serialgrain_internal.has_own_series(trigger oid) RETURNS boolean
    AS 'MODULE_PATHNAME', 'serialgrain_has_own_series' LANGUAGE C STABLE STRICT;
CREATE OR REPLACE FUNCTION serialgrain_internal.require_own_series(trigger oid) RETURNS void
    AS 'MODULE_PATHNAME', 'serialgrain_require_own_series' LANGUAGE C STABLE STRICT;

-- The numbered rows of `parts`, which are the trigger's table or partitions of it, under the
-- statement's snapshot. `counter` is null for a row whose scope, date or template is null or bad,
-- and `n` if no template could have printed the number. No row makes it fail. `printed` is the
-- number as it is stored. Given a `scope`, as counters' names have it, only the rows with that first
-- scope are read. That of a table with no scope is ''.
--
-- It raises 42501 unless the caller may read every row of the trigger's table, and 0A000 for a
-- hand-written trigger that does not say enough to tell a row's counter afterwards.
CREATE OR REPLACE FUNCTION serialgrain_internal.documents(
    trigger oid, parts regclass[], scope text DEFAULT NULL
) RETURNS TABLE (counter text, n bigint, day date, printed text)
    AS 'MODULE_PATHNAME', 'serialgrain_documents' LANGUAGE C STABLE;

-- Those of the same rows that have a readable number, with their seals and addresses. The fingerprint
-- is the hash of what is sealed, and covers the lines that the statement's snapshot shows. Both are
-- null for a table with no seal column. Under a seal function, a value that the default seal has no
-- text for enters the fingerprint as its type prints it under these settings.
CREATE OR REPLACE FUNCTION serialgrain_internal.sealed_documents(
    trigger oid, parts regclass[], scope text, with_fingerprints boolean
) RETURNS TABLE (counter text, n bigint, seal text, fingerprint bytea, part oid, version tid)
    AS 'MODULE_PATHNAME', 'serialgrain_sealed_documents' LANGUAGE C STABLE
    SET DateStyle = 'ISO, MDY' SET IntervalStyle = postgres SET TimeZone = UTC SET extra_float_digits = 1
    SET bytea_output = hex SET lc_monetary = 'C' SET search_path = pg_catalog, pg_temp;

-- What the table's seal function makes of such a row, with its seal column set to null. It runs as a
-- condition does in an audit. Only the owner is told a seal that differs from the row's own, as the
-- function may use a secret.
CREATE OR REPLACE FUNCTION serialgrain_internal.seal_by_function(
    trigger oid, part oid, version tid, previous text, path text
) RETURNS text
    AS 'MODULE_PATHNAME', 'serialgrain_seal_by_function' LANGUAGE C STABLE STRICT;

-- Puts each seal into the row at that address, for a caller with the rights of the table's owner.
-- It is an UPDATE, so the table's triggers, rules and checks run. They get the caller's search_path,
-- but never the rights of a caller who is not the owner itself.
CREATE OR REPLACE FUNCTION serialgrain_internal.store_seals(
    trigger oid, parts oid[], versions tid[], seals text[], path text
) RETURNS void
    AS 'MODULE_PATHNAME', 'serialgrain_store_seals' LANGUAGE C VOLATILE STRICT;

-- These two take a row's scopes, date and template as text, and raise 22023 for a value that its
-- column cannot hold. They run no code of the owner's, such as a domain's check. The first gives
-- the row's counter and the range of its numbers to whoever may read the table. The second gives
-- the text that the row would get next to whoever may read every row. It is told the counter's
-- position, or null if there is no such counter.
CREATE OR REPLACE FUNCTION serialgrain_internal.counter_for(
    trigger oid, fields text[], OUT name text, OUT lowest bigint, OUT highest bigint)
    AS 'MODULE_PATHNAME', 'serialgrain_counter_for' LANGUAGE C STABLE STRICT;
CREATE OR REPLACE FUNCTION serialgrain_internal.next_text(trigger oid, fields text[], last bigint)
    RETURNS text
    AS 'MODULE_PATHNAME', 'serialgrain_next_text' LANGUAGE C VOLATILE;

-- Whether the caller may read every row of a table of that counter's series, or draw from a counter with none.
CREATE OR REPLACE FUNCTION serialgrain_internal.may_read_counter(name text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'serialgrain_may_read_counter' LANGUAGE C STABLE STRICT;

-- As peek(), but null for a caller who may not read that counter.
CREATE OR REPLACE FUNCTION serialgrain_internal.ordinary_position(name text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'serialgrain_ordinary_position' LANGUAGE C VOLATILE STRICT;

-- This spares a table's owner and readers any grant on our tables. An ordinary counter with no
-- series is no table's, and its name may tell of a tenant.
CREATE OR REPLACE VIEW serialgrain_internal.readable_counters WITH (security_barrier) AS
    SELECT name, true AS is_gapless, first, last, last_date, rebuilt_at, is_own_draw, last_seal
    FROM serialgrain_internal.gapless_positions WHERE serialgrain_internal.may_read_counter(name)
    UNION ALL
    SELECT name, false, NULL, reserved, NULL, NULL, false, NULL
    FROM serialgrain.counters
    WHERE pg_catalog.starts_with(name, '{=') AND serialgrain_internal.may_read_counter(name);
GRANT SELECT ON serialgrain_internal.readable_counters TO PUBLIC;

-- The rest is for the owner of a table of the series.

-- Locks the counter if it is a gapless one, and gives its position. Then come the numbers of that
-- counter that the latest rows hold or that are written off, past policies and snapshots.
CREATE OR REPLACE FUNCTION serialgrain_internal.hold_counter(
    name text,
    OUT first bigint, OUT last bigint, OUT lowest bigint, OUT highest bigint, OUT latest_day date)
    AS 'MODULE_PATHNAME', 'serialgrain_hold_counter' LANGUAGE C VOLATILE STRICT;

-- Raises a counter of either kind to `last`, and returns whether it rose. A gapless one also lowers
-- its `first` and takes `last_date`. It covers its write-offs too, but does not look at the rows, and
-- never lowers the position. It takes `last_seal` if that is given, and otherwise forgets its own if
-- it rises.
CREATE OR REPLACE FUNCTION serialgrain.gapless_raise(
    name text, first bigint, last bigint, last_date date, is_rebuilt boolean DEFAULT false,
    last_seal text DEFAULT NULL
) RETURNS boolean
    AS 'MODULE_PATHNAME', 'serialgrain_gapless_raise' LANGUAGE C VOLATILE PARALLEL UNSAFE;

-- Deletes that counter of the series, within the transaction. If `name` is null, it deletes them all,
-- and their write-offs.
CREATE OR REPLACE FUNCTION serialgrain_internal.delete_counters(series text, name text)
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'serialgrain_delete_counters' LANGUAGE C VOLATILE PARALLEL UNSAFE;

CREATE OR REPLACE FUNCTION serialgrain.fill_number() RETURNS trigger
    AS 'MODULE_PATHNAME', 'serialgrain_fill_number' LANGUAGE C;

-- Notes that no counter is behind the partitions of those triggers' tables. The library needs no such
-- record, as it is told of each one that is attached.
CREATE OR REPLACE FUNCTION serialgrain_internal.note_counted(triggers oid[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS 'BEGIN END';
