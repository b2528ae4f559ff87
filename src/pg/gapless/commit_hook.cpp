// Stamping fires the user's triggers, so it belongs with the deferred triggers, before every
// pre-commit callback: postgres_fdw panics if a remote transaction is opened after its own has run.
// The one hook that the server offers there is the cleanup of a portal, which commit drops.
#include "core/limits.h"

#include "pg/gapless/commit_hook.h"
#include "pg/gapless/numbering_pass.h"
#include "pg/gapless/queue.h"
#include "pg/gapless/table.h"

extern "C"
{
#include "access/xact.h"
#include "commands/trigger.h"
#include "utils/portal.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{
namespace
{

bool pass_is_running = false;
bool stamped_at_commit = false;

void
run_one_pass(bool committing, PassResult &result)
{
	pass_is_running = true;
	PG_TRY();
	{
		result = number_queued_rows(committing);
	}
	PG_FINALLY();
	{
		pass_is_running = false;
	}
	PG_END_TRY();
}

int64
number_until_none_is_queued(bool committing)
{
	int64 filled = 0;

	for (int pass = 1; writes_are_queued(); pass++)
	{
		PassResult result{};

		if (pass > max_numbering_passes)
			ereport(ERROR, errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
					errmsg("gapless numbering did not end after %d rounds", max_numbering_passes),
					errhint("Look for an UPDATE trigger that adds a row to be numbered whenever "
							"one is."));
		run_one_pass(committing, result);
		filled += result.filled;
		if (committing)
			fire_deferred_triggers(result.search_path);
	}
	return filled;
}

void
on_portal_drop(Portal portal)
{
	portal->cleanup = nullptr;

	// An abort comes here too, and so does CLOSE ALL, which has a snapshot.
	if (!IsTransactionState() || ActiveSnapshotSet())
		return;

	// Or a CLOSE ALL in a trigger would free it under us.
	portal->status = PORTAL_ACTIVE;
	PG_TRY();
	{
		AfterTriggerFireDeferred();
		stamped_at_commit |= number_until_none_is_queued(true) > 0;
	}
	PG_FINALLY();
	{
		portal->status = PORTAL_DONE;
	}
	PG_END_TRY();
}

// It belongs to the top transaction, as rolling back a savepoint can make rows pending again.
void
open_commit_portal()
{
	constexpr const char *name = "<serialgrain gapless>";

	if (GetPortalByName(name) != nullptr)
		return;

	Portal portal = CreatePortal(name, false, false);

	ResourceOwnerDelete(portal->resowner);
	portal->resowner = nullptr;
	portal->createSubid = portal->activeSubid = TopSubTransactionId;
	portal->createLevel = 1;
	portal->visible = false;
	portal->status = PORTAL_DONE;
	portal->cleanup = on_portal_drop;
}

} // namespace

void
number_rows_at_commit()
{
	open_commit_portal();
}

// It is too late to stamp here, and the rows must not commit without their numbers.
void
check_rows_are_numbered()
{
	if (writes_are_queued())
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("CLOSE ALL was run while rows awaited their gapless numbers"),
				errhint("Close cursors by name, or call serial_gapless_now() before committing."));
}

bool
was_stamped_at_commit()
{
	return stamped_at_commit;
}

void
forget_commit_hook()
{
	stamped_at_commit = false;
}

// Called by a trigger that a stamp fired, it leaves the rows to the loop that is running.
int64
number_rows_now()
{
	return pass_is_running ? 0 : number_until_none_is_queued(false);
}

} // namespace serialgrain
