
-- Locks a gapless counter, and creates it if need be.
CREATE FUNCTION serialgrain_portable.hold(counter text) RETURNS serialgrain.gapless_counters
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    held serialgrain.gapless_counters;
BEGIN
    PERFORM serialgrain_portable.check_name(counter);
    LOOP
        SELECT * INTO held FROM serialgrain.gapless_counters
        WHERE name = counter COLLATE "C" FOR UPDATE;
        EXIT WHEN FOUND;
        PERFORM set_config('serialgrain_portable.own_insert', 'on', true);
        INSERT INTO serialgrain.gapless_counters (name, last) VALUES (counter, 0)
        ON CONFLICT DO NOTHING;
        PERFORM set_config('serialgrain_portable.own_insert', '', true);
    END LOOP;
    RETURN held;
END $$;

-- The counter after n more numbers. The caller saves it.
CREATE FUNCTION serialgrain_portable.take(
    counter serialgrain.gapless_counters, n bigint, minvalue bigint, maxvalue bigint
) RETURNS serialgrain.gapless_counters LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF counter.last = 0 THEN
        IF minvalue = 1 AND counter.first IS NULL
            AND EXISTS (SELECT FROM serialgrain.counters WHERE name = counter.name)
        THEN
            RAISE WARNING 'gapless counter "%" starts at 1, beside an ordinary one of that name',
                counter.name USING HINT = 'To continue that, use serialgrain.gapless_advance().';
        END IF;
        counter.first := minvalue;
        counter.last := minvalue - 1;
    END IF;
    IF minvalue - 1 > counter.last THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('a range that starts at %s would leave a gap in gapless counter "%s"',
                             minvalue, counter.name),
            HINT = 'If the gap is intended, move the counter with serialgrain.gapless_advance().';
    ELSIF counter.last > maxvalue - n THEN
        RAISE sequence_generator_limit_exceeded USING
            MESSAGE = format('gapless counter "%s" is exhausted', counter.name),
            DETAIL = format('No number above %s can be issued.', maxvalue);
    END IF;
    counter.last := counter.last + n;
    RETURN counter;
END $$;

-- Returns its last number.
CREATE FUNCTION serialgrain_portable.save(counter serialgrain.gapless_counters) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    UPDATE serialgrain.gapless_counters
    SET first = counter.first, last = counter.last, last_date = counter.last_date
    WHERE name = counter.name;
    RETURN counter.last;
END $$;

CREATE FUNCTION serial_gapless_batch(
    name text, n bigint, minvalue bigint DEFAULT 1, maxvalue bigint DEFAULT 9223372036854775807
) RETURNS SETOF bigint LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    last bigint;
BEGIN
    PERFORM serialgrain_portable.require(name, n::text), serialgrain_portable.check_batch(n),
            serialgrain_portable.check_range(minvalue, maxvalue),
            serialgrain_portable.check_name(name);
    IF n > 0 THEN
        last := serialgrain_portable.save(
            serialgrain_portable.take(serialgrain_portable.hold(name), n, minvalue, maxvalue));
        RETURN QUERY SELECT generate_series(last - n + 1, last);
    END IF;
END $$;

CREATE FUNCTION serial_gapless_next(
    name text, minvalue bigint DEFAULT 1, maxvalue bigint DEFAULT 9223372036854775807
) RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM serialgrain_portable.require(name),
            serialgrain_portable.check_range(minvalue, maxvalue);
    RETURN serialgrain_portable.save(
        serialgrain_portable.take(serialgrain_portable.hold(name), 1, minvalue, maxvalue));
END $$;

CREATE FUNCTION serial_gapless_text(
    template text, scope text DEFAULT '', on_date date DEFAULT serialgrain.today(),
    counter text DEFAULT ''
) RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    s serialgrain_portable.series;
BEGIN
    PERFORM serialgrain_portable.require(template, scope, on_date::text, counter);
    s := serialgrain_portable.select_series(template, ARRAY[scope], on_date, counter);
    RETURN serialgrain_portable.print(s, serialgrain_portable.save(serialgrain_portable.take(
        serialgrain_portable.hold(serialgrain_portable.name_counter('', s.stem, ARRAY[scope])),
        1, greatest(s.lowest, 1), s.highest)));
END $$;

CREATE FUNCTION serialgrain.gapless_advance(name text, last bigint) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    counter serialgrain.gapless_counters;
BEGIN
    PERFORM serialgrain_portable.check_position(name, last);
    IF serialgrain_portable.is_unfilled_template(name) THEN
        RAISE WARNING '"%" is a template, and not the name of its counter', name;
    END IF;
    counter := serialgrain_portable.hold(name);
    last := greatest(last, counter.last);

    -- A counter that has issued nothing begins above its position.
    IF counter.last = 0 OR counter.first > counter.last THEN
        counter.first := nullif(last, 9223372036854775807) + 1;
    END IF;
    counter.last := last;
    RETURN serialgrain_portable.save(counter);
END $$;

CREATE FUNCTION serialgrain.gapless_raise(name text, first bigint, last bigint, last_date date)
    RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    counter serialgrain.gapless_counters;
    rises boolean;
BEGIN
    PERFORM serialgrain_portable.check_position(name, last);
    counter := serialgrain_portable.hold(name);
    rises := last > counter.last;
    counter.first := least(counter.first, first);
    counter.last := greatest(counter.last, last);
    counter.last_date := last_date;
    PERFORM serialgrain_portable.save(counter);
    RETURN rises;
END $$;

-- Every draw is saved at once.
CREATE FUNCTION serialgrain.save_gapless_counters() RETURNS void LANGUAGE plpgsql AS 'BEGIN END';

CREATE FUNCTION serialgrain.gapless_declaration(
    trigger oid,
    OUT number_column name, OUT template text, OUT template_column name, OUT scope_columns name[],
    OUT date_column name, OUT time_zone text, OUT counter text, OUT series text,
    OUT in_date_order boolean) LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT number_column, template, template_column, scope_columns, date_column, time_zone, counter,
           series, in_date_order
    FROM serialgrain_portable.declaration_of(trigger)
$$;

CREATE FUNCTION serialgrain.keep_number() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    number_column name;
BEGIN
    PERFORM serialgrain_portable.refuse_if(
        (TG_WHEN, TG_OP, TG_LEVEL) <> ('BEFORE', 'UPDATE', 'ROW'),
        '39P01', 'it must fire BEFORE UPDATE, FOR EACH ROW');
    PERFORM serialgrain_portable.require_seen(TG_RELID, TG_NAME);
    number_column := serialgrain.required_column(TG_RELID, coalesce(TG_ARGV[0], ''));
    IF serialgrain_portable.text_of(NEW, number_column) IS NULL THEN
        RETURN jsonb_populate_record(NEW, jsonb_strip_nulls(
            jsonb_build_object(number_column, serialgrain_portable.text_of(OLD, number_column))));
    END IF;
    RETURN NEW;
END $$;

-- Where a snapshot, a policy or a lack of grants could hide a numbered row, any row counts as one.
CREATE FUNCTION serialgrain_portable.may_hold_numbers(relation regclass, number_column name)
    RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    holds boolean := (SELECT sum(pg_relation_size(t)) > 0
                      FROM unnest(serialgrain.with_partitions(relation)) AS t);
BEGIN
    IF holds AND current_setting('transaction_isolation') ^@ 'read'
        AND has_column_privilege(relation, number_column, 'SELECT')
        AND NOT row_security_active(relation)
    THEN
        EXECUTE format('SELECT EXISTS (SELECT FROM %s %s WHERE %I IS NOT NULL)',
                       (SELECT 'ONLY' FROM pg_class WHERE oid = relation AND relkind = 'r'),
                       relation, number_column) INTO holds;
    END IF;
    RETURN holds;
END $$;

CREATE FUNCTION serialgrain.protect() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    number_column name;
    old_number text;
    new_number text;
    is_refused boolean;
BEGIN
    PERFORM serialgrain_portable.refuse_if(
        CASE TG_OP WHEN 'TRUNCATE' THEN TG_WHEN <> 'BEFORE'
                   ELSE TG_WHEN <> 'AFTER' OR TG_LEVEL <> 'ROW' END,
        '39P01', 'it must fire AFTER each row, or BEFORE TRUNCATE');
    PERFORM serialgrain_portable.require_seen(TG_RELID, TG_NAME);
    number_column := serialgrain.required_column(TG_RELID, coalesce(TG_ARGV[0], ''));
    IF NOT nullif(current_setting('serialgrain.protect', true), '')::boolean AND pg_has_role(
        serialgrain_portable.session_role(), (SELECT relowner FROM pg_class WHERE oid = TG_RELID),
        'USAGE')
    THEN
        RETURN NULL;
    END IF;

    IF TG_OP IN ('UPDATE', 'DELETE') THEN
        old_number := serialgrain_portable.text_of(OLD, number_column);
    END IF;
    IF TG_OP IN ('INSERT', 'UPDATE') THEN
        new_number := serialgrain_portable.text_of(NEW, number_column);
    END IF;

    -- A BEFORE trigger can change what a stamp writes. So the stamp is judged like an update of a
    -- row that has the drawn number already, spelled as the column stores it.
    IF TG_OP = 'UPDATE' AND old_number IS NULL AND new_number IS NOT NULL THEN
        OLD := jsonb_populate_record(OLD, jsonb_strip_nulls(jsonb_build_object(number_column,
            serialgrain_portable.number_being_stamped(TG_RELID, OLD.ctid, number_column))));
        IF OLD *= NEW THEN
            RETURN NULL;
        END IF;
        old_number := serialgrain_portable.text_of(OLD, number_column);
    END IF;

    IF TG_OP = 'TRUNCATE' THEN
        is_refused := serialgrain_portable.may_hold_numbers(TG_RELID, number_column);
    ELSIF old_number IS NULL THEN
        IF new_number IS NULL THEN
            RETURN NULL;
        END IF;
        RAISE generated_always USING
            MESSAGE = format('cannot write a number into gapless column "%s" of table "%s"',
                             number_column, TG_TABLE_NAME),
            HINT = 'For an import, the table''s owner can lock the table, SET serialgrain.protect '
                   '= off, and then call serialgrain.catch_up().';
    ELSIF new_number IS DISTINCT FROM old_number THEN
        is_refused := true;
    ELSE
        EXECUTE format(
            'SELECT (SELECT %1$s FROM (SELECT ($1).*) AS new)
                 <> (SELECT %1$s FROM (SELECT ($3).*) AS new)',
            serialgrain_portable.document_sql(TG_RELID,
                serialgrain_portable.read_options(TG_RELID, TG_ARGV[:])))
            INTO is_refused USING OLD, serialgrain.time_zone(), NEW;
    END IF;

    IF is_refused THEN
        RAISE restrict_violation USING
            MESSAGE = format('a numbered row of table "%s" cannot be removed, or have its number, '
                             'scope, day or template changed', TG_TABLE_NAME),
            HINT = 'The table''s owner can lift the protection with SET serialgrain.protect = off.';
    END IF;
    RETURN NULL;
END $$;
