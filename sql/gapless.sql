CREATE EXTENSION serialgrain;
SET DateStyle = ISO;

CREATE TABLE invoice (
    id int PRIMARY KEY,
    tenant text DEFAULT 'a',
    issued_on date DEFAULT '2026-03-01',
    posted boolean DEFAULT true,
    note text,
    number text,
    UNIQUE (tenant, number)
);
SELECT serialgrain.add_gapless('invoice', 'number', 'INV-{YYYY}-{###}', scope => 'tenant',
    date_column => 'issued_on', condition => 'NEW.posted', protect => false);
PREPARE numbers (int) AS SELECT id, number FROM invoice WHERE id >= $1 ORDER BY id;

-- Rows are numbered at commit, in the order written. A rollback leaves no gap.
BEGIN;
INSERT INTO invoice (id) VALUES (9);
ROLLBACK;
BEGIN;
INSERT INTO invoice (id, tenant, issued_on)
VALUES (2, 'a', '2026-01-02'), (1, 'a', '2026-01-01'), (3, 'b', '2026-01-01'), (4, 'a', '2025-12-31');
EXECUTE numbers(1);
COMMIT;
EXECUTE numbers(1);
SELECT name, last FROM serialgrain.gapless_counters ORDER BY name;

-- Only what is left at commit takes a number, once, from the series that it then belongs to.
BEGIN;
INSERT INTO invoice (id) SELECT generate_series(10, 14);
SAVEPOINT before;
INSERT INTO invoice (id) VALUES (15);
DELETE FROM invoice WHERE id = 10;
ROLLBACK TO before;
DELETE FROM invoice WHERE id = 11;
UPDATE invoice SET posted = false WHERE id = 12;
UPDATE invoice SET tenant = 'b' WHERE id = 13;
UPDATE invoice SET number = 'by hand' WHERE id = 14;
INSERT INTO invoice (id) VALUES (16);
DO $$ BEGIN FOR i IN 1..500 LOOP UPDATE invoice SET note = i WHERE id = 10; END LOOP; END $$;
UPDATE invoice SET posted = false WHERE id = 16;
UPDATE invoice SET posted = true WHERE id = 16;
COMMIT;
EXECUTE numbers(10);
UPDATE invoice SET posted = true WHERE id = 12;
SELECT number FROM invoice WHERE id = 12;

-- A number that is overwritten with NULL comes back, even if the row then leaves the condition.
UPDATE invoice SET number = NULL WHERE id = 10;
BEGIN;
UPDATE invoice SET number = NULL WHERE id IN (12, 16);
UPDATE invoice SET note = 'again' WHERE id = 12;
UPDATE invoice SET posted = false WHERE id = 16;
COMMIT;
EXECUTE numbers(10);

-- serial_gapless_now numbers early. A savepoint takes that back, but not the need for a number.
BEGIN;
INSERT INTO invoice (id) VALUES (20), (21);
SAVEPOINT before;
INSERT INTO invoice (id) VALUES (22);
SELECT serial_gapless_now(), serial_gapless_now();
EXECUTE numbers(20);
ROLLBACK TO before;
DELETE FROM invoice WHERE id = 20;
SELECT serial_gapless_now();
UPDATE invoice SET number = NULL WHERE id = 21;
INSERT INTO invoice (id) VALUES (23);
COMMIT;
EXECUTE numbers(20);

-- Other ways to write and to commit
COPY invoice (id) FROM stdin;
30
31
\.
INSERT INTO invoice (id) VALUES (31), (32) ON CONFLICT (id) DO UPDATE SET number = EXCLUDED.number;
MERGE INTO invoice USING (VALUES (33)) AS v (id) ON invoice.id = v.id
    WHEN NOT MATCHED THEN INSERT (id) VALUES (v.id);
DO $$
DECLARE
    i int;
BEGIN
    FOR i IN SELECT generate_series(34, 36) LOOP
        INSERT INTO invoice (id) VALUES (i);
        IF i = 35 THEN ROLLBACK; ELSE COMMIT; END IF;
    END LOOP;
END $$;
EXECUTE numbers(30);

-- A series is imported with one INSERT, and the other counters know nothing of it.
INSERT INTO serialgrain.gapless_counters VALUES ('{=public.invoice.number}INV-2026-{#}{@old}', 999);
INSERT INTO invoice (id, tenant) VALUES (40, 'old');
EXECUTE numbers(40);
SELECT count(*) FROM serialgrain.counters;

-- A row that cannot be numbered fails the commit.
INSERT INTO invoice (id, tenant) VALUES (50, NULL);
\echo :SQLSTATE
INSERT INTO invoice (id, issued_on) VALUES (50, NULL);
\echo :SQLSTATE
INSERT INTO invoice (id, issued_on) VALUES (50, 'infinity');
EXECUTE numbers(50);

-- Types of number, scope and date, on one table. Timestamps are read in serialgrain.time_zone.
CREATE DOMAIN code AS varchar(9);
CREATE TYPE kind AS ENUM ('credit');
CREATE TABLE mixed (
    "Small one" smallint, code code, local text,
    kind kind DEFAULT 'credit', shop char(5) DEFAULT 'x', till bigint DEFAULT 7,
    instant timestamptz DEFAULT '2025-12-31 20:00+00', wall timestamp DEFAULT '2025-12-31 20:00',
    UNIQUE (kind, "Small one"), UNIQUE (shop, code), UNIQUE (till, local)
);
SET serialgrain.time_zone = 'Asia/Shanghai';
SELECT serialgrain.add_gapless('mixed', 'Small one', scope => 'kind', counter => 'small', series => 'a'),
       serialgrain.add_gapless('mixed', 'code', '{YYYY}-{#}', 'shop', 'instant', series => 'b'),
       serialgrain.add_gapless('mixed', 'local', '{YYYY}/{#!}', 'till', 'wall', series => 'c');
INSERT INTO mixed (shop) VALUES ('x'), ('x ');
UPDATE mixed SET code = NULL, local = NULL;
SELECT "Small one", code, local FROM mixed ORDER BY 1;
SELECT name, last FROM serialgrain.gapless_counters WHERE name NOT LIKE '%INV%' ORDER BY name;

-- A number that does not fit is never cut.
UPDATE serialgrain.gapless_counters SET last = 9 WHERE name = '{=c}2025/{#}{@7}';
INSERT INTO mixed DEFAULT VALUES;
UPDATE serialgrain.gapless_counters SET last = 9999 WHERE name = '{=b}2026-{#}{@x}';
INSERT INTO mixed DEFAULT VALUES;
UPDATE serialgrain.gapless_counters SET last = 32767 WHERE name = '{=a}small{@credit}';
INSERT INTO mixed DEFAULT VALUES;
UPDATE serialgrain.gapless_counters SET last = 9223372036854775807 WHERE name = '{=a}small{@credit}';
INSERT INTO mixed DEFAULT VALUES;

DROP TABLE invoice, mixed;
DROP DOMAIN code;
DROP TYPE kind;
DROP EXTENSION serialgrain;
