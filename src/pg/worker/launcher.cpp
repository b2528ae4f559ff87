#include <algorithm>
#include <atomic>
#include <csignal>
#include <memory>

#include "pg/worker/launcher.h"

#include "pg/compat.h"
#include "pg/settings.h"
#include "pg/shared_memory.h"
#include "pg/waiting.h"

extern "C"
{
#include "postmaster/bgworker.h"
#include "storage/condition_variable.h"
#include "storage/lwlock.h"
#include "storage/procarray.h"
#include "storage/shmem.h"
}

namespace serialgrain
{

namespace
{

// All of it is written under the lock. The atomics may be read without.
struct Assignment
{
	std::atomic<StoreId> store;
	std::atomic<uint32> proc_number;
	std::atomic<bool> asked_to_leave;
	Microseconds asked_at;
	Microseconds turn_began;
	WorkerReport report;
};

struct Launcher
{
	ConditionVariable changed;
	int expected; // processes that were launched and have not arrived
	Microseconds launched_at;
	CallerIndex idle_spare;
	int queue_length;
};

LWLock *lock = nullptr;
Launcher *launcher = nullptr;
Assignment *assignments = nullptr; // one a slot
StoreId *queue = nullptr;          // room for a store a backend

Size
launcher_bytes()
{
	return sizeof(Launcher) + settings::max_workers * sizeof(Assignment) +
		   MaxBackends * sizeof(StoreId);
}

Assignment *
assignments_end()
{
	return assignments + settings::max_workers;
}

Assignment *
assignment_of(StoreId store)
{
	return std::find_if(assignments, assignments_end(),
						[=](const Assignment &assignment) { return assignment.store == store; });
}

BackgroundWorker
describe_worker(bool spare)
{
	BackgroundWorker worker{};

	strlcpy(worker.bgw_name, "serialgrain worker", sizeof(worker.bgw_name));
	strlcpy(worker.bgw_type, "serialgrain worker", sizeof(worker.bgw_type));
	strlcpy(worker.bgw_library_name, "serialgrain", sizeof(worker.bgw_library_name));
	strlcpy(worker.bgw_function_name, "serialgrain_worker_main", sizeof(worker.bgw_function_name));
	worker.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
	worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
	worker.bgw_restart_time = spare ? 0 : BGW_NEVER_RESTART;
	worker.bgw_main_arg = BoolGetDatum(spare);
	return worker;
}

bool
launch_process()
{
	BackgroundWorker worker = describe_worker(false);

	if (RegisterDynamicBackgroundWorker(&worker, nullptr))
		return true;
	if (launcher->idle_spare == no_caller)
		return false;
	wake_process(launcher->idle_spare);
	launcher->idle_spare = no_caller;
	return true;
}

Microseconds
last_active(const Assignment &assignment)
{
	return std::max(assignment.turn_began, assignment.report.used_at);
}

bool
ask_idlest_to_leave(Microseconds now)
{
	Assignment *idlest = nullptr;

	for (Assignment *assignment = assignments; assignment != assignments_end(); assignment++)
	{
		if (assignment->store == no_store || assignment->asked_to_leave ||
			now - assignment->turn_began < shortest_turn)
			continue;
		if (idlest == nullptr || last_active(*assignment) < last_active(*idlest))
			idlest = assignment;
	}
	if (idlest == nullptr)
		return false;
	idlest->asked_to_leave = true;
	idlest->asked_at = now;
	wake_process(idlest->proc_number);
	return true;
}

// Every waiting caller repeats this, so a step that fails now is tried again.
void
serve_queue()
{
	const Microseconds now = clock_now();
	int vacant = 0;
	int leaving = 0;

	for (const Assignment *assignment = assignments; assignment != assignments_end(); assignment++)
	{
		vacant += assignment->store == no_store ? 1 : 0;
		leaving +=
			assignment->asked_to_leave && now - assignment->asked_at < leave_patience ? 1 : 0;
	}
	if (now - launcher->launched_at > launch_patience)
		launcher->expected = 0;

	while (launcher->expected < std::min(launcher->queue_length, vacant) && launch_process())
	{
		launcher->expected++;
		launcher->launched_at = now;
	}
	while (launcher->expected + leaving < launcher->queue_length && ask_idlest_to_leave(now))
		leaving++;
}

SlotIndex
assign_first_in_queue()
{
	Assignment *assignment = assignment_of(no_store);

	if (launcher->queue_length == 0 || assignment == assignments_end())
		return no_slot;

	const auto slot = static_cast<SlotIndex>(assignment - assignments);

	assignment->store = queue[0];
	assignment->proc_number = compat::my_proc_number();
	assignment->turn_began = clock_now();
	assignment->report = {MyProcPid, 0, {}, {}};
	std::copy(queue + 1, queue + launcher->queue_length, queue);
	launcher->queue_length--;

	// Callers may queue while the worker connects.
	actor_table.admit(slot, assignment->store);
	return slot;
}

} // namespace

void
launcher_request_memory()
{
	RequestAddinShmemSpace(launcher_bytes());
	RequestNamedLWLockTranche("SerialgrainLauncher", 1);
}

void
launcher_attach_memory()
{
	bool found = false;

	lock = &GetNamedLWLockTranche("SerialgrainLauncher")->lock;
	launcher =
		static_cast<Launcher *>(ShmemInitStruct("serialgrain launcher", launcher_bytes(), &found));
	assignments = reinterpret_cast<Assignment *>(launcher + 1);
	queue = reinterpret_cast<StoreId *>(assignments_end());
	if (found)
		return;

	*launcher = {};
	launcher->idle_spare = no_caller;
	ConditionVariableInit(&launcher->changed);
	std::uninitialized_value_construct(assignments, assignments_end());
}

// One process that always has a slot, for when parallel queries hold all the others.
void
register_spare_worker()
{
	BackgroundWorker worker = describe_worker(true);

	RegisterBackgroundWorker(&worker);
}

void
launcher_call_worker(StoreId store)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);

	StoreId *queue_end = queue + launcher->queue_length;

	// A store never has two workers: one that is leaving must be gone before the next is called.
	if (assignment_of(store) == assignments_end() &&
		std::find(queue, queue_end, store) == queue_end && launcher->queue_length < MaxBackends)
		queue[launcher->queue_length++] = store;
	serve_queue();
	LWLockRelease(lock);
}

void
launcher_wake_worker(SlotIndex slot)
{
	wake_process(assignments[slot].proc_number);
}

void
launcher_wake_all_workers()
{
	for (const Assignment *assignment = assignments; assignment != assignments_end(); assignment++)
		if (assignment->store != no_store)
			wake_process(assignment->proc_number);
}

// Returns once they no longer count as connections, or should have stopped doing so.
void
launcher_dismiss_workers(Oid database)
{
	const Microseconds deadline = clock_now() + 2 * exit_patience;

	for (const Assignment *assignment = assignments; assignment != assignments_end(); assignment++)
	{
		LWLockAcquire(lock, LW_SHARED);

		const int pid = database_of(assignment->store) == database ? assignment->report.pid : 0;

		if (pid != 0)
			(void) kill(pid, SIGTERM);
		LWLockRelease(lock);

		while (BackendPidGetProc(pid) != nullptr && clock_now() < deadline)
			sleep_until(clock_now() + millisecond, WaitFor::exit);
	}
}

StoreId
launcher_store_at(SlotIndex slot)
{
	return assignments[slot].store;
}

void
launcher_await_change()
{
	(void) ConditionVariableTimedSleep(&launcher->changed, retry_interval / millisecond,
									   wait_event(WaitFor::vacancy));
}

void
launcher_stop_waiting()
{
	ConditionVariableCancelSleep();
}

SlotIndex
launcher_take_slot()
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	launcher->expected = std::max(launcher->expected - 1, 0);

	const SlotIndex slot = assign_first_in_queue();

	LWLockRelease(lock);
	return slot;
}

SlotIndex
launcher_wait_as_spare()
{
	const auto self = static_cast<CallerIndex>(compat::my_proc_number());

	LWLockAcquire(lock, LW_EXCLUSIVE);
	launcher->idle_spare = self;
	LWLockRelease(lock);
	launcher_announce_change();

	for (bool called = false; !called;)
	{
		sleep_until(clock_now() + longest_idle, WaitFor::mail);
		LWLockAcquire(lock, LW_SHARED);
		called = launcher->idle_spare != self;
		LWLockRelease(lock);
	}
	return launcher_take_slot();
}

bool
launcher_asked_to_leave(SlotIndex slot)
{
	return assignments[slot].asked_to_leave;
}

// For a worker that could not leave. It starts a new turn, so that another is asked first.
void
launcher_keep_slot(SlotIndex slot)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	assignments[slot].asked_to_leave = false;
	assignments[slot].turn_began = clock_now();
	LWLockRelease(lock);
	launcher_announce_change();
}

void
launcher_leave_slot(SlotIndex slot)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	assignments[slot].store = no_store;
	assignments[slot].asked_to_leave = false;
	LWLockRelease(lock);
	launcher_announce_change();
}

void
launcher_announce_change()
{
	ConditionVariableBroadcast(&launcher->changed);
}

void
launcher_report(SlotIndex slot, const WorkerReport &report)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	assignments[slot].report = report;
	LWLockRelease(lock);
}

StoreId
launcher_read_report(SlotIndex slot, WorkerReport &report)
{
	LWLockAcquire(lock, LW_SHARED);

	const StoreId store = assignments[slot].store;

	report = assignments[slot].report;
	LWLockRelease(lock);
	return store;
}

} // namespace serialgrain
