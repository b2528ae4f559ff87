#include "pg/tables/row_lock.h"

extern "C"
{
#include "access/genam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{
namespace
{

// Invalid if there is no such row, committed or not.
ItemPointerData
find_row(const OwnTable &table, const char *name, SnapshotData &dirty)
{
	ScanKeyData key;

	InitDirtySnapshot(dirty);
	ScanKeyInit(&key, table.number_of(Column::name), BTEqualStrategyNumber, F_TEXTEQ,
				CStringGetTextDatum(name));

	SysScanDesc scan =
		systable_beginscan(table.relation(), table.primary_key(), true, &dirty, 1, &key);
	HeapTuple found = systable_getnext(scan);
	ItemPointerData place = found != nullptr ? found->t_self : ItemPointerData{};

	systable_endscan(scan);
	return place;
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

	return strcmp(TextDatumGetCString(table.get(row, Column::name).value), name) == 0;
}

} // namespace

bool
lock_row_named(const OwnTable &table, const char *name, TupleTableSlot *row)
{
	for (;;)
	{
		CHECK_FOR_INTERRUPTS();

		SnapshotData dirty;
		ItemPointerData place = find_row(table, name, dirty);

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

} // namespace serialgrain
