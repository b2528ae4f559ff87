-- Only now clear the old server. Keep the constraint, or a stray writer would start at 1 there.

DROP PUBLICATION move_acme;
SET serialgrain.protect = off;
DELETE FROM invoice WHERE tenant = 'acme';
SELECT serialgrain.delete_scope('acme', 'invoice');
