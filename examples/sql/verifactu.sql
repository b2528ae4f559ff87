-- Spain's VERI*FACTU chain: one for each issuer, across its series and cancellations. This makes
-- the records and their hashes. It does not write or send their XML, and has no legal approval.
--
-- The hash and the examples in step 5 are those of the tax agency, AEAT, in "Detalle de las
-- especificaciones técnicas para generación de la huella o hash de los registros de facturación",
-- version 0.1.2.
--
-- A comment after a statement is its result.

-- 1. Invoices count for each issuer and series. A series is a template, such as 'F{YYYY}/{#}'.
CREATE TABLE invoice (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    issuer text NOT NULL,
    series text NOT NULL,
    issued_on date NOT NULL,
    kind text NOT NULL,
    tax numeric(14, 2) NOT NULL,
    total numeric(14, 2) NOT NULL,
    status text NOT NULL DEFAULT 'issued',
    number text,
    UNIQUE (issuer, number));
SELECT serialgrain.add_gapless('invoice', 'number', template_column => 'series',
    scope => 'issuer', date_column => 'issued_on', condition => 'NEW.status <> ''draft''',
    sealed => 'kind, tax, total');

-- A cancellation is numbered only so that its record comes from a stamp, like an invoice's. Every
-- commit then locks the counters of its documents first, and those of its records in a second
-- pass. A record that was inserted directly would lock its chain in the first, and could deadlock.
CREATE TABLE cancellation (
    issuer text NOT NULL,
    invoice_number text NOT NULL,
    position bigint,
    PRIMARY KEY (issuer, invoice_number),
    FOREIGN KEY (issuer, invoice_number) REFERENCES invoice (issuer, number),
    UNIQUE (issuer, position));
SELECT serialgrain.add_gapless('cancellation', 'position', scope => 'issuer',
    sealed => 'invoice_number');

-- 2. Records count for each issuer alone, and have AEAT's hash as their seal.
CREATE TABLE invoicing_record (
    issuer text NOT NULL,
    position bigint,
    cancels boolean NOT NULL,
    invoice_number text NOT NULL,
    issued_on date NOT NULL,
    kind text,
    tax numeric(14, 2),
    total numeric(14, 2),
    made_at timestamptz,
    huella text,
    UNIQUE (issuer, position));

-- The time is printed with the offset of this zone, which must stay as it is once there are records.
CREATE FUNCTION huella(r invoicing_record, previous text) RETURNS text
LANGUAGE sql STABLE SET TimeZone = 'Europe/Madrid' AS $$
SELECT upper(encode(sha256(convert_to(
    CASE WHEN r.cancels THEN format(
        'IDEmisorFacturaAnulada=%s&NumSerieFacturaAnulada=%s&FechaExpedicionFacturaAnulada=%s',
        trim(r.issuer), trim(r.invoice_number), to_char(r.issued_on, 'DD-MM-YYYY'))
    ELSE format(
        'IDEmisorFactura=%s&NumSerieFactura=%s&FechaExpedicionFactura=%s'
        '&TipoFactura=%s&CuotaTotal=%s&ImporteTotal=%s',
        trim(r.issuer), trim(r.invoice_number), to_char(r.issued_on, 'DD-MM-YYYY'),
        trim(r.kind), r.tax, r.total)
    END || format('&Huella=%s&FechaHoraHusoGenRegistro=%s',
        previous, to_char(r.made_at, 'YYYY-MM-DD"T"HH24:MI:SSTZH:TZM')),
    'UTF8')), 'hex'))
$$;

SELECT serialgrain.add_gapless('invoicing_record', 'position', scope => 'issuer',
    sealed => 'cancels, invoice_number, issued_on, kind, tax, total, made_at',
    seal_column => 'huella', seal_function => 'huella');

-- 3. A record's own stamp reads the clock. It holds the issuer's counter then, so the times follow
-- the order of the chain. A default, or now(), would give the order in which transactions began.
CREATE FUNCTION record_time() RETURNS timestamptz RETURN clock_timestamp();

CREATE FUNCTION set_record_time() RETURNS trigger
LANGUAGE plpgsql SET search_path = public, pg_temp AS $$
BEGIN
    NEW.made_at := record_time();
    RETURN NEW;
END $$;
CREATE TRIGGER set_record_time BEFORE UPDATE ON invoicing_record FOR EACH ROW
    WHEN (OLD.position IS NULL AND NEW.position IS NOT NULL) EXECUTE FUNCTION set_record_time();

-- 4. A document's stamp inserts its record. These functions have the owner's rights, so give the
-- application no right to write invoicing_record.
CREATE FUNCTION record_invoice() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    INSERT INTO invoicing_record (issuer, cancels, invoice_number, issued_on, kind, tax, total)
    VALUES (NEW.issuer, false, NEW.number, NEW.issued_on, NEW.kind, NEW.tax, NEW.total);
    RETURN NULL;
END $$;
CREATE TRIGGER record_invoice AFTER UPDATE ON invoice FOR EACH ROW
    WHEN (OLD.number IS NULL AND NEW.number IS NOT NULL) EXECUTE FUNCTION record_invoice();

CREATE FUNCTION record_cancellation() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    INSERT INTO invoicing_record (issuer, cancels, invoice_number, issued_on)
    SELECT issuer, true, number, issued_on FROM invoice
    WHERE issuer = NEW.issuer AND number = NEW.invoice_number;
    RETURN NULL;
END $$;
CREATE TRIGGER record_cancellation AFTER UPDATE ON cancellation FOR EACH ROW
    WHEN (OLD.position IS NULL AND NEW.position IS NOT NULL) EXECUTE FUNCTION record_cancellation();

REVOKE EXECUTE ON FUNCTION record_invoice, record_cancellation FROM PUBLIC;

-- 5. AEAT's examples: two invoices, and the cancellation of the second. They need a clock that can
-- be set, so all of this is rolled back, and serial_gapless_now() stands in for each commit.
BEGIN;
CREATE OR REPLACE FUNCTION record_time() RETURNS timestamptz
RETURN current_setting('example.time')::timestamptz;
SELECT serialgrain.start_at('invoice',
    '{"issuer": "89890001K", "series": "{#}/G33", "issued_on": "2024-01-01"}', 12345678);
SELECT serialgrain.start_at('invoice',
    '{"issuer": "89890001K", "series": "{#}/G34", "issued_on": "2024-01-01"}', 12345679);

SET LOCAL example.time = '2024-01-01T19:20:30+01:00';
INSERT INTO invoice (issuer, series, issued_on, kind, tax, total)
VALUES ('89890001K', '{#}/G33', '2024-01-01', 'F1', 12.35, 123.45);
SELECT serial_gapless_now();

SET LOCAL example.time = '2024-01-01T19:20:35+01:00';
INSERT INTO invoice (issuer, series, issued_on, kind, tax, total)
VALUES ('89890001K', '{#}/G34', '2024-01-01', 'F1', 12.35, 123.45);
SELECT serial_gapless_now();

SET LOCAL example.time = '2024-01-01T19:20:40+01:00';
INSERT INTO cancellation VALUES ('89890001K', '12345679/G34');
SELECT serial_gapless_now();

SELECT huella FROM invoicing_record
WHERE position = 1;  -- 3C464DAF61ACB827C65FDA19F352A4E3BDC2C640E9E9FC4CC058073F38F12F60
SELECT huella FROM invoicing_record
WHERE position = 2;  -- F7B94CFD8924EDFF273501B01EE5153E4CE8F259766F88CF6ACB8935802A2B97
SELECT huella FROM invoicing_record
WHERE position = 3;  -- 177547C0D57AC74748561D054A9CEC14B4C4EA23D1BEFD6F2E69E3A388F90C68
SELECT rows, ok FROM serialgrain.audit('invoicing_record');  -- 3 | t
ROLLBACK;
