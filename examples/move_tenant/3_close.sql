-- On the old server, shut the tenant's writers out. The constraint waits for the open transactions,
-- and later ones fail with 23514. The counters and write-offs are carried over for the numbers and
-- seals that the rows cannot tell of.
--
-- Then note pg_current_wal_lsn(), and wait until confirmed_flush_lsn in pg_replication_slots has
-- reached it for the slot move_acme.

ALTER TABLE invoice ADD CONSTRAINT acme_has_moved CHECK (tenant <> 'acme') NOT VALID;
\copy (SELECT name, last FROM serialgrain.gapless_status WHERE scope = 'acme') TO 'acme.txt'
CREATE TEMPORARY VIEW written_off AS SELECT * FROM serialgrain.write_offs
WHERE counter IN (SELECT name FROM serialgrain.gapless_status WHERE scope = 'acme');
\copy (TABLE written_off) TO 'acme_write_offs.txt'
