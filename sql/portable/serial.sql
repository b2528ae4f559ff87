-- The trigger of add_serial(). It has the rights of this edition's owner, so that a writer needs no
-- grant, and can draw only for a row that it really writes.

CREATE FUNCTION serialgrain_portable.draw_serial(
    d serialgrain_portable.declaration, document serialgrain_portable.document
) RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    draw serialgrain_portable.draw := serialgrain_portable.draw_for(d, document);
    n bigint := serialgrain_portable.draw(
        draw.counter, 1, draw.lowest, draw.highest, for_row => true,
        partitioned => CASE WHEN serialgrain_portable.has_partitions(d) THEN d END);
    way record;
BEGIN
    -- A failed INSERT gives its number back, so a text that is taken would stop the series for good.
    IF serialgrain_portable.may_read_safely(d.root) THEN
        way := serialgrain_portable.way_on(d, draw, n - 1, is_definer => true);
        IF greatest((way.held).highest, way.free - 1) >= n THEN
            PERFORM serialgrain_portable.move(
                draw.counter, greatest((way.held).highest, way.free - 1), may_lower => false);
            n := serialgrain_portable.draw(draw.counter, 1, draw.lowest, draw.highest, for_row => true);
        END IF;
    ELSIF NOT serialgrain_portable.has_unique_index(d) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('role %I cannot make sure that a number of %s is free',
                             current_user, d.root),
            DETAIL = 'The table has no unique index, so that role must be able to read it whole, '
                     'and for another owner''s table at READ COMMITTED.',
            HINT = format('GRANT SELECT ON %s TO %I;', d.root, current_user);
    END IF;
    RETURN serialgrain_portable.print(draw.form, draw.scopes, n);
END $$;

CREATE OR REPLACE FUNCTION serialgrain.fill_number() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    d serialgrain_portable.declaration;
    fields record;
    reading record;
BEGIN
    d := serialgrain_portable.compiled(serialgrain_portable.fired(TG_RELID, TG_NAME));
    IF (TG_WHEN, TG_LEVEL, TG_OP) <> ('BEFORE', 'ROW', 'INSERT') OR d.series = '' THEN
        RAISE trigger_protocol_violated USING
            MESSAGE = 'serialgrain.fill_number() is only for the triggers that add_serial() creates';
    ELSIF d.has_domain THEN
        PERFORM serialgrain_portable.refuse_foreign_domain(d);
    END IF;
    IF NOT d.bears_name THEN
        PERFORM serialgrain_portable.require_right_to_draw(d);
    END IF;

    fields := serialgrain_portable.fields_of(NEW, d);
    IF fields.number IS NULL THEN
        RETURN jsonb_populate_record(NEW, jsonb_build_object(
            d.number_column, serialgrain_portable.draw_serial(d, fields.document)));
    END IF;
    reading := serialgrain_portable.reading_of(d, fields.document, fields.number);
    IF reading.n IS NOT NULL AND NOT serialgrain_portable.is_being_restored(TG_RELID) THEN
        PERFORM serialgrain_portable.move(reading.counter, reading.n, may_lower => false);
    ELSIF EXISTS (
        SELECT FROM serialgrain.counters WHERE name = reading.counter COLLATE "C" AND reserved < reading.n)
    THEN
        -- A restore may have yet to create the primary key, which move() needs.
        UPDATE serialgrain.counters SET reserved = reading.n, leased_from = NULL
        WHERE name = reading.counter COLLATE "C" AND reserved < reading.n;
    END IF;
    RETURN NEW;
END $$;

-- Filling the column runs its domain's checks, and would do so as this edition's owner.
CREATE FUNCTION serialgrain_portable.refuse_foreign_domain(d serialgrain_portable.declaration)
    RETURNS void LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT serialgrain_portable.refuse(d.relation, '0A000', format(
        'column "%s" has a domain, and the table is not of the role that installed serialgrain',
        d.number_column))
    FROM pg_class, pg_namespace AS n
    WHERE pg_class.oid = d.relation AND nspname = 'serialgrain_portable' AND relowner <> n.nspowner
$$;
