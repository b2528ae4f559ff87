// This goes beneath SQL, to the table access methods. A counter must be read at its latest version
// whatever the transaction's snapshot; SQL would raise 40001 for that at REPEATABLE READ, and take
// predicate locks at SERIALIZABLE. Row locks are used because any number of them fit.
#include "pg/gapless/counters.h"

#include "pg/compat.h"
#include "pg/hash_table.h"
#include "pg/tables/row_lock.h"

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
	const Oid table = require_table(Table::gapless_counters);

	may_hold_counters_ = CheckRelationOidLockedByMe(table, RowShareLock, true);
	LockRelationOid(table, RowExclusiveLock);
	table_.open(Table::gapless_counters, table);
	memory_ = CurrentMemoryContext;
	row_ = table_slot_create(table_.relation(), nullptr);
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

	LockDatabaseObject(RelationGetRelid(table_.relation()), static_cast<Oid>(hash),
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

		CHECK_FOR_INTERRUPTS();
		if (!table_tuple_fetch_row_version(table_.relation(), &counter.locked_row, SnapshotSelf,
										   row_))
			elog(ERROR, "the row of a gapless counter changed under its lock");
		table_.begin_row(row_);
		table_.set(Column::last, Int64GetDatum(counter.last));
		table_.update(counter.locked_row);
	}
	CommandCounterIncrement();

	ExecDropSingleTupleTableSlot(row_);
	table_.close();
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
		MemoryContext caller = MemoryContextSwitchTo(memory_);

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
	while (!lock_row_named(table_, counter.name, row_))
		try_create(counter);

	counter.locked_row = row_->tts_tid;
	counter.last = DatumGetInt64(table_.get(row_, Column::last).value);
	ExecClearTuple(row_);
}

void
GaplessCounters::try_create(const Counter &counter)
{
	table_.begin_row();
	table_.set(Column::name, CStringGetTextDatum(counter.name));
	table_.set(Column::last, Int64GetDatum(0));
	table_.insert_unless_taken();
	CommandCounterIncrement();
}

} // namespace serialgrain
