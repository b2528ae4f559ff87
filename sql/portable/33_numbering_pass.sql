
-- A pass numbers the pending rows. It needs this edition's owner's rights for the counters, and the
-- writer's for the table, but a definer's function cannot give up its rights for a while.
--
-- So a pass is an INSERT into this table, whose triggers take turns with the two sets of rights and
-- hand their work on in NEW. Nobody can call a step by itself or come between two, and the last one
-- discards the row.
CREATE UNLOGGED TABLE serialgrain_portable.pass (
    is_commit boolean,
    path text,
    caller name DEFAULT current_user,
    jobs serialgrain_portable.job[],
    writes serialgrain_portable.write[],
    takes_turns boolean  -- some stamps need the owner's rights, and some a writer's
);
GRANT INSERT (is_commit, path) ON serialgrain_portable.pass TO PUBLIC;

-- Stamps must come in the order of their numbers, whatever rights they need. So in a pass that has
-- both kinds, the writer's step calls for each of the owner's when its turn comes. Anyone can make
-- that call, and so the work waits here, where nobody can make any up.
CREATE UNLOGGED TABLE serialgrain_portable.turns (
    pending_id bigint PRIMARY KEY,
    job serialgrain_portable.job,
    write serialgrain_portable.write
);

-- Apart from the stamp, so that the table's triggers do not run under this planner setting.
CREATE FUNCTION serialgrain_portable.take_turn(id bigint, OUT turn serialgrain_portable.turns)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
BEGIN
    DELETE FROM serialgrain_portable.turns WHERE pending_id = id RETURNING * INTO STRICT turn;
END $$;

CREATE FUNCTION serialgrain_portable.stamp_in_turn(id bigint) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    turn serialgrain_portable.turns := serialgrain_portable.take_turn(id);
BEGIN
    PERFORM serialgrain_portable.stamp(turn.job, turn.write);
END $$;

-- Returns how many rows it numbered, and a search_path that is safe for their deferred triggers.
CREATE FUNCTION serialgrain_portable.number_rows(
    is_commit boolean, INOUT path text, OUT filled bigint
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    passes integer :=
        coalesce(nullif(current_setting('serialgrain_portable.passes', true), ''), '0');
    result text[];
BEGIN
    filled := 0;
    LOOP
        PERFORM set_config('serialgrain_portable.result', '{0}', true);
        INSERT INTO serialgrain_portable.pass (is_commit, path) VALUES (is_commit, path);
        result := current_setting('serialgrain_portable.result');
        EXIT WHEN result[1] = '0';
        filled := filled + result[1]::bigint;
        passes := passes + 1;
        IF passes > 100 THEN
            RAISE statement_too_complex USING
                MESSAGE = 'gapless numbering did not end after 100 passes',
                HINT = 'Look for an UPDATE trigger that adds a row to be numbered whenever one is.';
        ELSIF is_commit THEN
            -- Rows that the stamps wrote have queued the trigger again.
            PERFORM set_config('serialgrain_portable.passes', passes::text, true);
            path := coalesce(result[2], path);
            EXIT;
        END IF;
    END LOOP;
END $$;

CREATE FUNCTION serialgrain_portable.claim() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    SET enable_seqscan = off SET jit = off
AS $$
DECLARE
    rows serialgrain_portable.pending[] := ARRAY(
        SELECT p FROM serialgrain_portable.pending AS p
        WHERE xact = pg_current_xact_id_if_assigned() ORDER BY id);
    lost regclass;
BEGIN
    IF (NEW.is_commit AND pg_trigger_depth() > 1) IS NOT TRUE
        AND NOT serialgrain_portable.may_number_now(NEW.caller)
    THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'permission denied for function serial_gapless_now';
    END IF;

    -- A pass that is running will see to the rows. And from PostgreSQL 18 a commit has a pass for
    -- each writer, of which only that of the session's role can serve them all.
    IF rows = '{}' OR EXISTS (
        SELECT FROM unnest(rows) WHERE is_claimed OR NEW.is_commit AND writer <> NEW.caller
            AND writer = serialgrain_portable.session_role())
    THEN
        RETURN NULL;
    END IF;
    UPDATE serialgrain_portable.pending SET is_claimed = true WHERE xact = pg_current_xact_id();

    -- The rows of a dropped table need no number.
    rows := ARRAY(SELECT p FROM unnest(rows) AS p JOIN pg_class AS c ON c.oid = p.relation
                  ORDER BY p.id);

    -- Bit 4 of tgtype is INSERT. A trigger that has lost it may name OLD, which an insert lacks.
    SELECT relation INTO lost FROM unnest(rows) WHERE NOT EXISTS (
        SELECT FROM pg_trigger WHERE oid = trigger_id AND tgrelid = relation
            AND tgfoid = serialgrain.gapless_function()
            AND (tgtype & 4 <> 0 OR old_row IS NOT NULL));
    IF FOUND THEN
        RAISE object_in_use USING
            MESSAGE = format('gapless trigger on table %s was dropped or replaced while rows '
                             'awaited their numbers', lost),
            HINT = 'Call serial_gapless_now(), or commit, before changing the table.';
    END IF;

    NEW.jobs := ARRAY(
        SELECT serialgrain_portable.plan_job(
            trigger_id, writer, NEW.caller, NEW.path,
            row_number() OVER (ORDER BY trigger_id, writer)::integer)
        FROM unnest(rows) GROUP BY trigger_id, writer ORDER BY trigger_id, writer);
    NEW.writes := ARRAY(
        SELECT (p, dense_rank() OVER (ORDER BY p.trigger_id, p.writer), NULL, NULL, NULL, NULL)
            ::serialgrain_portable.write
        FROM unnest(rows) AS p ORDER BY p.id);
    RETURN NEW;
END $$;

-- Finds or stamps the rows of the jobs that run with, or without, the owner's rights.
CREATE FUNCTION serialgrain_portable.visit(
    pass serialgrain_portable.pass, step text, as_owner boolean
) RETURNS serialgrain_portable.pass LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    own_role text := current_setting('role');
    visited serialgrain_portable.write[] := '{}';
    job serialgrain_portable.job;
    w serialgrain_portable.write;
BEGIN
    FOREACH w IN ARRAY pass.writes LOOP
        job := pass.jobs[w.job];
        IF pass.takes_turns AND job.as_owner AND w.number IS NOT NULL THEN
            IF NOT as_owner THEN
                PERFORM serialgrain_portable.stamp_in_turn((w.pending).id);
            END IF;
        ELSIF job.as_owner = as_owner THEN
            IF job.stamper <> current_user THEN
                PERFORM set_config('role', job.stamper, true);
            END IF;
            IF step = 'find' THEN
                w := serialgrain_portable.find(job, w);
            ELSIF w.number IS NOT NULL THEN
                PERFORM serialgrain_portable.stamp(job, w);
            -- The table has a new file. A TRUNCATE leaves no row behind, and a rewrite would.
            ELSIF (serialgrain_portable.read_row(job, w.pending, NULL)).is_there THEN
                RAISE object_in_use USING
                    MESSAGE = format('table %s was rewritten while rows awaited their gapless '
                                     'numbers', job.relation),
                    HINT = 'Call serial_gapless_now(), or commit, before changing the table.';
            END IF;
            IF current_setting('role') <> own_role THEN
                PERFORM set_config('role', own_role, true);
            END IF;
        END IF;
        visited := array_append(visited, w);
    END LOOP;
    pass.writes := visited;
    RETURN pass;
END $$;

CREATE FUNCTION serialgrain_portable.visit_as_writer() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$ BEGIN RETURN serialgrain_portable.visit(NEW, TG_ARGV[0], false); END $$;

CREATE FUNCTION serialgrain_portable.visit_as_owner() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$ BEGIN RETURN serialgrain_portable.visit(NEW, TG_ARGV[0], true); END $$;

-- One write for each number that is to be stamped, with its place in the order of the stamps. That
-- is the order in which the rows were first written, but those that go by day trade places.
--
-- A row's last write speaks for it, and one whose number was overwritten gets that number back. Of
-- two triggers on one column, the first to have fired gives the number.
CREATE FUNCTION serialgrain_portable.rows_to_stamp(
    jobs serialgrain_portable.job[], writes serialgrain_portable.write[]
) RETURNS TABLE (write serialgrain_portable.write, place bigint)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH by_trigger AS (
        SELECT min((pending).id) AS place,
               (array_agg(w ORDER BY (pending).old_number IS NULL, (pending).id DESC))[1] AS last
        FROM unnest(writes) AS w WHERE version IS NOT NULL GROUP BY (pending).trigger_id, version
    ), by_column AS (
        SELECT DISTINCT ON (j.relation, (j.declaration).number_column, (last).version) last, place,
               (j.declaration).in_date_order AND (last).pending.old_number IS NULL AS goes_by_day
        FROM by_trigger, unnest(jobs[(last).job:(last).job]) AS j WHERE (last).is_wanted
        ORDER BY j.relation, (j.declaration).number_column, (last).version, place
    )
    SELECT ((last).pending, (last).job, (last).version, true, (last).document,
            (last).pending.old_number)::serialgrain_portable.write,
           CASE WHEN NOT goes_by_day THEN place
                ELSE (ARRAY(SELECT place FROM by_column WHERE goes_by_day ORDER BY place))[
                    row_number() OVER (PARTITION BY goes_by_day
                                       ORDER BY (last).document.day, place)] END
    FROM by_column
$$;

CREATE FUNCTION serialgrain_portable.counter_of(
    d serialgrain_portable.declaration, document serialgrain_portable.document,
    OUT name text, OUT form serialgrain_portable.series
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF document.day IS NULL OR document.template IS NULL
        OR array_position(document.scopes, NULL) IS NOT NULL
    THEN
        RAISE null_value_not_allowed USING
            MESSAGE = 'cannot number a row whose scope, date or template is null';
    END IF;
    form := serialgrain_portable.select_series(
        document.template, document.scopes, document.day, d.counter);
    IF d.template_column IS NOT NULL THEN
        PERFORM serialgrain_portable.check_template(d, document.template);
    END IF;
    name := serialgrain_portable.name_counter(d.series, form.stem, document.scopes);
END $$;

-- Gives each row its number. It locks the counters in name order, and writes each of them once.
CREATE FUNCTION serialgrain_portable.draw_numbers() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    counter serialgrain.gapless_counters;
    numbered serialgrain_portable.write[] := '{}';
    places bigint[] := '{}';
    w serialgrain_portable.write;
    r record;
BEGIN
    FOR r IN
        WITH rows AS MATERIALIZED (
            SELECT write, place, (write).job, (write).document, (write).number
            FROM serialgrain_portable.rows_to_stamp(NEW.jobs, NEW.writes)
        ), documents AS MATERIALIZED (
            SELECT job, document, serialgrain_portable.counter_of(
                (NEW.jobs[job]).declaration, document) AS named
            FROM (SELECT job, document FROM rows WHERE number IS NULL
                  GROUP BY job, document ORDER BY min(place) OFFSET 0) AS in_order
        )
        SELECT write, place, (named).*, (document).day, j.relation, j.writer, (j.declaration).*
        FROM rows LEFT JOIN documents USING (job, document), unnest(NEW.jobs[job:job]) AS j
        ORDER BY (named).name COLLATE "C", place
    LOOP
        w := r.write;
        IF w.number IS NOT NULL THEN
            -- The writer could have made this number up, so it must be one who may write any.
            IF NOT has_column_privilege(r.writer, r.relation, r.number_column, 'UPDATE')
                AND has_column_privilege(
                    r.writer, pg_partition_root(r.relation), r.number_column, 'UPDATE') IS NOT TRUE
            THEN
                RAISE insufficient_privilege USING
                    MESSAGE = format('role %I may not write a number to %s', r.writer, r.relation);
            END IF;
        ELSE
            IF r.name IS DISTINCT FROM counter.name THEN
                PERFORM serialgrain_portable.save(counter);
                counter := serialgrain_portable.hold(r.name);
            END IF;
            IF r.in_date_order AND r.day < counter.last_date THEN
                RAISE check_violation USING
                    MESSAGE = format('a row of %s is dated %s, and counter "%s" has reached %s',
                                     r.relation, r.day, r.name, counter.last_date);
            ELSIF r.date_column IS NOT NULL THEN
                counter.last_date := greatest(counter.last_date, r.day);
            END IF;
            counter := serialgrain_portable.take(counter, 1, greatest((r.form).lowest, 1),
                                                 least((r.form).highest, r.integer_limit));
            w.number := serialgrain_portable.print(r.form, counter.last);
        END IF;
        numbered := array_append(numbered, w);
        places := array_append(places, r.place);
    END LOOP;
    PERFORM serialgrain_portable.save(counter);

    NEW.takes_turns := (SELECT bool_or(as_owner) AND NOT every(as_owner) FROM unnest(NEW.jobs));
    IF NEW.takes_turns THEN
        INSERT INTO serialgrain_portable.turns
        SELECT (pending).id, NEW.jobs[job], stamp FROM unnest(numbered) AS stamp
        WHERE (NEW.jobs[job]).as_owner;
    END IF;

    -- Last comes a write without a number for each table that has got a new file.
    NEW.writes := ARRAY(
        SELECT numbered[i] FROM generate_subscripts(numbered, 1) AS i ORDER BY places[i]
    ) || ARRAY(
        SELECT DISTINCT ON (job) moved FROM unnest(NEW.writes) AS moved
        WHERE (pending).file <> pg_relation_filenode((pending).relation)
        ORDER BY job, (pending).old_number IS NULL);
    RETURN NEW;
END $$;

CREATE FUNCTION serialgrain_portable.release() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
DECLARE
    name text;
BEGIN
    DELETE FROM serialgrain_portable.pending WHERE xact = pg_current_xact_id() AND is_claimed;
    FOR name IN SELECT view FROM unnest(NEW.jobs) WHERE view IS NOT NULL LOOP
        EXECUTE 'DROP VIEW ' || name;
    END LOOP;
    PERFORM set_config('serialgrain_portable.result', ARRAY[
        (SELECT count(number)::text FROM unnest(NEW.writes)),
        (SELECT CASE WHEN min(path) <> max(path) THEN 'public, pg_temp' ELSE min(path) END
         FROM unnest(NEW.jobs) WHERE stamper <> serialgrain_portable.session_role())]::text, true);
    RETURN NULL;
END $$;

-- Or anyone could put them on a table of their own, and hand them any work.
REVOKE ALL ON FUNCTION serialgrain_portable.claim, serialgrain_portable.visit_as_owner,
    serialgrain_portable.draw_numbers, serialgrain_portable.release FROM PUBLIC;

-- They fire in the order of their names.
CREATE TRIGGER step_1 BEFORE INSERT ON serialgrain_portable.pass
    FOR EACH ROW EXECUTE FUNCTION serialgrain_portable.claim();
CREATE TRIGGER step_2 BEFORE INSERT ON serialgrain_portable.pass
    FOR EACH ROW EXECUTE FUNCTION serialgrain_portable.visit_as_writer('find');
CREATE TRIGGER step_3 BEFORE INSERT ON serialgrain_portable.pass
    FOR EACH ROW EXECUTE FUNCTION serialgrain_portable.visit_as_owner('find');
CREATE TRIGGER step_4 BEFORE INSERT ON serialgrain_portable.pass
    FOR EACH ROW EXECUTE FUNCTION serialgrain_portable.draw_numbers();
CREATE TRIGGER step_5 BEFORE INSERT ON serialgrain_portable.pass
    FOR EACH ROW EXECUTE FUNCTION serialgrain_portable.visit_as_writer('stamp');
CREATE TRIGGER step_6 BEFORE INSERT ON serialgrain_portable.pass
    FOR EACH ROW EXECUTE FUNCTION serialgrain_portable.visit_as_owner('stamp');
CREATE TRIGGER step_7 BEFORE INSERT ON serialgrain_portable.pass
    FOR EACH ROW EXECUTE FUNCTION serialgrain_portable.release();
ALTER TABLE serialgrain_portable.pass
    ENABLE ALWAYS TRIGGER step_1, ENABLE ALWAYS TRIGGER step_2, ENABLE ALWAYS TRIGGER step_3,
    ENABLE ALWAYS TRIGGER step_4, ENABLE ALWAYS TRIGGER step_5, ENABLE ALWAYS TRIGGER step_6,
    ENABLE ALWAYS TRIGGER step_7;
