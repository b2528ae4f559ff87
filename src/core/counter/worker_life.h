// When a worker leaves its slot. Its states are drawn in docs/design.md.
#pragma once

#include <cstdint>

#include "core/counter/launch_queue.h"
#include "core/counter/scheduler.h"

namespace serialgrain
{

enum class WorkerState : std::uint8_t
{
	serving,
	departing, // admits no new name, and settles its actors
	gone,      // has no actor left, and may exit
};

// What the worker knows of the world outside.
struct Circumstances
{
	Notice notice;
	bool terminated;
	bool in_the_way; // of a command on its database
	bool store_dropped;
};

class WorkerLife
{
public:
	WorkerLife(Scheduler &scheduler, StoreId store, Microseconds now)
		: scheduler_(scheduler), store_(store), entered_at_(now)
	{
	}

	// Call this after each batch. From departing back to serving, tell the launch queue.
	void advance(const Circumstances &circumstances, Microseconds now);

	WorkerState state() const { return state_; }

private:
	void continue_departure(const Circumstances &circumstances, Microseconds now);
	bool should_leave(const Circumstances &circumstances, Microseconds now) const;
	bool must_leave(const Circumstances &circumstances) const;

	// Changes of state.
	void depart(Microseconds now);
	void stay(Microseconds now);
	void leave();
	void abandon_leases(Microseconds now);

	Scheduler &scheduler_;
	StoreId store_;
	WorkerState state_ = WorkerState::serving;
	Microseconds entered_at_; // that state
	Microseconds serve_until_ = 0;
};

} // namespace serialgrain
