-- Sealed documents, their digest, and write-offs.
CREATE EXTENSION serialgrain;
\set SHOW_CONTEXT never
\pset format unaligned
SET DateStyle = ISO;

CREATE TABLE bill (
    id int PRIMARY KEY, tenant text NOT NULL, issued_on date NOT NULL, status text NOT NULL,
    total numeric, number text, seal text, UNIQUE (tenant, number));
CREATE TABLE bill_line (bill_id bigint REFERENCES bill ON DELETE CASCADE, item text, price numeric, note text);
SELECT serialgrain.add_gapless('bill', 'number', 'B-{YYYY}-{###}',
    scope => 'tenant', date_column => 'issued_on', condition => 'NEW.status <> ''draft''',
    sealed => 'total, bill_line(item, price)', seal_column => 'seal');
SELECT sealed, seal_column, seal_function FROM serialgrain.series WHERE relation = 'bill'::regclass;

-- Drafts are free. Each seal follows from the one before it.
INSERT INTO bill SELECT n, 'acme', '2026-03-01', 'draft', 10 * n FROM generate_series(1, 4) AS n;
INSERT INTO bill_line VALUES (1, 'bolt', 4), (1, 'nut', 5), (2, 'gear', 20);
UPDATE bill_line SET price = 6 WHERE item = 'nut';
UPDATE bill SET status = 'sent';
SELECT number, seal FROM bill ORDER BY id;
SELECT seal = encode(sha256(sha256('10:B-2026-001,10:2026-03-01,2:10,21:3:nut,1:6,4:bolt,1:4,,')), 'hex') AS by_hand
FROM bill WHERE id = 1;

-- What is not sealed stays free, and an ORM's save changes nothing.
UPDATE bill SET status = 'paid', total = 10.00, number = NULL, seal = NULL WHERE id = 1;
UPDATE bill_line SET note = 'late';
UPDATE bill SET total = 1 WHERE id = 1;
UPDATE bill SET id = 9 WHERE id = 3;
UPDATE bill SET seal = 'mine' WHERE id = 1;
INSERT INTO bill VALUES (5, 'acme', '2026-03-01', 'draft', 0, NULL, 'mine');
INSERT INTO bill_line VALUES (1, 'extra', 1);
UPDATE bill_line SET price = 0;
UPDATE bill_line SET bill_id = NULL;
DELETE FROM bill_line;
TRUNCATE bill_line;

SELECT serialgrain.digest('bill') AS kept \gset
SELECT jsonb_pretty(:'kept');
SELECT scopes, first_number, last_number, first_date, last_date, broken, matches_digest, ok
FROM serialgrain.audit('bill', 'acme', :'kept');

-- The owner can change a document, but not unseen.
BEGIN;
SET LOCAL serialgrain.protect = off;
UPDATE bill_line SET price = 2 WHERE item = 'gear';
SELECT broken, matches_digest, ok FROM serialgrain.audit('bill', digest => :'kept');
ROLLBACK;

-- Archive two documents, and void two numbers.
SELECT serialgrain.counter_of('bill', '{"tenant": "acme", "issued_on": "2026-03-01"}') AS counter \gset
SELECT serialgrain.write_off('bill', :'counter', '{[1,2]}', 'archived');
SELECT serialgrain.write_off('bill', :'counter', '{[2,3]}', 'again');
SELECT serialgrain.write_off('bill', :'counter', '{[6,7]}', 'not the next');
SELECT serialgrain.write_off('bill', :'counter', '{[5,6]}', ' ');
SELECT serialgrain.write_off('bill', :'counter', '{[5,6]}', 'misprinted');
DELETE FROM bill WHERE id = 3;
DELETE FROM bill WHERE id <= 2;
INSERT INTO bill VALUES (5, 'acme', '2026-03-02', 'sent', 50);
SELECT first_number, last_number, missing, written_off, broken, matches_digest, ok
FROM serialgrain.audit('bill', digest => :'kept');
SELECT numbers, reason, sealed_numbers FROM serialgrain.write_offs ORDER BY 1;

SELECT serialgrain.alter_gapless('bill', 'number', sealed => 'total');
SELECT serialgrain.alter_gapless('bill', 'number', 'BILL-{YYYY}-{###}');
SELECT count(*) FROM serialgrain.audit('bill', digest => '{"format": 1}');

-- A function of one's own, added to rows that have their numbers.
CREATE TABLE entry (position bigint UNIQUE, body text, seal text);
CREATE FUNCTION entry_seal(document entry, previous text) RETURNS text
    RETURN previous || document.position || document.body;
SELECT serialgrain.add_gapless('entry', 'position');
INSERT INTO entry (body) VALUES ('a'), ('b');
SELECT serialgrain.alter_gapless('entry', 'position', sealed => 'body', seal_column => 'seal',
                                 seal_function => 'entry_seal');
INSERT INTO entry (body) VALUES ('c');
SELECT * FROM entry ORDER BY 1;
SELECT broken, matches_digest, ok FROM serialgrain.audit('entry', digest => serialgrain.digest('entry'));

SET serialgrain.protect = off;
TRUNCATE bill, bill_line, entry;
SELECT serialgrain.restart('bill'), serialgrain.restart('entry');
SELECT count(*) FROM serialgrain.write_offs;
DROP TABLE bill_line, bill;
SELECT serialgrain.drop_gapless('entry', 'position');
DROP FUNCTION entry_seal;
DROP TABLE entry;
DROP EXTENSION serialgrain;
