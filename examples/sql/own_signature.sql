-- An application signs each receipt, together with the signature before it, with a key that the
-- database never sees.
--
-- A comment after a statement is its result.

-- 1. The signature is written after the stamp, so it is not among the sealed columns. The number
-- has a fixed width, so that its text sorts in the order of the count.
CREATE TABLE receipt (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    till text NOT NULL,
    total numeric NOT NULL,
    number text,
    signature text,
    UNIQUE (till, number));
SELECT serialgrain.add_gapless('receipt', 'number', 'R-{########!}', scope => 'till',
    sealed => 'total');

-- What the application signs. Look only among the rows of the same counter, as only that is held.
-- Under a template with a year, those are the same year's.
CREATE VIEW to_sign AS
SELECT id, number, total,
    (SELECT signature FROM receipt AS earlier
     WHERE earlier.till = receipt.till AND earlier.number < receipt.number
     ORDER BY earlier.number DESC LIMIT 1) AS previous
FROM receipt;

-- 2. Each receipt takes one transaction, at READ COMMITTED: an older snapshot could miss the
-- previous receipt. From serial_gapless_now() on, the till's other writers wait. If signing fails,
-- roll back, and the number is free again.
BEGIN ISOLATION LEVEL READ COMMITTED;
INSERT INTO receipt (till, total) VALUES ('front', 12) RETURNING id;  -- 1
SELECT serial_gapless_now();
SELECT number, total, previous FROM to_sign WHERE id = 1;  -- R-00000001 | 12 | NULL
UPDATE receipt SET signature = 'c2lnbmVk' WHERE id = 1;
COMMIT;

BEGIN ISOLATION LEVEL READ COMMITTED;
INSERT INTO receipt (till, total) VALUES ('front', 30) RETURNING id;  -- 2
SELECT serial_gapless_now();
SELECT number, total, previous FROM to_sign WHERE id = 2;  -- R-00000002 | 30 | c2lnbmVk
UPDATE receipt SET signature = 'YWdhaW4=' WHERE id = 2;
COMMIT;
