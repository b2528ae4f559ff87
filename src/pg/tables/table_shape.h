// Our tables are read by position, which a superuser's ALTER TABLE must not turn into a crash.
#pragma once

#include <initializer_list>

#include "pg/server.h"

extern "C"
{
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "commands/trigger.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
}

namespace serialgrain
{

inline Oid
checked_primary_key(Relation table, std::initializer_list<Oid> column_types)
{
	if (!table->rd_indexvalid)
		list_free(RelationGetIndexList(table));

	TupleDesc columns = RelationGetDescr(table);
	bool intact = table->rd_rel->relam == HEAP_TABLE_AM_OID && OidIsValid(table->rd_pkindex) &&
				  columns->natts == static_cast<int>(column_types.size());

	for (int index = 0; intact && index < columns->natts; index++)
		intact = TupleDescAttr(columns, index)->atttypid == column_types.begin()[index];
	if (!intact)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table serialgrain.%s has been altered", RelationGetRelationName(table)),
				errhint("Restore its columns, its primary key and its access method."));
	return table->rd_pkindex;
}

// For the trigger functions of our tables, which a database's owner could attach to another.
inline const TriggerData &
own_trigger(FunctionCallInfo fcinfo)
{
	const auto *event = reinterpret_cast<TriggerData *>(fcinfo->context);

	if (!CALLED_AS_TRIGGER(fcinfo) ||
		RelationGetNamespace(event->tg_relation) != get_namespace_oid("serialgrain", false))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("serialgrain.%s() is only for the triggers of serialgrain's own tables",
					   get_func_name(fcinfo->flinfo->fn_oid)));
	return *event;
}

} // namespace serialgrain
