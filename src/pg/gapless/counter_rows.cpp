#include <atomic>
#include <memory>

#include "pg/gapless/counter_rows.h"

#include "pg/arguments.h"
#include "pg/series/latest_rows.h"
#include "pg/tables/row_lock.h"

extern "C"
{
#include "access/xact.h"
#include "common/hashfn.h"
#include "storage/lmgr.h"
#include "storage/shmem.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
}

namespace serialgrain
{
namespace
{

// While an old snapshot is open, as during a pg_dump, no dead version of a counter's row is
// removed, and a lookup by name visits them all. So whoever moves a row to a new page leaves its
// address here, where a lookup can start. A hint is checked before use, and may be anything.
using Hint = std::atomic<uint64>;
constexpr std::size_t hint_count = 4096;
Hint *hints = nullptr;

static_assert(Hint::is_always_lock_free);

uint64
hash_of(const char *name)
{
	return hash_bytes_extended(reinterpret_cast<const unsigned char *>(name),
							   static_cast<int>(strlen(name)), MyDatabaseId);
}

Hint &
hint_for(const char *name)
{
	return hints[hash_of(name) % hint_count];
}

GaplessPosition
position_in(const OwnTable &table, TupleTableSlot *row)
{
	const NullableDatum first = table.get(row, Column::first);
	const NullableDatum last_date = table.get(row, Column::last_date);
	const NullableDatum rebuilt_at = table.get(row, Column::rebuilt_at);
	const NullableDatum last_seal = table.get(row, Column::last_seal);
	GaplessPosition position;

	position.last = DatumGetInt64(table.get(row, Column::last).value);
	if (!first.isnull)
		position.first = DatumGetInt64(first.value);
	if (!last_date.isnull)
		position.last_date = DatumGetDateADT(last_date.value);
	if (!rebuilt_at.isnull)
		position.rebuilt_at = DatumGetTimestampTz(rebuilt_at.value);
	if (!last_seal.isnull)
		position.last_seal = TextDatumGetCString(last_seal.value);
	return position;
}

} // namespace

std::optional<GaplessPosition>
stored_position(std::string_view name)
{
	OwnTable table;
	ScanKeyData key;

	LockRelationOid(require_table(Table::gapless_counters), AccessShareLock);
	table.open(Table::gapless_counters, require_table(Table::gapless_counters));
	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_TEXTEQ, text_datum(name));

	Relation index = index_open(table.primary_key(), AccessShareLock);
	LatestRows rows(table.relation(), index, &key, 1);
	TupleTableSlot *row = rows.next();
	const auto position = row != nullptr ? std::optional(position_in(table, row)) : std::nullopt;

	rows.close();
	index_close(index, AccessShareLock);
	table.close();
	return position;
}

void
request_counter_hint_memory()
{
	RequestAddinShmemSpace(hint_count * sizeof(Hint));
}

void
attach_counter_hint_memory()
{
	bool found = false;

	hints = static_cast<Hint *>(
		ShmemInitStruct("serialgrain gapless hints", hint_count * sizeof(Hint), &found));
	if (!found)
		std::uninitialized_value_construct_n(hints, hint_count);
}

CounterRows::CounterRows()
{
	const Oid table = require_table(Table::gapless_counters);

	may_hold_counters_ = CheckRelationOidLockedByMe(table, RowShareLock, true);
	LockRelationOid(table, RowExclusiveLock);

	// The extension may have been dropped while we waited.
	table_.open(Table::gapless_counters, require_table(Table::gapless_counters));
	row_ = table_slot_create(table_.relation(), nullptr);
}

void
CounterRows::close()
{
	ExecDropSingleTupleTableSlot(row_);
	table_.close();
}

void
CounterRows::require_dates() const
{
	if (!table_.has(Column::last_date))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("numbering in date order needs version 0.2.0 of serialgrain"),
				errhint("Run ALTER EXTENSION serialgrain UPDATE."));
}

// This is for speed and fairness only. Each commit wakes all who wait for a row that keeps being
// updated, and all but one go back to sleep; a heavyweight lock wakes the next in line. It adds no
// deadlock, as whoever waits for it holds no counter, and would wait for the same row without it.
//
// In pg_locks it is a lock on a page of our table, whose number is the name's hash. The server
// takes no page locks on tables, so it clashes with nothing.
void
CounterRows::wait_in_line(const char *name)
{
	LockPage(table_.relation(), static_cast<BlockNumber>(hash_of(name) >> 32U), ExclusiveLock);
}

bool
CounterRows::lock_by_hint(const char *name)
{
	const uint64 hint = hint_for(name).load(std::memory_order_relaxed);
	ItemPointerData place;

	if (hint == 0)
		return false;
	ItemPointerSet(&place, static_cast<BlockNumber>(hint >> 16U), static_cast<OffsetNumber>(hint));
	return lock_row_indexed_at(table_, place, name, row_);
}

LockedRow
CounterRows::lock(const char *name)
{
	if (!may_hold_counters_)
		wait_in_line(name);
	may_hold_counters_ = true;

	while (!lock_by_hint(name) && !lock_row_named(table_, name, row_))
	{
		table_.begin_row();
		table_.set(Column::name, CStringGetTextDatum(name));
		table_.set(Column::last, Int64GetDatum(0));
		table_.insert_unless_taken();
		CommandCounterIncrement();
	}

	const LockedRow locked{row_->tts_tid, position_in(table_, row_)};

	ExecClearTuple(row_);
	return locked;
}

// An address is good for the whole transaction, unless that has truncated or rewritten the table.
bool
CounterRows::fetch_locked(const char *name, ItemPointerData version)
{
	if (!CheckRelationLockedByMe(table_.relation(), AccessExclusiveLock, false) &&
		table_tuple_fetch_row_version(table_.relation(), &version, SnapshotSelf, row_))
		return true;
	return lock_row_named(table_, name, row_);
}

void
CounterRows::write(const char *name, const LockedRow &locked, const GaplessPosition &position)
{
	if (!fetch_locked(name, locked.version) || !(position_in(table_, row_) == locked.position))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("gapless counter \"%s\" was edited after this transaction drew from it", name),
			errdetail("The table did not show those draws yet."),
			errhint("Use serialgrain.gapless_advance() or serialgrain.rename(), or make the edit "
					"in a transaction of its own."));

	table_.begin_row(row_);
	table_.set(Column::last, Int64GetDatum(position.last));
	table_.set(Column::first, {Int64GetDatum(position.first.value_or(0)), !position.first});
	table_.set(Column::last_date,
			   {DateADTGetDatum(position.last_date.value_or(0)), !position.last_date});
	table_.set(Column::rebuilt_at,
			   {TimestampTzGetDatum(position.rebuilt_at.value_or(0)), !position.rebuilt_at});
	table_.set(Column::last_seal, {text_datum(position.last_seal), position.last_seal.empty()});
	if (!table_.update(row_->tts_tid))
		elog(ERROR, "the row of gapless counter \"%s\" changed under its lock", name);

	ItemPointerData written = table_.written_version();
	const BlockNumber page = ItemPointerGetBlockNumber(&written);

	if (page != ItemPointerGetBlockNumber(&row_->tts_tid))
		hint_for(name).store(uint64{page} << 16U | ItemPointerGetOffsetNumber(&written),
							 std::memory_order_relaxed);
	ExecClearTuple(row_);
}

} // namespace serialgrain
