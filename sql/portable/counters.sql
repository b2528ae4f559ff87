-- Ordinary counters are rows that their callers update, so `reserved` is always the exact position.
-- A setting keeps the trigger merge_copy out of this edition's own inserts.

-- Each draw leaves a version of the row that stays until the transaction ends, and a search by name
-- visits them all. So the setting of this name notes the latest, as a hint that is always checked.
CREATE FUNCTION serialgrain_portable.version_setting(kind text, counter text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN 'serialgrain_portable.' || kind || (hashtext(counter COLLATE "C") & 127)::text;

CREATE FUNCTION serialgrain_portable.check_draw(
    counter text, n bigint, minvalue bigint, maxvalue bigint
) RETURNS void LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF counter IS NULL OR n IS NULL OR n BETWEEN 0 AND 1e9 AND num_nulls(minvalue, maxvalue) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'an argument must not be null';
    ELSIF n NOT BETWEEN 0 AND 1e9 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a batch''s size must be from 0 to 1000000000';
    ELSIF minvalue NOT BETWEEN 1 AND maxvalue THEN
        RAISE invalid_parameter_value USING MESSAGE = 'minvalue must be from 1 to maxvalue';
    END IF;
    PERFORM serialgrain_portable.check_name(counter);
END $$;

-- The table may look empty to the planner, and the plan outlasts that.
CREATE FUNCTION serialgrain_portable.has_counter(counter text, is_gapless boolean) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
BEGIN
    IF is_gapless THEN
        RETURN EXISTS (SELECT FROM serialgrain.gapless_counters WHERE name = counter COLLATE "C");
    END IF;
    RETURN EXISTS (SELECT FROM serialgrain.counters WHERE name = counter COLLATE "C");
END $$;

-- Checks the name of a counter that does not exist, and returns the position that it begins at. The
-- verbs reset and forget are meant to go back. A counter that is `for_row`s of a series' only table can
-- do without reading it, as the unique index will refuse a repeat.
CREATE FUNCTION serialgrain_portable.start_of(counter text, verb text, for_row boolean DEFAULT false)
    RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = on AS $$
DECLARE
    triggers oid[];
BEGIN
    IF serialgrain_portable.has_counter(counter, is_gapless => false) THEN
        RETURN 0;
    ELSIF verb NOT IN ('draw', 'rename') THEN
        PERFORM serialgrain_portable.refuse_unfilled_template(counter);
    END IF;
    IF serialgrain_portable.check_use(NULL, counter, as_gapless => false) THEN
        triggers := serialgrain_portable.fellows_of(serialgrain_portable.series_in(counter));
        IF verb IN ('reset', 'forget') THEN
            RETURN 0;
        ELSIF serialgrain_portable.may_read_all_safely(triggers) THEN
            RETURN coalesce((serialgrain_portable.held_by(triggers, counter)).highest, 0);
        ELSIF verb <> 'advance' AND (NOT for_row OR cardinality(triggers) > 1) THEN
            PERFORM serialgrain_portable.report_unread_rows(counter) FROM pg_trigger
            WHERE oid = ANY (triggers) AND serialgrain_internal.has_pages(tgrelid);
        END IF;
        RETURN 0;
    ELSIF serialgrain_portable.has_counter(counter, is_gapless => true) THEN
        RAISE wrong_object_type USING
            MESSAGE = format('"%s" is the name of a gapless counter', counter),
            HINT = 'Use a serial_gapless function or serialgrain.gapless_advance(), or another name.';
    END IF;
    RETURN coalesce(CASE WHEN verb NOT IN ('reset', 'forget')
        THEN serialgrain_portable.highest_by_default(counter, must => verb <> 'advance') END, 0);
END $$;

-- Returns the position after n more numbers, the first of which is at least minvalue. A draw for a row
-- gives that row's declaration as `partitioned`, if its series has partitions.
CREATE FUNCTION serialgrain_portable.draw(
    counter text, n bigint DEFAULT 1, minvalue bigint DEFAULT 1,
    maxvalue bigint DEFAULT 9223372036854775807, for_row boolean DEFAULT false,
    partitioned serialgrain_portable.declaration DEFAULT NULL
) RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
DECLARE
    setting text := serialgrain_portable.version_setting('ordinary', counter);
    version tid := nullif(current_setting(setting, true), '');
    last bigint;
    attached bigint;
BEGIN
    PERFORM serialgrain_portable.check_draw(counter, n, minvalue, maxvalue);
    n := greatest(n, 1);
    IF NOT for_row AND counter COLLATE "C" ^@ '{=' THEN
        SELECT * INTO partitioned FROM serialgrain_portable.partitioned_series(counter COLLATE "C");
    END IF;
    UPDATE serialgrain.counters
    SET reserved = greatest(reserved, minvalue - 1) + n, used_at = clock_timestamp(),
        leased_from = NULL
    WHERE ctid = version AND name = counter COLLATE "C" AND reserved <= maxvalue - n
    RETURNING reserved, ctid INTO last, version;
    IF NOT FOUND THEN
        last := greatest(serialgrain_portable.start_of(counter COLLATE "C", 'draw', for_row),
                         minvalue - 1);
        PERFORM set_config('serialgrain_portable.own_insert', 'on', true);
        INSERT INTO serialgrain.counters AS c (name, reserved) VALUES (counter, last + n)
        ON CONFLICT (name) DO UPDATE
            SET reserved = greatest(c.reserved, minvalue - 1) + n, used_at = clock_timestamp(),
                leased_from = NULL
            WHERE c.reserved <= maxvalue - n
        RETURNING reserved, ctid INTO last, version;
        PERFORM set_config('serialgrain_portable.own_insert', '', true);
    END IF;
    IF last IS NULL OR last > maxvalue THEN
        RAISE sequence_generator_limit_exceeded USING
            MESSAGE = format('counter "%s" is exhausted', counter),
            DETAIL = format('No number above %s can be issued.', maxvalue);
    END IF;
    PERFORM set_config(setting, version::text, true);
    IF partitioned.series IS NOT NULL THEN
        attached := (serialgrain_portable.count_new_partitions(
            partitioned, counter COLLATE "C", for_row)).highest;
        IF attached > last - n THEN
            PERFORM serialgrain_portable.move(counter COLLATE "C", attached, may_lower => true);
            RETURN serialgrain_portable.draw(counter, n, minvalue, maxvalue, for_row);
        END IF;
    END IF;
    RETURN last;
END $$;

CREATE OR REPLACE FUNCTION @extschema@.serial_next(name text) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    AS $$ BEGIN RETURN serialgrain_portable.draw(name); END $$;

-- Unlike PL/pgSQL, SQL hands its rows over one by one.
CREATE OR REPLACE FUNCTION @extschema@.serial_next_batch(name text, n bigint) RETURNS SETOF bigint
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT generate_series(last - greatest(n, 1) + 1, last)
    FROM serialgrain_portable.draw(name, n) AS last
$$;

CREATE OR REPLACE FUNCTION @extschema@.serial_next_between(
    name text, minvalue bigint, maxvalue bigint DEFAULT 9223372036854775807,
    cycle boolean DEFAULT false
) RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT cycle THEN
        RETURN serialgrain_portable.draw(name, 1, minvalue, maxvalue);
    END IF;
    PERFORM serialgrain_portable.check_draw(name, 1, minvalue, maxvalue),
            serialgrain_portable.require(cycle::text);
    IF maxvalue = 9223372036854775807 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a cycle needs a maxvalue';
    END IF;
    RETURN minvalue
        + (serialgrain_portable.draw(name, 1, minvalue) - minvalue) % (maxvalue - minvalue + 1);
END $$;

CREATE OR REPLACE FUNCTION @extschema@.serial_next_text(
    template text, scope text DEFAULT '', on_date date DEFAULT serialgrain.today(),
    counter text DEFAULT ''
) RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form serialgrain_portable.form;
BEGIN
    PERFORM serialgrain_portable.require(scope);
    form := serialgrain_portable.form_of(template, 1, on_date, counter);
    RETURN serialgrain_portable.print(form, ARRAY[scope], serialgrain_portable.draw(
        serialgrain_portable.name_counter('', form.stem, ARRAY[scope]),
        1, greatest(form.lowest, 1), form.highest));
END $$;

CREATE OR REPLACE FUNCTION serialgrain.peek(name text) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM serialgrain_portable.check_name(name);
    RETURN (SELECT reserved FROM serialgrain.counters AS c WHERE c.name = peek.name COLLATE "C");
END $$;

CREATE FUNCTION serialgrain_portable.check_position(name text, last bigint)
    RETURNS void LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM serialgrain_portable.require(name, last::text);
    IF last < 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a counter''s position must not be negative';
    END IF;
    PERFORM serialgrain_portable.check_name(name);
END $$;

CREATE FUNCTION serialgrain_portable.refuse_unfilled_template(counter text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF serialgrain_portable.is_unfilled_template(counter) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('"%s" is a template, and not the name of its counter', counter),
            HINT = 'For a numbered table, use serialgrain.start_at(). Otherwise pass '
                   'serialgrain.counter_name(template, scope, on_date) as the name.';
    END IF;
END $$;

CREATE FUNCTION serialgrain_portable.move(counter text, last bigint, may_lower boolean)
    RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM serialgrain_portable.check_position(counter, last);
    last := greatest(last, serialgrain_portable.start_of(
        counter, CASE WHEN may_lower THEN 'reset' ELSE 'advance' END));
    PERFORM set_config('serialgrain_portable.own_insert', 'on', true);
    INSERT INTO serialgrain.counters AS c (name, reserved) VALUES (counter, last)
    ON CONFLICT (name) DO UPDATE SET used_at = clock_timestamp(), leased_from = NULL,
        reserved = CASE WHEN may_lower THEN last ELSE greatest(c.reserved, last) END
    RETURNING reserved INTO last;
    PERFORM set_config('serialgrain_portable.own_insert', '', true);
    RETURN last;
END $$;

CREATE OR REPLACE FUNCTION serialgrain.advance(name text, last bigint) RETURNS bigint
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    AS $$ SELECT serialgrain_portable.move(name COLLATE "C", last, false) $$;

CREATE OR REPLACE FUNCTION serialgrain.reset(name text, last bigint DEFAULT 0) RETURNS bigint
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    AS $$ SELECT serialgrain_portable.move(name COLLATE "C", last, true) $$;

CREATE OR REPLACE FUNCTION serialgrain.forget(name text) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM serialgrain_portable.check_name(name);
    PERFORM serialgrain_portable.start_of(name COLLATE "C", 'forget');
    DELETE FROM serialgrain.counters AS c WHERE c.name = forget.name COLLATE "C";
    RETURN FOUND;
END $$;
