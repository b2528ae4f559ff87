-- Splits the numbers that a table lacks into those that serialgrain.skips explains, and the rest.
--
-- The rest were drawn by a transaction that did not commit, even one that a crash aborted, were
-- passed over by advance(), a range or an edit of the store, or belong to deleted rows. While skips
-- or the store is locked, a row of skips may come late or not at all, or cover numbers that were
-- issued.
--
-- A comment after a statement is its result.

-- Suppose that a crash left a counter like this, and that receipt 12 was rolled back.
INSERT INTO serialgrain.counters (name, leased_from, reserved) VALUES ('receipt', 2, 10);
SELECT serial_next('receipt');  -- 11
CREATE TABLE receipt AS SELECT unnest('{1, 2, 3, 11, 13}'::bigint[]) AS no;

SELECT missing * skipped AS explained, missing - skipped AS unexplained
FROM (SELECT int8multirange(int8range(min(no), max(no), '[]'))
             - range_agg(int8range(no, no, '[]')) AS missing
      FROM receipt) AS receipts,
     (SELECT coalesce(range_agg(int8range(after, through, '(]')), '{}') AS skipped
      FROM serialgrain.skips WHERE name = 'receipt') AS skips;  -- {[4,11)} | {[12,13)}
