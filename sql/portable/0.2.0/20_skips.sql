
-- With no leases and no other nodes, serialgrain.skips only keeps what a dump has brought.
