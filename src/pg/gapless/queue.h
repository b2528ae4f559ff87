// The writes of this transaction that may need a gapless number, in order.
//
// The queue follows savepoints: rolling one back forgets the writes made since, and hands out again
// the earlier ones that were taken since.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "nodes/pg_list.h"
#include "storage/itemptr.h"
}

namespace serialgrain
{

// One firing of serial_gapless(). Both row versions stay in place while the transaction runs,
// unless the table gets another file.
struct GaplessWrite
{
	Oid relation;
	Oid file;
	Oid trigger;
	Oid function; // the trigger's, which CREATE OR REPLACE can change
	Oid writer;
	ItemPointerData new_version;
	ItemPointerData old_version; // invalid for an INSERT
};

void queue_write(const GaplessWrite &write);
void queue_truncate(Oid relation);
bool writes_are_queued();

void roll_back_queued_writes(SubTransactionId aborted);
void forget_queued_writes(); // at the end of the transaction

// Empties the queue into a list of GaplessWrite, less those whose table was truncated since.
List *take_queued_writes();

} // namespace serialgrain
