CREATE TABLE orders AS SELECT generate_series(1, 1000) AS id;

-- Installing and numbering in one transaction, rolled back and then committed.
BEGIN;
CREATE EXTENSION serialgrain;
ALTER TABLE orders ADD no bigint UNIQUE DEFAULT serial_next('orders');
SELECT min(no), max(no) FROM orders;
ROLLBACK;

BEGIN;
SAVEPOINT first_try;
CREATE EXTENSION serialgrain;
SELECT serial_next('orders');
ROLLBACK TO first_try;
CREATE EXTENSION serialgrain;
ALTER TABLE orders ADD no bigint UNIQUE DEFAULT serial_next('orders');
SAVEPOINT later;
SELECT serial_next('orders'), serial_next('in savepoint');
ROLLBACK TO later;
SELECT serial_next('orders'), serialgrain.peek('orders'), serialgrain.peek('unknown');
SELECT serialgrain.advance('old', 50), serialgrain.reset('zero'), serial_next('gone'),
    serialgrain.forget('gone');
SELECT serial_next_batch('old', 2);
COMMIT;
SELECT name, reserved FROM serialgrain.counters ORDER BY name;
INSERT INTO orders (id) VALUES (0) RETURNING no;
DROP TABLE orders;

-- A new installation starts afresh, in two transactions or one.
SELECT max(serial_next('a')) FROM generate_series(1, 100);
DROP EXTENSION serialgrain;
CREATE EXTENSION serialgrain;
SELECT max(serial_next('a')) FROM generate_series(1, 100);
BEGIN;
DROP EXTENSION serialgrain;
CREATE EXTENSION serialgrain;
SELECT serial_next('a');
ROLLBACK;
SELECT serial_next('a');

-- So does TRUNCATE.
TRUNCATE serialgrain.counters;
SELECT max(serial_next('a')) FROM generate_series(1, 100);
BEGIN;
TRUNCATE serialgrain.counters;
SELECT serial_next('a'), serial_next('a');
TRUNCATE serialgrain.counters;
SELECT serial_next('a');
SAVEPOINT undone;
TRUNCATE serialgrain.counters;
SELECT serial_next('a');
ROLLBACK TO undone;
SELECT serial_next('a');
COMMIT;
SELECT max(serial_next('a')) FROM generate_series(1, 98);

-- A transaction that locks the store continues the lease, and keeps the lock past a savepoint.
BEGIN;
SAVEPOINT locking;
LOCK serialgrain.counters IN SHARE MODE;
SELECT serial_next('a');
ROLLBACK TO locking;
SELECT serial_next('a');
COMMIT;
SELECT serial_next('a');

-- A transaction sees its own writes to the store.
BEGIN;
INSERT INTO serialgrain.counters VALUES ('b', 500);
UPDATE serialgrain.counters SET reserved = 900 WHERE name = 'a';
SELECT serial_next('a'), serial_next('b'), serial_next('untouched');
COMMIT;
SELECT serial_next('a'), serial_next('b'), serial_next('untouched');
BEGIN;
DELETE FROM serialgrain.counters WHERE name = 'a';
SELECT serialgrain.peek('a'), serial_next('a');
SAVEPOINT undone;
UPDATE serialgrain.counters SET reserved = 0 WHERE name = 'b';
SELECT serial_next('b');
ROLLBACK TO undone;
SELECT serial_next('b');
COMMIT;
SELECT serial_next('a'), serial_next('b');

-- An import cannot see positions in memory, so it may raise them but not lower them.
BEGIN;
TRUNCATE serialgrain.counters;
SELECT max(serial_next('low')), max(serial_next('high')) FROM generate_series(1, 100);
INSERT INTO serialgrain.counters VALUES ('low', 10), ('high', 1000);
COMMIT;
SELECT serial_next('low'), serial_next('high');

DROP EXTENSION serialgrain;
