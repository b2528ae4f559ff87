#include "pg/series/new_trigger.h"

#include "pg/series/options.h"
#include "pg/series/trigger_catalog.h"
#include "pg/tables/guard.h"
#include "pg/tables/tables.h"

extern "C"
{
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "utils/acl.h"
}

namespace serialgrain
{
namespace
{

// Until its update a database lacks that schema, and anyone could create one of the name.
bool
has_internal_schema()
{
	const Oid schema = get_namespace_oid("serialgrain_internal", true);

	return OidIsValid(schema) && getExtensionOfObject(NamespaceRelationId, schema) ==
									 get_extension_oid("serialgrain", false);
}

} // namespace

void
check_new_trigger(Oid oid)
{
	FormData_pg_trigger created;

	if (!OidIsValid(find_table(Table::counters)) || !find_trigger(oid, created))
		return;
	if (Table own{}; identify_table(created.tgrelid, own))
		return refuse_change_log(created.tgrelid, created.tgtype);
	if (OidIsValid(created.tgparentid) || !is_our_function(created.tgfoid, "serial_gapless"))
		return;

	CommandCounterIncrement();

	Relation relation = relation_open(created.tgrelid, NoLock);
	const Trigger *trigger = Triggers(relation).named(NameStr(created.tgname));
	TriggerOptions options;

	// An audit runs the condition as the table's owner, so the right to add triggers is not enough.
	if (!has_privs_of_role(GetUserId(), relation->rd_rel->relowner))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, RelationGetRelationName(relation));
	relation_close(relation, NoLock);
	(void) options.read(trigger->tgnargs, trigger->tgargs);

	// A restore turns that setting off. Before its update, a database may have no add_gapless().
	if (options.series[0] == '\0' && check_function_bodies && has_internal_schema())
	{
		SPI_connect();
		SPI_execute(psprintf("SELECT serialgrain_internal.refuse_hand_written('%u')", oid), false,
					0);
		SPI_finish();
	}
}

} // namespace serialgrain
