-- A dump carries counters in a COPY. If one of its names were in the table already, the primary key
-- would refuse them all, and numbers would repeat. An INSERT is left to its own ON CONFLICT.
CREATE OR REPLACE FUNCTION serialgrain_internal.merge_copy() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    context text;
BEGIN
    -- A COPY adds a line to the context, and a client's own INSERT does not. A function's INSERT
    -- does too, and only the query tells that from a COPY, as the context may be in any language.
    GET DIAGNOSTICS context = PG_CONTEXT;
    IF strpos(context, E'\n') = 0 THEN
        RETURN NEW;
    ELSIF coalesce(current_query(), '') !~* format(
        '(^|[;\n]|\*/)\s*COPY\s+("?serialgrain"?\.)?"?%s\M[^;]*\mFROM\M', TG_TABLE_NAME)
    THEN
        RETURN NEW;
    ELSIF TG_TABLE_NAME = 'counters' THEN
        -- The counter was busy when the extension's database was dumped.
        INSERT INTO serialgrain.skips (name, after, through)
        SELECT NEW.name, NEW.leased_from, NEW.reserved WHERE NEW.leased_from < NEW.reserved;
        NEW.leased_from := NULL;
        UPDATE serialgrain.counters
        SET reserved = greatest(reserved, NEW.reserved), used_at = greatest(used_at, NEW.used_at)
        WHERE name = NEW.name AND NEW.reserved >= 0;
    ELSE
        UPDATE serialgrain.gapless_counters
        SET last = greatest(last, NEW.last), first = least(first, NEW.first),
            last_date = greatest(last_date, NEW.last_date)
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
