
CREATE FUNCTION serialgrain.today() RETURNS date
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$ BEGIN RETURN serialgrain_portable.date_in(now(), serialgrain.time_zone()); END $$;

CREATE FUNCTION serial_next_text(
    template text, scope text DEFAULT '', on_date date DEFAULT serialgrain.today(),
    counter text DEFAULT ''
) RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    s serialgrain_portable.series;
BEGIN
    PERFORM serialgrain_portable.require(template, scope, on_date::text, counter);
    s := serialgrain_portable.select_series(template, ARRAY[scope], on_date, counter);
    RETURN serialgrain_portable.print(s, serialgrain_portable.draw(
        serialgrain_portable.name_counter('', s.stem, ARRAY[scope]) COLLATE "C",
        1, greatest(s.lowest, 1), s.highest));
END $$;

CREATE FUNCTION serialgrain.counter_name(
    template text, scope text DEFAULT '', on_date date DEFAULT serialgrain.today(),
    counter text DEFAULT ''
) RETURNS text LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$ BEGIN RETURN serialgrain.series_name('', template, ARRAY[scope], on_date, counter); END $$;

CREATE FUNCTION serialgrain.format_number(
    template text, n bigint, on_date date DEFAULT serialgrain.today()
) RETURNS text LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM serialgrain_portable.require(template, n::text);
    IF n < 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a document number must not be negative';
    END IF;
    PERFORM serialgrain_portable.require(on_date::text);
    RETURN serialgrain_portable.print(
        serialgrain_portable.select_series(template, '{}', on_date, ''), n);
END $$;
