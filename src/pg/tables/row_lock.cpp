#include "pg/tables/row_lock.h"

#include "pg/arguments.h"

extern "C"
{
#include "access/genam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{
namespace
{

// Invalid if the snapshot shows no such row.
ItemPointerData
find_row(const OwnTable &table, const char *name, Snapshot snapshot)
{
	ScanKeyData key;

	ScanKeyInit(&key, table.number_of(Column::name), BTEqualStrategyNumber, F_TEXTEQ,
				CStringGetTextDatum(name));

	SysScanDesc scan =
		systable_beginscan(table.relation(), table.primary_key(), true, snapshot, 1, &key);
	HeapTuple found = systable_getnext(scan);
	ItemPointerData place = found != nullptr ? found->t_self : ItemPointerData{};

	systable_endscan(scan);
	return place;
}

bool
shows_row(const OwnTable &table, const char *name, Snapshot snapshot)
{
	ItemPointerData place = find_row(table, name, snapshot);

	return ItemPointerIsValid(&place);
}

bool
has_committed_row(const OwnTable &table, const char *name)
{
	Snapshot latest = RegisterSnapshot(GetLatestSnapshot());
	const bool found = shows_row(table, name, latest);

	UnregisterSnapshot(latest);
	return found;
}

bool
is_named(const OwnTable &table, TupleTableSlot *row, const char *name)
{
	return text_view(table.get(row, Column::name).value) == name;
}

// False if the row was deleted or renamed while we waited.
bool
try_lock(const OwnTable &table, ItemPointerData place, const char *name, TupleTableSlot *row)
{
	TM_FailureData failure;
	TM_Result result = table_tuple_lock(table.relation(), &place, SnapshotSelf, row,
										GetCurrentCommandId(true), LockTupleNoKeyExclusive,
										LockWaitBlock, TUPLE_LOCK_FLAG_FIND_LAST_VERSION, &failure);

	if (result == TM_Deleted)
		return false;
	if (result != TM_Ok)
		elog(ERROR, "could not lock the row of counter \"%s\": status %d", name, result);

	return is_named(table, row, name);
}

} // namespace

bool
lock_row_named(const OwnTable &table, const char *name, TupleTableSlot *row)
{
	for (;;)
	{
		CHECK_FOR_INTERRUPTS();

		SnapshotData dirty;

		InitDirtySnapshot(dirty);

		ItemPointerData place = find_row(table, name, &dirty);

		if (!ItemPointerIsValid(&place))
			return false;

		// A row that another transaction has yet to commit cannot be locked, only waited for.
		if (TransactionIdIsValid(dirty.xmin) && dirty.speculativeToken != 0)
			SpeculativeInsertionWait(dirty.xmin, dirty.speculativeToken);
		else if (TransactionIdIsValid(dirty.xmin))
			XactLockTableWait(dirty.xmin, table.relation(), &place, XLTW_Lock);
		else if (try_lock(table, place, name, row))
			return true;
	}
}

// An MVCC snapshot cannot miss a row. At SERIALIZABLE it takes predicate locks, which is why this
// is not the only way.
bool
lock_row_surely(const OwnTable &table, const char *name, TupleTableSlot *row)
{
	while (!lock_row_named(table, name, row))
	{
		// The snapshot must not show a row that the current command has deleted.
		CommandCounterIncrement();
		if (!has_committed_row(table, name))
		{
			ExecClearTuple(row);
			return false;
		}
	}
	return true;
}

// An index fetch follows the row's versions within the page, and prunes the page as a scan would.
bool
lock_row_indexed_at(const OwnTable &table, ItemPointerData place, const char *name,
					TupleTableSlot *row)
{
	if (ItemPointerGetBlockNumber(&place) >= RelationGetNumberOfBlocks(table.relation()))
		return false;

	SnapshotData dirty;

	InitDirtySnapshot(dirty);
	return compat::fetch_indexed_row(table.relation(), place, &dirty, row) &&
		   !TransactionIdIsValid(dirty.xmin) && is_named(table, row, name) &&
		   try_lock(table, row->tts_tid, name, row);
}

bool
has_row_named(Table table, std::string_view name)
{
	const Oid relation = try_lock_table(table, AccessShareLock);

	if (!OidIsValid(relation))
		return false;

	OwnTable opened;
	bool found = false;

	opened.open(table, relation);

	// REINDEX locks the index against readers, and not the table.
	if (ConditionalLockRelationOid(opened.primary_key(), AccessShareLock))
	{
		SnapshotData dirty;

		InitDirtySnapshot(dirty);
		found = shows_row(opened, pnstrdup(name.data(), name.size()), &dirty);
		UnlockRelationOid(opened.primary_key(), AccessShareLock);
	}
	opened.close();
	UnlockRelationOid(relation, AccessShareLock);
	return found;
}

} // namespace serialgrain
