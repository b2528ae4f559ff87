#include "pg/series/new_trigger.h"

#include "pg/series/catalog_cache.h"
#include "pg/series/departures.h"
#include "pg/series/rights.h"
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
#include "utils/lsyscache.h"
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

// A restore turns check_function_bodies off. Before its update, a database may have no
// add_gapless(), and there the server has asked for a grant on the function.
void
check_hand_written(Oid trigger)
{
	if (!has_internal_schema())
		return;
	if (check_function_bodies)
	{
		SPI_connect();
		SPI_execute(psprintf("SELECT serialgrain_internal.refuse_hand_written('%u')", trigger),
					false, 0);
		SPI_finish();
	}

	// It can draw from every counter that has no series.
	if (!has_own_grant("serial_gapless") && !may_call("serial_gapless_text"))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, "serial_gapless");
}

// Null unless CREATE OR REPLACE is at work. The hook is called before the command's changes show in
// the caches.
const Trigger *
replaced_by(const FormData_pg_trigger &created)
{
	Relation relation = relation_open(created.tgrelid, NoLock);
	const Trigger *replaced = Triggers(relation).with_oid(created.oid);

	relation_close(relation, NoLock);
	return replaced;
}

// A clone has been judged on its parent, but a partition's own trigger is replaced by any of the
// parent's that has its name.
bool
is_ours_and_no_clone(const Trigger *trigger)
{
	return trigger != nullptr && !trigger->tgisclone && job_of(trigger->tgfoid) != Job::none;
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

	// CREATE OR REPLACE may have put another function in the place of ours.
	announce_catalog_change();

	const Job job = job_of(created.tgfoid);
	const bool is_clone = OidIsValid(created.tgparentid);
	const Trigger *replaced = replaced_by(created);

	if (replaced != nullptr)
		note_replaced_trigger(*replaced);

	// An audit runs what ours name as the table's owner, and whoever replaces one lifts the
	// protection. The server asks only for the right to add triggers.
	if (((!is_clone && job != Job::none && job != Job::keep) || is_ours_and_no_clone(replaced)) &&
		!has_privs_of_role(GetUserId(), owner_of(created.tgrelid)))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(created.tgrelid));
	if (is_clone || !numbers_rows(job))
		return;

	CommandCounterIncrement();

	Relation relation = relation_open(created.tgrelid, NoLock);
	const Trigger *trigger = Triggers(relation).named(NameStr(created.tgname));
	TriggerOptions options;

	(void) options.read(trigger->tgnargs, trigger->tgargs);

	// A trigger gives its table's owner the counters of its series, even if it never fires. Every
	// role may create temporary tables.
	if (options.series[0] != '\0' && RelationUsesLocalBuffers(relation))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("temporary table \"%s\" cannot have a series",
					   RelationGetRelationName(relation)));
	if (options.series[0] != '\0')
		refuse_foreign_series(relation, options);
	relation_close(relation, NoLock);
	if (options.series[0] == '\0' && job == Job::serial)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a trigger that calls serialgrain.fill_number() must name a series"),
				errhint("Use serialgrain.add_serial()."));
	if (options.series[0] == '\0')
		check_hand_written(oid);
}

} // namespace serialgrain
