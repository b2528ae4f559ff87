
CREATE FUNCTION serialgrain.time_zone() RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce(nullif(current_setting('serialgrain.time_zone', true), ''),
                    serialgrain_portable.default_time_zone())
$$;
