// The background worker's process. It writes batches and tells core/counter/worker_life.h what is
// happening outside, until that says to go. However it exits, its actors are retired and their
// callers told to start again.
#include <new>

#include "core/counter/worker_life.h"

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
MemoryContext scratch = nullptr;

Lsn unflushed = InvalidXLogRecPtr;
Microseconds next_tick = 0;
uint64 answers_before_batch = 0;
bool in_the_way = false; // of a command on the database
bool store_dropped = false;
bool finished = false;

void
vacate_slot(int /* exit code */, Datum /* unused */)
{
	if (slot == no_slot)
		return;
	while (!finished && scheduler != nullptr && !scheduler->discard())
		pg_usleep(retry_interval);

	// Our callers launch a successor as soon as the slot is vacant. If a fatal error is ending us,
	// it may well end the successor too, and that must not become a tight loop.
	if (!finished)
	{
		actor_table.totals()[Event::error]++;
		pg_usleep(tick);
	}
	launcher_leave_slot(slot);
}

// A database's owner can change its default settings, and the worker must not depend on them.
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

	// Only now, because connecting must be able to wait for a command that has locked the database.
	pin_setting("lock_timeout",
				psprintf("%d", static_cast<int>(worker_lock_timeout / millisecond)));
}

void
publish_report()
{
	if (scheduler->tally()[Event::overflow] != report.tally[Event::overflow])
		elog(DEBUG1, "the mailbox of the serialgrain worker overflowed");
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
// They wait 5 seconds for any other session too, and until then no successor of ours can connect.
bool
database_is_locked()
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	return LockAcquire(&tag, RowExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL;
}

void
do_chores()
{
	const Microseconds now = clock_now();

	if (now < next_tick)
		return;
	next_tick = now + tick;
	flush_commits();
	publish_report();

	// If sessions are still drawing, the command fails because of them whether we leave or not, and
	// they would have no worker until it had. So we make way only after two ticks without a draw.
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
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}

	const LeasePolicy policy{settings::settle_after * millisecond, settings::max_lease};
	const uint32 free_before = actor_table.free_actors();

	answers_before_batch = scheduler->tally()[Event::wait];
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

	// FreeErrorData() would leave some of the copy's strings behind.
	MemoryContextSwitchTo(scratch);

	const char *message = CopyErrorData()->message;

	if (strncmp(message, report.last_error, sizeof(report.last_error) - 1) != 0)
		EmitErrorReport();
	strlcpy(report.last_error, message, sizeof(report.last_error));
	MemoryContextSwitchTo(TopMemoryContext);
	MemoryContextReset(scratch);

	AbortOutOfAnyTransaction();
	FlushErrorState();
	scheduler->count(Event::error);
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
has_work()
{
	return scheduler->has_work();
}

void
rest()
{
	// A caller that has just had an answer is likely to ask again.
	if (scheduler->tally()[Event::wait] == answers_before_batch || !spin_until(has_work))
		sleep_until(std::min(next_tick, scheduler->next_due()), WaitFor::mail);
}

void
work_until_gone()
{
	WorkerLife life(*scheduler, store, clock_now());

	for (;;)
	{
		const WorkerState before = life.state();

		// Two steps, so that batches that keep failing cannot hold up the chores.
		survive_errors(work_one_batch);
		survive_errors(do_chores);
		life.advance(
			{launcher_notice(slot), ShutdownRequestPending != 0, in_the_way, store_dropped},
			clock_now());
		if (life.state() == WorkerState::gone)
			return;
		if (life.state() == WorkerState::serving && before == WorkerState::departing)
		{
			launcher_keep_slot(slot);
			in_the_way = false;
		}
		if (!has_work())
			survive_errors(rest);
	}
}

void
work(bool spare)
{
	void *memory = MemoryContextAlloc(TopMemoryContext, sizeof(Scheduler));

	scratch = AllocSetContextCreate(TopMemoryContext, "serialgrain error", ALLOCSET_SMALL_SIZES);
	before_shmem_exit(vacate_slot, 0);
	do
		slot = spare ? launcher_wait_as_spare() : launcher_take_slot();
	while (spare && slot == no_slot);
	if (slot == no_slot)
		return;

	scheduler = new (memory) Scheduler(actor_table, slot, wake_process);
	store = launcher_store_at(slot);
	report.pid = MyProcPid;
	launcher_announce_change();

	connect_to_database();

	// From here on there are leases to settle, so termination only sets a flag.
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	work_until_gone();
	finished = true;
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

	// The postmaster restarts the spare if it exits with 1.
	proc_exit(spare ? 1 : 0);
}
