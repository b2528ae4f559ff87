-- On the new server, take the write-offs and counters over. Then send the tenant's writers here.

DROP SUBSCRIPTION move_acme;
\copy serialgrain.write_offs FROM 'acme_write_offs.txt'
CREATE TEMPORARY TABLE carried (name text, last bigint);
\copy carried FROM 'acme.txt'
SELECT count(serialgrain.gapless_advance(name, last)) FROM carried;
