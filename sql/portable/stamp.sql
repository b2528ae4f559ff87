-- Numbering one pending row. Its writer updates the entry, and three triggers follow:
--
-- 1. a_look has the writer's rights. It locks the row, and works out what to draw.
-- 2. b_draw has the rights of this edition's owner, and takes the number.
-- 3. c_stamp has the writer's rights again. It writes the number, or fails.
--
-- They are triggers because nobody can call one without the others, or hand it an argument. So no
-- number is taken unless a row gets it, and the table's code never runs as the edition's owner.
--
-- A sealed row gets its seal from keep_number(), during the stamp. c_stamp then updates the entry once
-- more, with the step chain: a_look checks the seal that was stored, and b_draw makes it the head of
-- the chain. Until then the counter's last_seal is '', which no seal is.
--
-- PL/pgSQL prepares an expression anew in each transaction that reaches it, even the NULL of RETURN
-- NULL, and that is much of a commit's time. So one test leads the usual row past several rare cases.

-- Follows a row through its updates, so a table needs no key. Null if a TRUNCATE took its page.
CREATE FUNCTION serialgrain_portable.follow(relation regclass, version tid) RETURNS tid LANGUAGE sql
    RETURN CASE WHEN (version::text::point)[0]
                     < pg_relation_size(relation) / current_setting('block_size')::integer
                THEN currtid2(relation::text, version) END;

-- A writer seldom has grants on a partition. This runs none of that table's code.
CREATE FUNCTION serialgrain_portable.follow_in_partition(entry bigint) RETURNS tid
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
    SELECT serialgrain_portable.follow(relation, version) FROM serialgrain_portable.pending
    WHERE xact = pg_current_xact_id() AND id = entry
        AND has_table_privilege(writer, pg_partition_root(relation), 'SELECT')
$$;

CREATE FUNCTION serialgrain_portable.latest_version(p serialgrain_portable.pending) RETURNS tid
    LANGUAGE sql
    RETURN coalesce(CASE WHEN has_table_privilege((p).relation, 'SELECT')
                         THEN serialgrain_portable.follow((p).relation, (p).version)
                         ELSE serialgrain_portable.follow_in_partition((p).id) END, (p).version);

-- The table through which the caller can stamp rows: their own, or else the root of their partition.
CREATE FUNCTION serialgrain_portable.target(relation regclass, number_column text)
    RETURNS regclass LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    root regclass := coalesce(pg_partition_root(relation), relation);
    target regclass;
BEGIN
    FOREACH target IN ARRAY CASE WHEN row_security_active(relation)
        THEN ARRAY[root, relation] ELSE ARRAY[relation, root] END
    LOOP
        IF has_table_privilege(target, 'SELECT')
            AND has_column_privilege(target, number_column, 'UPDATE')
        THEN
            RETURN target;
        END IF;
    END LOOP;
    RAISE insufficient_privilege USING
        MESSAGE = format('role %I may not number the rows that it writes to %s', current_user, root),
        HINT = format('GRANT SELECT, UPDATE (%I) ON %s TO %I;', number_column, root, current_user);
END $$;

-- Locks the row if it is there, and gives its document if it wants a number. With a null version,
-- any such row of the table will do.
CREATE FUNCTION serialgrain_portable.read_row(
    p serialgrain_portable.pending, d serialgrain_portable.declaration,
    OUT is_there boolean, OUT document serialgrain_portable.document
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    r record;
    query text := format(
        'SELECT CASE WHEN new.%I IS NULL AND %s THEN %s END AS document
         FROM %s AS new %s WHERE new.tableoid = $2 %s',
        d.number_column, coalesce(CASE WHEN p.old_number IS NULL THEN d.condition END, 'true'),
        d.document_sql, p.stamp_table,
        CASE WHEN p.old_row IS NOT NULL THEN format(', unnest(ARRAY[$4::%s]) AS old', d.relation) END,
        CASE WHEN p.version IS NULL THEN 'ORDER BY 1' ELSE 'AND new.ctid = $3 FOR UPDATE OF new' END);
    count bigint;
BEGIN
    IF d.calls_code THEN
        PERFORM set_config('search_path', serialgrain_portable.path_for_condition(p.path), true);
    END IF;
    EXECUTE query INTO r USING p.zone, d.relation::pg_catalog.oid, p.version, p.old_row;
    GET DIAGNOSTICS count = ROW_COUNT;
    IF d.calls_code THEN
        SET LOCAL search_path = pg_catalog, pg_temp;
    END IF;
    is_there := count > 0;
    document := r.document;
END $$;

-- The seal that a stamp has stored. It is made again from the stored row, since a trigger of the
-- table's may have fired after ours, or ours not at all.
CREATE FUNCTION serialgrain_portable.checked_seal(p serialgrain_portable.pending) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    d serialgrain_portable.declaration := serialgrain_portable.compiled(p.trigger_id);
    seal text;
BEGIN
    EXECUTE format(
        'SELECT CASE WHEN %1$s = serialgrain_portable.seal_of(new.*, $3, $4, $5, true) THEN %1$s END
         FROM %2$s AS new WHERE new.tableoid = $1 AND new.ctid = $2 AND new.%3$I IS NOT NULL',
        d.seal_sql, p.stamp_table, d.number_column)
    INTO seal USING p.relation::oid, serialgrain_portable.latest_version(p), d, p.previous, p.path;
    IF seal IS NULL THEN
        RAISE triggered_action_exception USING
            MESSAGE = format('a row of %s was not stored as it was sealed', d.root),
            DETAIL = 'The trigger zz_gapless_seal must fire, and after any that changes what is sealed.',
            HINT = 'Triggers fire in the order of their names.';
    END IF;
    RETURN seal;
END $$;

-- The row is looked at afresh for its stamp, as an earlier stamp's triggers may have changed it.
CREATE FUNCTION serialgrain_portable.look() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = on AS $$
DECLARE
    is_rewritten boolean;
    d serialgrain_portable.declaration;
    target regclass;
    seen record;
    way record;
BEGIN
    IF (NOT OLD.is_done AND NOT NEW.is_arrival AND NEW.file = pg_relation_filenode(NEW.relation))
        IS NOT TRUE
    THEN
        is_rewritten := NEW.file <> pg_relation_filenode(NEW.relation);
        IF OLD.previous IS NOT NULL AND NEW.step = 'chain' THEN
            NEW.seal := serialgrain_portable.checked_seal(NEW);
            RETURN NEW;
        ELSIF OLD.is_done OR is_rewritten AND NEW.step = 'look' THEN
            RETURN NULL;
        ELSIF pg_relation_filenode(NEW.relation) IS NULL OR NEW.is_arrival THEN
            NEW.is_done := true;
            RETURN NEW;
        END IF;
    END IF;

    -- A trigger that was replaced may name OLD, which the entry lacks.
    d := serialgrain_portable.compiled(NEW.trigger_id);
    IF (d.job = 'stamp' AND d.relation = NEW.relation
        AND (NEW.old_row IS NOT NULL OR NOT d.reads_old)) IS NOT TRUE
    THEN
        RAISE object_in_use USING HINT = 'Call serial_gapless_now() before changing the table.',
            MESSAGE = format('the gapless trigger of %s was dropped while rows were pending',
                             NEW.relation);
    ELSIF NOT d.bears_name THEN
        PERFORM serialgrain_portable.require_right_to_draw(d);
    END IF;
    target := CASE WHEN d.relation = d.root AND has_table_privilege(d.root, 'SELECT')
                       AND has_column_privilege(d.root, d.number_column, 'UPDATE')
                   THEN d.root ELSE serialgrain_portable.target(d.relation, d.number_column) END;
    NEW.number_column := d.number_column;
    NEW.stamp_table := CASE target WHEN d.relation THEN 'ONLY ' ELSE '' END
        || (pg_identify_object('pg_class'::regclass, target, 0)).identity;

    IF is_rewritten THEN
        -- These come last. By then a TRUNCATE has left no row that wants a number, and a rewrite has.
        NEW.version := NULL;
        IF ((serialgrain_portable.read_row(NEW, d)).document).scopes IS NOT NULL THEN
            RAISE object_in_use USING HINT = 'Call serial_gapless_now() before changing the table.',
                MESSAGE = format('table %s was rewritten while rows were pending', d.relation);
        END IF;
        NEW.is_done := true;
        RETURN NEW;
    END IF;

    NEW.has_partitions := serialgrain_portable.has_partitions(d);

    -- Nobody else can lock a new row. If nothing depends on its values, the stamp will tell whether it
    -- is still there.
    NEW.is_unseen := NEW.is_unseen AND (d.only_draw).counter IS NOT NULL AND NEW.step = 'stamp'
        AND NEW.old_number IS NULL AND OLD.number_column IS NULL AND NOT NEW.has_partitions;
    IF NEW.is_unseen THEN
        NEW.draw := d.only_draw;
        RETURN NEW;
    END IF;

    seen := serialgrain_portable.read_row(NEW, d);
    IF NOT seen.is_there THEN
        NEW.version := serialgrain_portable.latest_version(NEW);
        seen := serialgrain_portable.read_row(NEW, d);
        IF NOT seen.is_there AND row_security_active(target) THEN
            RAISE insufficient_privilege USING
                MESSAGE = format('row-level security may hide a row of %s that awaits its number',
                                 target),
                HINT = format('Let role %I see and update the rows that it writes.', current_user);
        END IF;
    END IF;
    IF (seen.document).scopes IS NULL THEN
        NEW.is_done := true;
    ELSIF NEW.old_number IS NULL THEN
        NEW.draw := serialgrain_portable.draw_for(d, seen.document);
        NEW.is_sealed := d.seal_column IS NOT NULL;
        IF NEW.is_sealed AND array_position(d.sealed, NULL) IS NOT NULL THEN
            PERFORM serialgrain_portable.require_latest_rows(lines)
            FROM unnest(serialgrain_portable.links_of(d));
        END IF;
        IF NEW.step = 'recount' THEN
            way := serialgrain_portable.way_on(
                d, NEW.draw, CASE (NEW.draw).counter WHEN (OLD.draw).counter THEN OLD.last END);
            NEW.held := CASE WHEN OLD.must_read AND OLD.last IS NOT NULL
                THEN serialgrain_portable.held_by(
                    serialgrain_portable.fellows_of(d.series, d.root_trigger), (NEW.draw).counter)
                ELSE way.held END;
            NEW.free := way.free;

            -- Partitions are counted by this read only if it has had all their rows.
            IF NEW.uncounted IS NOT NULL AND (NOT OLD.must_read OR EXISTS (
                SELECT FROM serialgrain_portable.partitioned_with(d)
                WHERE row_security_active(relation)))
            THEN
                NEW.uncounted := NULL;
            END IF;
        ELSIF NEW.step = 'stamp' AND NOT d.bears_name AND serialgrain_portable.needs_look_up(d) THEN
            NEW.step := 'look';
        END IF;
    END IF;
    RETURN NEW;
END $$;

-- The seal that a counter's next document goes on from. If it was the writer who read the rows, a
-- policy or a race may have hidden some, so they must account for all that the counter has issued.
CREATE FUNCTION serialgrain_portable.previous_seal(
    counter serialgrain.gapless_counters, used serialgrain_portable.held, is_whole boolean,
    trigger_id oid
) RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    d serialgrain_portable.declaration;
BEGIN
    IF counter.last_seal = '' THEN
        RAISE object_in_use USING
            MESSAGE = format('counter "%s" is in the middle of sealing a row', counter.name);
    ELSIF counter.last_seal IS NOT NULL THEN
        RETURN counter.last_seal;
    END IF;
    d := serialgrain_portable.compiled(trigger_id);
    IF NOT is_whole AND NOT serialgrain_portable.written_off(counter.name)
        @> serialgrain_internal.numbers_between(
            coalesce(used.sealed_number + 1, counter.first, 1), counter.last)
    THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('the latest seal of counter "%s" may be in a row that is hidden',
                             counter.name),
            HINT = 'Write the next document as a role that reads every row. If the latest documents '
                   'are gone, write their numbers off.';
    ELSIF used.sealed_number IS NOT NULL AND used.seal IS NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot continue the chain of seals after number %s, which has none',
                             used.sealed_number),
            DETAIL = 'That row was imported without a seal.',
            HINT = format('SELECT serialgrain.alter_gapless(%L, %L);', d.root, d.number_column);
    END IF;
    RETURN coalesce(used.seal, '');
END $$;

-- It leaves `step` set only if the row is now to be stamped. Otherwise, unless the entry is done, its
-- writer must look at the rows before the counter can go on.
CREATE FUNCTION serialgrain_portable.take_step(p serialgrain_portable.pending)
    RETURNS serialgrain_portable.pending
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = on AS $$
DECLARE
    draw serialgrain_portable.draw := p.draw;
    step text := p.step;
    n bigint;
    counter serialgrain.gapless_counters;
    d serialgrain_portable.declaration;
    triggers oid[];
    used serialgrain_portable.held;
    attached serialgrain_portable.held;
BEGIN
    p.step := NULL;
    IF p.seal IS NOT NULL THEN
        counter := serialgrain_portable.hold(draw.counter);
        counter.last_seal := CASE counter.last_seal WHEN '' THEN p.seal END;
        n := serialgrain_portable.save(counter);
        p.previous := NULL;
        RETURN p;
    ELSIF p.is_done OR p.is_unseen OR (step IN ('stamp', 'hold', 'recount')) IS NOT TRUE THEN
        RETURN p;
    ELSIF p.old_number IS NOT NULL THEN
        p.step := step;
        p.is_done := true;
        RETURN p;
    END IF;

    counter := serialgrain_portable.hold(draw.counter);
    IF step = 'recount' THEN
        used := serialgrain_portable.with_write_offs(draw.counter, p.held);
        IF used.highest > counter.last THEN
            counter := serialgrain_portable.covering(counter, used, is_rebuilt => true);
        END IF;
        IF p.free - 1 > counter.last THEN
            -- A counter that has yet to begin has missed nothing by stepping over those.
            counter.first := CASE WHEN counter.last = 0 OR counter.first > counter.last
                                  THEN p.free ELSE counter.first END;
            counter.last := p.free - 1;
        END IF;
    END IF;
    IF p.has_partitions THEN
        d := serialgrain_portable.compiled(p.trigger_id);
        IF step = 'recount' AND p.uncounted IS NOT NULL THEN
            PERFORM serialgrain_portable.mark_counted(draw.counter, p.uncounted);
        END IF;
        p.uncounted := serialgrain_portable.uncounted(d, draw.counter);

        -- A lost counter must be rebuilt first, as it would no longer look lost once it is raised.
        IF step = 'recount' THEN
            attached := serialgrain_portable.count_partitions(d, draw.counter, p.uncounted);
            p.uncounted := NULL;
        END IF;
        IF attached.highest > counter.last THEN
            counter := serialgrain_portable.covering(counter, attached, is_rebuilt => false);
            used := serialgrain_portable.merged(used, attached);
        END IF;
    END IF;
    p.must_read := false;
    IF step <> 'recount' AND serialgrain_portable.is_blank(counter)
        OR p.is_sealed AND counter.last_seal IS NULL
    THEN
        d := serialgrain_portable.compiled(p.trigger_id);
        triggers := serialgrain_portable.fellows_of(d.series, d.root_trigger);
        p.must_read := NOT serialgrain_portable.may_read_all_safely(triggers);
        IF NOT p.must_read THEN
            used := serialgrain_portable.used_by(triggers, draw.counter);
            IF serialgrain_portable.is_blank(counter) THEN
                counter := serialgrain_portable.covering(counter, used, is_rebuilt => true);
            END IF;
        END IF;
    END IF;
    IF p.uncounted IS NOT NULL AND NOT p.must_read THEN
        p.must_read := serialgrain_portable.way_to_read(d, p.uncounted) IS NULL;
    END IF;
    IF step = 'hold' OR step = 'stamp' AND (p.must_read OR p.uncounted IS NOT NULL) THEN
        p.last := CASE WHEN NOT (p.must_read AND serialgrain_portable.is_blank(counter))
                         THEN serialgrain_portable.save(counter) END;
        RETURN p;
    ELSIF p.is_sealed THEN
        p.previous := serialgrain_portable.previous_seal(
            counter, used, NOT p.must_read, p.trigger_id);
        counter.last_seal := '';
    END IF;
    n := serialgrain_portable.take(
        counter, 1, draw.lowest, draw.highest, draw.day, draw.in_date_order);
    p.number := serialgrain_portable.text_for(draw.form, draw.scopes, n);
    p.step := step;
    p.is_done := true;
    RETURN p;
END $$;

-- One statement does for the usual draw: a transaction's first, from a counter that is in use.
CREATE FUNCTION serialgrain_portable.draw_pending() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
DECLARE
    draw serialgrain_portable.draw := NEW.draw;
    setting text := serialgrain_portable.version_setting('gapless', draw.counter);
BEGIN
    IF (CASE WHEN NEW.step = 'stamp' AND NOT NEW.is_done AND NEW.old_number IS NULL
                 AND NOT NEW.has_partitions AND coalesce(current_setting(setting, true), '') = ''
             THEN serialgrain_portable.wait_in_line(draw.counter) END) AND NOT NEW.is_sealed
    THEN
        UPDATE serialgrain.gapless_counters
        SET last = last + 1, last_date = greatest(last_date, draw.day)
        WHERE name = draw.counter AND last >= greatest(draw.lowest - 1, 1) AND last < draw.highest
            AND (draw.in_date_order AND draw.day < last_date) IS NOT TRUE
        RETURNING serialgrain_portable.text_for(draw.form, draw.scopes, last), true,
                  set_config(setting, ctid::text, true)
        INTO NEW.number, NEW.is_done, setting;
        IF FOUND THEN
            RETURN NEW;
        END IF;
        NEW.is_done := false;
    END IF;
    RETURN serialgrain_portable.take_step(NEW);
END $$;

CREATE FUNCTION serialgrain_portable.chain(entry bigint) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
BEGIN
    UPDATE serialgrain_portable.own_pending SET step = 'chain' WHERE id = entry
    RETURNING id INTO STRICT entry;
END $$;

CREATE FUNCTION serialgrain_portable.stamp() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = on AS $$
DECLARE
    setting text;
    is_stamped boolean;
BEGIN
    IF NEW.step IS NULL THEN
        RETURN NEW;
    END IF;

    -- This is parsed under the writer's path, which the table's triggers expect. IS TRUE saves the
    -- planner from weighing the number's index.
    setting := set_config('serialgrain_portable.stamping', NEW.id::text, true)
        || set_config('search_path', NEW.path, true);
    EXECUTE pg_catalog.format(
        'UPDATE %s SET %2$I = %3$L WHERE tableoid OPERATOR(pg_catalog.=) %4$L
             AND ctid OPERATOR(pg_catalog.=) %5$L AND %2$I IS NULL IS TRUE RETURNING %2$I IS NOT NULL',
        NEW.stamp_table, NEW.number_column, coalesce(NEW.old_number, NEW.number),
        NEW.relation::pg_catalog.oid, NEW.version)
    INTO is_stamped;
    IF is_stamped IS NOT TRUE OR NEW.previous IS NOT NULL THEN
        SET LOCAL search_path = pg_catalog, pg_temp;
        IF is_stamped THEN
            PERFORM serialgrain_portable.chain(NEW.id);
        ELSIF NEW.is_unseen THEN
            RAISE no_data_found;  -- number_rows() tries again, and then looks
        ELSE
            RAISE triggered_action_exception USING
                MESSAGE = format('a trigger kept a row of %s from getting its number', NEW.relation),
                HINT = format('Let an UPDATE set column "%s" where it is null.', NEW.number_column);
        END IF;
    END IF;
    setting := pg_catalog.set_config('serialgrain_portable.stamping', '', true);
    RETURN NEW;
END $$;

-- Or anyone could put it on a table of their own.
REVOKE ALL ON FUNCTION serialgrain_portable.draw_pending FROM PUBLIC;

CREATE TRIGGER a_look BEFORE UPDATE ON serialgrain_portable.pending
    FOR EACH ROW EXECUTE FUNCTION serialgrain_portable.look();
CREATE TRIGGER b_draw BEFORE UPDATE ON serialgrain_portable.pending
    FOR EACH ROW EXECUTE FUNCTION serialgrain_portable.draw_pending();
CREATE TRIGGER c_stamp AFTER UPDATE ON serialgrain_portable.pending
    FOR EACH ROW EXECUTE FUNCTION serialgrain_portable.stamp();
ALTER TABLE serialgrain_portable.pending ENABLE ALWAYS TRIGGER a_look, ENABLE ALWAYS TRIGGER b_draw,
    ENABLE ALWAYS TRIGGER c_stamp;

-- Numbers that were written with the protection lifted raise their counters.
CREATE FUNCTION serialgrain_portable.count_arrivals() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = on SET jit = off AS $$
DECLARE
    c record;
    whole serialgrain_portable.held;
BEGIN
    FOR c IN
        -- A rewrite has moved a row to where only a scan can find it.
        WITH tables AS MATERIALIZED (
            SELECT serialgrain_portable.compiled(trigger_id) AS d,
                   CASE WHEN every(file = pg_relation_filenode(relation)) THEN format(
                       'new.ctid = ANY (%L::tid[])',
                       array_agg(serialgrain_portable.follow(relation, version)))
                   ELSE 'true' END AS filter
            FROM serialgrain_portable.own_pending
            WHERE is_arrival AND NOT is_done AND trigger_id IN (SELECT oid FROM pg_trigger)
            GROUP BY trigger_id)
        SELECT counter AS name, min(n) AS lowest, max(n) AS highest,
               max(day) FILTER (WHERE isfinite(day)) AS latest_day
        FROM tables, serialgrain_portable.documents_where(d, filter, NULL)
        WHERE n IS NOT NULL GROUP BY counter ORDER BY counter COLLATE "C"
    LOOP
        IF serialgrain_portable.request('hold', to_jsonb(c)) @> '{"last": 0, "first": null}' THEN
            whole := serialgrain_portable.used_by(
                serialgrain_portable.fellows_of(serialgrain_portable.series_in(c.name)), c.name);
            PERFORM serialgrain_portable.request(
                'cover', to_jsonb(whole) || jsonb_build_object('name', c.name, 'is_whole', true));
        END IF;
        PERFORM serialgrain_portable.request('cover', to_jsonb(c));
    END LOOP;
    UPDATE serialgrain_portable.own_pending SET step = 'stamp' WHERE is_arrival;
END $$;

-- All that this calls turns enable_seqscan on again. A query that needs such a scan would otherwise
-- look so costly that the server compiled it, for a third of a second.
--
-- Returns whether the row has been stamped. Its steps are look, stamp and recount, which stamps it
-- only after making sure that its text is free. For an arrival the step is arrive.
CREATE FUNCTION serialgrain_portable.serve(entry bigint, wanted text) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    p record;
BEGIN
    IF wanted = 'arrive' THEN
        PERFORM serialgrain_portable.count_arrivals();
        RETURN false;
    END IF;
    UPDATE serialgrain_portable.own_pending
    SET step = CASE wanted WHEN 'recount' THEN 'hold' ELSE wanted END WHERE id = entry
    RETURNING step, is_done, is_unseen INTO p;
    IF NOT p.is_done AND p.is_unseen THEN
        RETURN serialgrain_portable.serve(entry, wanted);
    ELSIF NOT p.is_done AND wanted <> 'look' THEN
        UPDATE serialgrain_portable.own_pending SET step = 'hold' WHERE id = entry AND wanted = 'stamp';
        UPDATE serialgrain_portable.own_pending SET step = 'recount' WHERE id = entry
        RETURNING step, is_done INTO p;
    END IF;
    RETURN p.step IS NOT NULL;
END $$;
