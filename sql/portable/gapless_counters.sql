-- Gapless counters are rows that commit and roll back with the numbers that they gave.

-- The rows are never behind, since every draw is saved at once.
CREATE OR REPLACE VIEW serialgrain_internal.gapless_positions AS
    SELECT name, first, last, last_date, rebuilt_at, last_seal FROM serialgrain.gapless_counters;

-- The server parses a CHECK afresh for every statement, and a commit would do that while it holds its
-- counter. So a trigger checks the name instead, and only when that is written.
CREATE FUNCTION serialgrain_portable.refuse_name() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE check_violation USING MESSAGE = 'a counter''s name must have 1 to 255 bytes';
END $$;

ALTER TABLE serialgrain.gapless_counters DROP CONSTRAINT IF EXISTS gapless_counters_name_check;
CREATE TRIGGER check_name AFTER INSERT OR UPDATE OF name ON serialgrain.gapless_counters FOR EACH ROW
    WHEN (octet_length(NEW.name) NOT BETWEEN 1 AND 255)
    EXECUTE FUNCTION serialgrain_portable.refuse_name();

-- Those who wait for a counter's row all wake when it is updated, and race for its new version. On a
-- row that never changes they wait in line. So a busy counter has such a row here, and only the commit
-- that has locked it asks for the counter. No number depends on it, so it needs no key.
CREATE UNLOGGED TABLE serialgrain_portable.turnstiles (counter_hash bigint NOT NULL);
CREATE INDEX ON serialgrain_portable.turnstiles (counter_hash);

-- Returns whether there is such a counter.
CREATE FUNCTION serialgrain_portable.wait_in_line(counter text) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
BEGIN
    -- This succeeds if we hold the counter already, and so must not queue behind those who want it.
    PERFORM FROM serialgrain.gapless_counters WHERE name = counter COLLATE "C" FOR UPDATE SKIP LOCKED;
    IF FOUND THEN
        RETURN true;
    END IF;

    -- A counter that we cannot see may be one that we have deleted, and that the line is waiting for.
    -- EXISTS would keep its page pinned while we wait, and its old versions could never be pruned.
    PERFORM FROM serialgrain_portable.turnstiles
    WHERE counter_hash = hashtextextended(counter COLLATE "C", 0)
        AND (SELECT true FROM serialgrain.gapless_counters WHERE name = counter COLLATE "C")
    LIMIT 1 FOR UPDATE;
    IF NOT FOUND THEN
        INSERT INTO serialgrain_portable.turnstiles SELECT hashtextextended(name, 0)
        FROM serialgrain.gapless_counters WHERE name = counter COLLATE "C";
    END IF;
    RETURN FOUND;
END $$;

-- Locks a counter, and creates it if it is missing. Whatever uses one begins here.
CREATE FUNCTION serialgrain_portable.hold(counter text) RETURNS serialgrain.gapless_counters
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    setting text := serialgrain_portable.version_setting('gapless', counter);
    version tid := nullif(current_setting(setting, true), '');
    found_row record;
BEGIN
    PERFORM serialgrain_portable.check_name(counter);
    SELECT ctid, c AS held INTO found_row FROM serialgrain.gapless_counters AS c
    WHERE ctid = version AND name = counter COLLATE "C" FOR UPDATE;
    IF NOT FOUND THEN
        SELECT ctid, c AS held INTO found_row FROM serialgrain.gapless_counters AS c
        WHERE name = counter COLLATE "C" FOR UPDATE;
    END IF;
    IF NOT FOUND THEN
        PERFORM set_config('serialgrain_portable.own_insert', 'on', true);
        INSERT INTO serialgrain.gapless_counters (name, last) VALUES (counter, 0)
        ON CONFLICT DO NOTHING;
        PERFORM set_config('serialgrain_portable.own_insert', '', true);
        RETURN serialgrain_portable.hold(counter);
    END IF;
    PERFORM set_config(setting, found_row.ctid::text, true);
    RETURN found_row.held;
END $$;

-- Stores the counter that hold() has just returned, and returns its last number.
CREATE FUNCTION serialgrain_portable.save(counter serialgrain.gapless_counters) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    setting text := serialgrain_portable.version_setting('gapless', counter.name);
    version tid := current_setting(setting);
BEGIN
    UPDATE serialgrain.gapless_counters
    SET first = counter.first, last = counter.last, last_date = counter.last_date,
        rebuilt_at = counter.rebuilt_at, last_seal = counter.last_seal
    WHERE ctid = version RETURNING set_config(setting, ctid::text, true) INTO STRICT setting;
    RETURN counter.last;
END $$;

CREATE FUNCTION serialgrain_portable.is_blank(counter serialgrain.gapless_counters) RETURNS boolean
    LANGUAGE sql IMMUTABLE RETURN (counter).last = 0 AND (counter).first IS NULL;

-- Counts the held numbers as issued, whoever issued them.
CREATE FUNCTION serialgrain_portable.covering(
    counter serialgrain.gapless_counters, held serialgrain_portable.held, is_rebuilt boolean
) RETURNS serialgrain.gapless_counters LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF held.highest IS NOT NULL THEN
        counter.first := CASE WHEN counter.first IS NOT NULL OR counter.last = 0
                              THEN least(counter.first, held.lowest) END;
        counter.last := greatest(counter.last, held.highest);
        counter.last_date := greatest(counter.last_date, held.latest_day);
        counter.rebuilt_at := CASE WHEN is_rebuilt THEN clock_timestamp() ELSE counter.rebuilt_at END;
        counter.last_seal := NULL;
    END IF;
    RETURN counter;
END $$;

-- Holds a counter that a caller has named. Only the session's role is known here.
CREATE FUNCTION serialgrain_portable.hold_named(name text, to_draw boolean DEFAULT true)
    RETURNS serialgrain.gapless_counters LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    is_of_table boolean := name COLLATE "C" ^@ '{=' AND serialgrain_portable.check_use(
        serialgrain_portable.session_role(), name COLLATE "C", as_gapless => true);
    partitioned serialgrain_portable.declaration[] := ARRAY(
        SELECT serialgrain_portable.partitioned_series(name COLLATE "C") WHERE to_draw);
    counter serialgrain.gapless_counters := serialgrain_portable.hold(name);
    d serialgrain_portable.declaration;
    attached serialgrain_portable.held;
    triggers oid[];
BEGIN
    IF to_draw THEN
        PERFORM serialgrain_portable.refuse_upsert();
    END IF;
    IF serialgrain_portable.is_blank(counter) AND is_of_table THEN
        triggers := serialgrain_portable.fellows_of(serialgrain_portable.series_in(counter.name));
        IF serialgrain_portable.may_read_all_safely(triggers) THEN
            RETURN serialgrain_portable.covering(
                counter, serialgrain_portable.used_by(triggers, counter.name), is_rebuilt => true);
        ELSIF to_draw AND EXISTS (
            SELECT FROM pg_trigger
            WHERE oid = ANY (triggers) AND serialgrain_internal.has_pages(tgrelid))
        THEN
            RAISE insufficient_privilege USING
                MESSAGE = format('counter "%s" must continue after rows that role %s cannot read',
                                 name, current_user),
                HINT = 'The table''s owner can restore it with serialgrain.catch_up(), or start it '
                       'with serialgrain.start_at().';
        END IF;
    ELSIF serialgrain_portable.is_blank(counter)
        AND serialgrain_portable.has_counter(counter.name, is_gapless => false)
    THEN
        RAISE wrong_object_type USING
            MESSAGE = format('"%s" is the name of an ordinary counter', name),
            HINT = 'Use another name, or serialgrain.add_gapless(), which can go on from that counter.';
    END IF;
    FOREACH d IN ARRAY partitioned LOOP
        attached := serialgrain_portable.count_new_partitions(d, counter.name, for_row => false);
        IF attached.highest > counter.last THEN
            counter := serialgrain_portable.covering(counter, attached, is_rebuilt => false);
        END IF;
    END LOOP;
    RETURN counter;
END $$;

-- Takes n numbers from a counter that is held, for documents of `day` if that is known. Returns the
-- last of them.
CREATE FUNCTION serialgrain_portable.take(
    counter serialgrain.gapless_counters, n bigint, minvalue bigint, maxvalue bigint,
    day date DEFAULT NULL, in_date_order boolean DEFAULT false
) RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name text := counter.name;
BEGIN
    IF counter.last = 0 THEN
        counter.first := minvalue;
        counter.last := minvalue - 1;
    END IF;
    IF in_date_order AND day < counter.last_date THEN
        RAISE check_violation USING MESSAGE = format(
            'a row is dated %s, and counter "%s" has reached %s', day, name, counter.last_date);
    ELSIF minvalue - 1 > counter.last THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('a range that starts at %s would leave a gap in gapless counter "%s"',
                             minvalue, name),
            HINT = 'If the gap is intended, move the counter with serialgrain.gapless_advance().';
    ELSIF counter.last > maxvalue - n THEN
        RAISE sequence_generator_limit_exceeded USING
            MESSAGE = format('gapless counter "%s" is exhausted', name),
            DETAIL = format('No number above %s can be issued.', maxvalue);
    END IF;
    counter.last := counter.last + n;
    counter.last_date := greatest(counter.last_date, day);
    RETURN serialgrain_portable.save(counter);
END $$;

CREATE OR REPLACE FUNCTION @extschema@.serial_gapless_next(
    name text, minvalue bigint DEFAULT 1, maxvalue bigint DEFAULT 9223372036854775807
) RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM serialgrain_portable.check_draw(name, 1, minvalue, maxvalue);
    RETURN serialgrain_portable.take(serialgrain_portable.hold_named(name), 1, minvalue, maxvalue);
END $$;

CREATE OR REPLACE FUNCTION @extschema@.serial_gapless_batch(
    name text, n bigint, minvalue bigint DEFAULT 1, maxvalue bigint DEFAULT 9223372036854775807
) RETURNS SETOF bigint LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT serialgrain_portable.check_draw(name, n, minvalue, maxvalue);
    SELECT generate_series(last - n + 1, last)
    FROM serialgrain_portable.take(serialgrain_portable.hold_named(name), n, minvalue, maxvalue) AS last
    WHERE n > 0
$$;

CREATE OR REPLACE FUNCTION @extschema@.serial_gapless_text(
    template text, scope text DEFAULT '', on_date date DEFAULT serialgrain.today(),
    counter text DEFAULT ''
) RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    form serialgrain_portable.form;
BEGIN
    PERFORM serialgrain_portable.require(scope);
    form := serialgrain_portable.form_of(template, 1, on_date, counter);
    IF counter <> '' AND serialgrain_portable.restarts_unseen(template, counter) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('counter "%s" would make template "%s" print a number twice',
                             counter, template),
            HINT = 'Print the counter''s date tokens in the template too.';
    END IF;
    RETURN serialgrain_portable.print(form, ARRAY[scope], serialgrain_portable.take(
        serialgrain_portable.hold_named(serialgrain_portable.name_counter('', form.stem, ARRAY[scope])),
        1, greatest(form.lowest, 1), form.highest));
END $$;

CREATE OR REPLACE FUNCTION serialgrain.gapless_advance(name text, last bigint) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    counter serialgrain.gapless_counters;
BEGIN
    PERFORM serialgrain_portable.check_position(name, last);
    counter := serialgrain_portable.hold_named(name, to_draw => false);
    IF serialgrain_portable.is_blank(counter) THEN
        PERFORM serialgrain_portable.refuse_unfilled_template(name);
    END IF;
    last := greatest(last, counter.last);

    -- A counter that has issued nothing begins above its position.
    IF counter.last = 0 OR counter.first > counter.last THEN
        counter.first := nullif(last, 9223372036854775807) + 1;
    END IF;

    -- The numbers that it passes over may have come with rows, and those with seals.
    counter.last_seal := CASE last WHEN counter.last THEN counter.last_seal END;
    counter.last := last;
    RETURN serialgrain_portable.save(counter);
END $$;
