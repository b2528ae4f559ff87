CREATE EXTENSION serialgrain;
CREATE VIEW everything AS
    SELECT 'ordinary' AS kind, name, last_issued AS last FROM serialgrain.status
    UNION ALL SELECT 'gapless', name, last FROM serialgrain.gapless_counters
    ORDER BY 2, 1;

-- rename covers both kinds, and the old name starts again. Such a pair can no longer be started,
-- but an earlier release may have left one.
SELECT serial_next('a');
SELECT serial_gapless_next('a', 11);
INSERT INTO serialgrain.gapless_counters (name, first, last) VALUES ('a', 11, 11);
SELECT max(serial_next('a')), max(serial_gapless_next('a', 11)) FROM generate_series(2, 100);
SELECT serialgrain.rename('a', 'b'), serialgrain.rename('a', 'b'), serialgrain.rename('a', 'a');
SELECT * FROM everything;
SELECT name, first FROM serialgrain.gapless_counters;
SELECT serial_next('b'), serial_gapless_next('b'), serial_next('a'), serial_gapless_next('g');

-- A new name must be free, in both kinds.
SELECT serialgrain.rename('a', 'b');
SELECT serialgrain.rename('a', 'a');
SELECT serialgrain.rename('a', 'g');
SELECT serialgrain.rename('g', 'a');
SELECT serial_next('a'), serial_next('b');

-- Draws later in the transaction, from one call site, and a swap.
BEGIN;
SELECT serial_next('a'), CASE WHEN turn = 2 THEN serialgrain.rename('a', 'c') END, serial_next('c')
FROM generate_series(2, 3) AS turn;
SELECT serialgrain.rename('a', 'spare'), serialgrain.rename('c', 'a'), serialgrain.rename('spare', 'c');
SELECT serial_next('a'), serial_next('c');
COMMIT;
SELECT serial_next('a'), serial_next('c');

-- Gapless draws that are not in the table yet move too, and come back with a savepoint.
BEGIN;
SELECT max(serial_gapless_next('g')), max(serial_gapless_next('new')) FROM generate_series(1, 9);
SAVEPOINT undone;
SELECT serialgrain.rename('g', 'h'), serialgrain.rename('new', 'newer');
SELECT serial_gapless_next('g') AS g, serial_gapless_next('h') AS h, serial_gapless_next('newer') AS newer;
ROLLBACK TO undone;
SELECT serial_gapless_next('g') AS g, serial_gapless_next('h') AS h, serial_gapless_next('new') AS new;
SELECT serialgrain.rename('g', 'i');
COMMIT;
SELECT * FROM everything WHERE kind = 'gapless';

-- So does a lease.
SELECT max(serial_next('s')) FROM generate_series(1, 100);
BEGIN;
SAVEPOINT undone;
SELECT serialgrain.rename('s', 't');
SELECT serial_next('s') AS s, serial_next('t') AS t;
ROLLBACK TO undone;
SELECT serial_next('s') AS s;
SELECT serialgrain.rename('s', 't');
SELECT serial_next('s') AS s, serial_next('t') AS t;
COMMIT;
SELECT serial_next('s') AS s, serial_next('t') AS t;

-- In direct mode, positions that have no row yet count, and rows that were forgotten do not.
TRUNCATE serialgrain.counters, serialgrain.gapless_counters;
SELECT max(serial_next('leased{@x}')), max(serial_next('forgotten{@y}')), max(serial_next('dead{@x}'))
FROM generate_series(1, 100);
BEGIN;
LOCK serialgrain.counters;
SELECT serial_next('leased{@x}'), serial_next('unstored{@x}'), serialgrain.advance('forgotten{@x}', 7),
    serialgrain.forget('forgotten{@y}'), serialgrain.forget('dead{@x}');
SAVEPOINT undone;
SELECT serialgrain.rename('leased{@x}', 'unstored{@x}');
ROLLBACK TO undone;
SELECT serialgrain.delete_scope('x');
SELECT serial_next('leased{@x}'), serial_next('unstored{@x}');
ROLLBACK TO undone;
SELECT serialgrain.rename_scope('x', 'y');
SELECT serial_next('leased{@y}'), serial_next('unstored{@y}'), serial_next('leased{@x}');
ROLLBACK TO undone;
SELECT serial_next('leased{@x}'), serial_next('unstored{@x}'), serialgrain.peek('leased{@y}');
SELECT serialgrain.rename_scope('x', 'y');
COMMIT;
SELECT * FROM everything;

-- Without a table, only the whole first scope matches, whatever characters it has.
TRUNCATE serialgrain.counters;
SELECT count(serial_next_text('T{#}', scope))
FROM unnest(ARRAY['a', 'ab', 'A', 'a}{@b', 'b}{@a', '%', '']) AS scope;
INSERT INTO serialgrain.gapless_counters (name, first, last) VALUES ('T{#}{@a}', 1, 0);
SELECT serial_next('a'), serial_next_text('{{@a}}{#}'), serial_gapless_next('{=s}G{#}{+a}{@b}'),
    serial_gapless_next('{=s}G{#}{+b}{@a}'), serial_gapless_text('T{#}', 'a');
INSERT INTO serialgrain.skips VALUES
    ('T{#}{@a}', 1, 2, now()), ('T{#}{@ab}', 3, 4, now()), ('forgotten{@a}', 5, 6, now()),
    ('T{#}{@%}', 7, 8, now());
BEGIN;
SELECT serialgrain.rename_scope('a', 'z'), serialgrain.delete_scope('ab');
ROLLBACK;
SELECT serialgrain.rename_scope('a', '}é{@'), serialgrain.delete_scope('%'),
    serialgrain.rename_scope('none', 'a'), serialgrain.delete_scope('none');
SELECT * FROM everything;
SELECT name, scope FROM serialgrain.status ORDER BY name;
SELECT name, after, through FROM serialgrain.skips ORDER BY after;

-- A scope may join another, unless two counters would meet.
SELECT serialgrain.rename_scope('b', 'A');
SELECT serialgrain.rename_scope('A', 'ab');

-- Bad input
SELECT serialgrain.rename_scope('ab', repeat('x', 249));
SELECT serialgrain.rename_scope('ab', repeat('x', 248));
SELECT serialgrain.delete_scope('');
\set VERBOSITY sqlstate
SELECT serialgrain.rename(NULL, 'b');
SELECT serialgrain.rename('a', NULL);
SELECT serialgrain.rename('', 'b');
SELECT serialgrain.rename('a', '');
SELECT serialgrain.rename('a', repeat('x', 256));
SELECT serialgrain.rename_scope(NULL, 'b');
SELECT serialgrain.rename_scope('A', NULL);
SELECT serialgrain.rename_scope('', 'b');
SELECT serialgrain.rename_scope('A', '');
SELECT serialgrain.delete_scope(NULL);
SET default_transaction_read_only = on;
SELECT serialgrain.rename('a', 'b');
SELECT serialgrain.rename_scope('A', 'b');
SELECT serialgrain.delete_scope('A');
RESET default_transaction_read_only;
\set VERBOSITY default

DROP VIEW everything;
DROP EXTENSION serialgrain;
