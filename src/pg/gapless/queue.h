// The writes of this transaction that may need a gapless number, in order.
//
// The queue follows savepoints: rolling one back forgets the writes made since, and hands out again
// the earlier ones that were taken since.
//
// The order is that of the triggers' firing. So COPY queues a partitioned table partition by
// partition, and a row that moves to another partition counts as written then.
#pragma once

#include <cstddef>

#include "pg/series/identity.h"

extern "C"
{
#include "pgtime.h"
#include "storage/itemptr.h"
}

namespace serialgrain
{

// The session as it was at a write, which is how that row's stamp finds it.
struct Writer
{
	Identity identity;
	pg_tz *zone;   // serialgrain.time_zone. The server never frees a zone.
	bool protects; // serialgrain.protect
};

// Lasts until the transaction ends.
const Writer *current_writer();

// One firing of serial_gapless(), or an arrival of numbers. Both row versions stay in place while
// the transaction runs, unless the table is truncated or gets another file.
struct GaplessWrite
{
	const Writer *writer;
	Oid relation;
	Oid file;
	Oid trigger;
	Oid function; // the trigger's, which CREATE OR REPLACE can change; invalid for an arrival
	CommandId command;
	ItemPointerData new_version; // invalid if the whole table has arrived
	ItemPointerData old_version; // invalid for an INSERT

	bool is_arrival() const { return !OidIsValid(function); }
};

// A write is known by its place in the queue, because the queue moves as it grows.
using WriteIndex = uint32;

void queue_write(const GaplessWrite &write);
bool writes_are_queued();

// Takes all that is queued: the writes from `first` up to `end`.
void take_queued_writes(WriteIndex &first, WriteIndex &end);
GaplessWrite taken_write(WriteIndex index);

void roll_back_queued_writes(SubTransactionId aborted);
void forget_queued_writes(); // at the end of the transaction

} // namespace serialgrain
