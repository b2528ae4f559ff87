// The differences between PostgreSQL 15 to 19.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/tableam.h"
#include "catalog/pg_proc.h"
#include "commands/defrem.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "parser/parse_relation.h"
#include "replication/origin.h"
#include "rewrite/rewriteHandler.h"
#include "storage/proc.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/rangetypes.h"
#include "utils/wait_event.h"
#if PG_VERSION_NUM >= 160000
#include "utils/guc_hooks.h"
#else
#include "commands/variable.h"
#endif
}

namespace serialgrain::compat
{

// In place of heap_getattr(), whose latest inline form calls a function that older minor releases
// lack. A module that had it would not load there.
inline Datum
column_of(HeapTuple row, int number, TupleDesc columns, bool *is_null)
{
	return number > static_cast<int>(HeapTupleHeaderGetNatts(row->t_data))
			   ? getmissingattr(columns, number, is_null)
			   : fastgetattr(row, number, columns, is_null);
}

// Otherwise they run as whoever commits.
constexpr bool deferred_triggers_keep_their_role = PG_VERSION_NUM >= 180000;

inline int
my_proc_number()
{
#if PG_VERSION_NUM >= 170000
	return MyProcNumber;
#else
	return MyProc->pgprocno;
#endif
}

inline uint32
wait_event([[maybe_unused]] const char *name)
{
#if PG_VERSION_NUM >= 170000
	return WaitEventExtensionNew(name);
#else
	return PG_WAIT_EXTENSION;
#endif
}

inline IndexScanDesc
begin_index_scan(Relation table, Relation index, Snapshot snapshot, int keys)
{
#if PG_VERSION_NUM >= 190000
	return index_beginscan(table, index, snapshot, nullptr, keys, 0, SO_NONE);
#elif PG_VERSION_NUM >= 180000
	return index_beginscan(table, index, snapshot, nullptr, keys, 0);
#else
	return index_beginscan(table, index, snapshot, keys, 0);
#endif
}

// Which indexes need an entry for a new version of a row.
#if PG_VERSION_NUM >= 160000
using IndexUpdate = TU_UpdateIndexes;
constexpr IndexUpdate no_indexes = TU_None;
constexpr IndexUpdate all_indexes = TU_All;
#else
using IndexUpdate = bool;
constexpr IndexUpdate no_indexes = false;
constexpr IndexUpdate all_indexes = true;
#endif

// Given `conflict`, a value that may be taken in the index `key` sets it, and raises no error.
// Returns the indexes of the deferrable constraints that may be violated.
inline List *
insert_index_entries(ResultRelInfo *target, TupleTableSlot *row, EState *executor, bool update,
					 [[maybe_unused]] IndexUpdate which, bool *conflict = nullptr,
					 Oid key = InvalidOid)
{
	List *arbiters = conflict != nullptr ? lappend_oid(NIL, key) : NIL;

#if PG_VERSION_NUM >= 190000
	const uint32 flags = (update ? EIIT_IS_UPDATE : 0) |
						 (conflict != nullptr ? EIIT_NO_DUPE_ERROR : 0) |
						 (which == TU_Summarizing ? EIIT_ONLY_SUMMARIZING : 0);

	return ExecInsertIndexTuples(target, executor, flags, row, arbiters, conflict);
#elif PG_VERSION_NUM >= 160000
	return ExecInsertIndexTuples(target, row, executor, update, conflict != nullptr, conflict,
								 arbiters, which == TU_Summarizing);
#else
	return ExecInsertIndexTuples(target, row, executor, update, conflict != nullptr, conflict,
								 arbiters);
#endif
}

inline TableScanDesc
begin_table_scan(Relation table, Snapshot snapshot)
{
#if PG_VERSION_NUM >= 190000
	return table_beginscan(table, snapshot, 0, nullptr, SO_NONE);
#else
	return table_beginscan(table, snapshot, 0, nullptr);
#endif
}

// The version of a row that an index entry for `place` would lead to.
inline bool
fetch_indexed_row(Relation table, ItemPointerData place, Snapshot snapshot, TupleTableSlot *row)
{
#if PG_VERSION_NUM >= 190000
	IndexFetchTableData *fetch = table_index_fetch_begin(table, SO_NONE);
#else
	IndexFetchTableData *fetch = table_index_fetch_begin(table);
#endif
	bool call_again = false;
	const bool found = table_index_fetch_tuple(fetch, &place, snapshot, row, &call_again, nullptr);

	table_index_fetch_end(fetch);
	return found;
}

// Makes `table` the executor's only relation, of which an UPDATE sets those columns.
inline void
init_update_range_table(EState *executor, RangeTblEntry *table, Bitmapset *columns)
{
	List *range_table = lappend(NIL, table);

#if PG_VERSION_NUM >= 160000
	List *permissions = NIL;

	addRTEPermissionInfo(&permissions, table)->updatedCols = columns;
#else
	table->updatedCols = columns;
#endif

#if PG_VERSION_NUM >= 180000
	ExecInitRangeTable(executor, range_table, permissions, bms_make_singleton(1));
#elif PG_VERSION_NUM >= 160000
	ExecInitRangeTable(executor, range_table, permissions);
#else
	ExecInitRangeTable(executor, range_table);
#endif
}

// For a row that no other transaction can have changed. False if a trigger has cancelled the
// update.
inline bool
fire_before_update_triggers(EState *executor, ResultRelInfo *target, ItemPointer version,
							TupleTableSlot *new_row)
{
	EPQState never_used{};

#if PG_VERSION_NUM >= 180000
	return ExecBRUpdateTriggers(executor, &never_used, target, version, nullptr, new_row, nullptr,
								nullptr, false);
#elif PG_VERSION_NUM >= 160000
	return ExecBRUpdateTriggers(executor, &never_used, target, version, nullptr, new_row, nullptr,
								nullptr);
#else
	return ExecBRUpdateTriggers(executor, &never_used, target, version, nullptr, new_row, nullptr);
#endif
}

inline RangeType *
serialize_range(TypeCacheEntry *type, RangeBound *lower, RangeBound *upper)
{
#if PG_VERSION_NUM >= 160000
	return range_serialize(type, lower, upper, false, nullptr);
#else
	return range_serialize(type, lower, upper, false);
#endif
}

// The attribute numbers, in that one of the statement's target tables.
inline List *
columns_set_by_update(ModifyTableState *statement, int target)
{
#if PG_VERSION_NUM >= 180000
	List *by_target = statement->mt_updateColnosLists;
#else
	List *by_target = castNode(ModifyTable, statement->ps.plan)->updateColnosLists;
#endif

	return static_cast<List *>(list_nth(by_target, target));
}

// Of MergeActionState.
inline List *
merge_actions_on_stored_rows(ResultRelInfo *target)
{
#if PG_VERSION_NUM >= 170000
	return list_concat_copy(target->ri_MergeActions[MERGE_WHEN_MATCHED],
							target->ri_MergeActions[MERGE_WHEN_NOT_MATCHED_BY_SOURCE]);
#else
	return target->ri_matchedMergeAction;
#endif
}

// Waits for a lock on that version of the row.
inline TM_Result
update_row(Relation table, ItemPointer version, TupleTableSlot *new_row, CommandId command,
		   IndexUpdate &which)
{
	TM_FailureData failure;
	LockTupleMode mode = LockTupleExclusive;

#if PG_VERSION_NUM >= 190000
	return table_tuple_update(table, version, new_row, command, 0, InvalidSnapshot, InvalidSnapshot,
							  true, &failure, &mode, &which);
#else
	return table_tuple_update(table, version, new_row, command, InvalidSnapshot, InvalidSnapshot,
							  true, &failure, &mode, &which);
#endif
}

inline TM_Result
delete_row(Relation table, ItemPointer version, CommandId command)
{
	TM_FailureData failure;

#if PG_VERSION_NUM >= 190000
	return table_tuple_delete(table, version, command, 0, InvalidSnapshot, InvalidSnapshot, true,
							  &failure);
#else
	return table_tuple_delete(table, version, command, InvalidSnapshot, InvalidSnapshot, true,
							  &failure, false);
#endif
}

// As a subscription's worker has.
inline bool
has_replication_origin()
{
#if PG_VERSION_NUM >= 190000
	return replorigin_xact_state.origin != InvalidReplOriginId;
#else
	return replorigin_session_origin != InvalidRepOriginId;
#endif
}

// The table that a REPACK (CONCURRENTLY) names. Null for any other statement.
inline const RangeVar *
repacked_concurrently([[maybe_unused]] Node *statement)
{
#if PG_VERSION_NUM >= 190000
	const RepackStmt *repack =
		IsA(statement, RepackStmt) ? castNode(RepackStmt, statement) : nullptr;

	for (int index = 0;
		 repack != nullptr && repack->relation != nullptr && index < list_length(repack->params);
		 index++)
	{
		DefElem *option = list_nth_node(DefElem, repack->params, index);

		if (strcmp(option->defname, "concurrently") == 0 && defGetBoolean(option))
			return repack->relation->relation;
	}
#endif
	return nullptr;
}

inline bool
may_execute(Oid function, Oid role)
{
#if PG_VERSION_NUM >= 160000
	return object_aclcheck(ProcedureRelationId, function, role, ACL_EXECUTE) == ACLCHECK_OK;
#else
	return pg_proc_aclcheck(function, role, ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

// What a setting's check hook has allocated.
inline void
free_setting_extra(void *extra)
{
#if PG_VERSION_NUM >= 160000
	guc_free(extra);
#else
	free(extra);
#endif
}

inline void
disable_transaction_timeout()
{
#if PG_VERSION_NUM >= 170000
	SetConfigOption("transaction_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);
#endif
}

// Before 16, the tree walkers take a function whose arguments are left open, which C++ cannot say.
#if PG_VERSION_NUM >= 160000
using Walker = bool (*)(Node *, void *);
#else
using Walker = bool (*)();
#endif

inline Walker
as_walker(bool (*function)(Node *, void *))
{
	return reinterpret_cast<Walker>(reinterpret_cast<void (*)()>(function));
}

inline const Bitmapset *
inserted_columns([[maybe_unused]] const PlannedStmt &plan, RangeTblEntry *target)
{
#if PG_VERSION_NUM >= 160000
	return getRTEPermissionInfo(plan.permInfos, target)->insertedCols;
#else
	return target->insertedCols;
#endif
}

inline Node *
expand_virtual_columns(Node *expression, Relation relation, int range_table_index)
{
#if PG_VERSION_NUM >= 180000
	return expand_generated_columns_in_expr(expression, relation, range_table_index);
#else
	return expression;
#endif
}

} // namespace serialgrain::compat
