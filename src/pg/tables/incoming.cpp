// Rows of counters that come from elsewhere: from a dump, or from a logical publisher. This
// database may have issued numbers of its own under those names, so the rows merge and the higher
// one stays.
//
// Left to the primary key, one name that exists would fail a dump's whole COPY, the restore would
// go on without any counter, and numbers would repeat.
#include <algorithm>
#include <functional>

#include "pg/tables/incoming.h"

#include "pg/tables/guard.h"
#include "pg/tables/leases.h"
#include "pg/tables/row_lock.h"
#include "pg/tables/skips.h"
#include "pg/tables/store.h"

extern "C"
{
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "parser/parsetree.h"
#include "storage/lmgr.h"
#include "tcop/pquery.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
}

using namespace serialgrain;

namespace
{

// Any COPY counts, as it has no way to say what to do on a conflict. An INSERT has, so it counts
// only in a dump's script, which is told by check_function_bodies as the server's validators do.
bool
client_is_restoring(Relation table)
{
	if (ActivePortal == nullptr)
		return false;
	if (ActivePortal->commandTag == CMDTAG_COPY)
	{
		const auto *copy = castNode(CopyStmt, PortalGetPrimaryStmt(ActivePortal)->utilityStmt);

		return copy->is_from &&
			   RangeVarGetRelid(copy->relation, NoLock, true) == RelationGetRelid(table);
	}
	if (ActivePortal->commandTag != CMDTAG_INSERT || check_function_bodies)
		return false;

	const PlannedStmt *plan = PortalGetPrimaryStmt(ActivePortal);

	if (plan == nullptr || plan->commandType != CMD_INSERT || !IsA(plan->planTree, ModifyTable))
		return false;

	const auto *insert = castNode(ModifyTable, plan->planTree);

	return rt_fetch(insert->nominalRelation, plan->rtable)->relid == RelationGetRelid(table) &&
		   (insert->onConflictAction == ONCONFLICT_NONE ||
			insert->onConflictAction == ONCONFLICT_NOTHING);
}

// Two versions of one counter.
struct Versions
{
	TupleTableSlot *existing;
	TupleTableSlot *incoming;
	bool replicated;
};

Number
number_in(const OwnTable &table, TupleTableSlot *row, Column column)
{
	return DatumGetInt64(table.get(row, column).value);
}

// Sets a column to the better of its two values. A null is no value, as in greatest().
template <typename Value, typename Better>
void
merge_column(OwnTable &table, Column column, const Versions &versions, Better better)
{
	const NullableDatum ours = table.get(versions.existing, column);
	const NullableDatum theirs = table.get(versions.incoming, column);
	const bool takes_theirs =
		!theirs.isnull &&
		(ours.isnull || better(static_cast<Value>(theirs.value), static_cast<Value>(ours.value)));

	table.set(column, takes_theirs ? theirs : ours);
}

// A publisher's row that is not behind is taken as it is, since the publisher may have corrected
// it. A dump's row may tell of another stretch of the counter's life, so there the two add up.
void
merge_gapless_counter(OwnTable &table, const Versions &versions)
{
	const bool is_behind = number_in(table, versions.incoming, Column::last) <
						   number_in(table, versions.existing, Column::last);

	table.begin_row(is_behind ? versions.existing : versions.incoming);
	table.set(Column::name, table.get(versions.incoming, Column::name));
	if (versions.replicated)
		return;
	merge_column<int64>(table, Column::first, versions, std::less());
	merge_column<int32>(table, Column::last_date, versions, std::greater());
}

bool
shows_publishers_lease(const OwnTable &store, TupleTableSlot *row)
{
	const NullableDatum by_publisher = store.get(row, Column::leased_by_publisher);

	return !by_publisher.isnull && DatumGetBool(by_publisher.value) &&
		   !row_in(store, row).lease().empty();
}

// Goes on from the higher of `position` and the incoming row. What the incoming lease has above
// `position` stays in the row. Unless its settle arrives, the next draw records that as a skip.
void
continue_from(OwnTable &store, Number position, const Versions &versions)
{
	const Row theirs = row_in(store, versions.incoming);
	const bool keeps_lease = theirs.reserved > position && theirs.leased_from != not_leased;

	store.set(Column::reserved, Int64GetDatum(std::max(theirs.reserved, position)));
	set_lease(store, keeps_lease ? std::max(theirs.leased_from, position) : not_leased,
			  versions.replicated);
}

// Even a row that is higher already is written again. That ends its lease, from which an actor may
// still be issuing numbers below the incoming position.
void
merge_counter(OwnTable &store, const Versions &versions)
{
	const Row ours = row_in(store, versions.existing);

	store.begin_row(versions.existing);
	store.set(Column::name, store.get(versions.incoming, Column::name));
	merge_column<int64>(store, Column::used_at, versions, std::greater());

	// The publisher's lease has issued nothing here, so its settle may give the rest back, and a
	// cut-over then skips no number. A row from below the lease says nothing of how much was used.
	if (versions.replicated && shows_publishers_lease(store, versions.existing))
	{
		if (number_in(store, versions.incoming, Column::reserved) >= ours.leased_from)
			continue_from(store, ours.leased_from, versions);
		return;
	}

	const char *name = TextDatumGetCString(store.get(versions.existing, Column::name).value);
	const Takeover takeover = take_over_lease(RelationGetRelid(store.relation()), name, ours);

	continue_from(store, takeover.position, versions);

	// If the table of skips is locked, the row goes on showing our lease, for its next writer.
	if (!try_record_skip(name, takeover.skip))
		set_lease(store, takeover.skip.after);
}

// Builds the row that replaces the existing one.
void
merge(OwnTable &table, const Versions &versions)
{
	if (table.has(Column::reserved))
		merge_counter(table, versions);
	else
		merge_gapless_counter(table, versions);
}

// Merging changes a row, and the right to insert is not enough for that.
void
check_may_update(Relation table)
{
	if (pg_class_aclcheck(RelationGetRelid(table), GetUserId(), ACL_UPDATE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, RelationGetRelationName(table));
}

// This is not the table's own lock, so it holds up no writer. Neither mode conflicts with itself.
void
lock_merging(Oid table, LOCKMODE mode)
{
	LockDatabaseObject(RelationRelationId, table, 0, mode);
}

// False if there is no row of that name.
bool
merge_into_existing(OwnTable &table, TupleTableSlot *incoming, bool replicated)
{
	TupleTableSlot *existing = table_slot_create(table.relation(), nullptr);
	const char *name = TextDatumGetCString(table.get(incoming, Column::name).value);

	if (!replicated)
		lock_merging(RelationGetRelid(table.relation()), RowExclusiveLock);

	// This statement may have brought the name itself.
	CommandCounterIncrement();

	bool merged = lock_row_surely(table, name, existing);

	if (merged)
	{
		check_may_update(table.relation());
		merge(table, {existing, incoming, replicated});
		merged = table.update(existing->tts_tid);
	}
	ExecDropSingleTupleTableSlot(existing);
	return merged;
}

// A bad row is left to the table's constraints.
bool
is_complete(const OwnTable &table, TupleTableSlot *row)
{
	const NullableDatum position =
		table.get(row, table.has(Column::reserved) ? Column::reserved : Column::last);

	return !table.get(row, Column::name).isnull && !position.isnull &&
		   DatumGetInt64(position.value) >= 0 &&
		   (!table.has(Column::used_at) || !table.get(row, Column::used_at).isnull);
}

// Null if the row has gone into one that exists.
HeapTuple
row_to_insert(OwnTable &table, const TriggerData &event, bool replicated)
{
	if (!is_complete(table, event.tg_trigslot))
		return event.tg_trigtuple;
	if (merge_into_existing(table, event.tg_trigslot, replicated))
		return nullptr;
	if (!replicated || !table.has(Column::leased_by_publisher))
		return event.tg_trigtuple;

	table.begin_row(event.tg_trigslot);
	set_lease(table, row_in(table, event.tg_trigslot).leased_from, true);
	return table.built_row();
}

HeapTuple
replicated_update(OwnTable &table, const TriggerData &event)
{
	if (!is_complete(table, event.tg_newslot))
		return event.tg_newtuple;
	merge(table, {event.tg_trigslot, event.tg_newslot, true});
	return table.built_row();
}

} // namespace

void
serialgrain::exclude_incoming_counters()
{
	lock_merging(require_table(Table::gapless_counters), ShareLock);
}

// Fires before each row is inserted or updated.
SQL_FUNCTION(serialgrain_merge_copy)
{
	const TriggerData &event = own_trigger(fcinfo);
	const Oid relation = RelationGetRelid(event.tg_relation);
	const bool replicated = compat::has_replication_origin();
	const bool inserts = TRIGGER_FIRED_BY_INSERT(event.tg_event);
	const bool merges = inserts ? replicated || client_is_restoring(event.tg_relation)
								: replicated && TRIGGER_FIRED_BY_UPDATE(event.tg_event);

	if (!merges || !TRIGGER_FIRED_FOR_ROW(event.tg_event) || relation == find_table(Table::skips))
		return PointerGetDatum(row_to_write(event));

	OwnTable table;

	table.open(relation == find_table(Table::counters) ? Table::counters : Table::gapless_counters,
			   relation);

	HeapTuple row =
		inserts ? row_to_insert(table, event, replicated) : replicated_update(table, event);

	table.close();
	return PointerGetDatum(row);
}
