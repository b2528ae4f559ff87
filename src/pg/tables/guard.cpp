#include "pg/tables/tables.h"

#include "pg/settings.h"
#include "pg/tables/guard.h"
#include "pg/tables/leases.h"
#include "pg/tables/skips.h"
#include "pg/tables/store.h"

extern "C"
{
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_trigger.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
}

namespace serialgrain
{
namespace
{

List *truncations = NIL;    // the XID of each, in TopTransactionContext
bool allowed_write = false; // the triggers let this transaction write a row of the store

void
note_truncate()
{
	const TransactionId xid = GetCurrentTransactionId();
	MemoryContext context = MemoryContextSwitchTo(TopTransactionContext);

	truncations = lappend_oid(truncations, xid);
	MemoryContextSwitchTo(context);
}

// With several writable nodes, each keeps its own counters: another node's `reserved` says nothing
// about what this one has issued. A publication that leaves our tables out saves that traffic.
bool
applying_another_nodes_writes()
{
	return settings::node_count > 1 && SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA;
}

// A trigger cannot skip a TRUNCATE, so with several writers it is refused where it starts too.
void
check_may_truncate(Relation table)
{
	if (settings::node_count > 1)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot truncate serialgrain.%s when serialgrain.node_count is above 1",
					   RelationGetRelationName(table)),
				RelationGetRelid(table) == find_table(Table::counters)
					? errdetail("If it were replicated, it would restart other nodes' counters.")
					: errdetail("If it were replicated, it would delete other nodes' rows."),
				errhint("Use DELETE, which stays on this node."));
}

// An UPDATE or DELETE ends the row's lease. If a crash had ended it already, nobody else would
// record the skip.
HeapTuple
end_lease(const TriggerData &event)
{
	const Oid relation = RelationGetRelid(event.tg_relation);
	HeapTuple result = row_to_write(event);
	OwnTable store;

	store.open(Table::counters, relation);

	const Row row = row_in(store, event.tg_trigslot);
	bool is_recorded = true;

	if (!row.lease().empty())
	{
		const char *name = TextDatumGetCString(store.get(event.tg_trigslot, Column::name).value);

		is_recorded = try_record_skip(name, unrecorded_skip(relation, name, row));
	}
	if (row.leased_from != not_leased && TRIGGER_FIRED_BY_UPDATE(event.tg_event))
	{
		store.begin_row(event.tg_newslot);
		set_lease(store, is_recorded ? not_leased : row.leased_from);
		result = store.built_row();
	}
	store.close();
	return result;
}

HeapTuple
guard_store(const TriggerData &event)
{
	if (applying_another_nodes_writes())
	{
		// A restore may take the replica role too, and skipping its rows would restart counters.
		if (!compat::has_replication_origin())
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot write serialgrain.counters in the replica role when "
						   "serialgrain.node_count is above 1"),
					errhint("Reset session_replication_role, or leave the table out of "
							"replication."));
		return nullptr;
	}
	allowed_write = true;

	// The lease in a replicated row is the publisher's, and incoming.cpp merges it with ours.
	if (TRIGGER_FIRED_BY_INSERT(event.tg_event) || compat::has_replication_origin())
		return row_to_write(event);
	return end_lease(event);
}

HeapTuple
guard_skips(const TriggerData &event)
{
	if (applying_another_nodes_writes() && compat::has_replication_origin())
		return nullptr;
	return row_to_write(event);
}

bool
switches_all_triggers(const AlterTableStmt &statement)
{
	for (int index = 0; index < list_length(statement.cmds); index++)
	{
		const AlterTableType type = list_nth_node(AlterTableCmd, statement.cmds, index)->subtype;

		if (type == AT_DisableTrigAll || type == AT_DisableTrigUser || type == AT_EnableTrigAll ||
			type == AT_EnableTrigUser)
			return true;
	}
	return false;
}

} // namespace

bool
has_edited(Oid table)
{
	return CheckRelationOidLockedByMe(table, RowExclusiveLock, false) ||
		   CheckRelationOidLockedByMe(table, AccessExclusiveLock, false);
}

int
truncate_count()
{
	int count = list_length(truncations);

	while (count > 0 && !TransactionIdIsCurrentTransactionId(list_nth_oid(truncations, count - 1)))
		count--;
	return count;
}

void
guards_end_transaction()
{
	truncations = NIL;
	allowed_write = false;
}

// A plain ENABLE TRIGGER leaves a trigger off in replica sessions. It is better to stop replication
// than to move a counter.
bool
guards_skipped_all_writes()
{
	if (!applying_another_nodes_writes())
		return false;

	const Oid table = find_table(Table::counters);

	if (!OidIsValid(table) || !has_edited(table))
		return false;

	Relation relation = table_open(table, NoLock);
	const TriggerDesc *triggers = relation->trigdesc;
	bool rows_are_guarded = false;

	for (int index = 0; triggers != nullptr && index < triggers->numtriggers; index++)
	{
		const Trigger &trigger = triggers->triggers[index];

		if (strncmp(trigger.tgname, "guard_", strlen("guard_")) == 0 &&
			trigger.tgenabled != TRIGGER_FIRES_ALWAYS)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("a replicated write would move this node's counters"),
					errhint("Run ALTER TABLE serialgrain.counters ENABLE ALWAYS TRIGGER %s.",
							trigger.tgname));
		rows_are_guarded |= strcmp(trigger.tgname, "guard_rows") == 0;
	}
	table_close(relation, NoLock);

	// With a stronger lock we may have drawn in direct mode, or had the triggers off for a while.
	return rows_are_guarded && !allowed_write &&
		   !CheckRelationOidLockedByMe(table, ShareLock, true);
}

void
refuse_change_log(Oid table, int16 trigger_type)
{
	if (TRIGGER_FOR_AFTER(trigger_type) && TRIGGER_FOR_ROW(trigger_type))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot create an AFTER ROW trigger on serialgrain.%s", get_rel_name(table)),
				errdetail("Draws do not fire it, so a copy kept by it would repeat numbers."),
				errhint("Give pg_repack --exclude-extension=serialgrain, and use VACUUM FULL for "
						"this table."));
}

PlannedStmt *
sparing_own_triggers(PlannedStmt *plan)
{
	if (!IsA(plan->utilityStmt, AlterTableStmt))
		return plan;

	auto *statement = castNode(AlterTableStmt, plan->utilityStmt);
	const Oid relation = switches_all_triggers(*statement)
							 ? RangeVarGetRelid(statement->relation, NoLock, true)
							 : InvalidOid;
	Table table{};

	if (!OidIsValid(relation) || !identify_table(relation, table))
		return plan;

	// The original may belong to a cached plan.
	plan = static_cast<PlannedStmt *>(copyObjectImpl(plan));
	statement = castNode(AlterTableStmt, plan->utilityStmt);
	for (const char *trigger : {"guard_rows", "guard_truncate", "merge_copy"})
	{
		if (!OidIsValid(get_trigger_oid(relation, trigger, true)))
			continue;

		AlterTableCmd *enable = makeNode(AlterTableCmd);

		enable->subtype = AT_EnableAlwaysTrig;
		enable->name = pstrdup(trigger);
		statement->cmds = lappend(statement->cmds, enable);
	}
	return plan;
}

HeapTuple
row_to_write(const TriggerData &event)
{
	return TRIGGER_FIRED_BY_UPDATE(event.tg_event) ? event.tg_newtuple : event.tg_trigtuple;
}

const TriggerData &
own_trigger(FunctionCallInfo fcinfo)
{
	const auto *event = reinterpret_cast<TriggerData *>(fcinfo->context);
	Table table{};

	if (!CALLED_AS_TRIGGER(fcinfo) || !identify_table(RelationGetRelid(event->tg_relation), table))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("serialgrain.%s() is only for the triggers of serialgrain's own tables",
					   get_func_name(fcinfo->flinfo->fn_oid)));
	return *event;
}

} // namespace serialgrain

using namespace serialgrain;

// Fires before each row of the store or the skips is written, and before TRUNCATE.
SQL_FUNCTION(serialgrain_guard)
{
	const TriggerData &event = own_trigger(fcinfo);
	const bool on_store = RelationGetRelid(event.tg_relation) == find_table(Table::counters);

	if (TRIGGER_FIRED_BY_TRUNCATE(event.tg_event))
	{
		check_may_truncate(event.tg_relation);
		if (on_store)
			note_truncate();
		return null_pointer_datum;
	}
	if (!TRIGGER_FIRED_FOR_ROW(event.tg_event))
		return null_pointer_datum;
	return PointerGetDatum(on_store ? guard_store(event) : guard_skips(event));
}
