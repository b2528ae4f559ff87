#include <new>

#include "pg/array.h"
#include "pg/gapless/queue.h"
#include "pg/settings.h"

extern "C"
{
#include "access/xact.h"
}

namespace serialgrain
{
namespace
{

// Subtransaction IDs rise, so all that happened within one bears its ID or a higher one, and lies
// at the end of the queue or at the end of its taken part.
struct Entry
{
	GaplessWrite write;
	SubTransactionId queued_in;
	SubTransactionId taken_in;
};

static_assert(sizeof(Entry) <= 48, "a transaction may queue millions");

// All of this is in TopTransactionContext.
Array<Entry> entries;
WriteIndex taken = 0; // how many of them, from the start
const Writer *last_writer = nullptr;

} // namespace

const Writer *
current_writer()
{
	if (last_writer == nullptr || !last_writer->identity.is_current() ||
		last_writer->zone != settings::time_zone || last_writer->protects != settings::protect)
		last_writer = new (MemoryContextAlloc(TopTransactionContext, sizeof(Writer)))
			Writer{{GetUserId(), MemoryContextStrdup(TopTransactionContext, namespace_search_path)},
				   settings::time_zone,
				   settings::protect};
	return last_writer;
}

void
queue_write(const GaplessWrite &write)
{
	if (entries.size() == PG_INT32_MAX)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("too many rows await gapless numbers in one transaction"));
	entries.append({write, GetCurrentSubTransactionId(), InvalidSubTransactionId},
				   TopTransactionContext);
}

bool
writes_are_queued()
{
	return taken < entries.size();
}

void
take_queued_writes(WriteIndex &first, WriteIndex &end)
{
	first = taken;
	for (; taken < entries.size(); taken++)
		entries[taken].taken_in = GetCurrentSubTransactionId();
	end = taken;
}

GaplessWrite
taken_write(WriteIndex index)
{
	assert(index < taken);
	return entries[index].write;
}

void
roll_back_queued_writes(SubTransactionId aborted)
{
	while (taken > 0 && entries[taken - 1].taken_in >= aborted)
		taken--;
	while (!entries.empty() && entries.back().queued_in >= aborted)
		entries.remove_last();
	assert(taken <= entries.size());
}

void
forget_queued_writes()
{
	entries = {};
	taken = 0;
	last_writer = nullptr;
}

} // namespace serialgrain
