#include <array>
#include <atomic>
#include <csignal>
#include <new>

#include "core/checks.h"

#include "pg/worker/launcher.h"

#include "pg/compat.h"
#include "pg/settings.h"
#include "pg/shared_memory.h"
#include "pg/waiting.h"

extern "C"
{
#include "storage/condition_variable.h"
#include "storage/lwlock.h"
#include "storage/procarray.h"
#include "storage/shmem.h"
}

namespace serialgrain
{

namespace
{

// The process in a worker slot.
struct Occupant
{
	std::atomic<uint32> proc_number; // may be read without the lock
	WorkerReport report;
};

struct Launcher
{
	LaunchQueue queue{static_cast<uint32>(settings::max_workers)};
	std::array<Occupant, max_worker_slots> occupants{};
	ConditionVariable changed{};
	CallerIndex idle_spare = no_caller;
};

static_assert(need_no_destructor<Launcher>);

LWLock *lock = nullptr;
Launcher *launcher = nullptr;

bool
launch_process()
{
	if (start_worker_process())
		return true;
	if (launcher->idle_spare == no_caller)
		return false;
	wake_process(launcher->idle_spare);
	launcher->idle_spare = no_caller;
	return true;
}

} // namespace

void
launcher_request_memory()
{
	RequestAddinShmemSpace(sizeof(Launcher));
	RequestNamedLWLockTranche("SerialgrainLauncher", 1);
}

void
launcher_attach_memory()
{
	bool found = false;
	void *memory = ShmemInitStruct("serialgrain launcher", sizeof(Launcher), &found);

	lock = &GetNamedLWLockTranche("SerialgrainLauncher")->lock;
	launcher = found ? static_cast<Launcher *>(memory) : new (memory) Launcher;
	if (!found)
		ConditionVariableInit(&launcher->changed);
}

// A wait for an LWLock cannot be cancelled, and the caller comes back soon anyway.
void
launcher_call_worker(StoreId store)
{
	if (!LWLockConditionalAcquire(lock, LW_EXCLUSIVE))
		return;
	launcher->queue.call_worker(store, clock_now(), {launch_process, launcher_wake_worker});
	LWLockRelease(lock);
}

void
launcher_wake_worker(SlotIndex slot)
{
	wake_process(launcher->occupants[slot].proc_number);
}

void
launcher_wake_all_workers()
{
	for (int slot = 0; slot < settings::max_workers; slot++)
		if (launcher_store_at(slot) != no_store)
			launcher_wake_worker(slot);
}

// Terminates that database's workers, and waits until they are gone, for a few seconds at most.
void
launcher_dismiss_workers(Oid database)
{
	const Microseconds deadline = clock_now() + 2 * exit_patience;

	for (int slot = 0; slot < settings::max_workers; slot++)
	{
		LWLockAcquire(lock, LW_SHARED);

		const int pid = database_of(launcher_store_at(slot)) == database
							? launcher->occupants[slot].report.pid
							: 0;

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
	return launcher->queue.store_at(slot);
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

	const SlotIndex slot = launcher->queue.take_slot(clock_now());

	if (slot != no_slot)
	{
		launcher->occupants[slot].proc_number = compat::my_proc_number();
		launcher->occupants[slot].report = {MyProcPid, 0, {}, {}};

		// Callers may queue while the worker connects.
		actor_table.admit(slot, launcher_store_at(slot));
	}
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

Notice
launcher_notice(SlotIndex slot)
{
	return launcher->queue.notice(slot);
}

void
launcher_keep_slot(SlotIndex slot)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	launcher->queue.keep_slot(slot, clock_now());
	LWLockRelease(lock);
	launcher_announce_change();
}

void
launcher_leave_slot(SlotIndex slot)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	launcher->queue.leave_slot(slot);
	LWLockRelease(lock);
	launcher_announce_change();
}

void
launcher_announce_change()
{
	ConditionVariableBroadcast(&launcher->changed);
}

// The worker reports at every tick, so it can miss one rather than wait for a stopped backend.
void
launcher_report(SlotIndex slot, const WorkerReport &report)
{
	if (!LWLockConditionalAcquire(lock, LW_EXCLUSIVE))
		return;
	launcher->occupants[slot].report = report;
	launcher->queue.note_use(slot, report.used_at);
	launcher->queue.drop_uncalled(clock_now());
	LWLockRelease(lock);
}

StoreId
launcher_read_report(SlotIndex slot, WorkerReport &report)
{
	LWLockAcquire(lock, LW_SHARED);

	const StoreId store = launcher_store_at(slot);

	report = launcher->occupants[slot].report;
	LWLockRelease(lock);
	return store;
}

} // namespace serialgrain
