// When a worker leaves its slot.
//
// It departs when it is idle, terminated, given notice for another store, or in the way of a
// command that has locked its database. It then settles all its actors, so with no worker the store
// is exact. If an actor cannot be settled, it goes back to serving. But a worker that is terminated
// or ordered out must go: after two seconds it abandons those leases, as a crash would.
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
