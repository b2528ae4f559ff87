// The rows of serialgrain.skips explain the gaps of a series, so they follow it to its new name.
// They go when its scope is deleted, or they would excuse gaps in the next series of that name.
#pragma once

#include "pg/rename/renaming.h"

namespace serialgrain
{

// Call it while holding the counters, when nobody else can add a row for them.
void change_skips(const Renaming &renaming);

} // namespace serialgrain
