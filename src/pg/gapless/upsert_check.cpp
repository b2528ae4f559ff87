#include <initializer_list>

#include "pg/gapless/upsert_check.h"

#include "pg/compat.h"
#include "pg/series/trigger_catalog.h"

extern "C"
{
#include "access/transam.h"
#include "nodes/nodeFuncs.h"
}

namespace serialgrain
{
namespace
{

// A query, within those that enclose it.
struct Level
{
	Query *query;
	Level *outer;
	List **visited; // WITH queries, which may refer to themselves
};

bool refuse_draws(Node *node, void *context);

void
refuse_if_draw(Oid function)
{
	if (function < FirstNormalObjectId)
		return;
	for (const char *name : {"serial_gapless_next", "serial_gapless_batch", "serial_gapless_text"})
		if (function == our_function(name))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot use %s() for the values of an INSERT with ON CONFLICT", name),
					errdetail("A row that conflicts would take a number and leave a gap."),
					errhint("Number the column with serialgrain.add_gapless(), which numbers only "
							"the rows that are stored."));
}

// One that writes a table has stored its numbers there, whatever becomes of the rows it returns.
void
refuse_draws_in_with_query(const RangeTblEntry *reference, Level *level)
{
	for (Index up = 0; up < reference->ctelevelsup && level->outer != nullptr; up++)
		level = level->outer;
	for (int index = 0; index < list_length(level->query->cteList); index++)
	{
		CommonTableExpr *with = list_nth_node(CommonTableExpr, level->query->cteList, index);

		if (strcmp(with->ctename, reference->ctename) != 0 ||
			castNode(Query, with->ctequery)->commandType != CMD_SELECT ||
			list_member_ptr(*level->visited, with))
			continue;
		*level->visited = lappend(*level->visited, with);
		refuse_draws(with->ctequery, level);
	}
}

bool
refuse_draws(Node *node, void *context)
{
	auto *level = static_cast<Level *>(context);

	if (node == nullptr)
		return false;
	if (IsA(node, Query))
	{
		Level inner{castNode(Query, node), level, level->visited};

		return query_tree_walker(inner.query, compat::as_walker(refuse_draws), &inner,
								 QTW_IGNORE_CTE_SUBQUERIES | QTW_EXAMINE_RTES_BEFORE);
	}
	if (IsA(node, RangeTblEntry))
	{
		if (castNode(RangeTblEntry, node)->rtekind == RTE_CTE)
			refuse_draws_in_with_query(castNode(RangeTblEntry, node), level);
		return false;
	}
	if (IsA(node, FuncExpr))
		refuse_if_draw(castNode(FuncExpr, node)->funcid);
	return expression_tree_walker(node, compat::as_walker(refuse_draws), level);
}

// DO UPDATE and RETURNING may draw, since they are worked out only for a row that is written.
void
check_query(Level level)
{
	if (level.query->onConflict == nullptr)
		return;
	refuse_draws(reinterpret_cast<Node *>(level.query->targetList), &level);
	range_table_walker(level.query->rtable, compat::as_walker(refuse_draws), &level,
					   QTW_EXAMINE_RTES_BEFORE);
}

} // namespace

// A WITH query can write only at the top level.
void
refuse_draws_in_upserts(Query *statement)
{
	List *visited = NIL;
	Level top{statement, nullptr, &visited};

	check_query(top);
	for (int index = 0; index < list_length(statement->cteList); index++)
	{
		Node *with = list_nth_node(CommonTableExpr, statement->cteList, index)->ctequery;

		check_query({castNode(Query, with), &top, &visited});
	}
}

} // namespace serialgrain
