// Gapless numbers: the trigger only notes a row, and the row is numbered as its transaction
// commits.
//
// The counters are ordinary rows that the same transaction writes. So the numbers and the counters
// commit, roll back and recover together, and neither the worker nor shared memory takes part.
#include "pg/arguments.h"
#include "pg/gapless/commit_hook.h"
#include "pg/gapless/counters.h"
#include "pg/gapless/queue.h"
#include "pg/series/declaration.h"
#include "pg/series/restoring.h"
#include "pg/series/rights.h"

extern "C"
{
#include "access/xact.h"
#include "commands/trigger.h"
#include "tcop/utility.h"
}

using namespace serialgrain;

namespace
{

// The number's column. The declaration is checked once a statement.
AttrNumber
checked_column(FunctionCallInfo fcinfo, const TriggerData &event)
{
	auto &column = call_site_state<AttrNumber>(fcinfo);

	if (column == InvalidAttrNumber)
	{
		require_gapless_server();
		check_firing(event.tg_relation, *event.tg_trigger, Job::stamp);

		const Declaration declaration(event.tg_relation, *event.tg_trigger);

		require_own_series(event.tg_relation, *event.tg_trigger, declaration.options());
		column = declaration.number_column().number;
	}
	return column;
}

} // namespace

SQL_FUNCTION(serial_gapless)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("serial_gapless() is only for the triggers that add_gapless() creates"));

	const auto &event = *reinterpret_cast<TriggerData *>(fcinfo->context);

	if (how_restored(event) != Restored::no)
		return null_pointer_datum;

	AttrNumber column = checked_column(fcinfo, event);
	bool is_update = TRIGGER_FIRED_BY_UPDATE(event.tg_event);
	TupleTableSlot *row = is_update ? event.tg_newslot : event.tg_trigslot;

	if (!slot_attisnull(row, column))
		return null_pointer_datum;

	// A temporary table can be written in a read-only transaction, but its counter cannot.
	PreventCommandIfReadOnly("serial_gapless()");

	// Like a deferred trigger, the stamp would run after the restriction has been lifted.
	// So from PostgreSQL 16 on, a subscription needs run_as_owner to fire this trigger.
	if (InSecurityRestrictedOperation())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("cannot ask for a gapless number within a security-restricted operation"));

	number_rows_at_commit();
	queue_write({current_writer(), RelationGetRelid(event.tg_relation),
				 event.tg_relation->rd_rel->relfilenode, event.tg_trigger->tgoid,
				 event.tg_trigger->tgfoid, GetCurrentCommandId(true), row->tts_tid,
				 is_update ? event.tg_trigslot->tts_tid : ItemPointerData{}});
	return null_pointer_datum;
}
