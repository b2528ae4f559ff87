// What gapless numbering needs that differs between the server's major versions.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "executor/executor.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/pquery.h"
}

namespace serialgrain::compat
{

// Indexes a row that was inserted speculatively. False if its key may be taken.
inline bool
index_speculative_row(ResultRelInfo *table, TupleTableSlot *row, EState *executor)
{
	bool conflict = false;

#if PG_VERSION_NUM >= 160000
	ExecInsertIndexTuples(table, row, executor, false, true, &conflict, NIL, false);
#else
	ExecInsertIndexTuples(table, row, executor, false, true, &conflict, NIL);
#endif
	return !conflict;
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
