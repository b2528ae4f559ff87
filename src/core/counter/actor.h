// One counter in shared memory: the last number issued, the limit that the store allows, and the
// callers that wait for the worker. Every method is one atomic step, and says so if it could not
// take the actor's lock.
#pragma once

#include <atomic>
#include <cstdint>

#include "core/counter/counter.h"
#include "core/counter/lease_policy.h"
#include "core/counter/spin_lock.h"
#include "core/counter/task.h"

namespace serialgrain
{

// Counts the names that an actor has served, so that a caller that stalled cannot draw from the
// next one.
using Generation = std::uint64_t;

using CallerIndex = std::uint32_t;
constexpr CallerIndex no_caller = UINT32_MAX;

// Whether a command that came without `may_create` may create its counter after all. Its caller
// looks into that while the worker looks for the row, and not before, which would take longer.
enum class Clearance : std::uint8_t
{
	pending,
	granted,
	refused,
};

// A caller's place in a queue. Each process has one, guarded by the actor that it waits on.
struct alignas(64) Request
{
	std::atomic<Outcome> outcome{Outcome::done};
	std::atomic<bool> given_up{false}; // the caller has gone, but could not take it off the queue
	std::atomic<Clearance> clearance{Clearance::refused}; // its caller sets this without the lock
	ActorIndex actor = no_actor; // whose queue it joined last; only its caller uses this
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

// Once an actor is active, only its worker changes this. It goes from free to open, from there to
// extending or closed and back, and through retired to free again. It is closed before its exact
// position is written, or a draw could land above the stored bound.
enum class ActorState : std::uint8_t
{
	open,      // draws come from its lease, if that is current and has room
	extending, // the same, while the worker writes a larger lease
	closed,    // the worker writes an exact position, which must not move meanwhile
	retired,   // its name no longer leads to it, and its callers are being dismissed
	free,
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
	if_unused,  // its row is settled, and nobody is waiting
	if_settled, // its row is settled
	if_spent,   // its lease is used up, and nobody is waiting. The row may still show that lease.
	always,     // what is left of the lease is skipped
};

// Who knows the position behind one version of a row.
enum class Holder : std::uint8_t
{
	actor,
	row,     // no actor has a lease on it, so the counter goes on from `reserved`
	unknown, // the worker may have committed that version and not yet told the actor: ask again
};

struct ActorView
{
	RowVersion version;
	Number last;
	Number unrecorded_through; // see Task
	Microseconds used_at;
	bool current;  // no edit of the store has come since its lease
	bool has_task; // the worker is writing its row

	Holder holder_of(RowVersion row) const
	{
		if (version == row)
			return Holder::actor;
		return has_task ? Holder::unknown : Holder::row;
	}
};

// Whether looking at an actor also stops it.
enum class Look : std::uint8_t
{
	only,
	and_stop, // it issues nothing more until the worker has written its row again
};

class alignas(64) Actor
{
public:
	// Draws from the lease if it can. Sets `post` if the worker should hear of this actor.
	Reply try_draw(Generation generation, const std::atomic<EditCount> &edit_count,
				   const Command &draw, const Stride &stride, bool &post)
	{
		const SpinLock::Guard guard(lock_);

		if (!guard)
			return {Outcome::busy};
		if (generation != generation_)
			return {Outcome::dismissed};
		return serves_at_once(edit_count) ? take(draw, stride, post) : Reply{Outcome::pending};
	}

	// The same for any command, but a pending caller joins the queue.
	Reply submit(Generation generation, const std::atomic<EditCount> &edit_count,
				 const Command &command, const Stride &stride, Request *requests,
				 CallerIndex caller, bool &post);

	// Leaves the queue, unless the answer has come, and returns what held the caller up. Without
	// the lock the request stays pending, but the worker will pass over it.
	Obstacle withdraw(Request *requests, CallerIndex caller);

	bool view(const std::atomic<EditCount> &edit_count, Look look, ActorView &view);

	// For the actor table, which holds the bucket's lock.
	Generation generation() const { return generation_; }
	void activate();
	bool retire(Retire condition);

	// For the worker. A plan with no goal but an obstacle must be tried again soon. A task that
	// writes ends in publish() or abandon(), which must be repeated until they give true.
	ActorState state() const { return state_; }
	Task plan(Visit visit, Request *requests, const LeasePolicy &policy, const Stride &stride,
			  Microseconds now);
	bool publish(const Task &task, const Stride &stride, Request *requests, CallerIndex &answered);
	bool abandon(Obstacle obstacle, Microseconds now);
	bool wants_worker();

	// Of the caller that the worker's task was planned for. Refused if that one has left.
	Clearance clearance(const Request *requests);

	// These answer the head of the queue, and return whom to wake. The second is for a retired
	// actor, which becomes free when nobody is left.
	CallerIndex serve_next(const Stride &stride, Request *requests);
	CallerIndex dismiss_next(Request *requests);

	// For tests, which play a process that is stopped while it holds this.
	SpinLock &lock() { return lock_; }

private:
	// The edit count is read under the lock. So once an editor has raised it and then looked at
	// this actor, no draw that the editor did not see can succeed.
	bool serves_at_once(const std::atomic<EditCount> &edit_count) const
	{
		return state_ <= ActorState::extending && head_ == no_caller &&
			   edit_count_ == edit_count.load(std::memory_order_acquire);
	}

	Reply take(const Command &draw, const Stride &stride, bool &post)
	{
		Number last = 0;

		if (!draw.fits(last_, stride, last))
			return {Outcome::exhausted};
		if (last > limit_)
			return {Outcome::pending};

		// A jump to the floor is not use, and must not make the next lease larger.
		if (__builtin_expect(draw.start(last_) != last_, 0))
			used_from_ += draw.start(last_) - last_;
		last_ = last;
		touched_ = true;
		if (last > extend_at_ && !running_low_)
		{
			post = running_low_ = true;
			note_range(draw);
		}
		return {Outcome::done, stride.first_of(last, draw.amount), lsn_};
	}

	// For the draw that asks for a lease: the first in the queue, or one that finds the lease
	// running low. Callers may disagree about the range, so the nearest end counts until the
	// counter has reached it.
	void note_range(const Command &draw)
	{
		if (draw.ceiling > last_ && (draw.ceiling < ceiling_ || ceiling_ <= last_))
			ceiling_ = draw.ceiling;
	}

	bool has_task() const
	{
		return state_ == ActorState::extending || state_ == ActorState::closed;
	}
	bool is_settled() const { return last_ == limit_ && !row_shows_lease_; }
	bool may_retire(Retire condition) const;
	bool lease_covers_head(const Request *requests) const;
	Goal choose_goal(Visit visit, const Request *requests, Microseconds settle_after,
					 Microseconds now);

	// Changes of state.
	void extend(Task &task, const Request *requests, const LeasePolicy &policy,
				const Stride &stride, Microseconds now);
	void close(Task &task, const Request *requests);
	void reopen(Obstacle obstacle);

	void adopt_row(const Task &task, const Stride &stride);
	void drop_given_up(Request *requests);
	CallerIndex answer(Request *requests, CallerIndex caller, const Reply &reply);

	// What a draw touches fills one cache line.
	SpinLock lock_;
	ActorState state_ = ActorState::free;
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

	Number wanted_ = 0;            // by the draws in the queue
	bool head_planned_ = false;    // the worker's task was planned for the first caller
	bool row_shows_lease_ = false; // a settle must clear it, or a false skip would be recorded
	Obstacle obstacle_ = Obstacle::none;
	std::uint8_t errors_ = 0; // in a row, until the wait that follows them is at its longest
	std::int32_t spare_ = 0;  // of the previous lease
	Microseconds retry_at_ = 0;
	Microseconds used_at_ = 0;
	Number unrecorded_through_ = 0; // see Task

	// With `spare_`, these size the next lease.
	Number ceiling_ = 0;   // see note_range()
	Number used_from_ = 0; // `last_` less this is how much has been drawn since `leased_at_`
	Microseconds leased_at_ = 0;
};

} // namespace serialgrain
