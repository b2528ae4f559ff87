-- Notes the functions and views of an older version, whose grants privileges.sql must leave alone.
SELECT pg_catalog.set_config('serialgrain_script.old_functions', ARRAY(
           SELECT oid FROM pg_catalog.pg_proc WHERE proacl IS NOT NULL)::pg_catalog.text, true),
       pg_catalog.set_config('serialgrain_script.old_views', ARRAY(
           SELECT ev_class FROM pg_catalog.pg_rewrite)::pg_catalog.text, true);
