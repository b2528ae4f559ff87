// A dump carries counters in a COPY. If one of its names were in the table already, the primary key
// would refuse them all, the restore would go on without them, and numbers would repeat.
#include <functional>

#include "pg/tables/guard.h"
#include "pg/tables/row_lock.h"
#include "pg/tables/skips.h"
#include "pg/tables/store.h"

extern "C"
{
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "tcop/pquery.h"
#include "utils/acl.h"
#include "utils/builtins.h"
}

using namespace serialgrain;

namespace
{

// An INSERT is left alone, as it can say for itself what to do ON CONFLICT.
bool
client_is_copying_into(Relation table)
{
	if (ActivePortal == nullptr || ActivePortal->commandTag != CMDTAG_COPY)
		return false;

	const auto *copy = castNode(CopyStmt, PortalGetPrimaryStmt(ActivePortal)->utilityStmt);

	return copy->is_from &&
		   RangeVarGetRelid(copy->relation, NoLock, true) == RelationGetRelid(table);
}

// Sets a column to the better of its two values. A null is no value, as in greatest().
template <typename Value, typename Better>
void
merge_column(OwnTable &table, Column column, TupleTableSlot *existing, TupleTableSlot *copied,
			 Better better)
{
	const NullableDatum ours = table.get(existing, column);
	const NullableDatum theirs = table.get(copied, column);

	if (!theirs.isnull &&
		(ours.isnull || better(static_cast<Value>(theirs.value), static_cast<Value>(ours.value))))
		table.set(column, theirs);
}

// The lease of the higher row stays in it, and is recorded as a skip at the next draw. If the
// existing row is the lower one, the restore has cut its lease short here and now.
void
merge_lease(OwnTable &store, const char *name, TupleTableSlot *existing, TupleTableSlot *copied)
{
	const Row row = row_in(store, existing);

	if (DatumGetInt64(store.get(copied, Column::reserved).value) <= row.reserved)
		return;
	if (try_record_skip(name, row.lease()))
		store.set(Column::leased_from, store.get(copied, Column::leased_from));
	else
		merge_column<int64>(store, Column::leased_from, existing, copied, std::less());
}

// Merging changes a row, and the right to insert is not enough for that.
void
check_may_update(Relation table)
{
	if (pg_class_aclcheck(RelationGetRelid(table), GetUserId(), ACL_UPDATE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, RelationGetRelationName(table));
}

// Even a row that is higher already is written again. That ends its lease, from which an actor may
// still be issuing numbers below the copied position.
bool
merge_into_existing(OwnTable &table, TupleTableSlot *copied)
{
	TupleTableSlot *existing = table_slot_create(table.relation(), nullptr);
	const char *name = TextDatumGetCString(table.get(copied, Column::name).value);

	// This COPY may have brought the name itself.
	CommandCounterIncrement();

	bool merged = lock_row_surely(table, name, existing);

	if (merged)
	{
		check_may_update(table.relation());
		table.begin_row(existing);
		merge_column<int64>(table, Column::reserved, existing, copied, std::greater());
		merge_column<int64>(table, Column::used_at, existing, copied, std::greater());
		merge_column<int64>(table, Column::last, existing, copied, std::greater());
		merge_column<int64>(table, Column::first, existing, copied, std::less());
		merge_column<int32>(table, Column::last_date, existing, copied, std::greater());
		if (table.has(Column::leased_from))
			merge_lease(table, name, existing, copied);
		merged = table.update(existing->tts_tid);
	}
	ExecDropSingleTupleTableSlot(existing);
	return merged;
}

// A bad row is left to the table's constraints.
bool
is_sound(const OwnTable &table, TupleTableSlot *row)
{
	const NullableDatum position =
		table.get(row, table.has(Column::reserved) ? Column::reserved : Column::last);

	return !table.get(row, Column::name).isnull && !position.isnull &&
		   DatumGetInt64(position.value) >= 0 &&
		   (!table.has(Column::used_at) || !table.get(row, Column::used_at).isnull);
}

} // namespace

// Fires before each row is inserted.
SQL_FUNCTION(serialgrain_merge_copy)
{
	const TriggerData &event = own_trigger(fcinfo);
	const Oid relation = RelationGetRelid(event.tg_relation);

	if (!TRIGGER_FIRED_FOR_ROW(event.tg_event) || !client_is_copying_into(event.tg_relation) ||
		relation == find_table(Table::skips))
		return PointerGetDatum(event.tg_trigtuple);

	OwnTable table;

	table.open(relation == find_table(Table::counters) ? Table::counters : Table::gapless_counters,
			   relation);

	const bool merged =
		is_sound(table, event.tg_trigslot) && merge_into_existing(table, event.tg_trigslot);

	table.close();
	return PointerGetDatum(merged ? nullptr : event.tg_trigtuple);
}
