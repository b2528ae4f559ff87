#include "pg/group_commit/reading.h"

extern "C"
{
#include "access/transam.h"
#include "catalog/pg_class.h"
#include "nodes/parsenodes.h"
#include "tcop/pquery.h"
#include "utils/fmgroids.h"
}

namespace serialgrain::group_commit
{
namespace
{

bool is_reader = false;

} // namespace

// A view does not count, because its tables are in the list as well. Any parallel plan counts,
// because this process does not see the queries that a function runs in a parallel worker.
void
note_plan(const PlannedStmt &plan)
{
	is_reader |= plan.parallelModeNeeded;
	for (int index = 0; !is_reader && index < list_length(plan.rtable); index++)
	{
		const RangeTblEntry *entry = list_nth_node(RangeTblEntry, plan.rtable, index);

		is_reader = entry->rtekind == RTE_RELATION && entry->relid >= FirstNormalObjectId &&
					entry->relkind != RELKIND_VIEW;
	}
}

// Only two statements return a table's rows without starting a plan: COPY of a table, and FETCH
// from a cursor that an earlier transaction has left behind.
void
note_utility(Node *statement)
{
	if (IsA(statement, CopyStmt))
		is_reader |= castNode(CopyStmt, statement)->relation != nullptr;
	else if (IsA(statement, FetchStmt))
	{
		Portal cursor = GetPortalByName(castNode(FetchStmt, statement)->portalname);

		is_reader |= cursor != nullptr && cursor->createSubid == InvalidSubTransactionId;
	}
}

// These tell a client that has lost its connection whether its transaction has committed.
void
note_function(Oid function)
{
	is_reader |= function == F_PG_XACT_STATUS || function == F_TXID_STATUS;
}

bool
has_read()
{
	return is_reader;
}

// A procedure that rolls back goes on running, and keeps what it has read in its variables.
void
forget_reading(bool committed)
{
	if (committed || ActivePortal == nullptr)
		is_reader = false;
}

} // namespace serialgrain::group_commit
