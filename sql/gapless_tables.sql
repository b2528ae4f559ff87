-- Gapless numbers beside the other things that a table can have or undergo.
CREATE EXTENSION serialgrain;
\set SHOW_CONTEXT never

CREATE PROCEDURE number(name text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE UNIQUE INDEX %I ON %I (number)', name || '_number', name);
    PERFORM serialgrain.add_gapless(name::regclass, 'number', series => name, protect => false);
END $$;

-- Deferred constraints see the stamped row.
CREATE TABLE allowed (number int PRIMARY KEY);
INSERT INTO allowed VALUES (1), (2);
CREATE TABLE checked (
    number int UNIQUE DEFERRABLE INITIALLY DEFERRED REFERENCES allowed DEFERRABLE INITIALLY DEFERRED,
    doubled int GENERATED ALWAYS AS (number * 2) STORED
);
SELECT serialgrain.add_gapless('checked', 'number', protect => false);
INSERT INTO checked VALUES (NULL), (NULL), (NULL);
INSERT INTO checked VALUES (NULL), (NULL);
SELECT * FROM checked ORDER BY number;

-- A number that is taken is passed over, also where the index is checked only later.
INSERT INTO allowed VALUES (3), (4);
INSERT INTO checked VALUES (3);
INSERT INTO checked VALUES (NULL);
SELECT * FROM checked ORDER BY number;

-- Triggers of every kind see it, and may write rows that need numbers of either kind.
CREATE TABLE sale (id int, number int);
CREATE TABLE ledger (sale int, ticket bigint, number int);
CALL number('sale');
CALL number('ledger');
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_LEVEL = 'STATEMENT' THEN
        RAISE NOTICE '%: %', TG_NAME, (SELECT array_agg(number) FROM stamped);
    ELSE
        RAISE NOTICE '%: % to %, and % more', TG_NAME, OLD, NEW, serial_gapless_now();
    END IF;
    RETURN NEW;
END $$;
CREATE FUNCTION post() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO ledger VALUES (NEW.number, serial_next('tickets'));
    RETURN NULL;
END $$;
CREATE TRIGGER before_row BEFORE UPDATE ON sale FOR EACH ROW EXECUTE FUNCTION tell();
CREATE TRIGGER of_column AFTER UPDATE OF number ON sale FOR EACH ROW EXECUTE FUNCTION tell();
CREATE TRIGGER of_other AFTER UPDATE OF id ON sale FOR EACH ROW EXECUTE FUNCTION tell();
CREATE TRIGGER statement AFTER UPDATE ON sale REFERENCING NEW TABLE AS stamped
    EXECUTE FUNCTION tell();
CREATE CONSTRAINT TRIGGER post AFTER UPDATE ON sale DEFERRABLE INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION post();
INSERT INTO sale VALUES (7), (8);
SELECT * FROM ledger ORDER BY number;

-- A trigger that removes a waiting row leaves no gap. One that defeats the stamp fails the commit.
CREATE TABLE meddled (action text, number int);
CALL number('meddled');
CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    CASE NEW.action
        WHEN 'delete' THEN DELETE FROM meddled WHERE action = 'victim';
        WHEN 'skip' THEN RETURN NULL;
        WHEN 'clear' THEN NEW.number := NULL;
        WHEN 'breed' THEN INSERT INTO meddled VALUES ('breed');
        ELSE NULL;
    END CASE;
    RETURN NEW;
END $$;
CREATE TRIGGER meddle BEFORE UPDATE ON meddled FOR EACH ROW EXECUTE FUNCTION meddle();
INSERT INTO meddled VALUES ('skip');
INSERT INTO meddled VALUES ('clear');
INSERT INTO meddled VALUES ('breed');
INSERT INTO meddled VALUES ('delete'), ('victim'), ('none');

-- Rules do not see the stamp.
CREATE RULE frozen AS ON UPDATE TO meddled DO INSTEAD NOTHING;
INSERT INTO meddled VALUES ('none');
SELECT * FROM meddled ORDER BY number;

-- Partitions share the series, whatever their column order, and a row that moves is numbered once.
CREATE TABLE parted (id int, side text, number int) PARTITION BY LIST (side);
CREATE TABLE parted_left PARTITION OF parted FOR VALUES IN ('left');
CREATE UNIQUE INDEX ON parted_left (number);
CREATE INDEX ON parted (number);
SELECT serialgrain.add_gapless('parted', 'number', protect => false);
CREATE TABLE parted_right (number int, gone int, side text, id int);
ALTER TABLE parted_right DROP COLUMN gone;
ALTER TABLE parted ATTACH PARTITION parted_right FOR VALUES IN ('right');
BEGIN;
INSERT INTO parted VALUES (1, 'left'), (2, 'right'), (3, 'left');
UPDATE parted SET side = 'right' WHERE id = 1;
COMMIT;
UPDATE parted SET side = 'left' WHERE id = 2;
SELECT tableoid::regclass, * FROM parted ORDER BY number;

-- TRUNCATE forgets the rows before it, unless it is rolled back.
CREATE TABLE changed (id int, number int);
CALL number('changed');
BEGIN;
INSERT INTO changed VALUES (1), (2);
TRUNCATE changed;
INSERT INTO changed VALUES (3);
SAVEPOINT before;
TRUNCATE changed;
ROLLBACK TO before;
COMMIT;
SELECT * FROM changed;

-- A new table is truncated within its file, where other rows then take the same addresses.
BEGIN;
CREATE TABLE fresh (id int, number int);
CALL number('fresh');
INSERT INTO fresh VALUES (1, 77);
UPDATE fresh SET number = NULL;
TRUNCATE fresh;
INSERT INTO fresh VALUES (2, 88), (3, NULL);
COMMIT;
SELECT * FROM fresh ORDER BY id;

-- Changes that leave the rows in place work. Those that lose track of them fail the commit.
BEGIN;
INSERT INTO changed VALUES (4);
ALTER TABLE changed ADD COLUMN extra int DEFAULT 5;
ALTER TABLE changed RENAME TO "re named";
CREATE INDEX ON "re named" (id);
COMMIT;
ALTER TABLE "re named" RENAME TO changed;
BEGIN;
INSERT INTO changed VALUES (5);
ALTER TABLE changed ALTER id TYPE bigint;
COMMIT;
BEGIN;
INSERT INTO changed VALUES (5);
CLUSTER changed USING changed_number;
COMMIT;
BEGIN;
INSERT INTO changed VALUES (5);
SELECT serialgrain.drop_gapless('changed', 'number');
COMMIT;
BEGIN;
INSERT INTO changed VALUES (5);
CREATE OR REPLACE TRIGGER gapless_stamp_number AFTER INSERT ON changed FOR EACH ROW
    EXECUTE FUNCTION tell('number', '{#}', 'series=sale');
COMMIT;
BEGIN;
INSERT INTO changed VALUES (5);
CREATE OR REPLACE TRIGGER gapless_stamp_number AFTER UPDATE ON changed FOR EACH ROW
    WHEN (NEW.id <> OLD.id) EXECUTE FUNCTION serial_gapless('number', '{#}', 'series=sale');
COMMIT;
BEGIN;
INSERT INTO changed VALUES (6);
SELECT serial_gapless_now();
ALTER TABLE changed ALTER id TYPE bigint;
INSERT INTO fresh VALUES (4);
DROP TABLE fresh;
COMMIT;
SELECT * FROM changed ORDER BY id;
SELECT name, last FROM serialgrain.gapless_counters WHERE name ~ 'changed|fresh' ORDER BY name;

-- A caller needs only INSERT, and row-level security does not hide the row from its stamp.
CREATE ROLE regress_owner;
CREATE ROLE regress_clerk;
CREATE TABLE guarded (id int, number int UNIQUE, stamped_by text);
SELECT serialgrain.add_gapless('guarded', 'number', condition => $$current_user = 'regress_clerk'$$);
CREATE FUNCTION signature() RETURNS text LANGUAGE sql AS 'SELECT current_user::text';
CREATE FUNCTION countersign() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.stamped_by := signature();
    RETURN NEW;
END $$;
CREATE TRIGGER sign BEFORE UPDATE ON guarded FOR EACH ROW EXECUTE FUNCTION countersign();
ALTER TABLE guarded OWNER TO regress_owner, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY only_insert ON guarded FOR INSERT WITH CHECK (true);
GRANT INSERT ON guarded TO regress_clerk;
CREATE SCHEMA clerk AUTHORIZATION regress_clerk;
GRANT USAGE ON SCHEMA clerk TO PUBLIC;
SET ROLE regress_clerk;
INSERT INTO guarded VALUES (1);
SELECT serial_gapless_now();

-- The stamp's triggers have the writer's search_path.
CREATE FUNCTION clerk.signature() RETURNS text LANGUAGE sql AS $$SELECT 'the clerk''s own'$$;
SET search_path = clerk, public;
INSERT INTO guarded VALUES (2);
SELECT current_user, current_setting('search_path');
RESET search_path;

-- The condition is asked as the role that wrote the row, and that role stamps it.
BEGIN;
INSERT INTO guarded VALUES (3);
RESET ROLE;
COMMIT;
SELECT * FROM guarded ORDER BY id;

-- Work that runs restricted may not leave a stamp behind for the commit.
CREATE FUNCTION add_row() RETURNS int LANGUAGE sql AS 'INSERT INTO public.changed VALUES (9) RETURNING 1';
CREATE MATERIALIZED VIEW restricted AS SELECT add_row() WITH NO DATA;
REFRESH MATERIALIZED VIEW restricted;

-- An altered table of counters is refused.
ALTER TABLE serialgrain.gapless_counters ALTER last DROP NOT NULL;
INSERT INTO changed VALUES (9);

SET client_min_messages = warning;
DROP TABLE allowed, checked, sale, ledger, meddled, parted, changed, guarded;
DROP FUNCTION tell, post, meddle, signature, countersign, add_row CASCADE;
DROP PROCEDURE number;
DROP SCHEMA clerk CASCADE;
DROP ROLE regress_owner, regress_clerk;
DROP EXTENSION serialgrain;
