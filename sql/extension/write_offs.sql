-- The record of the numbers that have no row, and how a table's readers and its owner reach it.

COMMENT ON TABLE serialgrain.write_offs IS 'gapless numbers that have, or soon will have, no row';
COMMENT ON COLUMN serialgrain.write_offs.sealed_numbers IS
    'the last sealed number of each range, from whose seal the chain goes on';
COMMENT ON COLUMN serialgrain.write_offs.seals IS 'the seals of sealed_numbers';

-- What an audit needs. The reasons are read by grant.
CREATE OR REPLACE VIEW serialgrain_internal.readable_write_offs WITH (security_barrier) AS
    SELECT counter, serialgrain_internal.scope_of(counter) AS scope, numbers, sealed_numbers, seals
    FROM serialgrain.write_offs WHERE serialgrain_internal.may_read_counter(counter);
GRANT SELECT ON serialgrain_internal.readable_write_offs TO PUBLIC;

-- A renamed table and its clone can both lack the series' name. It is then nobody's, until their owner
-- gives one of them another, and that one must take the write-offs along.
CREATE OR REPLACE FUNCTION serialgrain_internal.owns_counter(name text) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT (every(is_owner) OR bool_or(is_owner AND serialgrain_internal.has_own_series(id))) IS TRUE
    FROM serialgrain_internal.split_name(name), serialgrain_internal.carriers_of(series)
    JOIN pg_class AS c ON c.oid = on_table, pg_has_role(relowner, 'USAGE') AS is_owner
    WHERE series <> ''
$$;

-- This spares a table's owner any grant, and leaves it no say in who wrote a row, or when.
CREATE OR REPLACE VIEW serialgrain_internal.own_write_offs WITH (security_barrier) AS
    SELECT counter, numbers, reason, sealed_numbers, seals
    FROM serialgrain.write_offs WHERE serialgrain_internal.owns_counter(counter)
    WITH CHECK OPTION;
GRANT SELECT, INSERT ON serialgrain_internal.own_write_offs TO PUBLIC;

CREATE OR REPLACE FUNCTION serialgrain_internal.write_offs_of(triggers oid[], scope text)
    RETURNS SETOF serialgrain_internal.readable_write_offs
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
    SET enable_seqscan = off AS $$
DECLARE
    prefix text COLLATE "C";
BEGIN
    FOR prefix IN
        SELECT DISTINCT serialgrain_internal.series_prefix(series)
        FROM pg_trigger, serialgrain_internal.trigger_options(tgargs)
        WHERE oid = ANY (triggers) AND series <> ''
    LOOP
        IF scope <> '' THEN
            RETURN QUERY
            SELECT * FROM serialgrain_internal.readable_write_offs AS w
            WHERE w.scope = write_offs_of.scope
                AND serialgrain_internal.without_prefix(counter, prefix) IS NOT NULL;
        ELSE
            RETURN QUERY
            SELECT * FROM serialgrain_internal.readable_write_offs AS w
            WHERE counter >= prefix AND counter < left(prefix, -1) || '~'
                AND serialgrain_internal.without_prefix(counter, prefix) IS NOT NULL
                AND (write_offs_of.scope IS NULL OR w.scope IS NULL);
        END IF;
    END LOOP;
END $$;

-- Those that a table takes along when it gets another series, under their new names.
CREATE OR REPLACE FUNCTION serialgrain_internal.write_offs_to_take(old_series text, new_series text)
    RETURNS SETOF serialgrain_internal.own_write_offs
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT serialgrain_internal.with_prefix(stem, serialgrain_internal.series_prefix(new_series)),
           numbers, reason, sealed_numbers, seals
    FROM serialgrain_internal.own_write_offs, serialgrain_internal.without_prefix(
        counter, serialgrain_internal.series_prefix(old_series)) AS stem
    WHERE old_series <> '' AND stem IS NOT NULL
        AND counter >= serialgrain_internal.series_prefix(old_series)
        AND counter < left(serialgrain_internal.series_prefix(old_series), -1) || '~'
$$;
