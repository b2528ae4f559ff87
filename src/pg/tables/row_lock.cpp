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
find_row(Relation table, Oid primary_key, const char *name, SnapshotData &dirty)
{
	ScanKeyData key;

	InitDirtySnapshot(dirty);
	ScanKeyInit(&key, name_column, BTEqualStrategyNumber, F_TEXTEQ, CStringGetTextDatum(name));

	SysScanDesc scan = systable_beginscan(table, primary_key, true, &dirty, 1, &key);
	HeapTuple found = systable_getnext(scan);
	ItemPointerData place = found != nullptr ? found->t_self : ItemPointerData{};

	systable_endscan(scan);
	return place;
}

// False if the row was deleted or renamed while we waited.
bool
try_lock(Relation table, ItemPointerData place, const char *name, TupleTableSlot *row)
{
	TM_FailureData failure;
	TM_Result result = table_tuple_lock(table, &place, SnapshotSelf, row, GetCurrentCommandId(true),
										LockTupleNoKeyExclusive, LockWaitBlock,
										TUPLE_LOCK_FLAG_FIND_LAST_VERSION, &failure);

	if (result == TM_Deleted)
		return false;
	if (result != TM_Ok)
		elog(ERROR, "could not lock the row of counter \"%s\": status %d", name, result);

	slot_getallattrs(row);
	return strcmp(TextDatumGetCString(row->tts_values[name_column - 1]), name) == 0;
}

} // namespace

bool
lock_row_named(Relation table, Oid primary_key, const char *name, TupleTableSlot *row)
{
	for (;;)
	{
		CHECK_FOR_INTERRUPTS();

		SnapshotData dirty;
		ItemPointerData place = find_row(table, primary_key, name, dirty);

		if (!ItemPointerIsValid(&place))
			return false;

		// A row that another transaction has yet to commit cannot be locked, only waited for.
		if (TransactionIdIsValid(dirty.xmin) && dirty.speculativeToken != 0)
			SpeculativeInsertionWait(dirty.xmin, dirty.speculativeToken);
		else if (TransactionIdIsValid(dirty.xmin))
			XactLockTableWait(dirty.xmin, table, &place, XLTW_Lock);
		else if (try_lock(table, place, name, row))
			return true;
	}
}

} // namespace serialgrain
