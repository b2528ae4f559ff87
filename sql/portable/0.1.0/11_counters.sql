
-- Counters are rows that their callers update, so reserved is always the exact position.
--
-- This edition sets serialgrain_portable.own_insert around its inserts into the counters' tables,
-- which keeps the trigger merge_copy out of them.

-- Returns the position after n more numbers, the first of which is at least minvalue.
CREATE FUNCTION serialgrain_portable.draw(
    counter text, n bigint DEFAULT 1, minvalue bigint DEFAULT 1,
    maxvalue bigint DEFAULT 9223372036854775807
) RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    last bigint;
BEGIN
    PERFORM serialgrain_portable.check_name(counter);
    PERFORM set_config('serialgrain_portable.own_insert', 'on', true);
    INSERT INTO serialgrain.counters AS c (name, reserved) VALUES (counter, minvalue - 1 + n)
    ON CONFLICT (name) DO UPDATE
        SET reserved = greatest(c.reserved, minvalue - 1) + n, used_at = clock_timestamp()
        WHERE c.reserved <= maxvalue - n
    RETURNING reserved INTO last;
    PERFORM set_config('serialgrain_portable.own_insert', '', true);
    IF last IS NULL OR last > maxvalue THEN
        RAISE sequence_generator_limit_exceeded USING
            MESSAGE = format('counter "%s" is exhausted', counter),
            DETAIL = format('No number above %s can be issued.', maxvalue);
    END IF;
    RETURN last;
END $$;

CREATE FUNCTION serial_next(name text) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$ BEGIN RETURN serialgrain_portable.draw(name COLLATE "C"); END $$;

CREATE FUNCTION serialgrain_portable.check_batch(n bigint)
    RETURNS void LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF n NOT BETWEEN 0 AND 1000000000 THEN
        RAISE invalid_parameter_value USING MESSAGE = format('batch size %s is out of range', n),
            DETAIL = 'It must be from 0 to 1000000000.';
    END IF;
END $$;

CREATE FUNCTION serial_next_batch(name text, n bigint) RETURNS SETOF bigint
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    last bigint;
BEGIN
    PERFORM serialgrain_portable.require(name, n::text), serialgrain_portable.check_batch(n);
    n := greatest(n, 1);
    last := serialgrain_portable.draw(name COLLATE "C", n);
    RETURN QUERY SELECT generate_series(last - n + 1, last);
END $$;

CREATE FUNCTION serialgrain.peek(name text) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM serialgrain_portable.check_name(name);
    RETURN (SELECT reserved FROM serialgrain.counters AS c WHERE c.name = peek.name COLLATE "C");
END $$;

CREATE FUNCTION serialgrain_portable.check_position(name text, last bigint)
    RETURNS void LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM serialgrain_portable.require(name, last::text);
    IF last < 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a counter''s position must not be negative';
    END IF;
    PERFORM serialgrain_portable.check_name(name);
END $$;

CREATE FUNCTION serialgrain_portable.warn_of_mix_up(counter text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF serialgrain_portable.is_unfilled_template(counter) THEN
        RAISE WARNING '"%" is a template, and not the name of its counter', counter
            USING HINT = 'serialgrain.counter_name() gives the name.';
    ELSIF EXISTS (SELECT FROM serialgrain.gapless_counters WHERE name = counter)
        AND NOT EXISTS (SELECT FROM serialgrain.counters WHERE name = counter)
    THEN
        RAISE WARNING '"%" is a gapless counter, which this function does not change', counter
            USING HINT = 'Use serialgrain.gapless_advance(), or edit serialgrain.gapless_counters.';
    END IF;
END $$;

CREATE FUNCTION serialgrain_portable.move(counter text, last bigint, may_lower boolean)
    RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM serialgrain_portable.check_position(counter, last),
            serialgrain_portable.warn_of_mix_up(counter);
    PERFORM set_config('serialgrain_portable.own_insert', 'on', true);
    INSERT INTO serialgrain.counters AS c (name, reserved) VALUES (counter, last)
    ON CONFLICT (name) DO UPDATE SET used_at = clock_timestamp(),
        reserved = CASE WHEN may_lower THEN last ELSE greatest(c.reserved, last) END
    RETURNING reserved INTO last;
    PERFORM set_config('serialgrain_portable.own_insert', '', true);
    RETURN last;
END $$;

CREATE FUNCTION serialgrain.advance(name text, last bigint) RETURNS bigint
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$ SELECT serialgrain_portable.move(name COLLATE "C", last, false) $$;

CREATE FUNCTION serialgrain.reset(name text, last bigint DEFAULT 0) RETURNS bigint
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$ SELECT serialgrain_portable.move(name COLLATE "C", last, true) $$;

CREATE FUNCTION serialgrain.forget(name text) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM serialgrain_portable.check_name(name),
            serialgrain_portable.warn_of_mix_up(name COLLATE "C");
    DELETE FROM serialgrain.counters AS c WHERE c.name = forget.name COLLATE "C";
    RETURN FOUND;
END $$;

-- A dump carries counters in a COPY. If one of its names were in the table already, the primary key
-- would refuse them all, and numbers would repeat. An INSERT is left to its own ON CONFLICT.
CREATE FUNCTION serialgrain.merge_copy() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    context text;
BEGIN
    -- A COPY adds a line to the context, and a client's own INSERT does not. A function's INSERT
    -- does too, and only the query tells that from a COPY, as the context may be in any language.
    GET DIAGNOSTICS context = PG_CONTEXT;
    IF strpos(context, E'\n') = 0 THEN
        RETURN NEW;
    ELSIF coalesce(current_query(), '') !~* format(
        '(^|[;\n]|\*/)\s*COPY\s+("?serialgrain"?\.)?"?%s\M[^;]*\mFROM\M', TG_TABLE_NAME)
    THEN
        RETURN NEW;
    ELSIF TG_TABLE_NAME = 'counters' THEN
        -- The counter was busy when the extension's database was dumped.
        INSERT INTO serialgrain.skips (name, after, through)
        SELECT NEW.name, NEW.leased_from, NEW.reserved WHERE NEW.leased_from < NEW.reserved;
        NEW.leased_from := NULL;
        UPDATE serialgrain.counters
        SET reserved = greatest(reserved, NEW.reserved), used_at = greatest(used_at, NEW.used_at)
        WHERE name = NEW.name AND NEW.reserved >= 0;
    ELSE
        UPDATE serialgrain.gapless_counters
        SET last = greatest(last, NEW.last), first = least(first, NEW.first),
            last_date = greatest(last_date, NEW.last_date)
        WHERE name = NEW.name AND NEW.last >= 0;
    END IF;
    RETURN CASE WHEN NOT FOUND THEN NEW END;
END $$;

CREATE TRIGGER merge_copy BEFORE INSERT ON serialgrain.counters
    FOR EACH ROW WHEN (pg_catalog.current_setting('serialgrain_portable.own_insert', true)
                       OPERATOR(pg_catalog.=) 'on' IS NOT TRUE)
    EXECUTE FUNCTION serialgrain.merge_copy();
ALTER TABLE serialgrain.counters ENABLE ALWAYS TRIGGER merge_copy;

-- There are no other nodes, actors or workers. The shared views and grants name these functions.

CREATE FUNCTION serialgrain.guard() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$ BEGIN RAISE feature_not_supported USING MESSAGE = 'this trigger needs the extension'; END $$;

CREATE FUNCTION serialgrain.actors(
    OUT name text, OUT last_issued bigint, OUT used_at timestamptz,
    OUT row_version xid, OUT is_current boolean) RETURNS SETOF record
    LANGUAGE plpgsql AS 'BEGIN END';

CREATE FUNCTION serialgrain.worker_reports(
    OUT datid oid, OUT pid integer, OUT leases bigint, OUT settles bigint,
    OUT evictions bigint, OUT waits bigint, OUT last_error text) RETURNS SETOF record
    LANGUAGE plpgsql AS 'BEGIN END';
