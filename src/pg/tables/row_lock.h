// Locks the row of a name in either of our tables, beneath SQL. That reaches its latest version
// whatever the transaction's snapshot, where SQL would raise 40001 above READ COMMITTED.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "executor/tuptable.h"
#include "utils/rel.h"
}

namespace serialgrain
{

// In both tables.
constexpr AttrNumber name_column = 1;
constexpr AttrNumber position_column = 2;

// Waits for whoever is writing the row, and leaves it in `row`. False if there is none.
bool lock_row_named(Relation table, Oid primary_key, const char *name, TupleTableSlot *row);

} // namespace serialgrain
