#include "pg/gapless/new_trigger.h"
#include "pg/gapless/declaration.h"
#include "pg/tables/guard.h"

extern "C"
{
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/dependency.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "commands/extension.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{
namespace
{

// The command that made the row has not ended, so the catalog snapshot does not see it.
HeapTuple
copy_of_new_row(Relation catalog, Oid trigger)
{
	ScanKeyData key;

	ScanKeyInit(&key, Anum_pg_trigger_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(trigger));

	SysScanDesc scan = systable_beginscan(catalog, TriggerOidIndexId, true, SnapshotSelf, 1, &key);
	HeapTuple row = heap_copytuple(systable_getnext(scan));

	systable_endscan(scan);
	if (row == nullptr)
		elog(ERROR, "could not find the row of trigger %u", trigger);
	return row;
}

// No row would meet WHEN (NEW.number IS NULL), so the trigger could not say so itself. It is no
// error, as the default may be dropped next.
void
warn_of_default(const FormData_pg_trigger &trigger, const char *column)
{
	Relation table = relation_open(trigger.tgrelid, NoLock);
	const AttrNumber number = column_named(table, column);

	if (number != InvalidAttrNumber && has_default(table, number))
		ereport(WARNING, errcode(ERRCODE_INVALID_COLUMN_DEFINITION),
				errmsg("gapless column \"%s\" of \"%s\" has a default", column,
					   RelationGetRelationName(table)),
				errdetail("A row that takes the default gets no gapless number."),
				errhint("Use ALTER TABLE ... ALTER COLUMN ... SET DEFAULT NULL."));
	relation_close(table, NoLock);
}

} // namespace

void
check_new_trigger(Oid trigger)
{
	const Oid extension = get_extension_oid("serialgrain", true);

	if (!OidIsValid(extension))
		return;

	Relation catalog = relation_open(TriggerRelationId, AccessShareLock);
	HeapTuple row = copy_of_new_row(catalog, trigger);
	const auto &fields = *reinterpret_cast<Form_pg_trigger>(GETSTRUCT(row));
	bool is_null = false;

	// Each argument ends in a zero byte.
	const char *first_argument = VARDATA_ANY(DatumGetByteaPP(
		heap_getattr(row, Anum_pg_trigger_tgargs, RelationGetDescr(catalog), &is_null)));

	if (getExtensionOfObject(RelationRelationId, fields.tgrelid) == extension)
		refuse_change_log(fields.tgrelid, fields.tgtype);
	else if (getExtensionOfObject(ProcedureRelationId, fields.tgfoid) == extension &&
			 fields.tgnargs > 0)
		warn_of_default(fields, first_argument);
	relation_close(catalog, AccessShareLock);
}

} // namespace serialgrain
