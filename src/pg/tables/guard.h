// The triggers on our own tables, and what the current transaction has done to those tables.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "commands/trigger.h"
}

namespace serialgrain
{

// Whether this transaction has written, truncated or altered that table with SQL.
bool has_edited(Oid table);

// How often this transaction has truncated the store, less the times that were rolled back.
int truncate_count();

// Forgets the truncates and the writes that the triggers have seen.
void guards_end_transaction();

// Just before commit. With several writers, the triggers on the store skip other nodes' writes.
// True if that is all that happened to it; an error if the triggers are not in a state to do so.
bool guards_skipped_all_writes();

// pg_repack keeps its copy of a table current with an AFTER ROW trigger, and then swaps it in.
void refuse_change_log(Oid table, int16 trigger_type);

// pg_restore --disable-triggers would turn off the merge of its own rows, and afterwards leave our
// triggers off for replication. So ENABLE and DISABLE TRIGGER ALL or USER pass over them: this
// returns the statement to run in the place of any utility statement.
PlannedStmt *sparing_own_triggers(PlannedStmt *plan);

// What a BEFORE ROW trigger returns to let the write go on.
HeapTuple row_to_write(const TriggerData &event);

// The event of one of our trigger functions. Raises an error if somebody has attached that function
// to a table that is not ours.
const TriggerData &own_trigger(FunctionCallInfo fcinfo);

} // namespace serialgrain
