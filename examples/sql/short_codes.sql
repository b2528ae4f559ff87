-- Short codes, as for bookings. Six characters of base 32 hold a billion numbers. This alphabet has
-- no I, L, O or U, which are easy to misread.
--
-- Multiplying by an odd number makes successive codes look unrelated, and still gives each number
-- below 2^30 its own code. The range stops the draws before a code would repeat. The codes are not
-- secret: anyone who has seen two can work out the rest.
--
-- A comment after a statement is its result.

CREATE FUNCTION short_code(n bigint) RETURNS text IMMUTABLE STRICT RETURN (
    SELECT string_agg(substr('0123456789ABCDEFGHJKMNPQRSTVWXYZ',
        ((n * 663608943 >> shift) & 31)::int + 1, 1), '' ORDER BY shift DESC)
    FROM generate_series(0, 25, 5) AS shift);

SELECT short_code(serial_next_between('booking', 1, 1073741823))
FROM generate_series(1, 3);  -- KRVQKF, 7HQF6Y, VAK6TD
