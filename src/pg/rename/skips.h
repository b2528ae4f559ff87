// The rows of serialgrain.skips explain the gaps of a series, so they follow it to its new name.
// They go when its scope is deleted, or they would excuse gaps in the next series of that name.
#pragma once

#include "pg/rename/renaming.h"

namespace serialgrain
{

// Call it while holding the counters, when nobody else can add a row for them. The caller
// has locked the table. `renamed` has the old names of the ordinary counters, sorted.
void change_skips(const Renaming &renaming, const List *renamed);

} // namespace serialgrain
