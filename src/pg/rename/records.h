// Skips and write-offs explain the gaps of a counter, so they follow it to its new name. They go
// when its scope is deleted, or they would excuse gaps in the next counter of that name.
#pragma once

#include "pg/rename/renaming.h"
#include "pg/tables/tables.h"

namespace serialgrain
{

// Call it while holding the counters, when nobody else can add a row for them. The caller has
// locked the table. `changed` has the old names of the counters whose records these are, sorted.
void change_records(Table table, const Renaming &renaming, const List *changed);

} // namespace serialgrain
