// This goes beneath SQL, to the table access methods. A counter must be read at its latest version
// whatever the transaction's snapshot; SQL would raise 40001 for that at REPEATABLE READ, and take
// predicate locks at SERIALIZABLE. Row locks are used because any number of them fit.
#include "pg/gapless/counters.h"

#include "pg/compat.h"
#include "pg/hash_table.h"
#include "pg/tables/row_lock.h"
#include "pg/tables/table_shape.h"

extern "C"
{
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{
namespace
{

using NameKey = char[max_name_bytes + 1];

} // namespace

struct GaplessCounters::Counter
{
	NameKey name;
	ItemPointerData locked_row; // invalid until it is locked
	Number last;
};

GaplessCounters::GaplessCounters()
{
	// The name is safe to trust: only a superuser can create or rename anything in this schema.
	relation_ = table_openrv(makeRangeVar(pstrdup("serialgrain"), pstrdup("gapless_counters"), -1),
							 AccessShareLock);
	may_hold_counters_ = CheckRelationLockedByMe(relation_, RowShareLock, true);
	LockRelation(relation_, RowExclusiveLock);
	executor_ = CreateExecutorState();
	primary_key_ = checked_primary_key(relation_, {TEXTOID, INT8OID});
	indexes_ = CatalogOpenIndexes(relation_);
	row_ = table_slot_create(relation_, nullptr);
	by_name_ = create_hash_table<NameKey, Counter>("gapless counters", HASH_STRINGS);
}

void
GaplessCounters::announce(std::string_view name)
{
	find_or_add(name);
}

void
GaplessCounters::lock_announced()
{
	list_sort(counters_,
			  [](const ListCell *left, const ListCell *right)
			  {
				  return strcmp(static_cast<Counter *>(lfirst(left))->name,
								static_cast<Counter *>(lfirst(right))->name);
			  });
	if (counters_ != NIL && !may_hold_counters_)
		wait_in_line(*static_cast<Counter *>(linitial(counters_)));
	for (int index = 0; index < list_length(counters_); index++)
		lock(*static_cast<Counter *>(list_nth(counters_, index)));
}

// This is for speed and fairness only. Each commit wakes all who wait for a row that keeps being
// updated, and all but one go back to sleep; a heavyweight lock wakes the next in line. It adds no
// deadlock, as whoever waits for it holds no counter, and would wait for the same row without it.
void
GaplessCounters::wait_in_line(const Counter &counter)
{
	uint64 hash = hash_bytes_extended(reinterpret_cast<const unsigned char *>(counter.name),
									  static_cast<int>(strlen(counter.name)), 0);

	LockDatabaseObject(RelationGetRelid(relation_), static_cast<Oid>(hash),
					   static_cast<uint16>(hash >> 32U), ExclusiveLock);
}

Number
GaplessCounters::next(std::string_view name)
{
	Counter &counter = find_or_add(name);

	if (!ItemPointerIsValid(&counter.locked_row))
		lock(counter);
	if (counter.last == max_number)
		ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				errmsg("gapless counter \"%s\" is exhausted", counter.name));
	return ++counter.last;
}

void
GaplessCounters::save_and_close()
{
	for (int index = 0; index < list_length(counters_); index++)
	{
		auto &counter = *static_cast<Counter *>(list_nth(counters_, index));
		compat::IndexUpdate which = compat::no_indexes;

		CHECK_FOR_INTERRUPTS();
		simple_table_tuple_update(relation_, &counter.locked_row, as_row(counter), SnapshotSelf,
								  &which);
		if (which != compat::no_indexes)
			compat::insert_index_entries(indexes_, row_, executor_, true, which);
	}
	CommandCounterIncrement();

	ExecDropSingleTupleTableSlot(row_);
	CatalogCloseIndexes(indexes_);
	FreeExecutorState(executor_);
	table_close(relation_, NoLock);
}

GaplessCounters::Counter &
GaplessCounters::find_or_add(std::string_view name)
{
	NameKey key;
	bool found;

	key[name.copy(key, max_name_bytes)] = '\0';

	auto *counter = static_cast<Counter *>(hash_search(by_name_, key, HASH_ENTER, &found));

	if (!found)
	{
		MemoryContext caller = MemoryContextSwitchTo(executor_->es_query_cxt);

		ItemPointerSetInvalid(&counter->locked_row);
		counter->last = 0;
		counters_ = lappend(counters_, counter);
		MemoryContextSwitchTo(caller);
	}
	return *counter;
}

void
GaplessCounters::lock(Counter &counter)
{
	while (!lock_row_named(relation_, primary_key_, counter.name, row_))
		try_create(counter);

	counter.locked_row = row_->tts_tid;
	counter.last = DatumGetInt64(row_->tts_values[position_column - 1]);
	ExecClearTuple(row_);
}

// INSERT ... ON CONFLICT DO NOTHING, as the executor does it.
void
GaplessCounters::try_create(const Counter &counter)
{
	TransactionId transaction = GetCurrentTransactionId();
	uint32 token = SpeculativeInsertionLockAcquire(transaction);
	TupleTableSlot *row = as_row(counter);
	bool conflict = false;

	table_tuple_insert_speculative(relation_, row, GetCurrentCommandId(true), 0, nullptr, token);
	compat::insert_index_entries(indexes_, row, executor_, false, compat::all_indexes, &conflict);
	table_tuple_complete_speculative(relation_, row, token, !conflict);
	SpeculativeInsertionLockRelease(transaction);
	CommandCounterIncrement();
}

TupleTableSlot *
GaplessCounters::as_row(const Counter &counter)
{
	ExecClearTuple(row_);
	row_->tts_values[name_column - 1] = CStringGetTextDatum(counter.name);
	row_->tts_isnull[name_column - 1] = false;
	row_->tts_values[position_column - 1] = Int64GetDatum(counter.last);
	row_->tts_isnull[position_column - 1] = false;
	return ExecStoreVirtualTuple(row_);
}

} // namespace serialgrain
