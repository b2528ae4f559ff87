// A dump of one schema or table has no counters. Restored over an older copy, as with --clean, it
// finds counters that are behind its rows, where a sequence would have been set along with them.
#pragma once

#include "pg/series/declaration.h"

namespace serialgrain
{

// After a COPY or a CREATE TRIGGER. If that is part of a restore, the counters that are behind its
// table are raised. Those that do not exist are left to be rebuilt, or to arrive later.
void note_restored_rows(const Node *statement);

// The same for one row that a restore has inserted, with a number in that gapless column.
void note_restored_row(Relation relation, AttrNumber column, TupleTableSlot *row);

} // namespace serialgrain
