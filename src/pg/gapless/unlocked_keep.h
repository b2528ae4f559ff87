// Runs keep_number() without the row lock that the server takes for a BEFORE UPDATE trigger.
//
// That lock is chosen by the columns that the statement names, where an UPDATE with no such trigger
// goes by those that it changes. An ORM names them all, the unique number too, so its save would
// wait for everyone who has just referred to the row. Two who have each added a line to an invoice
// would then deadlock as they save it.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "executor/execdesc.h"
}

namespace serialgrain
{

// Call this once the executor has started. It changes only that execution's private state. A table
// that has a BEFORE UPDATE row trigger of its own is left alone, as it takes the lock in any case,
// and so does ON CONFLICT DO UPDATE.
void keep_numbers_unlocked(QueryDesc *query);

} // namespace serialgrain
