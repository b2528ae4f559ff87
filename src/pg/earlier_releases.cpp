#include "pg/earlier_releases.h"

#include "pg/tables/tables.h"

extern "C"
{
#include "parser/parse_func.h"
}

namespace serialgrain
{

PlannedStmt *
update_dumped_grant(PlannedStmt *statement)
{
	// A restore turns that setting off.
	if (check_function_bodies || !IsA(statement->utilityStmt, GrantStmt))
		return statement;

	const auto *grant = castNode(GrantStmt, statement->utilityStmt);

	if (grant->targtype != ACL_TARGET_OBJECT || grant->objtype != OBJECT_FUNCTION ||
		list_length(grant->objects) != 1 || !OidIsValid(find_table(Table::counters)))
		return statement;

	auto *copy = static_cast<PlannedStmt *>(copyObjectImpl(statement));
	auto *function = linitial_node(ObjectWithArgs, castNode(GrantStmt, copy->utilityStmt)->objects);

	if (list_length(function->objname) != 2 ||
		strcmp(strVal(linitial(function->objname)), "serialgrain") != 0 ||
		OidIsValid(LookupFuncWithArgs(OBJECT_FUNCTION, function, true)))
		return statement;
	function->args_unspecified = true;
	function->objargs = function->objfuncargs = NIL;
	return OidIsValid(LookupFuncWithArgs(OBJECT_FUNCTION, function, true)) ? copy : nullptr;
}

} // namespace serialgrain

// pg_upgrade creates each function of a database that is not updated yet, and fails unless the
// library has its symbol.
#define RETIRED_FUNCTION(name)                                                                     \
	SQL_FUNCTION(name)                                                                             \
	{                                                                                              \
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),                          \
				errmsg("the SQL of serialgrain in this database is older than the library"),       \
				errhint("ALTER EXTENSION serialgrain UPDATE;"));                                   \
	}

RETIRED_FUNCTION(serialgrain_gapless_declaration)
RETIRED_FUNCTION(serialgrain_read_number)
RETIRED_FUNCTION(serialgrain_series_name)
RETIRED_FUNCTION(serialgrain_template_facts)
