#include <algorithm>

#include "pg/gapless/queue.h"

extern "C"
{
#include "access/xact.h"
#include "utils/memutils.h"
}

namespace serialgrain
{
namespace
{

// Subtransaction IDs rise, so all that happened within one bears its ID or a higher one, and lies
// at the end of the queue or at the end of its taken part.
struct Entry
{
	GaplessWrite write; // without a trigger: the relation was truncated
	SubTransactionId queued_in;
	SubTransactionId taken_in;
};

List *entries = NIL; // in TopTransactionContext
int taken = 0;       // how many of them, from the start

Entry &
entry_at(int index)
{
	return *static_cast<Entry *>(list_nth(entries, index));
}

} // namespace

void
forget_queued_writes()
{
	entries = NIL;
	taken = 0;
}

void
roll_back_queued_writes(SubTransactionId id)
{
	while (taken > 0 && entry_at(taken - 1).taken_in >= id)
		taken--;
	while (entries != NIL && static_cast<Entry *>(llast(entries))->queued_in >= id)
	{
		pfree(llast(entries));
		entries = list_delete_last(entries);
	}
}

// A table that is new in this subtransaction is truncated within its file. Nothing else would show
// that a queued address now belongs to another row.
void
queue_truncate(Oid relation)
{
	if (writes_are_queued())
	{
		GaplessWrite truncation = {};

		truncation.relation = relation;
		queue_write(truncation);
	}
}

void
queue_write(const GaplessWrite &write)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	auto *entry = static_cast<Entry *>(palloc(sizeof(Entry)));

	*entry = {write, GetCurrentSubTransactionId(), InvalidSubTransactionId};
	entries = lappend(entries, entry);
	MemoryContextSwitchTo(caller);
}

bool
writes_are_queued()
{
	return taken < list_length(entries);
}

List *
take_queued_writes()
{
	List *writes = NIL;
	List *truncated = NIL;

	// Backwards, to meet each truncation before the writes that it undid.
	for (int index = list_length(entries) - 1; index >= taken; index--)
	{
		Entry &entry = entry_at(index);

		entry.taken_in = GetCurrentSubTransactionId();
		if (!OidIsValid(entry.write.trigger))
			truncated = list_append_unique_oid(truncated, entry.write.relation);
		else if (!list_member_oid(truncated, entry.write.relation))
			writes = lappend(writes, &entry.write);
	}
	taken = list_length(entries);

	if (writes != NIL)
		std::reverse(writes->elements, writes->elements + writes->length);
	return writes;
}

} // namespace serialgrain
