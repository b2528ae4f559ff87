// The launch queue of core/counter/launch_queue.h in shared memory, with its lock, and the process
// in each worker slot.
#pragma once

#include "core/counter/launch_queue.h"
#include "core/counter/tally.h"

#include "pg/server.h"
#include "pg/worker/process.h"

namespace serialgrain
{

constexpr std::size_t error_text_bytes = 256;

// What a worker last said of itself.
struct WorkerReport
{
	int pid;
	Microseconds used_at;
	Tally tally;
	char last_error[error_text_bytes];
};

void launcher_request_memory();
void launcher_attach_memory();

// For backends.
void launcher_call_worker(StoreId store);
void launcher_wake_worker(SlotIndex slot);
void launcher_wake_all_workers();
void launcher_dismiss_workers(Oid database);
StoreId launcher_store_at(SlotIndex slot);

// Sleeps until a worker comes or goes or frees actors, for retry_interval at most.
void launcher_await_change();
void launcher_stop_waiting();

// For workers. A process that gets no_slot is not needed.
SlotIndex launcher_take_slot();
SlotIndex launcher_wait_as_spare();
Notice launcher_notice(SlotIndex slot);
void launcher_keep_slot(SlotIndex slot);
void launcher_leave_slot(SlotIndex slot);
void launcher_announce_change();
void launcher_report(SlotIndex slot, const WorkerReport &report);

// Returns the slot's store, or no_store if it is vacant.
StoreId launcher_read_report(SlotIndex slot, WorkerReport &report);

} // namespace serialgrain
