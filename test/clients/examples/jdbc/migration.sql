CREATE EXTENSION serialgrain;
CREATE TABLE ticket (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    number text NOT NULL UNIQUE DEFAULT serial_next_text('T-{YYYY}-{#####}'),
    title text NOT NULL
);
