#include "pg/records.h"

extern "C"
{
#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/tuplestore.h"
}

namespace serialgrain
{

NullableDatum
field(const List *texts)
{
	ArrayBuildState *array = initArrayResult(TEXTOID, CurrentMemoryContext, false);

	for (int index = 0; index < list_length(texts); index++)
	{
		const NullableDatum element = field(static_cast<const char *>(list_nth(texts, index)));

		accumArrayResult(array, element.value, element.isnull, TEXTOID, CurrentMemoryContext);
	}
	return {makeArrayResult(array, CurrentMemoryContext), false};
}

Datum
record_of(FunctionCallInfo fcinfo, std::initializer_list<NullableDatum> fields)
{
	auto *values = static_cast<Datum *>(palloc(fields.size() * sizeof(Datum)));
	auto *nulls = static_cast<bool *>(palloc(fields.size() * sizeof(bool)));
	TupleDesc columns = nullptr;
	int count = 0;

	for (const NullableDatum &each : fields)
	{
		values[count] = each.value;
		nulls[count++] = each.isnull;
	}
	if (get_call_result_type(fcinfo, nullptr, &columns) != TYPEFUNC_COMPOSITE ||
		columns->natts != count)
		report_foreign_sql();
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls));
}

void
append_record(ReturnSetInfo &result, std::initializer_list<NullableDatum> fields)
{
	auto *values = static_cast<Datum *>(palloc(fields.size() * sizeof(Datum)));
	auto *nulls = static_cast<bool *>(palloc(fields.size() * sizeof(bool)));
	int count = 0;

	for (const NullableDatum &each : fields)
	{
		values[count] = each.value;
		nulls[count++] = each.isnull;
	}
	if (result.setDesc->natts != count)
		report_foreign_sql();
	tuplestore_putvalues(result.setResult, result.setDesc, values, nulls);
}

} // namespace serialgrain
