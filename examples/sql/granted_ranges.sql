-- Draws from ranges that an authority has granted, and warns before one runs out. When a range is
-- extended, update its column "last", and the numbers continue without a gap.
--
-- A comment after a statement is its result.

-- 1. Keep the ranges in a table, and draw through a function.
CREATE TABLE granted (
    kind text PRIMARY KEY, prefix text, first bigint, last bigint, warn_at bigint);
CREATE VIEW granted_template AS
SELECT *, format('%s{######:%s..%s}', prefix, first, last) AS template FROM granted;

CREATE FUNCTION next_granted(kind text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    g granted_template;
    number text;
    remaining bigint;
BEGIN
    SELECT * INTO STRICT g FROM granted_template AS t WHERE t.kind = next_granted.kind;
    number := serial_next_text(g.template);
    remaining := g.last - serialgrain.parse_number(g.template, number);
    IF remaining <= g.warn_at THEN
        RAISE WARNING 'numbers left for %: %', kind, remaining;
    END IF;
    RETURN number;
END $$;

INSERT INTO granted VALUES ('receipt', 'RC', 501, 505, 2);
SELECT next_granted('receipt');  -- RC000501

-- 2. A monitoring system can ask how many numbers are left without drawing.
SELECT kind, last - greatest(serialgrain.peek(serialgrain.counter_name(template)), first - 1)
FROM granted_template;  -- receipt | 4
