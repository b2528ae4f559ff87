-- From 0.2.0 to 0.3.0, for the portable edition alone.
--
-- Three functions gain arguments or columns, so they must be made anew. Here each gets an empty
-- successor with its grants, which today's definition then replaces.
DO $$
DECLARE
    callers_path constant pg_catalog.text := pg_catalog.current_setting('search_path');
    gapless constant pg_catalog.regprocedure := 'serial_gapless()';
    gapless_now constant pg_catalog.regprocedure := 'serial_gapless_now()';
    f record;
    columns text;
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    FOR f IN
        SELECT p.oid, proname, pg_get_function_arguments(p.oid) AS arguments,
               pg_get_function_result(p.oid) AS result,
               (SELECT string_agg(format(
                    'GRANT ALL ON FUNCTION serialgrain.%I TO %s %s;', proname,
                    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                    CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END), '')
                FROM aclexplode(proacl)) AS grants
        FROM pg_proc AS p WHERE pronamespace = 'serialgrain'::regnamespace
            AND proname IN ('audit', 'rename_scope', 'delete_scope')
    LOOP
        IF f.proname = 'audit' AND EXISTS (
            SELECT FROM pg_depend WHERE refclassid = 'pg_proc'::regclass AND refobjid = f.oid)
        THEN
            -- A user's view keeps the function that it has, which shows the columns that it had.
            columns := string_agg(quote_ident(name), ', ')
                FROM pg_proc, unnest(proargnames[2:]) AS name WHERE oid = f.oid;
            ALTER FUNCTION serialgrain.audit RENAME TO earlier_audit;
            EXECUTE format(
                'CREATE OR REPLACE FUNCTION serialgrain.earlier_audit(%s) RETURNS %s LANGUAGE sql AS %L',
                f.arguments, f.result, format('SELECT %s FROM serialgrain.audit($1)', columns));
            ALTER FUNCTION serialgrain.earlier_audit SET SCHEMA serialgrain_internal;
        ELSE
            EXECUTE format('DROP FUNCTION serialgrain.%I', f.proname);
        END IF;
        EXECUTE format(
            'CREATE FUNCTION serialgrain.%I(%s) RETURNS %s LANGUAGE plpgsql AS ''BEGIN END''', f.proname,
            f.arguments || CASE f.proname WHEN 'audit' THEN ', scope text, digest jsonb'
                                          ELSE ', relation regclass' END,
            regexp_replace(f.result, '[)]$', ', scopes text[], first_number text, last_number text,
                first_date date, last_date date, written_off int8multirange, broken int8multirange,
                matches_digest boolean, unreadable_numbers text[], rebuilt_at timestamptz)'));
        IF f.grants IS NOT NULL THEN
            EXECUTE format('REVOKE ALL ON FUNCTION serialgrain.%I FROM PUBLIC; %s', f.proname, f.grants);
        END IF;
    END LOOP;
    EXECUTE format('GRANT ALL ON FUNCTION serialgrain.rename_scope, serialgrain.delete_scope, %s, %s
                    TO PUBLIC', gapless, gapless_now);
    PERFORM set_config('search_path', callers_path, true);
END $$;
