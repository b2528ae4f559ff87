#include "pg/series/condition.h"

#include "pg/compat.h"

extern "C"
{
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/syscache.h"
}

namespace serialgrain
{
namespace
{

bool
is_custom(Oid function, void * /* unused */)
{
	const Oid language = GetSysCacheOid1(PROCOID, Anum_pg_proc_prolang, ObjectIdGetDatum(function));

	return function >= FirstNormalObjectId && language != ClanguageId &&
		   language != INTERNALlanguageId;
}

bool
find_custom_code(Node *node, void *unused)
{
	return node != nullptr &&
		   (IsA(node, CoerceToDomain) || check_functions_in_node(node, is_custom, unused) ||
			expression_tree_walker(node, compat::as_walker(find_custom_code), unused));
}

} // namespace

Condition::Condition(Relation relation, const Trigger &trigger)
	: relation_(relation), source_(trigger.tgqual), context_(CreateStandaloneExprContext())
{
}

void
Condition::close()
{
	FreeExprContext(context_, true);
}

Node *
Condition::tree() const
{
	auto *tree = static_cast<Node *>(source_ != nullptr ? stringToNode(source_) : nullptr);

	tree = compat::expand_virtual_columns(tree, relation_, PRS2_OLD_VARNO);
	return compat::expand_virtual_columns(tree, relation_, PRS2_NEW_VARNO);
}

// This compiles WHEN as the static TriggerEnabled() in trigger.c does.
bool
Condition::holds(TupleTableSlot *row, TupleTableSlot *old_row)
{
	if (source_ != nullptr && compiled_ == nullptr)
	{
		MemoryContext caller = MemoryContextSwitchTo(context_->ecxt_per_query_memory);
		Node *condition = tree();

		ChangeVarNodes(condition, PRS2_OLD_VARNO, INNER_VAR, 0);
		ChangeVarNodes(condition, PRS2_NEW_VARNO, OUTER_VAR, 0);
		compiled_ = ExecInitQual(
			make_ands_implicit(expression_planner(reinterpret_cast<Expr *>(condition))), nullptr);
		MemoryContextSwitchTo(caller);
	}
	context_->ecxt_outertuple = row;
	context_->ecxt_innertuple = old_row;
	return ExecQualAndReset(compiled_, context_);
}

bool
Condition::reads_old() const
{
	Bitmapset *columns = nullptr;

	pull_varattnos(tree(), PRS2_OLD_VARNO, &columns);
	return !bms_is_empty(columns);
}

bool
Condition::calls_custom_code() const
{
	return find_custom_code(tree(), nullptr);
}

} // namespace serialgrain
