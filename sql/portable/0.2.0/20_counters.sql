
CREATE FUNCTION serialgrain_portable.check_range(minvalue bigint, maxvalue bigint)
    RETURNS void LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM serialgrain_portable.require(minvalue::text, maxvalue::text);
    IF minvalue NOT BETWEEN 1 AND maxvalue THEN
        RAISE invalid_parameter_value USING MESSAGE = 'minvalue must be from 1 to maxvalue';
    END IF;
END $$;

CREATE FUNCTION serial_next_between(
    name text, minvalue bigint, maxvalue bigint DEFAULT 9223372036854775807,
    cycle boolean DEFAULT false
) RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM serialgrain_portable.require(name),
            serialgrain_portable.check_range(minvalue, maxvalue),
            serialgrain_portable.require(cycle::text);
    IF NOT cycle THEN
        RETURN serialgrain_portable.draw(name COLLATE "C", 1, minvalue, maxvalue);
    ELSIF maxvalue = 9223372036854775807 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a cycle needs a maxvalue';
    END IF;
    RETURN minvalue + (serialgrain_portable.draw(name COLLATE "C", 1, minvalue) - minvalue)
                      % (maxvalue - minvalue + 1);
END $$;

-- Nothing that it counts ever happens here.
CREATE FUNCTION serialgrain.totals(
    OUT leases bigint, OUT settles bigint, OUT evictions bigint,
    OUT waits bigint, OUT timeouts bigint, OUT errors bigint) RETURNS SETOF record
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS 'SELECT 0, 0, 0, 0, 0, 0';
