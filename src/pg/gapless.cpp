// Gapless numbers: the trigger only notes a row, and the row is numbered as its transaction
// commits.
//
// The counters are ordinary rows that the same transaction writes. So the numbers and the counters
// commit, roll back and recover together, and neither the worker nor shared memory takes part.
#include "pg/arguments.h"
#include "pg/gapless_declaration.h"
#include "pg/gapless_queue.h"
#include "pg/gapless_round.h"
#include "pg/settings.h"
#include "pg/shared.h"

extern "C"
{
#include "access/xact.h"
#include "commands/trigger.h"
#include "utils/portal.h"
}

using namespace serialgrain;

namespace
{

bool round_is_running = false;

int64
run_round(int round, bool committing)
{
	if (round > max_gapless_rounds)
		ereport(
			ERROR, errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
			errmsg("gapless numbering did not end after %d rounds", max_gapless_rounds),
			errhint("Look for an UPDATE trigger that adds a row to be numbered whenever one is."));

	int64 filled = 0;

	round_is_running = true;
	PG_TRY();
	{
		filled = number_queued_rows(committing);
	}
	PG_FINALLY();
	{
		round_is_running = false;
	}
	PG_END_TRY();
	return filled;
}

void
on_transaction(XactEvent event, void *)
{
	if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
		return;

	for (int round = 1; writes_are_queued(); round++)
	{
		run_round(round, true);

		// The server has been through this loop already, and would drop what the stamps deferred.
		do
			AfterTriggerFireDeferred();
		while (PreCommit_Portals(event == XACT_EVENT_PRE_PREPARE));
	}
}

// The latest callback runs first. Stamping fires triggers that may call serial_next(), so this must
// come before the callback that makes their numbers durable, which was registered at preload.
void
number_rows_at_commit()
{
	static bool registered = false;

	if (!registered)
		RegisterXactCallback(on_transaction, nullptr);
	registered = true;
}

void
check_server()
{
	require_preloaded();
	if (settings::node_count > 1)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("gapless numbers need a single writable server"),
				errdetail("serialgrain.node_count is %d.", settings::node_count),
				errhint("Use serial_next_text(), or keep this table on a server whose "
						"serialgrain.node_count is 1."));
}

// The number's column. The declaration is checked once a statement.
AttrNumber
checked_column(FunctionCallInfo fcinfo, const TriggerData &event)
{
	auto &column = call_site_state<AttrNumber>(fcinfo);

	if (column == InvalidAttrNumber)
	{
		check_server();
		column = GaplessDeclaration(event.tg_relation, *event.tg_trigger).column().number;
	}
	return column;
}

} // namespace

SQL_FUNCTION(serial_gapless)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		report_misdeclared(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED, "serial_gapless",
						   "it was called as a function");

	const auto &event = *reinterpret_cast<TriggerData *>(fcinfo->context);
	AttrNumber column = checked_column(fcinfo, event);
	bool is_update = TRIGGER_FIRED_BY_UPDATE(event.tg_event);
	TupleTableSlot *row = is_update ? event.tg_newslot : event.tg_trigslot;

	if (!slot_attisnull(row, column))
		return PointerGetDatum(nullptr);

	// Like a deferred trigger, the stamp would run after the restriction has been lifted.
	if (InSecurityRestrictedOperation())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("cannot ask for a gapless number within a security-restricted operation"));

	number_rows_at_commit();
	queue_write({RelationGetRelid(event.tg_relation), event.tg_relation->rd_rel->relfilenode,
				 event.tg_trigger->tgoid, event.tg_trigger->tgfoid, GetUserId(), row->tts_tid,
				 is_update ? event.tg_trigslot->tts_tid : ItemPointerData{}});
	return PointerGetDatum(nullptr);
}

SQL_FUNCTION(serial_gapless_now)
{
	int64 filled = 0;

	// Called by a trigger that a stamp fired, it leaves the rows to the loop that is running.
	for (int round = 1; !round_is_running && writes_are_queued(); round++)
		filled += run_round(round, false);
	PG_RETURN_INT64(filled);
}
