-- From 0.2.0 to 0.3.0, for the extension alone.
--
-- These functions gain an argument or a column, or become open to all. No command can do that and
-- keep what users have added: DROP FUNCTION fails on their views and loses their grants, and after
-- a GRANT in this script pg_dump would take their grants for the extension's. So we write the
-- catalog, as far as CREATE OR REPLACE needs in order to take the functions from there.
DO $$
DECLARE
    callers_path constant pg_catalog.text := pg_catalog.current_setting('search_path');
    opened constant pg_catalog.oid[] := ARRAY[
        'serial_gapless()'::pg_catalog.regprocedure, 'serial_gapless_now()',
        pg_catalog.to_regprocedure('serialgrain.rename_scope(text, text)'),
        pg_catalog.to_regprocedure('serialgrain.delete_scope(text)')];
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    UPDATE pg_proc SET proacl = proacl || makeaclitem(0, proowner, 'EXECUTE', false)
    WHERE oid = ANY (opened) AND NOT proacl @> makeaclitem(0, proowner, 'EXECUTE', false);
    UPDATE pg_init_privs SET initprivs = initprivs || makeaclitem(0, proowner, 'EXECUTE', false)
    FROM pg_proc AS p WHERE classoid = p.tableoid AND objoid = p.oid AND p.oid = ANY (opened);

    UPDATE pg_proc
    SET pronargs = pronargs + 1, proargnames = proargnames || 'relation'::text,
        proargtypes = (proargtypes::text || ' ' || 'regclass'::regtype::oid)::oidvector
    WHERE oid = ANY (opened) AND proname IN ('rename_scope', 'delete_scope');

    UPDATE pg_proc
    SET pronargs = 3, proargtypes = array_to_string('{regclass, text, jsonb}'::regtype[]::oid[], ' ')::oidvector,
        proallargtypes = '{regclass, text, jsonb}'::regtype[]::oid[] || proallargtypes[2:] || '{
            text[], text, text, date, date, int8multirange, int8multirange, boolean, text[],
            timestamptz}'::regtype[]::oid[],
        proargmodes = '{i, i, i}' || array_fill('t'::"char", '{21}'),
        proargnames = '{relation, scope, digest}' || proargnames[2:] || '{
            scopes, first_number, last_number, first_date, last_date, written_off, broken,
            matches_digest, unreadable_numbers, rebuilt_at}'
    WHERE oid = to_regprocedure('serialgrain.audit(regclass)');
    PERFORM set_config('search_path', callers_path, true);
END $$;
