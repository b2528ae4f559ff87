// The clock, and the ways to wait.
#pragma once

#include <cstdint>

#include "core/limits.h"

#include "pg/server.h"

extern "C"
{
#include "datatype/timestamp.h"
}

namespace serialgrain
{

// Deadlines use this clock, so that setting the date cannot stretch a wait.
Microseconds clock_now();
TimestampTz timestamp_of(Microseconds moment);

enum class WaitFor : std::uint8_t
{
	lease,   // a caller, for its worker's answer
	vacancy, // a caller, for a worker or a free actor
	exit,    // DROP DATABASE, for the worker to leave
	mail,    // the worker, idle
};

uint32 wait_event(WaitFor reason);

// Returns by `deadline`, or when woken. Check for what you wait for after each call.
void sleep_until(Microseconds deadline, WaitFor reason);
void wake_process(std::uint32_t proc_number);

// Polls for up to spin_time, and lets anyone else who wants this CPU have it.
bool spin_until(bool (*ready)());

} // namespace serialgrain
