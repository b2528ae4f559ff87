#include <new>

#include "pg/serial/serial_column.h"

#include "pg/serial/imports.h"
#include "pg/series/rights.h"
#include "pg/settings.h"

extern "C"
{
#include "access/htup_details.h"
#include "commands/trigger.h"
#include "utils/lsyscache.h"
}

namespace serialgrain
{

SerialColumn::SerialColumn(Relation relation, const Trigger &trigger)
	: declaration_(relation, trigger)
{
	const AttrNumber column = declaration_.number_column().number;
	Oid input = InvalidOid;

	require_preloaded();
	require_own_series(relation, trigger, declaration_.options());
	getTypeInputInfo(TupleDescAttr(RelationGetDescr(relation), column - 1)->atttypid, &input,
					 &input_parameter_);
	fmgr_info(input, &input_);
}

HeapTuple
SerialColumn::fill(TupleTableSlot *row, HeapTuple tuple)
{
	int column = declaration_.number_column().number;
	bool is_null = false;

	raise_counters_before_draw(declaration_.options().series, row->tts_tupleDescriptor->natts - 1);
	declaration_.select_row(row, settings::time_zone);

	const Number number =
		draw("INSERT", draws_, declaration_.counter_name(), declaration_.highest_number(),
			 declaration_.lowest_number(), Bound::column);
	Datum value =
		InputFunctionCall(&input_, const_cast<char *>(declaration_.print(number)), input_parameter_,
						  TupleDescAttr(row->tts_tupleDescriptor, column - 1)->atttypmod);

	return heap_modify_tuple_by_cols(tuple, row->tts_tupleDescriptor, 1, &column, &value, &is_null);
}

} // namespace serialgrain

using namespace serialgrain;

SQL_FUNCTION(serialgrain_fill_number)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(
			ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
			errmsg("serialgrain.fill_number() is only for the triggers that add_serial() creates"));

	const auto &event = *reinterpret_cast<TriggerData *>(fcinfo->context);
	auto *column = static_cast<SerialColumn *>(fcinfo->flinfo->fn_extra);

	if (column == nullptr)
	{
		MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);

		check_firing(event.tg_relation, *event.tg_trigger, Job::serial);
		column =
			new (palloc(sizeof(SerialColumn))) SerialColumn(event.tg_relation, *event.tg_trigger);
		fcinfo->flinfo->fn_extra = column;
		MemoryContextSwitchTo(caller);
	}
	if (slot_attisnull(event.tg_trigslot, column->declaration().number_column().number))
		return PointerGetDatum(column->fill(event.tg_trigslot, event.tg_trigtuple));

	if (const Document document = column->declaration().read(event.tg_trigslot); document.number)
		note_import(document.counter, *document.number);
	return PointerGetDatum(event.tg_trigtuple);
}
