-- Functions that add check digits to a number.
--
-- A comment after a statement is its result.

-- 1. Luhn is the check digit of payment cards and of many account numbers. The argument must be
-- digits.
CREATE FUNCTION with_luhn(digits text) RETURNS text IMMUTABLE STRICT RETURN (
    SELECT digits || (10 - sum(CASE place % 2 WHEN 1 THEN d * 2 % 10 + d / 5 ELSE d END) % 10) % 10
    FROM unnest(string_to_array(reverse(digits), NULL)::int[]) WITH ORDINALITY AS t (d, place));

SELECT with_luhn(serial_next_text('{YY}{######!}', on_date => '2026-03-09'));  -- 260000013

-- 2. GS1 is the check digit of GTINs (EAN-13) and SSCCs. Write your company prefix into the
-- template, and give the number a "!", because a code that widened would be invalid.
CREATE FUNCTION with_gs1(digits text) RETURNS text IMMUTABLE STRICT RETURN (
    SELECT digits || (10 - sum(CASE place % 2 WHEN 1 THEN d * 3 ELSE d END) % 10) % 10
    FROM unnest(string_to_array(reverse(digits), NULL)::int[]) WITH ORDINALITY AS t (d, place));

SELECT with_gs1(serial_next_text('9521234{#####!}'));  -- 9521234000013

-- 3. ISO 11649 is the creditor reference of SEPA payments. It holds up to 21 digits and capital
-- letters, so leave separators out of the template.
CREATE FUNCTION creditor_reference(reference text) RETURNS text IMMUTABLE STRICT RETURN (
    SELECT 'RF' || to_char(98 - string_agg(digits, '' ORDER BY place)::numeric % 97, 'FM00')
        || reference
    FROM string_to_table(reference || 'RF00', NULL) WITH ORDINALITY AS t (c, place),
        LATERAL (SELECT CASE WHEN ascii(c) >= 65 THEN (ascii(c) - 55)::text ELSE c END)
            AS d (digits));

SELECT creditor_reference(
    serial_next_text('INV{YYYY}{#####}', on_date => '2026-03-09'));  -- RF76INV202600001
