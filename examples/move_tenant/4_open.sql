-- On the new server, take the counters over. Then send the tenant's writers here.

DROP SUBSCRIPTION move_acme;
CREATE TEMPORARY TABLE carried (name text, last bigint);
\copy carried FROM 'acme.txt'
SELECT count(serialgrain.gapless_advance(name, last)) FROM carried;
