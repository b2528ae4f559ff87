-- Rows of counters that come from a dump or a logical publisher merge, and the higher one stays.
-- Left to the primary key, one name that exists would fail a dump's whole COPY, and numbers would
-- repeat. A subscription's worker is told by its having no query.
CREATE OR REPLACE FUNCTION serialgrain_internal.merge_copy() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    query text := current_query();
    context text;
    merges boolean;
BEGIN
    GET DIAGNOSTICS context = PG_CONTEXT;
    IF query IS NULL THEN
        merges := current_setting('session_replication_role') = 'replica';
    ELSIF strpos(context, E'\n') = 0 THEN
        -- Only a client's own INSERT adds no line to the context. It can say for itself what to do
        -- on a conflict, so it merges only in a dump's script, which turns this setting off.
        merges := NOT current_setting('check_function_bodies')::boolean
            AND regexp_replace(query, '''[^'']*''', '', 'g') !~* '\mDO\s+UPDATE\M';
    ELSE
        -- Only the query tells a COPY from a function's INSERT: the context may be in any language.
        merges := query ~* format(
            '(^|[;\n]|\*/)\s*COPY\s+("?serialgrain"?\.)?"?%s\M[^;]*\mFROM\M', TG_TABLE_NAME);
    END IF;

    IF NOT merges THEN
        RETURN NEW;
    ELSIF TG_TABLE_NAME = 'counters' THEN
        -- A dump's lease was cut short. A publisher's stays in a new row until its settle arrives.
        IF query IS NOT NULL THEN
            INSERT INTO serialgrain.skips (name, after, through)
            SELECT NEW.name, NEW.leased_from, NEW.reserved WHERE NEW.leased_from < NEW.reserved;
            NEW.leased_from := NULL;
            NEW.leased_by_publisher := NULL;
        END IF;
        UPDATE serialgrain.counters
        SET reserved = greatest(reserved, NEW.reserved), used_at = greatest(used_at, NEW.used_at),
            leased_from = NULL
        WHERE name = NEW.name AND NEW.reserved >= 0;
    ELSE
        UPDATE serialgrain.gapless_counters
        SET last = greatest(last, NEW.last), first = least(first, NEW.first),
            last_date = greatest(last_date, NEW.last_date),
            last_seal = CASE WHEN NEW.last < last THEN last_seal ELSE NEW.last_seal END
        WHERE name = NEW.name AND NEW.last >= 0;
    END IF;
    RETURN CASE WHEN NOT FOUND THEN NEW END;
END $$;

CREATE OR REPLACE TRIGGER merge_copy BEFORE INSERT ON serialgrain.gapless_counters FOR EACH ROW
    WHEN (current_setting('serialgrain_portable.own_insert', true) IS DISTINCT FROM 'on')
    EXECUTE FUNCTION serialgrain_internal.merge_copy();
ALTER TABLE serialgrain.gapless_counters ENABLE ALWAYS TRIGGER merge_copy;
CREATE OR REPLACE TRIGGER merge_copy BEFORE INSERT ON serialgrain.counters FOR EACH ROW
    WHEN (current_setting('serialgrain_portable.own_insert', true) IS DISTINCT FROM 'on')
    EXECUTE FUNCTION serialgrain_internal.merge_copy();
ALTER TABLE serialgrain.counters ENABLE ALWAYS TRIGGER merge_copy;

-- Raises a counter again that a replicated update has lowered. It fires after the update, because
-- the mere presence of a BEFORE UPDATE trigger would cost every draw a second lock on its row.
CREATE FUNCTION serialgrain_portable.merge_update() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF TG_TABLE_NAME = 'counters' THEN
        UPDATE serialgrain.counters
        SET reserved = greatest(reserved, OLD.reserved), used_at = greatest(used_at, OLD.used_at),
            leased_from = NULL
        WHERE name = NEW.name;
    ELSE
        UPDATE serialgrain.gapless_counters
        SET last = OLD.last, first = OLD.first, last_date = OLD.last_date, last_seal = OLD.last_seal
        WHERE name = NEW.name;
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER merge_update AFTER UPDATE ON serialgrain.gapless_counters FOR EACH ROW
    WHEN (NEW.last < OLD.last AND current_query() IS NULL)
    EXECUTE FUNCTION serialgrain_portable.merge_update();
ALTER TABLE serialgrain.gapless_counters ENABLE REPLICA TRIGGER merge_update;

-- Every write of this edition's own clears `leased_from`. So a lease is a publisher's that has
-- issued nothing here, and its settle may give the rest back.
CREATE TRIGGER merge_update AFTER UPDATE ON serialgrain.counters FOR EACH ROW
    WHEN (coalesce(NEW.leased_from, NEW.reserved) < coalesce(OLD.leased_from, OLD.reserved)
          AND current_query() IS NULL)
    EXECUTE FUNCTION serialgrain_portable.merge_update();
ALTER TABLE serialgrain.counters ENABLE REPLICA TRIGGER merge_update;
