-- Adds a node to several writers, which keep drawing throughout. A single server is node 1 of 1.
--
-- 1. If no id is unused, raise serialgrain.node_count to a MULTIPLE of itself, and restart the
--    nodes one by one. Each then issues a subset of its former numbers. Any other change makes
--    nodes collide.
-- 2. Number the new node with an id that no node has ever had, and create the extension there.
-- 3. After the last restart of step 1, carry the counters of EVERY other node to the new one, whose
--    numbers used to be theirs. For each, run this file there with psql, and then 2_import.sql on
--    the new node.
-- 4. Set up replication, and only then let applications in.
--
-- A clone from a base backup needs the same steps. It inherits the original's node_id and its
-- subscriptions, so change the id before it first accepts writes.
--
-- Before you retire a node, stop its draws and carry its counters to another in the same way. If a
-- node is lost with its counters, advance() each name on another node past anything that the lost
-- one can have issued before you next add a node.

\copy (SELECT name, last_issued FROM serialgrain.status) TO 'counters.txt'
