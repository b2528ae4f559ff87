CREATE EXTENSION serialgrain;
CREATE TABLE ticket (id serial PRIMARY KEY, number text NOT NULL UNIQUE, title text NOT NULL);
SELECT serialgrain.add_serial('ticket', 'number', 'T-{#####}');
CREATE TABLE invoice (id serial PRIMARY KEY, number text UNIQUE, issued_on date NOT NULL);
SELECT serialgrain.add_gapless('invoice', 'number', 'INV-{YYYY}-{####}',
    date_column => 'issued_on');
