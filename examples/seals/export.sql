-- Exports one counter's documents for check_export.py, from the tables of docs/seals.md:
--
--     psql -XqAt -v tenant=acme -v year=2026 -f export.sql
--
-- Each line is a JSON array of the seal, the number, the date and the items of `sealed`, in that
-- order. Give NULL for the date if the table has no date column. Cast a jsonb or char(n) column to
-- text. Other types need nothing under these settings.
SET client_encoding = 'UTF8';
SET TimeZone = 'UTC';
SET bytea_output = 'hex';

SELECT jsonb_build_array(seal, number, issued_on, total,
    ARRAY(SELECT jsonb_build_array(item, price) FROM line WHERE invoice_id = invoice.id))
FROM invoice
WHERE tenant = :'tenant' AND number LIKE :'year' || '-%'
ORDER BY serialgrain.parse_number('{YYYY}-{#}', number);
