-- preview(), audit() and digest() tell of every tenant, so they refuse a caller to whom row-level
-- security applies. These functions of the table's owner give a tenant its own. Under FORCE ROW
-- LEVEL SECURITY, their owner needs BYPASSRLS.
--
-- A comment after a statement is its result.

CREATE TABLE invoice (tenant text, issued_on date, number text, UNIQUE (tenant, number));
SELECT serialgrain.add_gapless('invoice', 'number', 'INV-{YYYY}-{#####}',
    scope => 'tenant', date_column => 'issued_on');
INSERT INTO invoice VALUES ('acme', '2026-03-01'), ('acme', '2026-03-02'), ('beta', '2026-03-02');

ALTER TABLE invoice ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON invoice USING (tenant = current_setting('app.tenant'));
GRANT SELECT ON invoice TO app;

-- Take the tenant from where the policy takes it, and not from an argument.
CREATE FUNCTION my_next_invoice(day date) RETURNS text
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT serialgrain.preview('public.invoice',
        jsonb_build_object('tenant', current_setting('app.tenant'), 'issued_on', day))
$$;

-- A NULL scope means every tenant, so this must not use current_setting('app.tenant', true).
CREATE FUNCTION my_audit() RETURNS boolean
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT bool_and(ok) FROM serialgrain.audit('public.invoice', current_setting('app.tenant'))
$$;

SET app.tenant = 'acme';
SELECT my_next_invoice('2026-03-06'), my_audit();  -- INV-2026-00003 | t
