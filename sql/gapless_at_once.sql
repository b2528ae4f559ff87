-- Gapless numbers that are drawn at once, and given back by a rollback.
CREATE EXTENSION serialgrain;

BEGIN;
SELECT serial_gapless_next('a');
SAVEPOINT before;
SELECT serial_gapless_batch('a', 2);
ROLLBACK TO before;
SELECT serial_gapless_next('a');
COMMIT;
SELECT serial_gapless_batch('a', 0);

BEGIN;
SELECT serialgrain.gapless_advance('a', 500);
ROLLBACK;
SELECT serialgrain.gapless_advance('a', 40), serial_gapless_next('a');

SELECT serial_gapless_next('permits', 501, 501);
SELECT serial_gapless_next('permits', 501, 501);
\echo :SQLSTATE

SELECT serial_gapless_text('V{YY}-{###}', 'acme', '2026-03-01') FROM generate_series(1, 2);
SELECT name, scope, first, last FROM serialgrain.gapless_status ORDER BY name;

DROP EXTENSION serialgrain;
