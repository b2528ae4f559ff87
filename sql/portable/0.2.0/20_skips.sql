
-- There are no other nodes to guard serialgrain.skips from.
