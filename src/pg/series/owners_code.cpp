#include "pg/series/owners_code.h"

extern "C"
{
#include "executor/spi.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace serialgrain
{
namespace
{

// Whether this session may have made a type, table or function for somebody else's code to find.
// No search_path is proof against that, as PL/pgSQL keeps the types that it found at its first
// call.
bool
could_plant_objects()
{
	SPI_connect();
	SPI_execute(
		"SELECT FROM pg_catalog.pg_roles AS r, pg_catalog.pg_namespace AS n "
		"WHERE pg_catalog.pg_has_role(session_user, r.oid, 'MEMBER') "
		"AND (pg_catalog.has_schema_privilege(r.oid, n.oid, 'CREATE') OR "
		"pg_catalog.has_database_privilege(r.oid, pg_catalog.current_database(), 'CREATE'))",
		true, 1);

	const bool could = SPI_processed > 0;

	SPI_finish();
	return could;
}

} // namespace

Identity
owner_to_run(const Source &table, const char *callers_path, bool is_custom)
{
	const Oid owner = table.relation->rd_rel->relowner;
	const char *name = RelationGetRelationName(table.relation);

	// The parent's owner chose the code, and a partition may have another owner.
	if (table.trigger->tgisclone)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("the trigger of partition \"%s\" is a copy of its parent's", name));
	if (has_privs_of_role(GetUserId(), owner))
		return {owner, callers_path};
	if (is_custom && could_plant_objects())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("cannot run the code of table \"%s\" in this session", name),
				errdetail("Its condition and its seal function run as its owner, and could find an "
						  "object that this session "
						  "has created."),
				errhint("Connect anew, as the owner or as a role that may create in no schema."));
	return {owner,
			psprintf("%s, public, pg_temp",
					 quote_identifier(get_namespace_name(RelationGetNamespace(table.relation))))};
}

} // namespace serialgrain
