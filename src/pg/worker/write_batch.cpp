#include "pg/worker/write_batch.h"

#include "pg/shared_memory.h"
#include "pg/tables/skips.h"
#include "pg/tables/store.h"
#include "pg/waiting.h"

extern "C"
{
#include "access/xact.h"
#include "access/xlog.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{

namespace
{

void
set_obstacles(Scheduler &scheduler, Obstacle obstacle)
{
	for (Task &task : scheduler)
		task.obstacle = obstacle;
}

// The clearance is a microsecond or two away, so the CPU is not given up for it: on a busy machine
// that could take milliseconds. A slower caller is told that its counter is unknown, and asks
// again.
bool
is_cleared(const Task &task)
{
	const Microseconds deadline = clock_now() + spin_time;
	Clearance clearance = Clearance::pending;

	while (clearance == Clearance::pending && clock_now() < deadline)
		clearance = actor_table.actor(task.actor).clearance(actor_table.requests());
	return clearance == Clearance::granted;
}

// The worker does not wait for a lock that it can see: the deadlock detector cannot see who waits
// for the worker, and one locked row would hold up every name.
Obstacle
write_task(Store &store, Task &task)
{
	const std::string_view name = actor_table.name(task.actor);
	const Row row = store.read(name);

	if (store.locked())
		return Obstacle::row_locked;
	if (!row.exists() && !task.command.may_create)
		task.command.may_create = is_cleared(task);
	task.decide(row, actor_table.stride());
	if (!task.skip.empty() && !lock_skips())
		task.postpone_skip();
	if (!store.write(task.write, task.reserved, task.leased_from, timestamp_of(task.used_at)))
		return Obstacle::row_locked;
	if (!task.skip.empty())
		record_skip(name, task.skip);
	return Obstacle::none;
}

void
write_tasks(Scheduler &scheduler, Oid table)
{
	Store store;

	PushActiveSnapshot(GetTransactionSnapshot());
	store.open(table);

	// If writing a row raises an error, only its task is left with that obstacle. The others are
	// then tried again without it.
	set_obstacles(scheduler, Obstacle::none);
	while (Task *task = scheduler.next_task())
	{
		task->obstacle = Obstacle::error;
		task->obstacle = write_task(store, *task);
	}
	store.close();
	PopActiveSnapshot();
}

} // namespace

Lsn
write_batch(Scheduler &scheduler, Oid table)
{
	set_obstacles(scheduler, Obstacle::error);
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	if (try_lock_table(Table::counters, RowExclusiveLock) == table)
		write_tasks(scheduler, table);
	else
		while (Task *task = scheduler.next_task())
			task->obstacle = Obstacle::table_locked;

	const TransactionId xid = GetTopTransactionIdIfAny();

	// Reserve first: no number of these leases is issued before their commit record exists.
	CommitTransactionCommand();
	scheduler.publish(xid, XactLastCommitEnd);
	return TransactionIdIsValid(xid) ? XactLastCommitEnd : InvalidXLogRecPtr;
}

} // namespace serialgrain
