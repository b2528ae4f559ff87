
-- SQL that the portable edition shares reads the zone through this, as that has no such setting.
CREATE FUNCTION serialgrain.time_zone() RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
    RETURN pg_catalog.current_setting('serialgrain.time_zone'::pg_catalog.text);
