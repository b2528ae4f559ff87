// Locks the row of a name in either of our tables, beneath SQL. That reaches its latest version
// whatever the transaction's snapshot, where SQL would raise 40001 above READ COMMITTED.
#pragma once

#include "pg/tables/tables.h"

namespace serialgrain
{

// Waits for whoever is writing the row, and leaves it in `row`. False if it finds none. It can pass
// over a row at the moment when an update moves it, so it suits a caller whose next step is
// OwnTable::insert_unless_taken().
bool lock_row_named(const OwnTable &table, const char *name, TupleTableSlot *row);

// The same, but false only if there is none. `row` is then empty.
bool lock_row_surely(const OwnTable &table, const char *name, TupleTableSlot *row);

// Like the first, given a guess at where the row's index entry points. False if the guess is wrong,
// or the row cannot be locked yet.
bool lock_row_indexed_at(const OwnTable &table, ItemPointerData place, const char *name,
						 TupleTableSlot *row);

// Committed or not. This never waits, and is false if the table is locked against reading.
bool has_row_named(Table table, std::string_view name);

} // namespace serialgrain
