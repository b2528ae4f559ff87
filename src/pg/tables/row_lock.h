// Locks the row of a name in either of our tables, beneath SQL. That reaches its latest version
// whatever the transaction's snapshot, where SQL would raise 40001 above READ COMMITTED.
#pragma once

#include "pg/tables/tables.h"

namespace serialgrain
{

// Waits for whoever is writing the row, and leaves it in `row`. False if there is none.
bool lock_row_named(const OwnTable &table, const char *name, TupleTableSlot *row);

} // namespace serialgrain
