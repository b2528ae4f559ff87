// The background worker's life, whose states are drawn in docs/design.md. However it exits, its
// actors are retired and their callers told to start again.
#include <new>

#include "pg/worker/launcher.h"

#include "pg/compat.h"
#include "pg/settings.h"
#include "pg/shared_memory.h"
#include "pg/tables/store.h"
#include "pg/waiting.h"
#include "pg/worker/worker.h"
#include "pg/worker/write_batch.h"

extern "C"
{
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_database.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lock.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
}

namespace serialgrain
{

bool am_worker = false;

namespace
{

SlotIndex slot = no_slot;
StoreId store = no_store;
Scheduler *scheduler = nullptr;
WorkerReport report;

Lsn unflushed = InvalidXLogRecPtr;
Microseconds started_at = 0;
Microseconds next_tick = 0;
bool in_the_way = false; // of a command on the database
bool store_dropped = false;

void
vacate_slot(int /* exit code */, Datum /* unused */)
{
	if (slot == no_slot)
		return;
	if (scheduler != nullptr)
		scheduler->discard();
	launcher_leave_slot(slot);
}

// A database's defaults are its owner's to choose, and must not steer the worker.
void
pin_setting(const char *name, const char *value)
{
	SetConfigOption(name, value, PGC_SUSET, PGC_S_OVERRIDE);
}

void
connect_to_database()
{
	pin_setting("search_path", "pg_catalog");
	pin_setting("default_transaction_isolation", "read committed");
	pin_setting("default_transaction_read_only", "off");
	pin_setting("exit_on_error", "off");
	pin_setting("statement_timeout", "0");
	pin_setting("lock_timeout", "0");
	compat::disable_transaction_timeout();

	// Callers wait for the disk and for standbys, so an absent standby cannot stall the worker.
	pin_setting("synchronous_commit", "off");

	BackgroundWorkerInitializeConnectionByOid(database_of(store), InvalidOid,
											  BGWORKER_BYPASS_ALLOWCONN);

	// Not before, because connecting has to wait out a command on the database.
	pin_setting("lock_timeout",
				psprintf("%d", static_cast<int>(worker_lock_timeout / millisecond)));
}

void
publish_report()
{
	report.used_at = scheduler->used_at();
	report.tally = scheduler->tally();
	launcher_report(slot, report);
}

// A quiet counter is exact after a crash only if its settle has reached the disk.
void
flush_commits()
{
	XLogFlush(unflushed);
	unflushed = InvalidXLogRecPtr;
}

// DROP, RENAME, SET TABLESPACE and use as a template lock the database, then wait for us to go.
bool
database_is_locked()
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	return LockAcquire(&tag, RowExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL;
}

void
do_chores(Microseconds now)
{
	next_tick = now + tick;
	flush_commits();
	publish_report();

	// While callers are drawing, such a command will fail whatever we do, and our successor could
	// not connect until it had. The sweep may take a tick to notice them.
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	in_the_way = now - scheduler->used_at() > 2 * tick && database_is_locked();
	store_dropped = find_table(Table::counters) != table_of(store);
	CommitTransactionCommand();
	pgstat_report_stat(false);
}

void
work_one_batch()
{
	const LeasePolicy policy{settings::settle_after * millisecond, settings::max_lease};
	const uint32 free_before = actor_table.free_actors();

	if (scheduler->gather(policy, clock_now()))
		unflushed = std::max(unflushed, write_batch(*scheduler, table_of(store)));
	if (actor_table.free_actors() > free_before)
		launcher_announce_change();
}

// Callers stay queued through an error, and their tasks come up again.
void
recover_from_error()
{
	HOLD_INTERRUPTS();
	MemoryContextSwitchTo(TopMemoryContext);

	ErrorData *error = CopyErrorData();

	if (strncmp(error->message, report.last_error, sizeof(report.last_error) - 1) != 0)
		EmitErrorReport();
	strlcpy(report.last_error, error->message, sizeof(report.last_error));
	FreeErrorData(error);

	AbortOutOfAnyTransaction();
	FlushErrorState();
	scheduler->abandon();
	publish_report();
	RESUME_INTERRUPTS();
}

void
survive_errors(void (*step)())
{
	PG_TRY();
	{
		step();
	}
	PG_CATCH();
	{
		recover_from_error();
	}
	PG_END_TRY();
}

bool
has_mail()
{
	return actor_table.slot(slot).mailbox.has_news();
}

void
serve()
{
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}

	const uint64 answers_before = scheduler->tally().waits;

	work_one_batch();

	const Microseconds now = clock_now();

	if (now >= next_tick)
		do_chores(now);
	if (has_mail() || scheduler->sweeping() || ShutdownRequestPending || in_the_way)
		return;

	// A caller that has just had an answer is likely to ask again.
	if (scheduler->tally().waits == answers_before || !spin_until(has_mail))
		sleep_until(std::min(next_tick, scheduler->next_due()), WaitFor::mail);
}

// Returns whether every actor was settled.
bool
depart()
{
	scheduler->depart();
	while (scheduler->sweeping())
		survive_errors(work_one_batch);
	return actor_table.slot(slot).actors == 0;
}

void
depart_for_good()
{
	const Microseconds deadline = clock_now() + exit_patience;

	while (!depart() && clock_now() < deadline)
		survive_errors([] { sleep_until(clock_now() + retry_interval, WaitFor::mail); });
}

bool
should_leave()
{
	return in_the_way || launcher_asked_to_leave(slot) ||
		   clock_now() - std::max(started_at, scheduler->used_at()) > longest_idle;
}

void
work_until_exit()
{
	for (;;)
	{
		survive_errors(serve);
		if (store_dropped)
			return;
		if (ShutdownRequestPending)
			return depart_for_good();
		if (!should_leave())
			continue;
		if (depart())
			return;

		scheduler->stay(store);
		launcher_keep_slot(slot);
		in_the_way = false;
		started_at = clock_now();
	}
}

void
work(bool spare)
{
	void *memory = MemoryContextAlloc(TopMemoryContext, sizeof(Scheduler));

	before_shmem_exit(vacate_slot, 0);
	do
		slot = spare ? launcher_wait_as_spare() : launcher_take_slot();
	while (spare && slot == no_slot);
	if (slot == no_slot)
		return;

	scheduler = new (memory) Scheduler(actor_table, slot, wake_process);
	store = launcher_read_report(slot, report);
	launcher_announce_change();

	connect_to_database();

	// From here on there are leases to settle, so termination only sets a flag.
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	started_at = clock_now();
	work_until_exit();
	flush_commits();
}

} // namespace

} // namespace serialgrain

extern "C" PGDLLEXPORT void serialgrain_worker_main(Datum argument);

void
serialgrain_worker_main(Datum argument)
{
	const bool spare = DatumGetBool(argument);

	serialgrain::am_worker = true;
	pqsignal(SIGTERM, die);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	BackgroundWorkerUnblockSignals();
	serialgrain::work(spare);

	// A process connects only once. The postmaster restarts the spare if it exits with 1.
	proc_exit(spare ? 1 : 0);
}
