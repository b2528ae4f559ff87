// The serialgrain.* settings.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "pgtime.h"
}

namespace serialgrain::settings
{

extern int max_actors;
extern int max_workers;
extern int settle_after; // milliseconds
extern int max_lease;
extern int wait_timeout; // milliseconds
extern int node_count;
extern int node_id;
extern pg_tz *time_zone;
extern bool protect;
extern bool group_commit;

// What needs no shared memory, and so works without preloading.
void define_for_sessions();
void define_for_server();

} // namespace serialgrain::settings
