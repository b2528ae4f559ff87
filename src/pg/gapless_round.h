// One round of gapless numbering.
#pragma once

#include "pg/server.h"

namespace serialgrain
{

// Numbers the rows that are queued now, and returns how many it filled. The triggers that this
// fires may queue more.
int64 number_queued_rows(bool committing);

} // namespace serialgrain
