#include "pg/gapless/queue.h"
#include "pg/array.h"

extern "C"
{
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{
namespace
{

enum class Kind : uint8
{
	write,
	truncate,  // of write.relation
	lost_write // made by a trigger of the TRUNCATE that then removed it
};

// Subtransaction IDs rise, so all that happened within one bears its ID or a higher one, and lies
// at the end of the queue or at the end of its taken part.
struct Entry
{
	GaplessWrite write;
	CommandId command;
	SubTransactionId queued_in;
	SubTransactionId taken_in;
	Kind kind;
	bool undone; // when it was last taken
};

static_assert(sizeof(Entry) <= 56, "a transaction may queue millions");

Array<Entry> entries; // in TopTransactionContext
WriteIndex taken = 0; // how many of them, from the start

void
append(Kind kind, const GaplessWrite &write)
{
	if (entries.size() == PG_INT32_MAX)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("too many rows await gapless numbers in one transaction"));

	// Marking the command as used gives whatever is written after this a later one.
	entries.append({write, GetCurrentCommandId(true), GetCurrentSubTransactionId(),
					InvalidSubTransactionId, kind, false},
				   TopTransactionContext);
}

// A table that is new in this subtransaction is truncated within its file, so the address may lie
// past its end, or belong to a row that an AFTER TRUNCATE trigger wrote.
bool
outlived_truncate(const Entry &entry)
{
	Relation relation = table_open(entry.write.relation, NoLock);
	TupleTableSlot *row = table_slot_create(relation, nullptr);
	ItemPointerData version = entry.write.new_version;
	bool is_there = entry.write.file == relation->rd_rel->relfilenode &&
					ItemPointerGetBlockNumber(&version) < RelationGetNumberOfBlocks(relation) &&
					table_tuple_fetch_row_version(relation, &version, SnapshotAny, row);

	if (is_there)
	{
		HeapTupleHeader header = ExecFetchSlotHeapTuple(row, false, nullptr)->t_data;

		is_there = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(header)) &&
				   HeapTupleHeaderGetCmin(header) <= entry.command;
	}
	ExecDropSingleTupleTableSlot(row);
	table_close(relation, NoLock);
	return is_there;
}

} // namespace

void
queue_write(const GaplessWrite &write)
{
	append(Kind::write, write);
}

WriteIndex
queue_length()
{
	return static_cast<WriteIndex>(entries.size());
}

bool
writes_are_queued()
{
	for (WriteIndex index = taken; index < queue_length(); index++)
		if (entries[index].kind == Kind::write)
			return true;
	return false;
}

void
take_queued_writes(WriteIndex &first, WriteIndex &end)
{
	List *truncated = NIL;

	first = taken;
	end = queue_length();

	// Backwards, to meet each truncation before the writes that it undid.
	for (WriteIndex index = end; index-- > first;)
	{
		Entry &entry = entries[index];

		CHECK_FOR_INTERRUPTS();
		if (entry.kind == Kind::truncate)
			truncated = list_append_unique_oid(truncated, entry.write.relation);
		entry.undone =
			entry.kind != Kind::write || list_member_oid(truncated, entry.write.relation);
		entry.taken_in = GetCurrentSubTransactionId();
	}
	taken = end;
}

bool
get_taken_write(WriteIndex index, GaplessWrite &write)
{
	assert(index < taken);
	write = entries[index].write;
	return !entries[index].undone;
}

void
queue_truncate(Oid relation)
{
	GaplessWrite truncation{};

	truncation.relation = relation;
	append(Kind::truncate, truncation);
}

void
forget_writes_lost_to_truncate(WriteIndex first)
{
	List *truncated = NIL;

	for (WriteIndex index = first; index < queue_length(); index++)
	{
		Entry &entry = entries[index];

		if (entry.kind == Kind::truncate)
			truncated = lappend_oid(truncated, entry.write.relation);
		else if (entry.kind == Kind::write && list_member_oid(truncated, entry.write.relation) &&
				 !outlived_truncate(entry))
			entry.kind = Kind::lost_write;
	}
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
}

} // namespace serialgrain
