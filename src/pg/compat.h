// The differences between PostgreSQL 15, 16, 17 and 18.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "access/genam.h"
#include "access/tableam.h"
#include "executor/executor.h"
#include "storage/proc.h"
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

inline void
insert_index_entries(ResultRelInfo *target, TupleTableSlot *row, EState *executor, bool update,
					 [[maybe_unused]] IndexUpdate which)
{
#if PG_VERSION_NUM >= 160000
	ExecInsertIndexTuples(target, row, executor, update, false, nullptr, NIL,
						  which == TU_Summarizing);
#else
	ExecInsertIndexTuples(target, row, executor, update, false, nullptr, NIL);
#endif
}

inline void
disable_transaction_timeout()
{
#if PG_VERSION_NUM >= 170000
	SetConfigOption("transaction_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);
#endif
}

} // namespace serialgrain::compat
