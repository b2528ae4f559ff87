-- Raises this node's counters to those that 1_export.sql has written out on another.

CREATE TEMPORARY TABLE carried (name text, last bigint);
\copy carried FROM 'counters.txt'
SELECT count(serialgrain.advance(name, last)) FROM carried;
