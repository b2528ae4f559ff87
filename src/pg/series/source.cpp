#include "pg/series/source.h"

#include "pg/series/rights.h"
#include "pg/settings.h"

extern "C"
{
#include "access/relation.h"
#include "catalog/partition.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace serialgrain
{
namespace
{

// As the column's type reads it, beneath any domain: a domain's check is the owner's code.
Datum
value_for(Relation relation, const Declaration::Column &column, char *text)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), column.number - 1);
	MemoryContext memory = CurrentMemoryContext;
	int32 modifier = attribute->atttypmod;
	Oid input = InvalidOid;
	Oid parameter = InvalidOid;
	volatile Datum value = 0;

	getTypeInputInfo(getBaseTypeAndTypmod(attribute->atttypid, &modifier), &input, &parameter);
	PG_TRY();
	{
		value = OidInputFunctionCall(input, text, parameter, modifier);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(memory);

		ErrorData *error = CopyErrorData();

		FlushErrorState();
		if (ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_DATA_EXCEPTION)
		{
			error->sqlerrcode = ERRCODE_INVALID_PARAMETER_VALUE;
			error->message = psprintf("document has a bad value for column \"%s\": %s", column.name,
									  error->message);
		}
		ReThrowError(error);
	}
	PG_END_TRY();
	return value;
}

} // namespace

Source
open_source(Oid trigger, Oid partition)
{
	FormData_pg_trigger row;
	Source source{};

	if (find_trigger(trigger, row) && numbers_rows(job_of(row.tgfoid)))
		source.relation =
			try_relation_open(OidIsValid(partition) ? partition : row.tgrelid, AccessShareLock);
	if (source.relation != nullptr)
		source.trigger = Triggers(source.relation).named(NameStr(row.tgname));
	if (source.trigger == nullptr ||
		(source.trigger->tgoid != trigger &&
		 (!source.trigger->tgisclone ||
		  !list_member_oid(get_partition_ancestors(partition), row.tgrelid))))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("a gapless trigger was changed by a concurrent transaction"));
	check_firing(source.relation, *source.trigger, job_of(row.tgfoid));
	return source;
}

Source
open_readable(Oid trigger)
{
	const Source table = open_source(trigger);

	require_every_row(table.relation);
	Declaration(table.relation, *table.trigger).require_traceable();
	return table;
}

TupleTableSlot *
select_fields(Relation relation, Declaration &declaration, Datum fields)
{
	TupleTableSlot *row = MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsVirtual);
	ArrayIterator given = array_create_iterator(DatumGetArrayTypeP(fields), 0, nullptr);

	const auto set = [&](const Declaration::Column &column)
	{
		NullableDatum field{0, true};

		if (!column || !array_iterate(given, &field.value, &field.isnull) || field.isnull)
			return;
		row->tts_values[column.number - 1] =
			value_for(relation, column, TextDatumGetCString(field.value));
		row->tts_isnull[column.number - 1] = false;
	};

	ExecStoreAllNullTuple(row);
	for (std::size_t index = 0; index < declaration.scope_count(); index++)
		set(declaration.scope_column(index));
	set(declaration.date_column());
	set(declaration.template_column());
	declaration.select_row(row, settings::time_zone);
	return row;
}

} // namespace serialgrain
