-- The life of a gapless table: setting it up, protection, imports, the audit, and taking it down.
CREATE EXTENSION serialgrain;
SET DateStyle = ISO;
\set SHOW_CONTEXT never

-- A table that has numbers already goes on after them.
CREATE TABLE invoice (
    id int PRIMARY KEY,
    tenant text DEFAULT 'acme',
    issued_on date DEFAULT '2026-03-01',
    status text DEFAULT 'posted',
    number text,
    UNIQUE (tenant, number)
);
INSERT INTO invoice (id, number) VALUES (1, 'INV-2026-001'), (2, 'INV-2026-002');
PREPARE set_up AS SELECT serialgrain.add_gapless('invoice', 'number', 'INV-{YYYY}-{###}',
    scope => 'tenant', date_column => 'issued_on', condition => $$NEW.status <> 'draft'$$);
PREPARE report AS
    SELECT scope, first, last, rows, missing, repeated, unreadable, unnumbered, ok
    FROM serialgrain.audit('invoice');
EXECUTE set_up;
SELECT tgname FROM pg_trigger WHERE tgrelid = 'invoice'::regclass ORDER BY tgname;
INSERT INTO invoice (id, tenant, status)
VALUES (3, 'acme', 'draft'), (4, 'acme', 'posted'), (5, 'zeta', 'paid');
UPDATE invoice SET status = 'posted' WHERE id = 3;
SELECT id, tenant, number FROM invoice ORDER BY id;
SELECT name, scope, first, last, last_date FROM serialgrain.gapless_status ORDER BY name;
EXECUTE report;
EXECUTE set_up;

-- Numbered rows are protected, and keep their numbers when NULL is written over them.
DELETE FROM invoice WHERE id = 1;
TRUNCATE invoice;
UPDATE invoice SET tenant = 'zeta' WHERE id = 2;
INSERT INTO invoice (id, number) VALUES (6, 'INV-2026-005');
UPDATE invoice SET number = NULL, status = 'paid' WHERE id = 1 RETURNING number;

-- The audit shows a hole and a number above its counter. catch_up raises the counter.
SET session_replication_role = replica;
DELETE FROM invoice WHERE id = 2;
INSERT INTO invoice (id, tenant, number) VALUES (6, 'zeta', 'INV-2026-002');
RESET session_replication_role;
EXECUTE report;
SELECT serialgrain.catch_up('invoice');
SELECT serialgrain.catch_up('invoice');
EXECUTE report;

-- drop_gapless keeps the counters, so the series goes on when it is added again.
SELECT serialgrain.drop_gapless('invoice', 'number');
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'invoice'::regclass;
SELECT serialgrain.drop_gapless('invoice', 'number');
SELECT * FROM serialgrain.audit('invoice');
DELETE FROM invoice WHERE id = 6;
EXECUTE set_up;
INSERT INTO invoice (id, tenant) VALUES (7, 'zeta');
SELECT number FROM invoice WHERE id = 7;

-- A column that cannot be numbered is refused.
\pset format unaligned
\pset tuples_only
CREATE DOMAIN preset_text AS text DEFAULT '';
CREATE TABLE doc (
    number text UNIQUE, whole int UNIQUE, required text NOT NULL UNIQUE, label name UNIQUE,
    amount float8 UNIQUE, day date, derived text GENERATED ALWAYS AS (required) STORED UNIQUE,
    preset int DEFAULT 0 UNIQUE, inherited preset_text UNIQUE, UNIQUE (day, number)
);
CREATE FUNCTION attempt(arguments text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT serialgrain.add_gapless(''doc'', %s)', arguments);
    RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
    RETURN format('%s %s', SQLSTATE, SQLERRM);
END $$;
SELECT attempt(arguments) FROM unnest(ARRAY[
    $$'"Number"'$$, $$'ctid'$$, $$'required'$$, $$'derived'$$, $$'amount'$$, $$'label'$$,
    $$'preset'$$, $$'inherited'$$, $$'whole', 'INV-{#}'$$,
    $$'number', 'INV-{000}'$$, $$'number', scope => 'tenant'$$, $$'number', scope => 'day'$$,
    $$'number', date_column => 'required'$$, $$'number', counter => '{year}'$$]) AS arguments;
SELECT serial_gapless();
SELECT serialgrain.keep_number();

-- These can be: DEFAULT NULL, and columns as SQL would spell them.
CREATE TABLE spelled (
    "Number" varchar(9) DEFAULT NULL UNIQUE, other varchar(9) DEFAULT NULL::varchar(9), tenant int,
    overridden preset_text DEFAULT NULL::preset_text UNIQUE, UNIQUE (tenant, other)
);
SELECT serialgrain.add_gapless('spelled', 'Number', 'A{#}'),
       serialgrain.add_gapless('spelled', ' OTHER', 'B{#}', scope => '"tenant"'),
       serialgrain.add_gapless('spelled', 'overridden', 'C{#}');
INSERT INTO spelled (tenant) VALUES (1), (2);
SELECT * FROM spelled ORDER BY tenant;

DROP TABLE invoice, doc, spelled;
DROP DOMAIN preset_text;
DROP FUNCTION attempt;
DROP EXTENSION serialgrain;
