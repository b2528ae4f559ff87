// How the postmaster starts a worker's process.
#pragma once

#include "pg/server.h"

namespace serialgrain
{

// The spare worker always holds one of max_worker_processes, for when parallel queries hold all
// the others. A process connects only once, so the spare exits and restarts after each database.
void register_spare_worker();

// False if all of max_worker_processes are in use.
bool start_worker_process();

} // namespace serialgrain
