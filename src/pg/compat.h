// The differences between PostgreSQL 15, 16, 17 and 18.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "access/genam.h"
#include "access/tableam.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
#include "storage/proc.h"
#include "tcop/pquery.h"
#include "utils/guc.h"
#include "utils/wait_event.h"
#if PG_VERSION_NUM >= 160000
#include "utils/guc_hooks.h"
#else
#include "commands/variable.h"
#endif
}

namespace serialgrain::compat
{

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
#if PG_VERSION_NUM >= 180000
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

// Given `conflict`, a key that may be taken sets it, and raises no error. Returns the indexes of
// the deferrable constraints that may be violated.
inline List *
insert_index_entries(ResultRelInfo *target, TupleTableSlot *row, EState *executor, bool update,
					 [[maybe_unused]] IndexUpdate which, bool *conflict = nullptr)
{
#if PG_VERSION_NUM >= 160000
	return ExecInsertIndexTuples(target, row, executor, update, conflict != nullptr, conflict, NIL,
								 which == TU_Summarizing);
#else
	return ExecInsertIndexTuples(target, row, executor, update, conflict != nullptr, conflict, NIL);
#endif
}

inline TableScanDesc
begin_table_scan(Relation table, Snapshot snapshot)
{
	return table_beginscan(table, snapshot, 0, nullptr);
}

// The version of a row that an index entry for `place` would lead to.
inline bool
fetch_indexed_row(Relation table, ItemPointerData place, Snapshot snapshot, TupleTableSlot *row)
{
	IndexFetchTableData *fetch = table_index_fetch_begin(table);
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

// Waits for a lock on that version of the row.
inline TM_Result
update_row(Relation table, ItemPointer version, TupleTableSlot *new_row, CommandId command,
		   IndexUpdate &which)
{
	TM_FailureData failure;
	LockTupleMode mode = LockTupleExclusive;

	return table_tuple_update(table, version, new_row, command, InvalidSnapshot, InvalidSnapshot,
							  true, &failure, &mode, &which);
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

inline void
run_portal(Portal portal, QueryCompletion *completion)
{
#if PG_VERSION_NUM >= 180000
	PortalRun(portal, FETCH_ALL, false, None_Receiver, None_Receiver, completion);
#else
	PortalRun(portal, FETCH_ALL, false, true, None_Receiver, None_Receiver, completion);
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
