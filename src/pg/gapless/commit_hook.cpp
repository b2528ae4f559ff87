// Stamping fires the user's triggers, so it belongs with the deferred triggers, before every
// pre-commit callback: postgres_fdw panics if a remote transaction is opened after its own has run.
// The one hook that the server offers there is the cleanup of a portal, which commit drops. A
// deferred trigger would not do, since SET CONSTRAINTS can fire it early.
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
bool portal_is_open = false;
bool is_preparing = false;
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

// A commit stores each cursor WITH HOLD, which runs its query, and then fires the deferred triggers
// that this has queued. It takes portals in no order, so it may come to ours first. Neither step
// may happen while a counter is held, so we take them now, as CommitTransaction() does.
void
finish_the_transactions_work()
{
	do
		AfterTriggerFireDeferred();
	while (PreCommit_Portals(is_preparing));
}

void
fire_what_the_stamps_deferred(const PassResult &pass)
{
	ErrorContextCallback context = {
		error_context_stack, [](void *table) { hint_at_catch_up(static_cast<char *>(table)); },
		const_cast<char *>(pass.table_that_may_jam)};

	if (pass.table_that_may_jam != nullptr)
		error_context_stack = &context;
	run_as({GetUserId(), pass.search_path != nullptr ? pass.search_path : namespace_search_path},
		   AfterTriggerFireDeferred);
	error_context_stack = context.previous;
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
			fire_what_the_stamps_deferred(result);
	}
	return filled;
}

void
on_portal_drop(Portal portal)
{
	portal->cleanup = nullptr;

	// An abort comes here too, and so does CLOSE ALL, which has a snapshot.
	if (!IsTransactionState() || ActiveSnapshotSet())
	{
		portal_is_open = false;
		return;
	}

	// The server leaves an active portal alone, so neither we nor a trigger can drop it twice.
	portal->status = PORTAL_ACTIVE;
	PG_TRY();
	{
		finish_the_transactions_work();
		stamped_at_commit |= number_until_none_is_queued(true) > 0;
	}
	PG_FINALLY();
	{
		portal->status = PORTAL_DONE;
		portal_is_open = false;
	}
	PG_END_TRY();
}

// The protocol lets a client close any portal by name, and we could not tell that from a commit.
// So the name is one that it can neither see nor guess.
const char *
portal_name()
{
	static char name[NAMEDATALEN];
	uint64 secret[2];

	if (name[0] != '\0')
		return name;
	if (!pg_strong_random(secret, sizeof(secret)))
		ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR), errmsg("could not generate a random name"));
	snprintf(name, sizeof(name), "<serialgrain %llx%llx>",
			 static_cast<unsigned long long>(secret[0]),
			 static_cast<unsigned long long>(secret[1]));
	return name;
}

} // namespace

// The portal belongs to the top transaction, as rolling back a savepoint can make rows pending
// again.
void
number_rows_at_commit()
{
	if (portal_is_open)
		return;

	Portal portal = CreatePortal(portal_name(), false, false);

	ResourceOwnerDelete(portal->resowner);
	portal->resowner = nullptr;
	portal->createSubid = portal->activeSubid = TopSubTransactionId;
	portal->createLevel = 1;
	portal->visible = false;
	portal->status = PORTAL_DONE;
	portal->cleanup = on_portal_drop;
	portal_is_open = true;
}

void
note_prepare()
{
	is_preparing = true;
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
	portal_is_open = is_preparing = stamped_at_commit = false;
}

// Called by a trigger that a stamp fired, it leaves the rows to the loop that is running.
int64
number_rows_now()
{
	return pass_is_running ? 0 : number_until_none_is_queued(false);
}

} // namespace serialgrain
