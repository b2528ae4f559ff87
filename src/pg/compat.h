// The differences between PostgreSQL 15, 16, 17 and 18.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "access/genam.h"
#include "access/tableam.h"
#include "executor/executor.h"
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

// Given `conflict`, a key that may be taken sets it, and raises no error.
inline void
insert_index_entries(ResultRelInfo *target, TupleTableSlot *row, EState *executor, bool update,
					 [[maybe_unused]] IndexUpdate which, bool *conflict = nullptr)
{
#if PG_VERSION_NUM >= 160000
	ExecInsertIndexTuples(target, row, executor, update, conflict != nullptr, conflict, NIL,
						  which == TU_Summarizing);
#else
	ExecInsertIndexTuples(target, row, executor, update, conflict != nullptr, conflict, NIL);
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
