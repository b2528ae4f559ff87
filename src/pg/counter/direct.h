// Direct mode. If a transaction has created or locked the store, or written a counter's row, the
// worker cannot write that row until the transaction ends, so waiting for a lease would be a
// deadlock. Such a transaction runs its commands itself. It keeps the positions in private memory,
// where no savepoint rolls them back, and stores them when it commits.
#pragma once

#include <string_view>

#include "core/counter/counter.h"

#include "pg/server.h"

extern "C"
{
#include "nodes/pg_list.h"
}

namespace serialgrain
{

bool is_direct(Oid table, std::string_view name);

// Creates the counter's row in this transaction. That puts the name in direct mode, and a rollback
// takes the counter away again. False if another transaction has just created it.
bool direct_create(Oid table, std::string_view name);

// Call this when a new counter is about to read the rows that it continues after.
void direct_note_reading(Oid table, std::string_view name);

// Whether the subtransaction that read them was rolled back, which may have brought back more. The
// name then counts as unknown until they have been read again.
bool direct_must_read_again(std::string_view name);

// A rollback to a savepoint can take that row and leave the position, whose numbers the transaction
// may yet commit. These return such a position, or 0, and void it for whoever means to go back.
Number direct_stranded_position(std::string_view name);
void direct_void_stranded(std::string_view name);

// The counter as this transaction has it. It may be changed only through direct_run().
Counter direct_counter(Oid table, std::string_view name);
Reply direct_run(Oid table, std::string_view name, const Command &command);

// The names with that first scope for which this transaction may have a position of its own, as C
// strings. A few with other scopes may be among them.
const List *direct_names(std::string_view scope);
const List *direct_names(); // of any scope or none

// That name's row has just been replaced or erased beneath SQL, and the new row is what counts.
// Rolling back the current subtransaction brings the old position back.
void direct_restart(Oid table, std::string_view name);

void direct_store_positions(); // just before commit
void direct_end_transaction();

} // namespace serialgrain
