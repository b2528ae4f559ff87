#include "pg/tables/tables.h"

#include "pg/settings.h"
#include "pg/tables/guard.h"

extern "C"
{
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_trigger.h"
#include "replication/origin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
}

namespace serialgrain
{
namespace
{

List *truncations = NIL; // the XID of each, in TopTransactionContext

void
note_truncate()
{
	const TransactionId xid = GetCurrentTransactionId();
	MemoryContext context = MemoryContextSwitchTo(TopTransactionContext);

	truncations = lappend_oid(truncations, xid);
	MemoryContextSwitchTo(context);
}

// With several writable nodes, another node's bound says nothing of what this one has issued.
bool
applying_another_nodes_writes()
{
	return settings::node_count > 1 && SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA;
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
forget_truncates()
{
	truncations = NIL;
}

// ALTER TABLE ... ENABLE TRIGGER ALL, which pg_restore --disable-triggers runs, leaves our
// triggers off in replica sessions. It is better to stop replication than to move a counter.
void
check_guards_enabled()
{
	if (!applying_another_nodes_writes())
		return;

	const Oid table = find_table(Table::counters);

	if (!OidIsValid(table) || !has_edited(table))
		return;

	Relation relation = table_open(table, NoLock);
	const TriggerDesc *triggers = relation->trigdesc;

	for (int index = 0; triggers != nullptr && index < triggers->numtriggers; index++)
	{
		const Trigger &trigger = triggers->triggers[index];

		if (strncmp(trigger.tgname, "guard_", strlen("guard_")) == 0 &&
			trigger.tgenabled != TRIGGER_FIRES_ALWAYS)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("a replicated write would move this node's counters"),
					errhint("Run ALTER TABLE serialgrain.counters ENABLE ALWAYS TRIGGER %s.",
							trigger.tgname));
	}
	table_close(relation, NoLock);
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

// Fires before each row is written, and before TRUNCATE.
SQL_FUNCTION(serialgrain_guard)
{
	const TriggerData *trigger = &own_trigger(fcinfo);

	if (TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
	{
		// A trigger cannot skip a TRUNCATE, so refuse it where it starts too.
		if (settings::node_count > 1)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot truncate serialgrain.counters when serialgrain.node_count is "
						   "above 1"),
					errdetail("If it were replicated, it would restart other nodes' counters."),
					errhint("Use DELETE, which stays on this node."));
		note_truncate();
		return PointerGetDatum(nullptr);
	}
	if (applying_another_nodes_writes())
	{
		// A restore may take the replica role too, and skipping its rows would restart counters.
		if (replorigin_session_origin == InvalidRepOriginId)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot write serialgrain.counters in the replica role when "
						   "serialgrain.node_count is above 1"),
					errhint("Reset session_replication_role, or leave the table out of "
							"replication."));
		return PointerGetDatum(nullptr);
	}
	return PointerGetDatum(TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ? trigger->tg_newtuple
																	  : trigger->tg_trigtuple);
}
