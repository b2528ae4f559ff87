-- Moves a counter table to add_gapless() while old and new code run side by side, with no repeat
-- and no gap. The move takes two transactions, steps 3 and 4, because one that locked both tables
-- could deadlock with a writer.
--
-- The database's owner runs this file, and the application connects as the role app. A comment
-- after a statement is its result.

-- 1. Before the move, each tenant has a row in a counter table.
CREATE TABLE invoice_counters (tenant text PRIMARY KEY, number bigint NOT NULL);
CREATE TABLE invoice (tenant text NOT NULL, number bigint NOT NULL, UNIQUE (tenant, number));
GRANT SELECT, INSERT, UPDATE ON invoice_counters, invoice TO app;

-- 2. In one transaction, the old code takes a number from it and inserts the invoice. It must use
-- the number that its write returns, as this statement does.
WITH taken AS (
    INSERT INTO invoice_counters AS c VALUES ('acme', 1)
    ON CONFLICT (tenant) DO UPDATE SET number = c.number + 1 RETURNING tenant, number)
INSERT INTO invoice SELECT tenant, number FROM taken RETURNING number;  -- 1

-- 3. add_gapless() begins to number the rows that arrive without a number. Protection stays off for
-- now, because the old code brings its own numbers.
BEGIN ISOLATION LEVEL READ COMMITTED;
ALTER TABLE invoice ALTER number DROP NOT NULL;
SELECT serialgrain.add_gapless('invoice', 'number', scope => 'tenant', protect => false);
COMMIT;

-- 4. A trigger makes the old table draw from the same gapless counters.
BEGIN ISOLATION LEVEL READ COMMITTED;
GRANT EXECUTE ON FUNCTION serial_gapless_next TO app;
LOCK invoice_counters;
SELECT count(serialgrain.gapless_advance(name, number))
FROM invoice_counters,
    serialgrain.counter_of('invoice', jsonb_build_object('tenant', tenant)) AS name;
CREATE FUNCTION draw_gapless_for_old_code() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        -- Of two upserts for a new tenant, the second must find the row of the first.
        PERFORM pg_advisory_xact_lock(hashtext(NEW.tenant));
        PERFORM FROM invoice_counters WHERE tenant = NEW.tenant FOR UPDATE;
        IF FOUND THEN RETURN NEW; END IF;
    END IF;
    IF NEW.number <> coalesce(OLD.number, 0) + 1 THEN
        RAISE 'invoice_counters gives one number at a time';
    END IF;
    NEW.number := serial_gapless_next(
        serialgrain.counter_of('invoice', jsonb_build_object('tenant', NEW.tenant)));
    RETURN NEW;
END $$;
CREATE TRIGGER draw BEFORE INSERT OR UPDATE ON invoice_counters
    FOR EACH ROW EXECUTE FUNCTION draw_gapless_for_old_code();
COMMIT;

-- 5. Only now roll out the code that leaves the number out, and reads it after the commit.
INSERT INTO invoice (tenant) VALUES ('acme');
SELECT max(number) FROM invoice WHERE tenant = 'acme';  -- 2

-- 6. When no old code is left, drop its table and turn protection on.
BEGIN ISOLATION LEVEL READ COMMITTED;
LOCK invoice;
DROP TABLE invoice_counters;
DROP FUNCTION draw_gapless_for_old_code;
SELECT serialgrain.alter_gapless('invoice', 'number', protect => true);
COMMIT;

-- 7. The audit shows that the series is whole. If the old code left holes, write_off() puts them on
-- record.
SELECT scope, last, ok FROM serialgrain.audit('invoice');  -- acme | 2 | t
