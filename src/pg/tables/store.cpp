#include "pg/tables/store.h"

extern "C"
{
#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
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

Buffer
buffer_of(TupleTableSlot *row)
{
	return reinterpret_cast<BufferHeapTupleTableSlot *>(row)->buffer;
}

} // namespace

void
Store::open(Oid table, Snapshot snapshot)
{
	table_.open(Table::counters, table);
	index_ = index_open(table_.primary_key(), AccessShareLock);
	InitDirtySnapshot(latest_);
	scan_ = compat::begin_index_scan(table_.relation(), index_,
									 snapshot != nullptr ? snapshot : &latest_, 1);
	old_row_ = table_slot_create(table_.relation(), nullptr);
	name_ = 0;
}

void
Store::close()
{
	if (name_ != 0)
		pfree(DatumGetPointer(name_));
	ExecDropSingleTupleTableSlot(old_row_);
	index_endscan(scan_);
	index_close(index_, AccessShareLock);
	table_.close();
}

void
Store::seek(std::string_view name)
{
	ScanKeyData key;

	// A page that we still pin cannot be pruned.
	ExecClearTuple(old_row_);
	if (name_ != 0)
		pfree(DatumGetPointer(name_));
	name_ = PointerGetDatum(cstring_to_text_with_len(name.data(), static_cast<int>(name.size())));
	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_TEXTEQ, name_);
	index_rescan(scan_, &key, 1, nullptr, 0);
}

HeapTupleHeader
Store::next_version()
{
	if (!index_getnext_slot(scan_, ForwardScanDirection, old_row_))
		return nullptr;
	return ExecFetchSlotHeapTuple(old_row_, false, nullptr)->t_data;
}

Row
Store::read(std::string_view name)
{
	seek(name);
	return next_version() != nullptr ? row_in(table_, old_row_) : Row{};
}

bool
Store::locked() const
{
	if (TTS_EMPTY(old_row_))
		return false;

	const Buffer buffer = buffer_of(old_row_);

	LockBuffer(buffer, BUFFER_LOCK_SHARE);

	const TM_Result state = HeapTupleSatisfiesUpdate(
		ExecFetchSlotHeapTuple(old_row_, false, nullptr), GetCurrentCommandId(false), buffer);

	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return state != TM_Ok;
}

bool
Store::wrote(std::string_view name)
{
	bool ours = false;

	seek(name);
	for (HeapTupleHeader header = nullptr; !ours && (header = next_version()) != nullptr;)
	{
		const Buffer buffer = buffer_of(old_row_);

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		ours = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(header)) ||
			   ((header->t_infomask & HEAP_XMAX_INVALID) == 0 &&
				!HEAP_XMAX_IS_LOCKED_ONLY(header->t_infomask) &&
				TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(header)));
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	}
	return ours;
}

bool
Store::write(Write write, Number reserved, Number leased_from, TimestampTz used_at)
{
	if (write == Write::nothing)
		return true;
	if (write == Write::erase)
		return table_.erase(old_row_->tts_tid);

	const bool is_new = TTS_EMPTY(old_row_);

	table_.begin_row(is_new ? nullptr : old_row_);
	table_.set(Column::name, name_);
	table_.set(Column::reserved, Int64GetDatum(reserved));
	set_lease(table_, leased_from);
	table_.set(Column::used_at, TimestampTzGetDatum(used_at));
	if (!is_new)
		return table_.update(old_row_->tts_tid);

	// A scan without an MVCC snapshot can miss a row that is being updated. If ours did, the
	// primary key refuses this insert and the task is tried again, so the counter does not restart
	// at 1.
	table_.insert();
	return true;
}

Row
row_in(const OwnTable &store, TupleTableSlot *row)
{
	const NullableDatum leased_from = store.get(row, Column::leased_from);

	// The version is the raw xmin, which freezing leaves alone: VACUUM is not an edit.
	return {HeapTupleHeaderGetRawXmin(ExecFetchSlotHeapTuple(row, false, nullptr)->t_data),
			DatumGetInt64(store.get(row, Column::reserved).value),
			leased_from.isnull ? not_leased : DatumGetInt64(leased_from.value)};
}

void
set_lease(OwnTable &store, Number leased_from, bool by_publisher)
{
	const bool has_lease = leased_from != not_leased;

	store.set(Column::leased_from, {Int64GetDatum(leased_from), !has_lease});
	store.set(Column::leased_by_publisher, {BoolGetDatum(true), !(has_lease && by_publisher)});
}

Row
read_row(Oid table, std::string_view name, Snapshot snapshot)
{
	Store store;

	LockRelationOid(table, AccessShareLock);
	if (find_table(Table::counters) != table)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("table serialgrain.counters was dropped"));
	store.open(table, snapshot);

	const Row row = store.read(name);

	store.close();
	UnlockRelationOid(table, AccessShareLock);
	return row;
}

} // namespace serialgrain
