// One transaction of the worker: carries out the scheduler's tasks on the store.
#pragma once

#include "core/counter/scheduler.h"

#include "pg/server.h"

namespace serialgrain
{

// Returns the end of its commit record, which is not flushed yet, or 0 if it wrote nothing.
// If it raises an error, abort the transaction and call scheduler.abandon().
Lsn write_batch(Scheduler &scheduler, Oid table);

} // namespace serialgrain
