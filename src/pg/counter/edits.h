// Writes to the store by anyone but the worker.
//
// We notice them by the lock that they leave on the table, because a trigger can be disabled. Just
// before its commit or PREPARE, the writer raises the store's edit count, which outdates every
// lease. An actor issues nothing more until the worker has written its row again, and the worker
// cannot write an edited row until the writer has ended. So by the time that an edit is visible,
// the lease that it overwrote is out of use.
#pragma once

#include "pg/server.h"

namespace serialgrain
{

void outdate_leases(Oid table);
void announce_edits(); // just before commit

} // namespace serialgrain
