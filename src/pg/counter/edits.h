// Writes to the store by anyone but the worker.
//
// They are noticed by the lock that they leave on the table, which no disabled trigger or replica
// role can hide. Just before its commit or PREPARE the writer outdates every lease of that store.
// Each actor then needs its row written again, which the worker cannot do to an edited row until
// the writer has ended. So there is no moment at which an edit is visible and its lease in use.
#pragma once

#include "pg/server.h"

namespace serialgrain
{

void outdate_leases(Oid table);
void announce_edits(); // just before commit

} // namespace serialgrain
