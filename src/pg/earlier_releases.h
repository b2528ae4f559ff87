// What it takes to open the databases and dumps of earlier releases.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "nodes/plannodes.h"
}

namespace serialgrain
{

// A dump names each function on which a user has granted a right, as that release declared it. This
// returns the statement for today's function of that name, or null if that was an internal function
// which is gone. Any other statement is returned as it is.
PlannedStmt *update_dumped_grant(PlannedStmt *statement);

} // namespace serialgrain
