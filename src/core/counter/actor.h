// One counter in shared memory: the last number issued, the limit that the store allows, and the
// callers that wait for the worker. Every method is one atomic step.
// Its states are drawn in docs/design.md.
#pragma once

#include <atomic>
#include <cstdint>

#include "core/counter/counter.h"
#include "core/counter/lease_policy.h"
#include "core/counter/spin_lock.h"
#include "core/counter/task.h"

namespace serialgrain
{

// Counts an actor's lives, so that a caller that stalled cannot draw from the next name's.
using Generation = std::uint64_t;

// Counts the edits of a store. A lease from an earlier edit count may have been overwritten.
using EditCount = std::uint64_t;
constexpr EditCount never_leased = 0;

using CallerIndex = std::uint32_t;
constexpr CallerIndex no_caller = UINT32_MAX;

// A caller's place in a queue. Each process has one, guarded by the actor that it waits on.
struct alignas(64) Request
{
	std::atomic<Outcome> outcome{Outcome::done};
	Number value = 0;
	Lsn lsn = 0;
	Command command{};
	EditCount edit_count = never_leased;
	CallerIndex previous = no_caller;
	CallerIndex next = no_caller;

	// For the caller, which needs no lock.
	Reply reply() const
	{
		const Outcome seen = outcome.load(std::memory_order_acquire);

		return seen == Outcome::pending ? Reply{seen} : Reply{seen, value, lsn};
	}
};

// Why the worker looks at an actor.
enum class Visit : std::uint8_t
{
	mail,
	sweep,
	eviction,
	departure,
};

enum class Retire : std::uint8_t
{
	if_unused, // nothing to give back, and nobody waiting
	if_exact,  // nothing to give back
	always,    // what is left of the lease is skipped
};

struct ActorView
{
	RowVersion version;
	Number last;
	Microseconds used_at;
	bool current; // no edit of the store has come since its lease
	bool frozen;  // issues nothing until the worker has written its row again
};

class alignas(64) Actor
{
public:
	// Draws from the lease if it can. Sets `post` if the worker should hear of this actor.
	Reply try_draw(Generation generation, const std::atomic<EditCount> &edit_count,
				   const Command &draw, const Stride &stride, bool &post)
	{
		const SpinLock::Guard guard(lock_);

		if (generation != generation_)
			return {Outcome::dismissed};
		return is_open(edit_count) ? take(draw, stride, post) : Reply{Outcome::pending};
	}

	// The same for any command, but a pending caller joins the queue.
	Reply submit(Generation generation, const std::atomic<EditCount> &edit_count,
				 const Command &command, const Stride &stride, Request *requests,
				 CallerIndex caller, bool &post);

	// Leaves the queue, unless the answer has come.
	Obstacle withdraw(Request *requests, CallerIndex caller);

	ActorView view(const std::atomic<EditCount> &edit_count, const Request *requests);

	// For the actor table, which holds the bucket's lock.
	Generation generation() const { return generation_; }
	void activate();
	bool retire(Retire condition);

	// For the worker. Each task with a write to make ends in publish or abandon.
	Task plan(Visit visit, const Request *requests, const LeasePolicy &policy, const Stride &stride,
			  Microseconds now);
	CallerIndex publish(const Task &task, EditCount edit_count, RowVersion version, Lsn lsn,
						const Stride &stride, Request *requests);
	void abandon(Obstacle obstacle);
	bool wants_worker();

	// These answer the head of the queue, and return whom to wake.
	CallerIndex serve_next(const Stride &stride, Request *requests);
	CallerIndex dismiss_next(Request *requests);

private:
	// The edit count is read under the lock: whoever moves it and then views us sees every draw.
	bool is_open(const std::atomic<EditCount> &edit_count) const
	{
		return !closed_ && head_ == no_caller &&
			   edit_count_ == edit_count.load(std::memory_order_acquire);
	}

	Reply take(const Command &draw, const Stride &stride, bool &post)
	{
		Number last = 0;

		if (!stride.last_of(draw.start(last_), draw.amount, last) || last > draw.ceiling)
			return {Outcome::exhausted};
		if (last > limit_)
			return {Outcome::pending};

		last_ = last;
		touched_ = true;
		if (last > extend_at_ && !running_low_)
			post = running_low_ = true;
		return {Outcome::done, stride.first_of(last, draw.amount), lsn_};
	}

	bool lease_covers_head(const Request *requests) const;
	Goal choose_goal(Visit visit, const Request *requests, Microseconds settle_after,
					 Microseconds now);
	CallerIndex answer(Request *requests, CallerIndex caller, const Reply &reply);

	// What a draw touches fills one cache line.
	SpinLock lock_;
	bool closed_ = false;      // the worker is writing a position that must not move
	bool touched_ = false;     // used since the worker last looked
	bool running_low_ = false; // the worker has been asked to extend the lease
	CallerIndex head_ = no_caller;
	Generation generation_ = 0;
	EditCount edit_count_ = never_leased;
	Number last_ = 0;
	Number limit_ = 0; // the row's `reserved`
	Number extend_at_ = 0;
	Lsn lsn_ = 0;
	CallerIndex tail_ = no_caller;
	RowVersion version_ = no_row;

	Number wanted_ = 0;         // by the draws in the queue
	bool planned_ = false;      // has a task in the worker's current batch
	bool head_planned_ = false; // that task is the command of the caller at the head
	Obstacle obstacle_ = Obstacle::none;
	Microseconds used_at_ = 0;

	// The previous lease, from which the next is sized.
	Number spare_ = 0;
	Number leased_from_ = 0;
	Microseconds leased_at_ = 0;
};

} // namespace serialgrain
