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
struct Seat
{
	std::atomic<StoreId> store;
	std::atomic<uint32> proc_number;
	std::atomic<bool> asked_to_leave;
	Microseconds asked_at;
	Microseconds turn_began;
	WorkerReport report;
};

struct Roster
{
	ConditionVariable changed;
	int expected; // processes that were launched and have not arrived
	Microseconds launched_at;
	CallerIndex idle_reserve;
	int line_length;
};

LWLock *lock = nullptr;
Roster *roster = nullptr;
Seat *seats = nullptr;   // one a station
StoreId *line = nullptr; // room for a store a backend

Size
roster_bytes()
{
	return sizeof(Roster) + settings::max_workers * sizeof(Seat) + MaxBackends * sizeof(StoreId);
}

Seat *
seats_end()
{
	return seats + settings::max_workers;
}

Seat *
seat_of(StoreId store)
{
	return std::find_if(seats, seats_end(), [=](const Seat &seat) { return seat.store == store; });
}

BackgroundWorker
describe_worker(bool reserve)
{
	BackgroundWorker worker{};

	strlcpy(worker.bgw_name, "serialgrain worker", sizeof(worker.bgw_name));
	strlcpy(worker.bgw_type, "serialgrain worker", sizeof(worker.bgw_type));
	strlcpy(worker.bgw_library_name, "serialgrain", sizeof(worker.bgw_library_name));
	strlcpy(worker.bgw_function_name, "serialgrain_worker_main", sizeof(worker.bgw_function_name));
	worker.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
	worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
	worker.bgw_restart_time = reserve ? 0 : BGW_NEVER_RESTART;
	worker.bgw_main_arg = BoolGetDatum(reserve);
	return worker;
}

bool
launch_process()
{
	BackgroundWorker worker = describe_worker(false);

	if (RegisterDynamicBackgroundWorker(&worker, nullptr))
		return true;
	if (roster->idle_reserve == no_caller)
		return false;
	wake_process(roster->idle_reserve);
	roster->idle_reserve = no_caller;
	return true;
}

Microseconds
last_active(const Seat &seat)
{
	return std::max(seat.turn_began, seat.report.used_at);
}

bool
ask_idlest_to_leave(Microseconds now)
{
	Seat *idlest = nullptr;

	for (Seat *seat = seats; seat != seats_end(); seat++)
	{
		if (seat->store == no_store || seat->asked_to_leave ||
			now - seat->turn_began < shortest_turn)
			continue;
		if (idlest == nullptr || last_active(*seat) < last_active(*idlest))
			idlest = seat;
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
serve_line()
{
	const Microseconds now = clock_now();
	int vacant = 0;
	int leaving = 0;

	for (const Seat *seat = seats; seat != seats_end(); seat++)
	{
		vacant += seat->store == no_store ? 1 : 0;
		leaving += seat->asked_to_leave && now - seat->asked_at < leave_patience ? 1 : 0;
	}
	if (now - roster->launched_at > launch_patience)
		roster->expected = 0;

	while (roster->expected < std::min(roster->line_length, vacant) && launch_process())
	{
		roster->expected++;
		roster->launched_at = now;
	}
	while (roster->expected + leaving < roster->line_length && ask_idlest_to_leave(now))
		leaving++;
}

StationIndex
seat_first_in_line()
{
	Seat *seat = seat_of(no_store);

	if (roster->line_length == 0 || seat == seats_end())
		return no_station;

	const auto station = static_cast<StationIndex>(seat - seats);

	seat->store = line[0];
	seat->proc_number = compat::my_proc_number();
	seat->turn_began = clock_now();
	seat->report = {MyProcPid, 0, {}, {}};
	std::copy(line + 1, line + roster->line_length, line);
	roster->line_length--;

	// Callers may queue while the worker connects.
	actor_table.admit(station, seat->store);
	return station;
}

} // namespace

void
roster_request_memory()
{
	RequestAddinShmemSpace(roster_bytes());
	RequestNamedLWLockTranche("SerialgrainRoster", 1);
}

void
roster_attach_memory()
{
	bool found = false;

	lock = &GetNamedLWLockTranche("SerialgrainRoster")->lock;
	roster = static_cast<Roster *>(ShmemInitStruct("serialgrain roster", roster_bytes(), &found));
	seats = reinterpret_cast<Seat *>(roster + 1);
	line = reinterpret_cast<StoreId *>(seats_end());
	if (found)
		return;

	*roster = {};
	roster->idle_reserve = no_caller;
	ConditionVariableInit(&roster->changed);
	std::uninitialized_value_construct(seats, seats_end());
}

// One process that always has a slot, for when parallel queries hold all the others.
void
register_reserve_worker()
{
	BackgroundWorker worker = describe_worker(true);

	RegisterBackgroundWorker(&worker);
}

void
roster_call_worker(StoreId store)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);

	StoreId *line_end = line + roster->line_length;

	// A store never has two workers: one that is leaving must be gone before the next is called.
	if (seat_of(store) == seats_end() && std::find(line, line_end, store) == line_end &&
		roster->line_length < MaxBackends)
		line[roster->line_length++] = store;
	serve_line();
	LWLockRelease(lock);
}

void
roster_wake_worker(StationIndex station)
{
	wake_process(seats[station].proc_number);
}

void
roster_wake_all_workers()
{
	for (const Seat *seat = seats; seat != seats_end(); seat++)
		if (seat->store != no_store)
			wake_process(seat->proc_number);
}

// Returns once they no longer count as connections, or should have stopped doing so.
void
roster_dismiss_workers(Oid database)
{
	const Microseconds deadline = clock_now() + 2 * exit_patience;

	for (const Seat *seat = seats; seat != seats_end(); seat++)
	{
		LWLockAcquire(lock, LW_SHARED);

		const int pid = database_of(seat->store) == database ? seat->report.pid : 0;

		if (pid != 0)
			(void) kill(pid, SIGTERM);
		LWLockRelease(lock);

		while (BackendPidGetProc(pid) != nullptr && clock_now() < deadline)
			sleep_until(clock_now() + millisecond, WaitFor::exit);
	}
}

StoreId
roster_store_at(StationIndex station)
{
	return seats[station].store;
}

void
roster_await_change()
{
	(void) ConditionVariableTimedSleep(&roster->changed, retry_interval / millisecond,
									   wait_event(WaitFor::vacancy));
}

void
roster_stop_waiting()
{
	ConditionVariableCancelSleep();
}

StationIndex
roster_take_seat()
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	roster->expected = std::max(roster->expected - 1, 0);

	const StationIndex station = seat_first_in_line();

	LWLockRelease(lock);
	return station;
}

StationIndex
roster_wait_in_reserve()
{
	const auto self = static_cast<CallerIndex>(compat::my_proc_number());

	LWLockAcquire(lock, LW_EXCLUSIVE);
	roster->idle_reserve = self;
	LWLockRelease(lock);
	roster_announce_change();

	for (bool called = false; !called;)
	{
		sleep_until(clock_now() + longest_idle, WaitFor::mail);
		LWLockAcquire(lock, LW_SHARED);
		called = roster->idle_reserve != self;
		LWLockRelease(lock);
	}
	return roster_take_seat();
}

bool
roster_asked_to_leave(StationIndex station)
{
	return seats[station].asked_to_leave;
}

// For a worker that could not leave. It starts a new turn, so that another is asked first.
void
roster_keep_seat(StationIndex station)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	seats[station].asked_to_leave = false;
	seats[station].turn_began = clock_now();
	LWLockRelease(lock);
	roster_announce_change();
}

void
roster_leave_seat(StationIndex station)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	seats[station].store = no_store;
	seats[station].asked_to_leave = false;
	LWLockRelease(lock);
	roster_announce_change();
}

void
roster_announce_change()
{
	ConditionVariableBroadcast(&roster->changed);
}

void
roster_report(StationIndex station, const WorkerReport &report)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	seats[station].report = report;
	LWLockRelease(lock);
}

StoreId
roster_read_report(StationIndex station, WorkerReport &report)
{
	LWLockAcquire(lock, LW_SHARED);

	const StoreId store = seats[station].store;

	report = seats[station].report;
	LWLockRelease(lock);
	return store;
}

} // namespace serialgrain
