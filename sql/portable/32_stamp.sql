
-- How a pass reaches a table's rows: as which role, and through which relation.

-- The pending rows of one trigger and one writer.
CREATE TYPE serialgrain_portable.job AS (
    trigger_id oid,
    writer name,
    relation regclass,
    declaration serialgrain_portable.declaration,
    as_owner boolean,  -- in the steps that have the rights of this edition's owner
    stamper name,
    path text,         -- for the table's own triggers and functions
    view text,         -- null if the stamper can use the table itself
    may_hide boolean,  -- row-level security applies
    query text         -- for rows written by this transaction; $1 is the pending row, $2 its zone
);

CREATE TYPE serialgrain_portable.write AS (
    pending serialgrain_portable.pending,
    job integer,
    version tid,  -- the latest; null if the row is gone or has a number
    is_wanted boolean,
    document serialgrain_portable.document,
    number text
);

-- 2 if a role can stamp every row, 1 if only those that policies allow, and 0 if none.
CREATE FUNCTION serialgrain_portable.reach(role name, relation oid, number_column name)
    RETURNS integer LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN CASE
        WHEN NOT (has_schema_privilege(role, relnamespace, 'USAGE')
            AND has_table_privilege(role, relation, 'SELECT')
            AND has_column_privilege(role, relation, number_column, 'UPDATE')) THEN 0
        WHEN NOT relrowsecurity OR rolsuper OR rolbypassrls
            OR (pg_has_role(role, relowner, 'USAGE') AND NOT relforcerowsecurity) THEN 2
        ELSE 1 END
    FROM pg_class AS c, pg_roles WHERE c.oid = relation AND rolname = role;
END $$;

-- Runs as this edition's owner. `caller` runs the pass, under `callers_path`.
CREATE FUNCTION serialgrain_portable.plan_job(
    trigger_id oid, writer name, caller name, callers_path text, place integer
) RETURNS serialgrain_portable.job LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    d serialgrain_portable.declaration := serialgrain_portable.declaration_of(trigger_id);
    job serialgrain_portable.job;
    t record;
    condition text := coalesce(serialgrain.trigger_condition(trigger_id), 'true');
    may_become text := CASE WHEN current_setting('server_version_num')::integer >= 160000
                            THEN 'SET' ELSE 'MEMBER' END;
    owners_reach integer;
    stampers_reach integer;
BEGIN
    SELECT tgrelid, tgqual::text LIKE '%{VAR :varno 1 %' AS reads_old,
           tgqual::text LIKE '%{VAR :varno 2 :varattno 0 %' AS reads_whole_row,
           pg_get_userbyid(relowner) AS owner, relnamespace::regnamespace AS schema INTO t
    FROM pg_trigger JOIN pg_class AS c ON c.oid = coalesce(pg_partition_root(tgrelid), tgrelid)
    WHERE pg_trigger.oid = trigger_id;
    job.trigger_id := trigger_id;
    job.writer := writer;
    job.relation := t.tgrelid;
    job.declaration := d;
    owners_reach := serialgrain_portable.reach(current_user, job.relation, d.number_column);

    -- The table's code gets this owner's rights only where the extension would give them too.
    job.as_owner := (SELECT pg_get_userbyid(relowner) = current_user FROM pg_class
                     WHERE oid = job.relation)
        AND (writer = current_user OR d.stamps_as_owner AND owners_reach = 2);
    job.stamper := CASE
        WHEN job.as_owner THEN current_user
        WHEN writer = caller THEN caller
        WHEN caller <> serialgrain_portable.session_role() THEN NULL
        WHEN pg_has_role(session_user, writer, may_become) THEN writer
        ELSE caller END;
    IF job.stamper IS NULL THEN
        RAISE feature_not_supported USING
            MESSAGE = format('role %I cannot number the rows that role %I wrote to %s',
                             caller, writer, job.relation),
            HINT = 'Call serial_gapless_now() as the role that wrote them.';
    END IF;
    job.path := CASE job.stamper WHEN serialgrain_portable.session_role() THEN callers_path
                                 ELSE format('%s, public, pg_temp', t.schema) END;

    stampers_reach := serialgrain_portable.reach(job.stamper, job.relation, d.number_column);
    job.may_hide := greatest(owners_reach, stampers_reach) = 1;
    IF greatest(owners_reach, stampers_reach) = 0 THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('neither role %I nor role %I may number the rows of %s',
                             job.stamper, current_user, job.relation),
            HINT = 'Grant one of them SELECT on the table, and UPDATE on the number.';
    ELSIF stampers_reach < owners_reach THEN
        -- A view lends its owner's grants, and yet the table's triggers run as the view's user. It
        -- is dropped with the pass, so no other transaction ever sees it.
        job.view := format('serialgrain_portable.rows_%s_%s', pg_current_xact_id(), place);
        EXECUTE format(
            'CREATE VIEW %1$s WITH (security_barrier) AS
                 SELECT ctid, xmin, tableoid, *, ARRAY[stored.*] AS "serialgrain whole row"
                 FROM ONLY %2$s AS stored WHERE serialgrain_portable.is_own_write(xmin);
             GRANT SELECT, UPDATE (%3$I) ON %1$s TO %4$I',
            job.view, job.relation, d.number_column, job.stamper);

        -- The view's own rows have another type than the table's, and more columns.
        IF t.reads_whole_row THEN
            condition := format(
                '(SELECT %s FROM unnest(new."serialgrain whole row") AS new)', condition);
        END IF;
    END IF;

    job.query := format(
        'SELECT new.%1$I IS NULL AS lacks_number, %2$s AS document,
                CASE WHEN new.%1$I IS NOT NULL THEN false WHEN ($1).old_number IS NOT NULL THEN true
                     ELSE %3$s IS TRUE END AS is_wanted
         FROM ONLY %4$s AS new %5$s WHERE serialgrain_portable.is_own_write(new.xmin)',
        d.number_column, serialgrain_portable.document_sql(job.relation, d), condition,
        coalesce(job.view, job.relation::text),
        CASE WHEN t.reads_old
             THEN format(', unnest(ARRAY[($1).old_row::%s]) AS old', job.relation) END);
    RETURN job;
END $$;

-- Looks at a row as it is now, or with a null version for any row that wants a number. The query is
-- parsed under our search_path, and only the functions that it calls get the job's.
CREATE FUNCTION serialgrain_portable.read_row(
    job serialgrain_portable.job, p serialgrain_portable.pending, version tid,
    OUT is_there boolean, OUT lacks_number boolean, OUT is_wanted boolean,
    OUT document serialgrain_portable.document
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    rows refcursor;
    r record;
BEGIN
    OPEN rows FOR EXECUTE CASE
        WHEN version IS NULL THEN format('SELECT * FROM (%s) AS r WHERE is_wanted', job.query)
        ELSE job.query || ' AND new.ctid = $3' END USING p, p.zone, version;
    PERFORM set_config('search_path', job.path, true);
    FETCH rows INTO r;
    is_there := FOUND;
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
    CLOSE rows;
    lacks_number := r.lacks_number IS TRUE;
    is_wanted := r.is_wanted IS TRUE;
    document := r.document;
END $$;

CREATE FUNCTION serialgrain_portable.follow(
    job serialgrain_portable.job, p serialgrain_portable.pending
) RETURNS tid LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN CASE
        WHEN p.file <> pg_relation_filenode(job.relation) THEN NULL
        WHEN job.view IS NULL THEN serialgrain_portable.latest_version(job.relation, p.version)
        ELSE serialgrain_portable.latest_version(p.id) END;
END $$;

CREATE FUNCTION serialgrain_portable.find(
    job serialgrain_portable.job, w serialgrain_portable.write
) RETURNS serialgrain_portable.write LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    r record;
BEGIN
    w.version := serialgrain_portable.follow(job, w.pending);
    IF w.version IS NULL THEN
        RETURN w;
    END IF;

    r := serialgrain_portable.read_row(job, w.pending, w.version);
    IF NOT r.is_there AND job.may_hide THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('row-level security may hide a row of %s that awaits its number',
                             job.relation),
            HINT = format('Let role %I see and update the rows that it writes.', job.stamper);
    ELSIF r.lacks_number AND NOT r.is_wanted AND w.version = (w.pending).version
        AND job.stamper <> job.writer
    THEN
        RAISE feature_not_supported USING
            MESSAGE = format('a row of %s meets its condition for role %I, but not for role %I',
                             job.relation, job.writer, job.stamper),
            HINT = 'Let the condition depend on the row alone.';
    END IF;
    w.version := CASE WHEN r.lacks_number THEN w.version END;
    w.is_wanted := r.is_wanted;
    w.document := r.document;
    RETURN w;
END $$;

CREATE FUNCTION serialgrain_portable.stamp(
    job serialgrain_portable.job, w serialgrain_portable.write
) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    latest serialgrain_portable.write := w;
    statement text;
    stamped bigint;
BEGIN
    -- The numbers are drawn by now, so one that an earlier stamp's trigger has made unfit is a gap.
    IF serialgrain_portable.follow(job, w.pending) IS DISTINCT FROM w.version THEN
        latest := serialgrain_portable.find(job, w);
    END IF;
    IF latest.version IS NULL OR NOT latest.is_wanted OR latest.document <> w.document THEN
        RAISE triggered_action_exception USING
            MESSAGE = format('a trigger changed a row of %s while it awaited its number',
                             job.relation);
    END IF;

    -- This is parsed under the job's path, so even a temporary table needs its schema.
    statement := format(
        'UPDATE ONLY %s SET %I = %L WHERE ctid OPERATOR(pg_catalog.=) $1',
        coalesce(job.view, (pg_identify_object('pg_class'::regclass, job.relation, 0)).identity),
        (job.declaration).number_column, w.number);
    PERFORM set_config('serialgrain_portable.stamping',
                       ARRAY[(w.pending).id::text, latest.version::text,
                             (job.declaration).number_column::text, w.number]::text, true),
            set_config('search_path', job.path, true);
    EXECUTE statement USING latest.version;
    GET DIAGNOSTICS stamped = ROW_COUNT;
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);

    IF stamped <> 1 OR (serialgrain_portable.find(job, w)).version IS NOT NULL THEN
        RAISE triggered_action_exception USING
            MESSAGE = format('a trigger, rule or policy kept a row of %s from getting its number',
                             job.relation),
            HINT = format('Let an UPDATE set column "%s" where it is null.',
                          (job.declaration).number_column);
    END IF;
END $$;
