#include "pg/shared_memory.h"

#include "pg/counter/direct.h"
#include "pg/counter/edits.h"
#include "pg/settings.h"
#include "pg/tables/store.h"
#include "pg/tables/table_shape.h"
#include "pg/worker/launcher.h"

extern "C"
{
#include "access/table.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "replication/origin.h"
#include "storage/lmgr.h"
#include "utils/rel.h"
}

namespace serialgrain
{

namespace
{

// With several writable nodes, another node's bound says nothing of what this one has issued.
bool
applying_another_nodes_writes()
{
	return settings::node_count > 1 && SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA;
}

// ALTER TABLE ... ENABLE TRIGGER ALL, which pg_restore --disable-triggers runs, leaves our
// triggers off in replica sessions. It is better to stop replication than to move a counter.
void
check_guards_enabled()
{
	const Oid table = find_store();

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

} // namespace

bool
has_edited(Oid table)
{
	return CheckRelationOidLockedByMe(table, RowExclusiveLock, false) ||
		   CheckRelationOidLockedByMe(table, AccessExclusiveLock, false);
}

void
outdate_leases(Oid table)
{
	for (int slot = 0; slot < settings::max_workers; slot++)
		if (launcher_store_at(slot) == store_id(MyDatabaseId, table))
			actor_table.slot(slot).edit_count++;
}

// This runs at every commit on the server, so it asks the launcher and not the catalogs. A worker
// that arrives later has no leases yet, and will find the edited rows locked.
void
announce_edits()
{
	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return;
	if (applying_another_nodes_writes())
		check_guards_enabled();

	for (int slot = 0; slot < settings::max_workers; slot++)
	{
		const StoreId store = launcher_store_at(slot);

		if (store != no_store && database_of(store) == MyDatabaseId && has_edited(table_of(store)))
			outdate_leases(table_of(store));
	}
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
		direct_note_truncate();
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
