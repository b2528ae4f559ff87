// Rows that bring their own numbers into a serial column raise its counters, before this
// transaction draws again or commits.
//
// That is not done at once. It would cost each row of an import a call to the worker, and a row
// that a policy goes on to refuse could move another tenant's counter.
#pragma once

#include <string_view>

#include "core/limits.h"

#include "pg/series/declaration.h"

namespace serialgrain
{

void note_import(std::string_view counter, Number number);
void raise_counters_to_imports();

// A restore raises only the counters that exist, and are behind its rows.
bool is_behind(std::string_view counter, Number number);
void note_restored_import(Relation relation, const Trigger &trigger, TupleTableSlot *row);

// For a row that has at most that many serial columns beside the one that draws.
void raise_counters_before_draw(std::string_view series, std::size_t other_columns);

void roll_back_imports(SubTransactionId aborted);
void forget_imports(); // at the end of the transaction

} // namespace serialgrain
