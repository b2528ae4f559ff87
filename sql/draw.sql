CREATE EXTENSION serialgrain;

-- A name needs no declaration, and names are independent.
SELECT serial_next('orders'), serial_next('orders'), serial_next('tickets');

-- A range ends, unless it goes round.
SELECT serial_next_between('ranged', 8, 9) FROM generate_series(1, 2);
SELECT serial_next_between('ranged', 8, 9);
SELECT serial_next_between('round', 8, 9, cycle => true) FROM generate_series(1, 3);
SELECT serialgrain.forget('ranged'), serialgrain.forget('round');

-- Names are compared byte for byte.
SELECT name, serial_next(name)
FROM unnest(ARRAY['Orders', 'orders ', '订单', U&'\00E9', U&'e\0301', $$'; DROP TABLE x; --$$]) AS name;
SELECT serial_next(repeat('x', 255)), serial_next(repeat('x', 254)), serial_next(repeat('单', 85));

-- A rollback does not give a number back.
BEGIN;
SELECT serial_next('orders');
ROLLBACK;
SELECT serial_next('orders');

-- Batches
SELECT * FROM serial_next_batch('batch', 3);
SELECT serial_next_batch('batch', 0);
SELECT n, serial_next_batch('batch', n) FROM generate_series(1, 2) AS n;
SELECT serial_next_batch('huge', 1000000000) LIMIT 2;
SELECT serial_next('huge');

CREATE FUNCTION estimated_rows(query text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN plan -> 0 -> 'Plan' ->> 'Plan Rows';
END $$;
SELECT n, estimated_rows(format('SELECT * FROM serial_next_batch(''plan'', %s)', n))
FROM unnest(ARRAY['0', '12345', '6 * 7', 'NULL']) AS n;
SELECT serialgrain.peek('plan');
DROP FUNCTION estimated_rows;

-- One number a row, however the row comes.
CREATE TABLE orders (no bigint PRIMARY KEY DEFAULT serial_next('rows'), way text);
INSERT INTO orders (way) VALUES ('values'), ('values') RETURNING no;
INSERT INTO orders SELECT serial_next('rows'), 'select' FROM generate_series(1, 2);
COPY orders (way) FROM stdin;
copy
copy
\.
PREPARE place(text) AS INSERT INTO orders VALUES (serial_next($1), 'prepared');
SET plan_cache_mode = force_generic_plan;
EXECUTE place('rows');
EXECUTE place('rows');
RESET plan_cache_mode;
SELECT * FROM orders ORDER BY no;
DROP TABLE orders;

-- One call site, changing names, some of them compressed.
CREATE TABLE names (name text, filler text) WITH (toast_tuple_target = 128);
ALTER TABLE names ALTER filler SET STORAGE PLAIN;
INSERT INTO names SELECT repeat(letter, 250), repeat('.', 3000) FROM unnest('{a,b,a,a,b}'::text[]) AS letter;
SELECT left(name, 1), pg_column_size(name) < 250 AS compressed, serial_next(name) FROM names;
DROP TABLE names;

-- Bad input takes no number.
\set VERBOSITY sqlstate
SELECT serial_next(NULL);
SELECT serial_next('');
SELECT serial_next(repeat('x', 256));
SELECT serial_next(repeat('单', 86));
SELECT serial_next_batch(NULL, 1);
SELECT serial_next_batch('', 1);
SELECT serial_next_batch(repeat('x', 256), 1);
SELECT serial_next_batch('orders', NULL);
SELECT serial_next_batch('orders', -1);
SELECT serial_next_batch('orders', 1000000001);
BEGIN READ ONLY;
SELECT serial_next('orders');
ROLLBACK;
BEGIN READ ONLY;
SELECT serial_next_batch('orders', 2);
ROLLBACK;
SELECT serial_next('orders'), serial_next(repeat('x', 255));

-- A call site that has its actor at hand checks too.
SELECT max(serial_next('warm')) FROM generate_series(1, 100);
SELECT serial_next('warm'), set_config('transaction_read_only', 'on', true) FROM generate_series(1, 2);
SELECT serial_next(name) FROM unnest(ARRAY['warm', '']) AS name;
SELECT serialgrain.peek('warm');
\set VERBOSITY default

SELECT proname, provolatile, proparallel FROM pg_proc
WHERE proname IN ('serial_next', 'serial_next_batch') ORDER BY 1;

DROP EXTENSION serialgrain;
