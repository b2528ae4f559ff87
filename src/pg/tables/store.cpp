#include "pg/tables/store.h"

#include "pg/tables/table_shape.h"

extern "C"
{
#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
}

namespace serialgrain
{

namespace
{

enum Column
{
	name_column,
	reserved_column,
	used_at_column,
	column_count,
};

Oid known_store = InvalidOid;

void
forget_known_store(Datum /* unused */, Oid table)
{
	if (table == known_store || !OidIsValid(table))
		known_store = InvalidOid;
}

Buffer
buffer_of(TupleTableSlot *row)
{
	return reinterpret_cast<BufferHeapTupleTableSlot *>(row)->buffer;
}

} // namespace

Oid
find_store()
{
	static bool watching = false;

	if (OidIsValid(known_store))
		return known_store;
	if (!watching)
		CacheRegisterRelcacheCallback(forget_known_store, 0);
	watching = true;

	// Anyone could have made a table of that name while the extension was not installed.
	const Oid extension = get_extension_oid("serialgrain", true);
	const Oid table = get_relname_relid("counters", get_namespace_oid("serialgrain", true));

	if (OidIsValid(extension) && getExtensionOfObject(RelationRelationId, table) == extension)
		known_store = table;
	return known_store;
}

Oid
require_store()
{
	const Oid table = find_store();

	if (!OidIsValid(table))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("table serialgrain.counters does not exist"),
				errhint("Install it with CREATE EXTENSION serialgrain."));
	return table;
}

void
Store::open(Oid table, Snapshot snapshot)
{
	table_ = table_open(table, NoLock);
	index_ = index_open(checked_primary_key(table_, {TEXTOID, INT8OID, TIMESTAMPTZOID}),
						AccessShareLock);
	InitDirtySnapshot(latest_);
	scan_ = compat::begin_index_scan(table_, index_, snapshot != nullptr ? snapshot : &latest_, 1);
	old_row_ = table_slot_create(table_, nullptr);
	new_row_ = MakeSingleTupleTableSlot(RelationGetDescr(table_), &TTSOpsHeapTuple);
	name_ = 0;
	executor_ = nullptr;
	indexes_ = nullptr;

	GetUserIdAndSecContext(&saved_user_, &saved_security_);
	SetUserIdAndSecContext(table_->rd_rel->relowner, saved_security_ |
														 SECURITY_LOCAL_USERID_CHANGE |
														 SECURITY_RESTRICTED_OPERATION);
}

void
Store::close()
{
	SetUserIdAndSecContext(saved_user_, saved_security_);
	if (executor_ != nullptr)
	{
		CatalogCloseIndexes(indexes_);
		FreeExecutorState(executor_);
	}
	if (name_ != 0)
		pfree(DatumGetPointer(name_));
	ExecDropSingleTupleTableSlot(new_row_);
	ExecDropSingleTupleTableSlot(old_row_);
	index_endscan(scan_);
	index_close(index_, AccessShareLock);
	table_close(table_, NoLock);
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

	HeapTupleHeader header = next_version();
	bool is_null = false;

	if (header == nullptr)
		return {};

	// The raw xmin, because freezing is not an edit.
	return {HeapTupleHeaderGetRawXmin(header),
			DatumGetInt64(slot_getattr(old_row_, reserved_column + 1, &is_null))};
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
Store::write(Write write, Number reserved, TimestampTz used_at)
{
	if (write == Write::nothing)
		return true;

	const CommandId command = GetCurrentCommandId(true);
	TM_FailureData failure;

	if (write == Write::erase)
		return table_tuple_delete(table_, &old_row_->tts_tid, command, InvalidSnapshot,
								  InvalidSnapshot, true, &failure, false) == TM_Ok;

	ExecClearTuple(new_row_);
	new_row_->tts_values[name_column] = name_;
	new_row_->tts_values[reserved_column] = Int64GetDatum(reserved);
	new_row_->tts_values[used_at_column] = TimestampTzGetDatum(used_at);
	memset(new_row_->tts_isnull, 0, column_count * sizeof(bool));
	ExecStoreVirtualTuple(new_row_);

	// A scan without an MVCC snapshot can miss a row that an edit is moving. The primary key then
	// refuses this insert, and the counter does not restart.
	if (TTS_EMPTY(old_row_))
	{
		table_tuple_insert(table_, new_row_, command, 0, nullptr);
		index_new_version(false, compat::all_indexes);
		return true;
	}

	LockTupleMode mode = LockTupleExclusive;
	compat::IndexUpdate which = compat::no_indexes;

	if (table_tuple_update(table_, &old_row_->tts_tid, new_row_, command, InvalidSnapshot,
						   InvalidSnapshot, true, &failure, &mode, &which) != TM_Ok)
		return false;
	if (which != compat::no_indexes)
		index_new_version(true, which);
	return true;
}

// Most updates stay on their page and never come here.
void
Store::index_new_version(bool update, compat::IndexUpdate which)
{
	if (executor_ == nullptr)
	{
		executor_ = CreateExecutorState();
		indexes_ = CatalogOpenIndexes(table_);
	}
	compat::insert_index_entries(indexes_, new_row_, executor_, update, which);
	ResetPerTupleExprContext(executor_);
}

Row
read_row(Oid table, std::string_view name, Snapshot snapshot)
{
	Store store;

	LockRelationOid(table, AccessShareLock);
	if (find_store() != table)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("table serialgrain.counters was dropped"));
	store.open(table, snapshot);

	const Row row = store.read(name);

	store.close();
	UnlockRelationOid(table, AccessShareLock);
	return row;
}

} // namespace serialgrain
