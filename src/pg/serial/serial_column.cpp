#include "pg/serial/serial_column.h"

#include "pg/serial/imports.h"
#include "pg/serial/kept_columns.h"
#include "pg/series/restoring.h"
#include "pg/series/rights.h"
#include "pg/settings.h"

extern "C"
{
#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "utils/lsyscache.h"
}

namespace serialgrain
{

SerialColumn::SerialColumn(Relation relation, const Trigger &trigger)
	: declaration_(relation, trigger)
{
	const AttrNumber column = declaration_.number_column().number;

	require_preloaded();
	require_own_series(relation, trigger, declaration_.options());
	getTypeInputInfo(TupleDescAttr(RelationGetDescr(relation), column - 1)->atttypid,
					 &input_function_, &input_parameter_);
	begin_statement(CurrentMemoryContext);
}

// A call site's draws skip the checks that its first one made, and a domain's input function keeps
// its constraints as they were prepared for one role.
void
SerialColumn::begin_statement(MemoryContext memory)
{
	draws_.name.clear();
	fmgr_info_cxt(input_function_, &input_, memory);
}

// The draw has kept the number within the type and the template, and an integer has no padding.
// Other types may have a length or a domain's constraints, which their input function checks.
Datum
SerialColumn::value_for(Number number, const FormData_pg_attribute &column)
{
	if (column.atttypid == INT8OID)
		return Int64GetDatum(number);
	if (column.atttypid == INT4OID)
		return Int32GetDatum(static_cast<int32>(number));
	if (column.atttypid == TEXTOID)
		return PointerGetDatum(declaration_.print_text(number));
	return InputFunctionCall(&input_, const_cast<char *>(declaration_.print(number)),
							 input_parameter_, column.atttypmod);
}

HeapTuple
SerialColumn::fill(TupleTableSlot *row)
{
	TupleDesc columns = row->tts_tupleDescriptor;
	const int at = declaration_.number_column().number - 1;

	raise_counters_before_draw(declaration_.options().series, columns->natts - 1);
	declaration_.select_row(row, settings::time_zone);

	const Number number =
		draw("INSERT", draws_, declaration_.counter_name(), declaration_.highest_number(),
			 declaration_.lowest_number(), Bound::column);
	const Datum value = value_for(number, *TupleDescAttr(columns, at));

	// The slot has the row's values at hand, where heap_modify_tuple() would take it apart again.
	slot_getallattrs(row);
	assert(row->tts_isnull[at]);
	row->tts_values[at] = value;
	row->tts_isnull[at] = false;

	HeapTuple filled = heap_form_tuple(columns, row->tts_values, row->tts_isnull);

	row->tts_isnull[at] = true;
	return filled;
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

	if (const Restored how = how_restored(event); how != Restored::no)
	{
		if (how == Restored::by_row)
			note_restored_import(event.tg_relation, *event.tg_trigger, event.tg_trigslot);
		return PointerGetDatum(event.tg_trigtuple);
	}
	if (column == nullptr)
	{
		check_firing(event.tg_relation, *event.tg_trigger, Job::serial);
		column = &borrow_column(event.tg_relation, *event.tg_trigger, fcinfo->flinfo->fn_mcxt);
		fcinfo->flinfo->fn_extra = column;
	}
	if (slot_attisnull(event.tg_trigslot, column->declaration().number_column().number))
		return PointerGetDatum(column->fill(event.tg_trigslot));

	if (const Document document = column->declaration().read(event.tg_trigslot); document.number)
		note_import(document.counter, *document.number);
	return PointerGetDatum(event.tg_trigtuple);
}
