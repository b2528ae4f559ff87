-- These files move the tenant acme to another server while it goes on writing. Run them in order
-- with psql, from one directory. The old server needs wal_level = logical.
--
-- This is the table, on both servers. The tenant must be part of the primary key, or the
-- publication makes every UPDATE fail, stamps included. The rest of the key must not come from a
-- sequence, which would stay behind.

CREATE TABLE invoice (tenant text, id uuid DEFAULT gen_random_uuid(), issued_on date, number text,
    seal text, PRIMARY KEY (tenant, id), UNIQUE (tenant, number));
SELECT serialgrain.add_gapless('invoice', 'number', 'INV-{YYYY}-{#####}',
    scope => 'tenant', date_column => 'issued_on', seal_column => 'seal');
