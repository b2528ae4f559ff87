CREATE EXTENSION serialgrain;
SET DateStyle = ISO;

-- A back-dated document continues its own period.
SELECT day, serial_next_text('{YYYY}/{#}', on_date => day)
FROM unnest('{2025-12-31, 2026-01-02, 2025-12-30}'::date[]) AS day;

-- Fiscal years and ISO weeks turn on their own days.
SELECT day, serial_next_text('FY{YYYY:apr}-{yy:APR+1}/{##}', on_date => day) AS fiscal,
       serial_next_text('{IYYY}-W{IW}/{#}', on_date => day) AS weekly
FROM unnest('{2024-12-29, 2024-12-30, 2025-01-05, 2025-03-31, 2025-04-01}'::date[]) AS day;

-- The date tokens agree with to_char.
SELECT count(*) AS days, count(*) FILTER (
    WHERE serialgrain.format_number('{YYYY} {YY} {MM} {DD} {DDD} {#}', 1, day)
              <> to_char(day::timestamp, 'YYYY YY MM DD DDD "1"')
       OR serialgrain.format_number('{IYYY} {IW} {#}', 1, day)
              <> to_char(day::timestamp, 'IYYY IW "1"')) AS disagreements
FROM unnest('{0001-01-01, 1895-01-01, 2015-01-01, 9989-01-18}'::date[]) AS start,
     generate_series(0, 3999) AS step, LATERAL (SELECT start + step) AS days (day);

-- Only serialgrain.time_zone decides the day, for the text and the counter alike.
-- These two zones are 25 hours apart, so they never have the same date.
BEGIN;
CREATE TEMP TABLE seen (zone text, today date, document text, counter text) ON COMMIT DROP;
PREPARE look AS INSERT INTO seen SELECT serialgrain.time_zone(),
    serialgrain.today(), serial_next_text('{YYYY}{MM}{DD}-{#}'),
    serialgrain.counter_name('{YYYY}{MM}{DD}-{#}');
SET LOCAL serialgrain.time_zone = 'Pacific/Kiritimati';
EXECUTE look;
SET LOCAL TimeZone = 'Pacific/Pago_Pago';
SET LOCAL DateStyle = 'German, DMY';
EXECUTE look;
SET LOCAL serialgrain.time_zone = 'Pacific/Pago_Pago';
SET LOCAL TimeZone = 'Pacific/Kiritimati';
EXECUTE look;
SELECT zone, today = (now() AT TIME ZONE zone)::date AS is_today,
       replace(document, to_char(today, 'YYYYMMDD'), 'today') AS document,
       replace(counter, to_char(today, 'YYYYMMDD'), 'today') AS counter,
       serialgrain.peek(counter)
FROM seen;
COMMIT;

-- The number widens, unless it is told not to. A refusal takes nothing.
SELECT serialgrain.advance('A{#}', 9998);
SELECT serial_next_text('A{####!}');
SELECT serial_next_text('A{####!}');
\echo :SQLSTATE
SELECT serial_next_text('A{####}');
SELECT serialgrain.format_number('A{####!}', 10000);
\echo :SQLSTATE

-- Scopes are independent, on a named counter too.
SELECT scope, day, serial_next_text('S{YYYY}-{#}', scope, day) AS own,
       serial_next_text('I{YY:apr}-{MM}-{###}', scope, day, 'inv-{YYYY:apr}') AS named,
       serialgrain.counter_name('I{YY:apr}-{MM}-{###}', scope, day, 'inv-{YYYY:apr}')
FROM (VALUES ('', '2026-04-01'::date), ('acme', '2026-04-01'), ('Acme', '2026-04-01'),
             ('acme', '2026-05-01'), ('acme', '2027-04-01'), ('', '2027-03-31')) AS v (scope, day);
SELECT serial_next('inv-2026');

-- Braces in a template or a scope cannot pass for a number or a scope.
SELECT template, scope, serialgrain.counter_name(template, scope), serial_next_text(template, scope)
FROM (VALUES ('B{#}', 'x'), ('B{#}{{@x}}', ''), ('B{#}', 'x}{@y'), ('B{#}{{@x}}', 'y'),
             ('B{{#}}{#}', ''), ('B{#}{{#}}', ''), ($$B'%s\{#}$$, $$'; --$$)) AS v (template, scope);

SELECT serial_next_text('发票{YYYY}年第{###}号', '北京', '2026-03-01');

-- A number is read back only from a text that the template could have printed.
SELECT text, serialgrain.parse_number('INV-{YYYY}-{###}', text)
FROM unnest('{INV-2026-042, INV-2026-1234, INV-26-042}'::text[]) AS text;

-- A bad template says where and why, and takes no number.
CREATE FUNCTION attempt(call text, OUT state text, OUT complaint text) LANGUAGE plpgsql AS $$
DECLARE
    detail text;
    hint text;
BEGIN
    EXECUTE 'SELECT ' || call;
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    state := SQLSTATE;
    complaint := concat_ws(E'\n    ', left(SQLERRM, 80), nullif(right(detail, 120), ''),
                           nullif(hint, ''));
END $$;
\pset format unaligned
\pset tuples_only
SELECT count(*) AS counters_before FROM serialgrain.counters \gset
SELECT (attempt(format('serial_next_text(%L)', template))).*
FROM unnest(ARRAY['', 'INV-{0000}', 'INV-%Y-', 'INV-####', 'INV-{{####}}', 'INV-{YYYY-{####}',
                  'INV-{####', 'INV-YYYY}-{####}', '{#}}', '{#}{', '{YYYYMMDD}-{#}', '{tenant}-{#}',
                  '{#}-{##}', '{YYYY}-W{IW}-{#}', '{YYYY:april}-{#}', '发票-{年}-{#}']) AS template;
SELECT * FROM attempt($$serial_next_text('{#}', counter => 'inv-{year}')$$);

-- So do other bad arguments.
SELECT (attempt(format($$serial_next_text('{YY:apr+1}-{#}', on_date => %L)$$, day))).*
FROM unnest(ARRAY['infinity', '-infinity', '0001-12-31 BC', '10000-01-01', '9999-04-01', NULL])
    AS day;
SELECT (attempt(call)).* FROM unnest(ARRAY[
    $$serial_next_text(NULL)$$, $$serial_next_text('{#}', NULL)$$,
    $$serial_next_text('{#}', counter => NULL)$$, $$serialgrain.format_number('{#}', NULL)$$,
    $$serialgrain.format_number('{#}', -1)$$, $$serial_next_text('{#}', repeat('x', 250))$$,
    $$serial_next_text(repeat('x', 253) || '{#}')$$,
    $$serial_next_text(repeat('x', 1000000) || '{#}')$$]) AS call;
SELECT count(*) - :counters_before FROM serialgrain.counters;
SELECT octet_length(serialgrain.counter_name('{#}', repeat('x', 249)));

-- A call site that has met a bad template is none the worse for it.
DO $$
DECLARE
    template text;
BEGIN
    FOREACH template IN ARRAY ARRAY['C{#}', 'D{#}{', 'C{#}'] LOOP
        BEGIN
            RAISE NOTICE '%', serial_next_text(template);
        EXCEPTION WHEN invalid_parameter_value THEN
            RAISE NOTICE 'refused';
        END;
    END LOOP;
END $$;

-- Anyone may print and name, but not draw.
CREATE ROLE regress_stranger;
SET ROLE regress_stranger;
SELECT serialgrain.format_number('P{##}', 7), serialgrain.counter_name('P{##}');
SELECT serial_next_text('P{##}');
RESET ROLE;

DROP ROLE regress_stranger;
DROP FUNCTION attempt;
DROP EXTENSION serialgrain;
