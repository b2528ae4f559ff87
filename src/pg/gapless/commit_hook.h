// When the queued rows are numbered: at commit, or on request.
#pragma once

#include "pg/server.h"

namespace serialgrain
{

void number_rows_at_commit();

// Returns how many it filled.
int64 number_rows_now();

} // namespace serialgrain
