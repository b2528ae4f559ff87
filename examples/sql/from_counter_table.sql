-- Moves a counter table to serial_next() while old and new code run side by side. Afterwards gaps
-- are possible, because serial_next() does not give a number back when its transaction rolls back.
-- If that matters, see from_counter_table_to_gapless.sql.
--
-- The database's owner runs this file, and the application connects as the role app. A comment
-- after a statement is its result.

-- 1. This is the table before the move.
CREATE TABLE old_counters (name text PRIMARY KEY, number bigint NOT NULL);
GRANT SELECT, INSERT, UPDATE ON old_counters TO app;
INSERT INTO old_counters VALUES ('order', 4100), ('ticket', 77);

-- 2. The old code must use the number that its write returns, as this statement does. If it works
-- the number out for itself, or takes 1 for granted for a new name, change it to this first.
INSERT INTO old_counters AS c VALUES ('order', 1)
ON CONFLICT (name) DO UPDATE SET number = c.number + 1 RETURNING number;  -- 4101

-- 3. A trigger makes the old table draw from serial_next(), so that old and new code share each
-- counter. It runs as the writer, who therefore needs the grant. READ COMMITTED lets the last
-- statement see the writers that CREATE TRIGGER has waited for.
BEGIN ISOLATION LEVEL READ COMMITTED;
GRANT EXECUTE ON FUNCTION serial_next TO app;
CREATE FUNCTION draw_for_old_code() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        -- If the name has a row, an upsert comes here again for its UPDATE.
        PERFORM FROM old_counters WHERE name = NEW.name FOR UPDATE;
        IF FOUND THEN RETURN NEW; END IF;
    END IF;
    IF NEW.number <> coalesce(OLD.number, 0) + 1 THEN
        RAISE 'old_counters gives one number at a time';
    END IF;
    NEW.number := serial_next(NEW.name);
    RETURN NEW;
END $$;
CREATE TRIGGER draw BEFORE INSERT OR UPDATE ON old_counters
    FOR EACH ROW EXECUTE FUNCTION draw_for_old_code();
SELECT count(serialgrain.advance(name, number)) FROM old_counters;
COMMIT;

-- 4. Roll out the code that calls serial_next(), as gradually as you like.
SELECT serial_next('order');  -- 4102
UPDATE old_counters SET number = number + 1 WHERE name = 'order' RETURNING number;  -- 4103

-- 5. When no old code is left, drop the table.
DROP TABLE old_counters;
DROP FUNCTION draw_for_old_code;
