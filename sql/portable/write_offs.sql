-- Numbers that are written off. A role that may not read their counter finds none, so it cannot
-- delete their rows. Whatever moves a counter asks as this edition's owner, who finds them all.

CREATE FUNCTION serialgrain_portable.written_off(name text) RETURNS int8multirange
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN coalesce(range_agg(numbers), '{}') FROM serialgrain_internal.readable_write_offs
    WHERE counter = name COLLATE "C";
END $$;

CREATE FUNCTION serialgrain_portable.is_written_off(
    d serialgrain_portable.declaration, document serialgrain_portable.document, printed text
) RETURNS boolean LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    reading record := serialgrain_portable.reading_of(d, document, printed);
BEGIN
    RETURN EXISTS (SELECT FROM serialgrain_internal.readable_write_offs
                   WHERE counter = reading.counter COLLATE "C" AND numbers @> reading.n);
END $$;

CREATE FUNCTION serialgrain_portable.with_write_offs(name text, held serialgrain_portable.held)
    RETURNS serialgrain_portable.held
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    w record;
BEGIN
    FOR w IN
        SELECT lower(numbers), upper(numbers), kept.* FROM serialgrain_internal.readable_write_offs
        LEFT JOIN LATERAL (SELECT * FROM unnest(sealed_numbers, seals) AS each (n, seal)
                           WHERE each IS NOT NULL ORDER BY n DESC LIMIT 1) AS kept ON true
        WHERE counter = name COLLATE "C"
    LOOP
        held := serialgrain_portable.merged(held, (w.lower, w.upper - 1, NULL, w.n, w.seal));
    END LOOP;
    RETURN held;
END $$;

-- What a counter must continue after.
CREATE FUNCTION serialgrain_portable.used_by(triggers oid[], name text)
    RETURNS serialgrain_portable.held LANGUAGE sql
    RETURN serialgrain_portable.with_write_offs(name, serialgrain_portable.held_by(triggers, name));
