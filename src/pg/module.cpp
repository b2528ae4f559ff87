// Loads the library. Every hook and callback that it gives the server is registered here.
#include <utility>

#include "pg/shared_memory.h"

#include "pg/counter/commit_wait.h"
#include "pg/counter/direct.h"
#include "pg/counter/edits.h"
#include "pg/counter/new_counter.h"
#include "pg/earlier_releases.h"
#include "pg/gapless/arrivals.h"
#include "pg/gapless/commit_hook.h"
#include "pg/gapless/counters.h"
#include "pg/gapless/protection.h"
#include "pg/gapless/queue.h"
#include "pg/gapless/restored_rows.h"
#include "pg/gapless/unlocked_keep.h"
#include "pg/gapless/upsert_check.h"
#include "pg/group_commit/group_commit.h"
#include "pg/group_commit/reading.h"
#include "pg/serial/imports.h"
#include "pg/serial/kept_columns.h"
#include "pg/series/catalog_cache.h"
#include "pg/series/column_changes.h"
#include "pg/series/defaults.h"
#include "pg/series/departures.h"
#include "pg/series/latest_rows.h"
#include "pg/series/new_trigger.h"
#include "pg/settings.h"
#include "pg/tables/guard.h"
#include "pg/tables/tables.h"
#include "pg/topology.h"
#include "pg/worker/launcher.h"
#include "pg/worker/worker.h"

extern "C"
{
#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "catalog/pg_trigger.h"
#include "executor/executor.h"
#include "optimizer/planner.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "tcop/utility.h"
#include "utils/inval.h"
#include "utils/resowner.h"
#include "utils/syscache.h"

	PG_MODULE_MAGIC;

	PGDLLEXPORT void _PG_init(void);
}

using namespace serialgrain;

namespace
{

shmem_request_hook_type previous_request_hook = nullptr;
shmem_startup_hook_type previous_startup_hook = nullptr;
object_access_hook_type previous_object_access_hook = nullptr;
planner_hook_type previous_planner_hook = nullptr;
ExecutorStart_hook_type previous_executor_hook = nullptr;
ProcessUtility_hook_type previous_utility_hook = nullptr;

void
request_shared_memory()
{
	if (previous_request_hook != nullptr)
		previous_request_hook();
	request_actor_memory();
	launcher_request_memory();
	request_counter_hint_memory();
	group_commit::request_memory();
}

void
attach_shared_memory()
{
	if (previous_startup_hook != nullptr)
		previous_startup_hook();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	attach_actor_memory();
	launcher_attach_memory();
	attach_counter_hint_memory();
	group_commit::attach_memory();
	LWLockRelease(AddinShmemInitLock);
}

void
end_transaction(bool committed)
{
	group_commit::end_transaction(committed);
	direct_end_transaction();
	guards_end_transaction();
	forget_queued_writes();
	forget_gapless_counters();
	forget_commit_hook();
	forget_new_counters();
	forget_imports();
	forget_drops();
	forget_departures();
}

void
on_transaction_event(XactEvent event, void * /* unused */)
{
	// The worker's writes to the store are not edits, and it draws nothing.
	if (am_worker)
		return;

	switch (event)
	{
		case XACT_EVENT_PRE_COMMIT:
		case XACT_EVENT_PRE_PREPARE:
			check_rows_are_numbered();
			save_gapless_counters();
			raise_counters_to_imports();
			keep_stranded_counters();
			direct_store_positions();
			announce_edits();

			// PREPARE always waits for its own record, which comes after all that these wait for.
			if (event == XACT_EVENT_PRE_COMMIT)
			{
				group_commit::wait_as_reader();
				wait_for_leases();
				group_commit::begin();
			}
			break;
		case XACT_EVENT_COMMIT:
		case XACT_EVENT_PREPARE:
			awaited_lsn = InvalidXLogRecPtr;
			end_transaction(event == XACT_EVENT_COMMIT);
			break;
		case XACT_EVENT_ABORT:
			end_transaction(false);
			break;
		default:
			break;
	}
}

// This is the only callback between a commit's release of its locks and the answer to its client.
void
on_resource_release(ResourceReleasePhase phase, bool committed, bool /* top_level */,
					void * /* unused */)
{
	if (phase == RESOURCE_RELEASE_AFTER_LOCKS && committed &&
		CurrentResourceOwner == TopTransactionResourceOwner)
		group_commit::wait_as_writer();
}

void
on_subtransaction_event(SubXactEvent event, SubTransactionId id, SubTransactionId /* parent */,
						void * /* unused */)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	roll_back_queued_writes(id);
	roll_back_gapless_counters(id);
	roll_back_imports(id);
	roll_back_drops(id);
}

void
on_object_access(ObjectAccessType access, Oid catalog, Oid object, int part, void *argument)
{
	if (previous_object_access_hook != nullptr)
		previous_object_access_hook(access, catalog, object, part, argument);

	// DROP DATABASE ... WITH (FORCE) refuses if the caller may not signal every process in it.
	if (access == OAT_DROP && catalog == DatabaseRelationId)
		launcher_dismiss_workers(object);
	if (access == OAT_POST_CREATE && catalog == TriggerRelationId &&
		!static_cast<ObjectAccessPostCreate *>(argument)->is_internal)
		check_new_trigger(object);
	if (access == OAT_POST_CREATE && catalog == AttrDefaultRelationId)
		note_new_default(object);
	if (access == OAT_POST_ALTER && catalog == RelationRelationId && part > 0)
		follow_rename(object, static_cast<AttrNumber>(part));
	if (access == OAT_DROP && catalog == RelationRelationId && part > 0)
		note_dropped_column(object, static_cast<AttrNumber>(part));
	if (access == OAT_DROP && catalog == TriggerRelationId)
	{
		note_dropped_trigger(object);
		note_departing_trigger(object);
	}
	if (access == OAT_DROP && catalog == AttrDefaultRelationId)
		note_departing_default(object);
	if (access == OAT_TRUNCATE)
		protect_partition_from_truncate(object);
	if (access == OAT_FUNCTION_EXECUTE)
		group_commit::note_function(object);
}

// The other arguments differ between versions of the server.
template <typename... Others>
PlannedStmt *
on_planning(Query *statement, Others... others)
{
	refuse_draws_in_upserts(statement);
	return (previous_planner_hook != nullptr ? previous_planner_hook : standard_planner)(statement,
																						 others...);
}

void
on_executor_start(QueryDesc *query, int flags)
{
	group_commit::note_plan(*query->plannedstmt);
	(previous_executor_hook != nullptr ? previous_executor_hook : standard_ExecutorStart)(query,
																						  flags);
	keep_numbers_unlocked(query);
}

void
on_utility_statement(PlannedStmt *given, const char *text, bool read_only_tree,
					 ProcessUtilityContext context, ParamListInfo parameters,
					 QueryEnvironment *environment, DestReceiver *destination,
					 QueryCompletion *completion)
{
	PlannedStmt *const updated = update_dumped_grant(given);

	if (updated == nullptr)
		return;
	refuse_concurrent_repack(updated->utilityStmt);

	PlannedStmt *const volatile plan = sparing_own_triggers(updated);

	// Noted first, as a statement that ends its transaction may free its own plan.
	const NodeTag kind = nodeTag(plan->utilityStmt);
	const RangeVar *attached = partition_attached_by(plan->utilityStmt);
	const DropWatch drops(plan->utilityStmt);

	if (kind == T_TransactionStmt &&
		castNode(TransactionStmt, plan->utilityStmt)->kind == TRANS_STMT_PREPARE)
		note_prepare();
	group_commit::note_utility(plan->utilityStmt);

	const CommandId outer_alter_table = alter_table_began;

	if (kind == T_AlterTableStmt && outer_alter_table == InvalidCommandId)
		alter_table_began = GetCurrentCommandId(false);
	PG_TRY();
	{
		(previous_utility_hook != nullptr ? previous_utility_hook : standard_ProcessUtility)(
			plan, text, read_only_tree, context, parameters, environment, destination, completion);
	}
	PG_FINALLY();
	{
		alter_table_began = outer_alter_table;
	}
	PG_END_TRY();

	drops.check();
	if (attached != nullptr)
		note_attached(attached);
	if (kind == T_CopyStmt || kind == T_CreateTrigStmt)
		note_restored_rows(plan->utilityStmt);
	if (kind == T_AlterTableStmt)
		refuse_unlogged_tables();
}

void
on_relation_invalidated(Datum /* unused */, Oid relation)
{
	forget_tables(relation);
	forget_topology();
	forget_catalog_caches(relation);
	forget_kept_columns();
}

} // namespace

void
_PG_init(void)
{
	settings::define_for_sessions();
	CacheRegisterRelcacheCallback(on_relation_invalidated, 0);
	for (const auto cache : {TYPEOID, PROCOID, NAMESPACEOID})
		CacheRegisterSyscacheCallback(
			cache, [](Datum, auto, uint32) { forget_kept_columns(); }, 0);
	CacheRegisterSyscacheCallback(
		PROCOID, [](Datum, auto, uint32) { forget_our_functions(); }, 0);
	if (!process_shared_preload_libraries_in_progress)
		return;

	settings::define_for_server();
	RegisterXactCallback(on_transaction_event, nullptr);
	RegisterSubXactCallback(on_subtransaction_event, nullptr);
	RegisterResourceReleaseCallback(on_resource_release, nullptr);

	previous_request_hook = std::exchange(shmem_request_hook, request_shared_memory);
	previous_startup_hook = std::exchange(shmem_startup_hook, attach_shared_memory);
	previous_object_access_hook = std::exchange(object_access_hook, on_object_access);
	previous_planner_hook = std::exchange(planner_hook, planner_hook_type{on_planning});
	previous_executor_hook = std::exchange(ExecutorStart_hook, on_executor_start);
	previous_utility_hook = std::exchange(ProcessUtility_hook, on_utility_statement);

	if (!IsBinaryUpgrade)
		register_spare_worker();
}
