CREATE EXTENSION serialgrain;
CREATE TABLE ticket (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    number text NOT NULL UNIQUE DEFAULT serial_next_text('T-{YYYY}-{#####}'),
    title text NOT NULL
);
CREATE TABLE invoice (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, number text UNIQUE);
SELECT serialgrain.add_gapless('invoice', 'number', 'INV-{#####}');
