#include "pg/series/restoring.h"

#include "pg/compat.h"
#include "pg/series/rights.h"

extern "C"
{
#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "parser/parsetree.h"
#include "tcop/pquery.h"
#include "utils/rel.h"
}

namespace serialgrain
{
namespace
{

// Migrations turn check_function_bodies off too, but seldom have the empty path of a dump.
bool
has_settings_of_dump()
{
	return !check_function_bodies && namespace_search_path[0] == '\0';
}

// A writer can copy a dump's settings. The owner gains nothing by it, as it may lift the
// protection.
bool
is_own(Oid table)
{
	return !InSecurityRestrictedOperation() && has_privs_of_role(GetOuterUserId(), owner_of(table));
}

// A statement that leaves the number out is asking for one, even at the end of a dump's script.
bool
is_every_column(Oid table, int count)
{
	Relation relation = relation_open(table, NoLock);
	TupleDesc columns = RelationGetDescr(relation);

	for (int index = 0; index < columns->natts; index++)
		if (const auto *column = TupleDescAttr(columns, index);
			!column->attisdropped && column->attgenerated == '\0')
			count--;
	relation_close(relation, NoLock);
	return count >= 0;
}

// A dump spells its rows out, where a migration may take them from a query.
bool
is_list_of_values(const Plan *source)
{
	return IsA(source, ValuesScan) || (IsA(source, Result) && source->lefttree == nullptr);
}

// These two return the table that the statement fills, if it has the form that a dump gives it.
Oid
filled_by_copy(const Node *statement)
{
	const auto *copy = reinterpret_cast<const CopyStmt *>(statement);
	const Oid table = IsA(statement, CopyStmt) && copy->is_from
						  ? RangeVarGetRelid(copy->relation, NoLock, true)
						  : InvalidOid;

	return OidIsValid(table) &&
				   (copy->attlist == NIL || is_every_column(table, list_length(copy->attlist)))
			   ? table
			   : InvalidOid;
}

Oid
filled_by_insert(const PlannedStmt &plan)
{
	if (plan.commandType != CMD_INSERT || plan.hasReturning || !IsA(plan.planTree, ModifyTable))
		return InvalidOid;

	const auto *insert = castNode(ModifyTable, plan.planTree);
	RangeTblEntry *target = rt_fetch(insert->nominalRelation, plan.rtable);

	return insert->onConflictAction != ONCONFLICT_UPDATE &&
				   is_list_of_values(insert->plan.lefttree) &&
				   is_every_column(target->relid,
								   bms_num_members(compat::inserted_columns(plan, target)))
			   ? target->relid
			   : InvalidOid;
}

const PlannedStmt *
statement_of_client()
{
	return ActivePortal != nullptr ? PortalGetPrimaryStmt(ActivePortal) : nullptr;
}

} // namespace

bool
is_copy_of_dump(const Node *statement)
{
	const PlannedStmt *plan = has_settings_of_dump() ? statement_of_client() : nullptr;
	const Oid table =
		plan != nullptr && plan->utilityStmt == statement ? filled_by_copy(statement) : InvalidOid;

	return OidIsValid(table) && is_own(table);
}

Restored
how_restored(Relation partition)
{
	const PlannedStmt *plan = has_settings_of_dump() ? statement_of_client() : nullptr;

	if (plan == nullptr)
		return Restored::no;

	const bool is_utility = plan->commandType == CMD_UTILITY;
	const Oid table = is_utility ? filled_by_copy(plan->utilityStmt) : filled_by_insert(*plan);
	const Oid part = RelationGetRelid(partition);

	if (!OidIsValid(table) || !is_own(table) ||
		(table != part && !(is_own(part) && list_member_oid(get_partition_ancestors(part), table))))
		return Restored::no;
	return is_utility && table == part ? Restored::whole : Restored::by_row;
}

} // namespace serialgrain
