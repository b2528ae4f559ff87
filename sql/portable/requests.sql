-- How a table's owner reaches its counters without a grant. A SECURITY DEFINER function cannot tell
-- who called it. So the caller inserts a request, whose `caller` it cannot choose, and a trigger with
-- the rights of this edition's owner answers. No row is ever stored.
CREATE UNLOGGED TABLE serialgrain_portable.requests (
    caller name NOT NULL DEFAULT current_user,
    action text NOT NULL,
    arguments jsonb NOT NULL
);
GRANT INSERT (action, arguments) ON serialgrain_portable.requests TO PUBLIC;

CREATE FUNCTION serialgrain_portable.request(action text, arguments jsonb) RETURNS jsonb
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO serialgrain_portable.requests (action, arguments) VALUES (action, arguments);
    RETURN current_setting('serialgrain_portable.answer');
END $$;

CREATE FUNCTION serialgrain_portable.answer() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    given jsonb := NEW.arguments;
    name text COLLATE "C" := given->>'name';
    series text COLLATE "C" := given->>'series';
    d serialgrain_portable.declaration;
    is_ordinary boolean;
    answer jsonb;
BEGIN
    IF NEW.action = 'peek' THEN
        PERFORM set_config('serialgrain_portable.answer', jsonb_build_object('last', (
            SELECT reserved FROM serialgrain.counters AS c
            WHERE c.name = (given->>'name') COLLATE "C" AND NOT c.name ^@ '{='
                AND serialgrain_portable.may_draw_by_name(NEW.caller)))::text, true);
        RETURN NULL;
    ELSIF NEW.action = 'count' THEN
        PERFORM serialgrain_portable.mark_counted('', array_agg(t.oid)),
                set_config('serialgrain_portable.answer', '{}', true)
        FROM pg_trigger AS t JOIN pg_class AS c ON c.oid IN (tgrelid, pg_partition_root(tgrelid))
        WHERE t.oid = ANY ((given->>'triggers')::oid[]) AND (
            pg_has_role(NEW.caller, relowner, 'USAGE')
            OR serialgrain_portable.owns_database(NEW.caller));
        RETURN NULL;
    ELSIF NEW.action = 'draw' THEN
        d := serialgrain_portable.compiled((given->>'trigger')::oid);
        series := d.series;
    ELSIF name IS NOT NULL THEN
        PERFORM serialgrain_portable.check_name(name);
        series := serialgrain_portable.series_in(name);
    END IF;

    -- Only a scope can be changed with no series, and that needs a grant.
    IF name ^@ '{=' AND series = '' OR series = '' AND NEW.action NOT IN ('hold', 'raise', 'cover') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('"%s" is not of a series', name);
    ELSIF series IS NOT NULL OR NEW.action <> 'change_scope' THEN
        PERFORM serialgrain_portable.require(series),
                serialgrain_portable.require_owner(NEW.caller, series);
    END IF;
    is_ordinary := series <> '' AND EXISTS (
        SELECT FROM serialgrain_portable.members_of(series) WHERE NOT is_gapless);

    CASE NEW.action
    WHEN 'hold' THEN
        answer := CASE WHEN NOT is_ordinary THEN to_jsonb(serialgrain_portable.hold(name)) END;
    WHEN 'raise' THEN
        answer := to_jsonb(serialgrain_portable.raise(
            jsonb_populate_record(NULL::serialgrain.gapless_counters, given), is_ordinary));
    WHEN 'cover' THEN
        PERFORM serialgrain_portable.save(serialgrain_portable.covering(
            serialgrain_portable.hold(name), jsonb_populate_record(NULL::serialgrain_portable.held, given),
            (given->'is_whole')::boolean));
    WHEN 'draw' THEN
        answer := to_jsonb(serialgrain_portable.draw_serial(
            d, jsonb_populate_record(NULL::serialgrain_portable.document, given)));
    WHEN 'delete' THEN
        answer := to_jsonb(serialgrain_portable.delete_counters(series, name));
    WHEN 'change_scope' THEN
        answer := to_jsonb(serialgrain_portable.change_scope(
            NEW.caller, series, given->>'old', given->>'new'));
    END CASE;
    PERFORM set_config('serialgrain_portable.answer', coalesce(answer, '{}')::text, true);
    RETURN NULL;
END $$;

-- Or anyone could put it on a table of their own.
REVOKE ALL ON FUNCTION serialgrain_portable.answer FROM PUBLIC;
CREATE TRIGGER answer BEFORE INSERT ON serialgrain_portable.requests
    FOR EACH ROW EXECUTE FUNCTION serialgrain_portable.answer();
ALTER TABLE serialgrain_portable.requests ENABLE ALWAYS TRIGGER answer;

-- Returns whether the counter rose.
CREATE FUNCTION serialgrain_portable.raise(wanted serialgrain.gapless_counters, is_ordinary boolean)
    RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    counter serialgrain.gapless_counters;
    written_off int8multirange;
BEGIN
    PERFORM serialgrain_portable.check_position(wanted.name, wanted.last);
    IF is_ordinary THEN
        counter.last := reserved FROM serialgrain.counters WHERE name = wanted.name;
        PERFORM serialgrain_portable.move(wanted.name, wanted.last, may_lower => false);
        RETURN wanted.last > coalesce(counter.last, 0);
    END IF;
    counter := serialgrain_portable.hold(wanted.name);
    written_off := serialgrain_portable.written_off(wanted.name);
    wanted.last := greatest(counter.last, wanted.last, upper(written_off) - 1);
    PERFORM serialgrain_portable.save((
        counter.name, wanted.last, least(counter.first, wanted.first, lower(written_off)),
        wanted.last_date, coalesce(wanted.rebuilt_at, counter.rebuilt_at), coalesce(
            nullif(wanted.last_seal, ''), CASE wanted.last WHEN counter.last THEN counter.last_seal END)));
    RETURN wanted.last > counter.last;
END $$;

CREATE OR REPLACE FUNCTION serialgrain.gapless_raise(
    name text, first bigint, last bigint, last_date date, is_rebuilt boolean DEFAULT false,
    last_seal text DEFAULT NULL
) RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM serialgrain_portable.require(name, is_rebuilt::text);
    RETURN serialgrain_portable.request('raise', jsonb_build_object(
        'name', name, 'first', first, 'last', last, 'last_date', last_date, 'last_seal', last_seal,
        'rebuilt_at', CASE WHEN is_rebuilt THEN clock_timestamp() END));
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.hold_counter(
    name text,
    OUT first bigint, OUT last bigint, OUT lowest bigint, OUT highest bigint, OUT latest_day date
) LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    counter jsonb := serialgrain_portable.request('hold', jsonb_build_object('name', name));
    triggers oid[] := serialgrain_portable.fellows_of(serialgrain_portable.series_in(name));
BEGIN
    PERFORM serialgrain_portable.require_every_row(tgrelid, NULL) FROM pg_trigger
    WHERE oid = ANY (triggers) AND serialgrain_internal.has_pages(tgrelid);
    SELECT counter->>'first', coalesce(counter->>'last', '0'), held.lowest, held.highest,
           held.latest_day
    INTO first, last, lowest, highest, latest_day
    FROM serialgrain_portable.used_by(triggers, name) AS held;
END $$;

CREATE OR REPLACE FUNCTION serialgrain_internal.delete_counters(series text, name text)
    RETURNS bigint LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT serialgrain_portable.request(
        'delete', jsonb_build_object('series', series, 'name', name))::bigint
$$;
