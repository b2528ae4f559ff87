CREATE EXTENSION serialgrain;

-- peek takes and creates nothing.
SELECT serialgrain.peek('a');
SELECT count(*) FROM serialgrain.counters;
SELECT max(serial_next('a')) FROM generate_series(1, 1000);
SELECT serialgrain.peek('a'), serialgrain.peek('a');
SELECT name, last_issued, reserved >= last_issued AS covered, used_at > now() - interval '1 hour' AS recent
FROM serialgrain.status;
SELECT pid IS NOT NULL AS has_worker FROM serialgrain.workers WHERE database = current_database();
SELECT leases > 0 AS has_leased FROM serialgrain.stats;

-- advance never lowers.
SELECT serialgrain.advance('a', 5), serial_next('a');
SELECT serialgrain.advance('a', 5000), serial_next('a');
SELECT serialgrain.advance('new', 41), serial_next('new');

-- reset and forget go back.
SELECT serialgrain.reset('a', 10), serial_next('a');
SELECT serialgrain.reset('a'), serial_next('a');
SELECT serialgrain.forget('a'), serialgrain.forget('a'), serialgrain.peek('a');
SELECT serial_next('a');

-- None of them is rolled back.
BEGIN;
SELECT serialgrain.advance('a', 100), serialgrain.reset('b', 7), serialgrain.forget('new');
ROLLBACK;
SELECT name, reserved FROM serialgrain.counters ORDER BY name;

-- Exhaustion: no wrapping, and a batch fails whole.
SELECT serialgrain.advance('end', 9223372036854775804);
SELECT serial_next_batch('end', 4);
SELECT serial_next_batch('end', 2);
\set VERBOSITY sqlstate
SELECT serial_next_batch('end', 2);
SELECT serial_next('end');
SELECT serial_next('end');
SELECT serial_next('end');
SELECT serialgrain.peek('end');

-- Bad input
SELECT serialgrain.peek(NULL);
SELECT serialgrain.peek('');
SELECT serialgrain.peek(repeat('x', 256));
SELECT serialgrain.advance(NULL, 1);
SELECT serialgrain.advance('a', NULL);
SELECT serialgrain.advance('a', -1);
SELECT serialgrain.reset('a', NULL);
SELECT serialgrain.reset('a', -1);
SELECT serialgrain.reset('');
SELECT serialgrain.forget(NULL);
INSERT INTO serialgrain.counters VALUES ('negative', -1);
INSERT INTO serialgrain.counters VALUES ('', 1);
SET default_transaction_read_only = on;
SELECT serialgrain.advance('a', 200);
SELECT serialgrain.reset('a');
SELECT serialgrain.forget('a');
SELECT serialgrain.peek('a');
RESET default_transaction_read_only;
SET serialgrain.time_zone = 'Nowhere/Land';
SET serialgrain.wait_timeout = 0;
\set VERBOSITY default

-- A committed write to the store ends the lease, even if it keeps the value.
SELECT max(serial_next('edit')) FROM generate_series(1, 1000);
UPDATE serialgrain.counters SET reserved = 5000000 WHERE name = 'edit';
SELECT serialgrain.peek('edit'), (SELECT last_issued FROM serialgrain.status WHERE name = 'edit');
SELECT min(serial_next('edit')) FROM generate_series(1, 1000);
UPDATE serialgrain.counters SET reserved = reserved WHERE name = 'edit' RETURNING reserved AS bound \gset
SELECT serial_next('edit') - :bound;
DELETE FROM serialgrain.counters WHERE name = 'edit';
SELECT serialgrain.peek('edit'), serial_next('edit');

-- One that is rolled back, or is to another row, skips nothing.
SELECT max(serial_next('edit')) FROM generate_series(1, 999);
BEGIN;
UPDATE serialgrain.counters SET reserved = 0 WHERE name = 'edit';
ROLLBACK;
INSERT INTO serialgrain.counters VALUES ('imported', 70);
SELECT serialgrain.peek('edit'), serial_next('edit'), serial_next('imported');

-- Every object explains itself, except the functions that are not for users.
SELECT pg_describe_object(classid, objid, 0) AS without_comment
FROM pg_depend
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'serialgrain')
    AND classid <> 'pg_type'::regclass AND obj_description(objid, classid::regclass::text) IS NULL
    AND (pg_identify_object(classid, objid, 0)).schema IS DISTINCT FROM 'serialgrain_internal';

DROP EXTENSION serialgrain;
