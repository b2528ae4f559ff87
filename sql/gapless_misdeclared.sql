-- A misdeclared gapless trigger fails the first statement that fires it.
CREATE EXTENSION serialgrain;
\pset format unaligned
\pset tuples_only

CREATE DOMAIN preset_text AS text DEFAULT '';
CREATE TABLE doc (
    number text, whole int, required text NOT NULL DEFAULT '', label name, amount float8, day date,
    derived text GENERATED ALWAYS AS (required) STORED, preset int DEFAULT 0, inherited preset_text
);
CREATE VIEW doc_view AS SELECT * FROM doc;
CREATE TABLE parted (id int, number text) PARTITION BY HASH (id);
CREATE TABLE part PARTITION OF parted FOR VALUES WITH (MODULUS 1, REMAINDER 0);

CREATE FUNCTION attempt(firing text, arguments text, target text DEFAULT 'doc') RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    EXECUTE format('CREATE TRIGGER t %s EXECUTE FUNCTION serial_gapless(%s)', firing, arguments);
    EXECUTE format('INSERT INTO %I DEFAULT VALUES', target);
    EXECUTE format('UPDATE %I SET number = NULL', target);
    RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN format('%s %s (%s)', SQLSTATE, SQLERRM, left(hint, 24));
END $$;

SELECT attempt(firing, $$'number', '{#}'$$, target) FROM (VALUES
    ('BEFORE INSERT ON doc FOR EACH ROW', 'doc'),
    ('AFTER INSERT ON doc FOR EACH STATEMENT', 'doc'),
    ('AFTER INSERT OR DELETE ON doc FOR EACH ROW', 'doc'),
    ('INSTEAD OF INSERT ON doc_view FOR EACH ROW', 'doc_view'),
    ('AFTER UPDATE ON parted FOR EACH ROW', 'parted')) AS v (firing, target);

SELECT attempt('AFTER INSERT OR UPDATE ON doc FOR EACH ROW', arguments) FROM unnest(ARRAY[
    $$$$, $$'number'$$, $$'"Number"', '{#}'$$, $$'ctid', '{#}'$$, $$'INV-{#}', 'number'$$,
    $$'required', '{#}'$$, $$'derived', '{#}'$$, $$'amount', '{#}'$$, $$'label', '{#}'$$,
    $$'preset', '{#}'$$, $$'inherited', '{#}'$$,
    $$'whole', 'INV-{#}'$$, $$'whole', '{###}'$$, $$'number', 'INV-{000}'$$,
    $$'number', '{#}', 'required'$$, $$'number', '{#}', 'tenant=required'$$,
    $$'number', '{#}', 'scope=tenant'$$, $$'number', '{#}', 'scope='$$,
    $$'number', '{#}', 'scope=day'$$, $$'number', '{#}', 'date=required'$$,
    $$'number', '{#}', 'date=day', 'date=day'$$, $$'number', '{#}', 'counter={year}'$$])
    AS arguments;

-- A default keeps this one from ever firing, so it is pointed out at once.
CREATE TRIGGER silent AFTER INSERT ON doc FOR EACH ROW WHEN (NEW.preset IS NULL)
    EXECUTE FUNCTION serial_gapless('preset', '{#}');
ALTER TABLE part ALTER number SET DEFAULT '';
CREATE TRIGGER silent AFTER INSERT ON parted FOR EACH ROW WHEN (NEW.number IS NULL)
    EXECUTE FUNCTION serial_gapless('number', '{#}');
INSERT INTO parted VALUES (1);

-- Not misdeclared: DEFAULT NULL, and columns as SQL would spell them
CREATE TABLE spelled (
    "Number" varchar(9) DEFAULT NULL, other varchar(9) DEFAULT NULL::varchar(9), tenant int,
    overridden preset_text DEFAULT NULL::preset_text
);
CREATE TRIGGER exact AFTER INSERT ON spelled FOR EACH ROW
    EXECUTE FUNCTION serial_gapless('Number', 'A{#}');
CREATE TRIGGER folded AFTER INSERT ON spelled FOR EACH ROW
    EXECUTE FUNCTION serial_gapless(' OTHER', 'B{#}', 'scope="tenant"');
CREATE TRIGGER overridden AFTER INSERT ON spelled FOR EACH ROW
    EXECUTE FUNCTION serial_gapless('overridden', 'C{#}');
INSERT INTO spelled (tenant) VALUES (1), (2);
SELECT * FROM spelled ORDER BY tenant;

-- The whole hint
CREATE TRIGGER t BEFORE INSERT ON doc FOR EACH ROW EXECUTE FUNCTION serial_gapless('number', '{#}');
INSERT INTO doc DEFAULT VALUES;
SELECT serial_gapless();

DROP VIEW doc_view;
DROP TABLE doc, parted, spelled;
DROP DOMAIN preset_text;
DROP FUNCTION attempt;
DROP EXTENSION serialgrain;
