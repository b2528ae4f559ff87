#include "pg/gapless/trigger_catalog.h"

#include "pg/arguments.h"
#include "pg/gapless/declaration.h"

extern "C"
{
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/dependency.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{
namespace
{

// Not heap_getattr(): it is inline, and calls a function that older minor releases lack.
TriggerRow *
read_row(Relation catalog, HeapTuple tuple)
{
	const auto &fields = *reinterpret_cast<Form_pg_trigger>(GETSTRUCT(tuple));
	auto *row = static_cast<TriggerRow *>(palloc(sizeof(TriggerRow)));
	Datum values[Natts_pg_trigger];
	bool nulls[Natts_pg_trigger];

	heap_deform_tuple(tuple, RelationGetDescr(catalog), values, nulls);
	*row = {fields.oid,     fields.tgrelid,
			fields.tgfoid,  pstrdup(NameStr(fields.tgname)),
			fields.tgtype,  OidIsValid(fields.tgparentid),
			fields.tgnargs, static_cast<const char **>(palloc(fields.tgnargs * sizeof(char *)))};

	// Each argument ends in a zero byte.
	const char *argument = text_view(values[Anum_pg_trigger_tgargs - 1]).data();

	for (int index = 0; index < fields.tgnargs; index++, argument += strlen(argument) + 1)
		row->arguments[index] = pstrdup(argument);
	return row;
}

List *
triggers_where(AttrNumber column, Oid value, Oid index)
{
	Relation catalog = relation_open(TriggerRelationId, AccessShareLock);
	List *rows = NIL;
	ScanKeyData key;

	ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));

	SysScanDesc scan = systable_beginscan(catalog, index, OidIsValid(index), SnapshotSelf, 1, &key);

	while (HeapTuple tuple = systable_getnext(scan))
		rows = lappend(rows, read_row(catalog, tuple));
	systable_endscan(scan);
	relation_close(catalog, AccessShareLock);
	return rows;
}

Datum
name_datum(const char *name)
{
	return DirectFunctionCall1(namein, CStringGetDatum(name != nullptr ? name : ""));
}

Datum
text_datum(const char *text)
{
	return CStringGetTextDatum(text != nullptr ? text : "");
}

Datum
describe(const GaplessDeclaration &declaration, TupleDesc columns)
{
	const TriggerOptions &options = declaration.options();
	Datum scopes[max_scope_columns];

	for (std::size_t index = 0; index < declaration.scope_count(); index++)
		scopes[index] = name_datum(declaration.scope_column(index).name);

	Datum values[] = {
		name_datum(declaration.number_column().name),
		text_datum(options.number_template),
		name_datum(declaration.template_column().name),
		PointerGetDatum(construct_array(scopes, static_cast<int>(declaration.scope_count()),
										NAMEOID, NAMEDATALEN, false, TYPALIGN_CHAR)),
		name_datum(declaration.date_column().name),
		text_datum(options.zone),
		text_datum(options.counter),
		text_datum(options.series),
		BoolGetDatum(options.in_date_order),
	};
	bool nulls[lengthof(values)] = {false,
									false,
									!declaration.template_column(),
									false,
									!declaration.date_column(),
									options.zone == nullptr};

	if (columns->natts != lengthof(values))
		report_foreign_sql();
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls));
}

} // namespace

const TriggerRow *
find_trigger(Oid trigger)
{
	List *rows = triggers_where(Anum_pg_trigger_oid, trigger, TriggerOidIndexId);

	return rows != NIL ? static_cast<TriggerRow *>(linitial(rows)) : nullptr;
}

List *
triggers_of_table(Oid table)
{
	return triggers_where(Anum_pg_trigger_tgrelid, table, TriggerRelidNameIndexId);
}

List *
triggers_calling(Oid function)
{
	return triggers_where(Anum_pg_trigger_tgfoid, function, InvalidOid);
}

bool
is_gapless_function(Oid function)
{
	const char *name = get_func_name(function);

	if (name == nullptr || strcmp(name, "serial_gapless") != 0)
		return false;

	const Oid extension = getExtensionOfObject(ProcedureRelationId, function);

	return OidIsValid(extension) && extension == get_extension_oid("serialgrain", true);
}

} // namespace serialgrain

using namespace serialgrain;

// Tells the SQL of add_gapless() and audit() what a trigger declares, or why it is misdeclared.
SQL_FUNCTION(serialgrain_gapless_declaration)
{
	const Oid wanted = DatumGetObjectId(required_argument(fcinfo, 0, "trigger"));
	const TriggerRow *row = find_trigger(wanted);
	Relation relation = row != nullptr && is_gapless_function(row->function)
							? try_relation_open(row->table, AccessShareLock)
							: nullptr;
	const TriggerDesc *triggers =
		relation != nullptr ? CopyTriggerDesc(relation->trigdesc) : nullptr;
	TupleDesc columns = nullptr;

	if (get_call_result_type(fcinfo, nullptr, &columns) != TYPEFUNC_COMPOSITE)
		report_foreign_sql();
	for (int index = 0; triggers != nullptr && index < triggers->numtriggers; index++)
	{
		const Trigger &trigger = triggers->triggers[index];

		if (trigger.tgoid != wanted)
			continue;
		check_firing(relation, trigger);

		const Datum result = describe(GaplessDeclaration(relation, trigger), columns);

		// Anyone may call this, and should not be able to keep a lock on a table that way.
		relation_close(relation, AccessShareLock);
		return result;
	}
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("there is no gapless trigger with OID %u", wanted));
}
