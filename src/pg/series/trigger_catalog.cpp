#include "pg/series/trigger_catalog.h"

extern "C"
{
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/dependency.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{

bool
find_trigger(Oid trigger, FormData_pg_trigger &fields)
{
	Relation catalog = relation_open(TriggerRelationId, AccessShareLock);
	ScanKeyData key;

	ScanKeyInit(&key, Anum_pg_trigger_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(trigger));

	SysScanDesc scan = systable_beginscan(catalog, TriggerOidIndexId, true, SnapshotSelf, 1, &key);
	HeapTuple row = systable_getnext(scan);

	if (row != nullptr)
		memcpy(&fields, GETSTRUCT(row), offsetof(FormData_pg_trigger, tgattr));
	systable_endscan(scan);
	relation_close(catalog, AccessShareLock);
	return row != nullptr;
}

Triggers::Triggers(Relation relation) : all_(CopyTriggerDesc(relation->trigdesc)) {}

const Trigger *
Triggers::named(const char *name) const
{
	for (const Trigger &trigger : *this)
		if (strcmp(trigger.tgname, name) == 0)
			return &trigger;
	return nullptr;
}

bool
is_our_function(Oid function, const char *name)
{
	const char *its_name = get_func_name(function);

	if (its_name == nullptr || strcmp(its_name, name) != 0)
		return false;

	const Oid extension = getExtensionOfObject(ProcedureRelationId, function);

	return OidIsValid(extension) && extension == get_extension_oid("serialgrain", true);
}

} // namespace serialgrain
