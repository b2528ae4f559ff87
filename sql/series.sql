-- A series belongs to its table: add_serial, changing a series, and finding a row's counter.
CREATE EXTENSION serialgrain;
SET DateStyle = ISO;
\set SHOW_CONTEXT never

-- add_serial needs an index, goes on after the rows, and fills the column before the INSERT.
CREATE TABLE ticket (id int, project text, number text NOT NULL);
INSERT INTO ticket VALUES (1, 'web', 'web-07');
PREPARE set_up AS
    SELECT serialgrain.add_serial('ticket', 'number', '{scope}-{##}', scope => 'project');
EXECUTE set_up;
CREATE UNIQUE INDEX ON public.ticket (project, number);
EXECUTE set_up;
EXECUTE set_up;
INSERT INTO ticket VALUES (2, 'web'), (3, 'api') RETURNING number;

-- A number that a row brings raises its counter, and NULL does not take one away.
INSERT INTO ticket VALUES (4, 'api', 'api-20'), (5, 'api', NULL) RETURNING number;
UPDATE ticket SET number = NULL WHERE id = 2 RETURNING number;

-- A new template keeps counting, and start_at may go either way above the rows.
SELECT serialgrain.alter_serial('ticket', 'number', '{scope}/{####}');
INSERT INTO ticket VALUES (6, 'web') RETURNING number;
SELECT serialgrain.start_at('ticket', '{"project": "web"}', 5000);
SELECT serialgrain.counter_of('ticket', '{"project": "web"}'),
       serialgrain.preview('ticket', '{"project": "web"}');
SELECT serialgrain.start_at('ticket', '{"project": "web"}', 9);
SELECT serialgrain.start_at('ticket', '{"project": "web"}', 500);
INSERT INTO ticket VALUES (7, 'web') RETURNING number;

-- A counter that is lost is rebuilt from the rows.
SELECT serialgrain.forget(serialgrain.counter_of('ticket', '{"project": "api"}'));
INSERT INTO ticket VALUES (8, 'api') RETURNING number;

-- Moving in never guesses.
CREATE TABLE invoice (
    id int, tenant text DEFAULT 'acme', issued_on date DEFAULT '2026-03-01', number text,
    reference int UNIQUE, UNIQUE (tenant, number)
);
INSERT INTO invoice (id, number) VALUES (1, 'OLD2026/1'), (2, 'INV-2026-002'), (3, '(draft)');
PREPARE move_in (text[], boolean) AS
    SELECT serialgrain.add_gapless('invoice', 'number', 'INV-{YYYY}-{###}', scope => 'tenant',
        date_column => 'issued_on', formerly => $1, ignore_unreadable => $2);
EXECUTE move_in ('{}', false);
EXECUTE move_in (ARRAY['OLD{YYYY}/{#}'], false);
EXECUTE move_in (ARRAY['OLD{YYYY}/{#}'], true);
INSERT INTO invoice (id) VALUES (4);

-- alter_gapless changes what it is given, and the audit reads the numbers of every template.
SELECT serialgrain.alter_gapless('invoice', 'number', 'R{YY}-{####}', in_date_order => true);
SELECT serialgrain.alter_gapless('invoice', 'number', scope => '');
SELECT serialgrain.alter_serial('invoice', 'number');
INSERT INTO invoice (id) VALUES (5);
SELECT id, number FROM invoice ORDER BY id;
SELECT scope, first, last, rows, missing, unreadable, ok FROM serialgrain.audit('invoice');

-- The series follows a renamed column, and keeps one that it uses.
ALTER TABLE invoice RENAME tenant TO customer;
ALTER TABLE invoice DROP issued_on CASCADE;
\x on
SELECT * FROM serialgrain.series ORDER BY relation::text;
\x off

-- start_at sets where a gapless counter begins, and leaves no gap in one that has begun.
\set zeta '''{"customer": "zeta", "issued_on": "2027-01-01"}'''
SELECT serialgrain.counter_of('invoice', :zeta), serialgrain.preview('invoice', :zeta);
SELECT serialgrain.start_at('invoice', :zeta, 4100);
SELECT serialgrain.start_at('invoice', :zeta, 410);
SELECT serialgrain.preview('invoice', :zeta), serialgrain.preview('invoice', :zeta);
INSERT INTO invoice (id, customer, issued_on) VALUES (6, 'zeta', '2027-06-01');
SELECT number FROM invoice WHERE id = 6;
SELECT serialgrain.start_at('invoice', :zeta, 410);
SELECT serialgrain.start_at('invoice', :zeta, 412);

-- With a table, a scope's counters are renamed or deleted in that series alone.
SELECT serialgrain.rename_scope('web', 'www', 'invoice') AS of_invoices,
       serialgrain.rename_scope('web', 'www', 'ticket') AS of_tickets;
SELECT serialgrain.delete_scope('zeta') AS spared, serialgrain.delete_scope('zeta', 'invoice') AS deleted;
INSERT INTO invoice (id, customer, issued_on) VALUES (7, 'zeta', '2027-06-01');
SELECT scope, first, last, ok, rebuilt_at IS NOT NULL AS was_rebuilt FROM serialgrain.audit('invoice');

-- A document must have what decides its counter, and a second numbered column must be named.
SELECT serialgrain.preview('invoice', '{"customer": "zeta"}');
SELECT serialgrain.preview('invoice', '{"customer": "zeta", "issued_on": "2027-02-30"}');
SELECT serialgrain.counter_of('invoice', '[]');
SELECT serialgrain.add_serial('invoice', 'reference');
SELECT serialgrain.preview('invoice');
SELECT serialgrain.preview('invoice', number_column => 'reference');

-- restart is for a series whose tables hold no numbers.
SELECT serialgrain.restart('ticket');
TRUNCATE ticket;
SELECT serialgrain.preview('ticket', '{"project": "api"}');
SELECT serialgrain.restart('ticket');
INSERT INTO ticket VALUES (9, 'api') RETURNING number;

SELECT serialgrain.drop_gapless('ticket', 'number');
SELECT serialgrain.drop_serial('ticket', 'number');
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'ticket'::regclass;
SELECT relation, number_column FROM serialgrain.series ORDER BY 2;

DROP TABLE ticket, invoice;
DROP EXTENSION serialgrain;
