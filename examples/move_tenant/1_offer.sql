-- On the old server, offer the tenant's rows.

CREATE PUBLICATION move_acme FOR TABLE invoice WHERE (tenant = 'acme')
    WITH (publish = 'insert, update, delete');  -- a TRUNCATE would pass the filter
