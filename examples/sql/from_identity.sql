-- Moves an identity column to serial_next() beside live writers. Unlike GENERATED ALWAYS, the new
-- default does not refuse a number that a writer brings along.
--
-- The database's owner runs this file, and the application connects as the role app. A comment
-- after a statement is its result.

-- 1. This is the table before the move.
CREATE TABLE parcels (no bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, item text);
GRANT SELECT, INSERT ON parcels TO app;
INSERT INTO parcels (item) VALUES ('tea') RETURNING no;  -- 1

-- 2. Dropping the identity drops its sequence, so lock the table and read the sequence before that.
-- pg_get_serial_sequence('parcels', 'no') gives its name.
BEGIN;
GRANT EXECUTE ON FUNCTION serial_next TO app;
LOCK parcels;
SELECT serialgrain.advance('parcels', last_value - (NOT is_called)::int) FROM parcels_no_seq;
ALTER TABLE parcels ALTER no DROP IDENTITY;
ALTER TABLE parcels ALTER no SET DEFAULT serial_next('parcels');
COMMIT;

-- 3. The writers go on as before.
INSERT INTO parcels (item) VALUES ('milk') RETURNING no;  -- 2
