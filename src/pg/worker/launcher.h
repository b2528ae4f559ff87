// Which worker serves which store, and the line of stores that wait for one.
//
// A caller puts its store in the line and launches a process. A process that starts takes the
// first store in the line and a vacant station. When there is no station or process to be had,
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

void roster_request_memory();
void roster_attach_memory();
void register_reserve_worker();

// For backends.
void roster_call_worker(StoreId store);
void roster_wake_worker(StationIndex station);
void roster_wake_all_workers();
void roster_dismiss_workers(Oid database);
StoreId roster_store_at(StationIndex station);

// Sleeps until a worker comes or goes or frees actors, for retry_interval at most.
void roster_await_change();
void roster_stop_waiting();

// For workers. A process that gets no_station is not needed.
StationIndex roster_take_seat();
StationIndex roster_wait_in_reserve();
bool roster_asked_to_leave(StationIndex station);
void roster_keep_seat(StationIndex station);
void roster_leave_seat(StationIndex station);
void roster_announce_change();
void roster_report(StationIndex station, const WorkerReport &report);

// Returns the station's store, or no_store if it is vacant.
StoreId roster_read_report(StationIndex station, WorkerReport &report);

} // namespace serialgrain
