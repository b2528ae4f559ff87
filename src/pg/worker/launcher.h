// Which worker serves which store, and the queue of stores that wait for one.
//
// A caller puts its store in the queue and launches a process. A process that starts takes the
// first store in the queue and a vacant slot. When there is no slot or process to be had,
// the worker that has been idle longest is asked to leave.
#pragma once

#include "core/counter/actor_table.h"
#include "core/counter/scheduler.h"

#include "pg/server.h"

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
void register_spare_worker();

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
bool launcher_asked_to_leave(SlotIndex slot);
void launcher_keep_slot(SlotIndex slot);
void launcher_leave_slot(SlotIndex slot);
void launcher_announce_change();
void launcher_report(SlotIndex slot, const WorkerReport &report);

// Returns the slot's store, or no_store if it is vacant.
StoreId launcher_read_report(SlotIndex slot, WorkerReport &report);

} // namespace serialgrain
