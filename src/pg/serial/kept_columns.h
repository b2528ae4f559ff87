// Keeps a backend's serial columns from one statement to the next, since checking a trigger against
// the catalog takes longer than numbering a row.
#pragma once

#include "pg/serial/serial_column.h"

namespace serialgrain
{

// The caller has it to itself until `statement` is reset. Raises the errors of its constructor.
SerialColumn &borrow_column(Relation relation, const Trigger &trigger, MemoryContext statement);

// On an invalidation of any relation, type, function or schema. Whose series a table carries
// depends on other tables, so no narrower rule would do.
void forget_kept_columns();

} // namespace serialgrain
