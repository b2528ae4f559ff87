// An ORM that saves an object a second time writes back the null that it inserted. This trigger
// puts the number back, unless the table's owner has lifted the protection in order to get a new
// one. A second such trigger does the same for a seal.
#include <new>

#include "pg/arguments.h"
#include "pg/gapless/protection.h"
#include "pg/serial/serial_column.h"

extern "C"
{
#include "access/htup_details.h"
}

using namespace serialgrain;

namespace
{

// What the trigger keeps for the length of a statement.
struct Site
{
	AttrNumber column;
	Declaration *declaration; // once it has been needed
	SerialColumn *serial;     // null for a gapless column
};

bool
gets_new_number(FunctionCallInfo fcinfo, const TriggerData &event, Site &site)
{
	Relation relation = event.tg_relation;

	if (!is_lifted(relation))
		return false;
	if (site.declaration == nullptr)
	{
		MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
		const Trigger *trigger = Triggers(relation).numbering(relation, site.column);
		const bool is_on = trigger != nullptr && is_enabled(*trigger);

		if (is_on && job_of(trigger->tgfoid) == Job::serial)
		{
			site.serial = new (palloc(sizeof(SerialColumn))) SerialColumn(relation, *trigger);
			site.declaration = &site.serial->declaration();
		}
		else if (is_on)
			site.declaration = new (palloc(sizeof(Declaration))) Declaration(relation, *trigger);
		MemoryContextSwitchTo(caller);
	}
	return site.declaration != nullptr &&
		   site.declaration->needs_new_number(event.tg_trigslot, event.tg_newslot);
}

} // namespace

SQL_FUNCTION(serialgrain_keep_number)
{
	const TriggerData &event = guard_event(fcinfo,
										   [](TriggerEvent fired)
										   {
											   return TRIGGER_FIRED_BEFORE(fired) &&
													  TRIGGER_FIRED_FOR_ROW(fired) &&
													  TRIGGER_FIRED_BY_UPDATE(fired);
										   });
	TupleDesc columns = RelationGetDescr(event.tg_relation);
	auto &site = call_site_state<Site>(fcinfo);

	if (site.column == InvalidAttrNumber)
		site.column = guarded_column(event.tg_relation, *event.tg_trigger);

	int column = site.column;
	bool had_none = false;
	Datum number = slot_getattr(event.tg_trigslot, column, &had_none);

	if (had_none || !heap_attisnull(event.tg_newtuple, column, columns))
		return PointerGetDatum(event.tg_newtuple);
	if (!gets_new_number(fcinfo, event, site))
		return PointerGetDatum(
			heap_modify_tuple_by_cols(event.tg_newtuple, columns, 1, &column, &number, &had_none));
	return PointerGetDatum(site.serial != nullptr ? site.serial->fill(event.tg_newslot)
												  : event.tg_newtuple);
}
