-- What every contender's database holds.

-- No index, so that the cost of the number shows, and duplicates are counted afterwards.
CREATE TABLE issued (name text, number bigint);

CREATE SEQUENCE plain;
CREATE SEQUENCE cached CACHE 1000;

CREATE TABLE counters (name text COLLATE "C" PRIMARY KEY, last bigint NOT NULL);

CREATE FUNCTION upsert_next(wanted text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    number bigint;
BEGIN
    INSERT INTO counters VALUES (wanted, 1)
        ON CONFLICT (name) DO UPDATE SET last = counters.last + 1
        RETURNING last INTO number;
    RETURN number;
END $$;

CREATE FUNCTION locking_next(wanted text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    number bigint;
BEGIN
    SELECT last + 1 INTO STRICT number FROM counters WHERE name = wanted FOR UPDATE;
    UPDATE counters SET last = number WHERE name = wanted;
    RETURN number;
END $$;

INSERT INTO counters VALUES ('orders', 0);
