// The writes of this transaction that may need a gapless number, in order.
//
// The queue follows savepoints: rolling one back forgets the writes made since, and hands out again
// the earlier ones that were taken since.
//
// The order is that of the triggers' firing. So COPY queues a partitioned table partition by
// partition, and a row that moves to another partition counts as written then.
#pragma once

#include <cstddef>

#include "pg/server.h"

extern "C"
{
#include "pgtime.h"
#include "storage/itemptr.h"
}

namespace serialgrain
{

// One firing of serial_gapless(). Both row versions stay in place while the transaction runs,
// unless the table is truncated or gets another file.
struct GaplessWrite
{
	pg_tz *zone; // serialgrain.time_zone at that moment. The server never frees a zone.
	Oid relation;
	Oid file;
	Oid trigger;
	Oid function; // the trigger's, which CREATE OR REPLACE can change
	Oid writer;
	ItemPointerData new_version;
	ItemPointerData old_version; // invalid for an INSERT
};

// A write is known by its place in the queue, because the queue moves as it grows.
using WriteIndex = uint32;

void queue_write(const GaplessWrite &write);
WriteIndex queue_length();
bool writes_are_queued();

// Takes all that is queued: the writes from `first` up to `end`.
void take_queued_writes(WriteIndex &first, WriteIndex &end);

// False for one that a TRUNCATE has undone.
bool get_taken_write(WriteIndex index, GaplessWrite &write);

// The server announces a TRUNCATE before it fires the BEFORE TRUNCATE triggers. If those write
// rows, the second function finds them gone. `first` is the queue's length before the statement.
void queue_truncate(Oid relation);
void forget_writes_lost_to_truncate(WriteIndex first);

void roll_back_queued_writes(SubTransactionId aborted);
void forget_queued_writes(); // at the end of the transaction

} // namespace serialgrain
