#include "core/counter/actor.h"

#include <algorithm>

#include "core/checks.h"

namespace serialgrain
{

static_assert(sizeof(Actor) == 128, "one cache line for draws, and one for the worker");

Reply
Actor::submit(Generation generation, const std::atomic<EditCount> &edit_count,
			  const Command &command, const Stride &stride, Request *requests, CallerIndex caller,
			  bool &post)
{
	const SpinLock::Guard guard(lock_);

	if (!guard)
		return {Outcome::busy};
	if (generation != generation_)
		return {Outcome::dismissed};

	if (command.verb == Verb::draw)
	{
		const Reply reply =
			serves_at_once(edit_count) ? take(command, stride, post) : Reply{Outcome::pending};

		if (reply.outcome != Outcome::pending)
			return reply;
		wanted_ += command.amount;
	}

	// Later draws queue behind this one, so small ones cannot starve a batch.
	Request &request = requests[caller];

	assert(request.outcome.load(std::memory_order_relaxed) != Outcome::pending);
	request.outcome.store(Outcome::pending, std::memory_order_relaxed);
	request.given_up.store(false, std::memory_order_relaxed);
	request.clearance.store(Clearance::pending, std::memory_order_relaxed);
	request.command = command;
	request.edit_count = edit_count.load(std::memory_order_acquire);
	request.previous = tail_;
	request.next = no_caller;
	(tail_ == no_caller ? head_ : requests[tail_].next) = caller;
	tail_ = caller;
	touched_ = post = true;
	return {Outcome::pending};
}

Obstacle
Actor::withdraw(Request *requests, CallerIndex caller)
{
	const SpinLock::Guard guard(lock_);

	if (!guard)
	{
		requests[caller].given_up.store(true, std::memory_order_relaxed);
		return Obstacle::spinlock_held;
	}
	if (requests[caller].outcome.load(std::memory_order_relaxed) != Outcome::pending)
		return Obstacle::none;
	answer(requests, caller, {Outcome::dismissed});
	return obstacle_;
}

bool
Actor::view(const std::atomic<EditCount> &edit_count, Look look, ActorView &view)
{
	const SpinLock::Guard guard(lock_);

	if (!guard)
		return false;
	if (look == Look::and_stop)
		edit_count_ = never_leased;
	view = {version_,
			last_,
			unrecorded_through_,
			used_at_,
			edit_count_ == edit_count.load(std::memory_order_acquire),
			has_task()};
	return true;
}

// This needs no lock: a caller with an old handle reads only the generation, and turns away.
void
Actor::activate()
{
	assert(state_ == ActorState::free);
	assert(tail_ == no_caller && wanted_ == 0);

	state_ = ActorState::open;
	touched_ = true;
	running_low_ = row_shows_lease_ = false;
	obstacle_ = Obstacle::none;
	edit_count_ = never_leased;
	version_ = no_row;
	last_ = limit_ = extend_at_ = ceiling_ = used_from_ = unrecorded_through_ = spare_ = 0;
	retry_at_ = errors_ = 0;
}

bool
Actor::may_retire(Retire condition) const
{
	switch (condition)
	{
		case Retire::if_unused:
			return is_settled() && head_ == no_caller;
		case Retire::if_settled:
			return is_settled();
		case Retire::if_spent:
			return last_ == limit_ && head_ == no_caller;
		case Retire::always:
			break;
	}
	return true;
}

bool
Actor::retire(Retire condition)
{
	const SpinLock::Guard guard(lock_);

	if (!guard || state_ >= ActorState::retired || !may_retire(condition))
		return false;

	assert(state_ == ActorState::open || condition == Retire::always);
	state_ = ActorState::retired;
	generation_++;
	return true;
}

Goal
Actor::choose_goal(Visit visit, const Request *requests, Microseconds settle_after,
				   Microseconds now)
{
	const Goal leave = is_settled() ? Goal::retire : Goal::settle;
	const bool in_use = touched_;

	if (in_use)
		used_at_ = now;
	if (visit != Visit::mail)
		touched_ = false;

	if (visit == Visit::departure)
		return leave;
	if (head_ != no_caller)
		return requests[head_].command.verb == Verb::draw ? Goal::lease : Goal::command;
	if (visit == Visit::eviction && !in_use)
		return leave;
	if (visit != Visit::mail && now - used_at_ >= settle_after)
		return leave;
	return running_low_ ? Goal::lease : Goal::none;
}

Task
Actor::plan(Visit visit, Request *requests, const LeasePolicy &policy, const Stride &stride,
			Microseconds now)
{
	Task task{};

	if (state_ != ActorState::open)
	{
		task.goal = has_task() ? Goal::none : Goal::release;
		return task;
	}

	const SpinLock::Guard guard(lock_);

	if (!guard)
	{
		task.obstacle = Obstacle::spinlock_held;
		return task;
	}

	drop_given_up(requests);
	task.goal = choose_goal(visit, requests, policy.settle_after, now);
	task.used_at = used_at_;
	if (task.goal == Goal::none || task.goal == Goal::retire)
		return task;
	if (now < retry_at_)
	{
		task.goal = Goal::none;
		task.obstacle = Obstacle::error;
		return task;
	}

	task.version = version_;
	task.last = last_;
	task.used = last_ - used_from_;
	task.unrecorded_through = unrecorded_through_;
	if (task.goal == Goal::lease)
		extend(task, requests, policy, stride, now);
	else
		close(task, requests);
	return task;
}

void
Actor::extend(Task &task, const Request *requests, const LeasePolicy &policy, const Stride &stride,
			  Microseconds now)
{
	state_ = ActorState::extending;
	task.wanted = wanted_;
	if (head_ != no_caller)
	{
		task.command = requests[head_].command;
		head_planned_ = true;
		note_range(task.command);
	}
	task.spare = policy.spare(spare_, task.used / stride.step, wanted_, now - leased_at_);
	task.ceiling = ceiling_;
	leased_at_ = now;
}

// The row is about to go down to `last_`, and a draw after this point would lie above it.
void
Actor::close(Task &task, const Request *requests)
{
	state_ = ActorState::closed;
	if (task.goal == Goal::command)
	{
		task.command = requests[head_].command;
		head_planned_ = true;
	}
}

void
Actor::reopen(Obstacle obstacle)
{
	assert(has_task() && 0 <= last_ && last_ <= limit_);
	state_ = ActorState::open;
	head_planned_ = false;
	obstacle_ = obstacle;
}

void
Actor::adopt_row(const Task &task, const Stride &stride)
{
	const bool has_row = task.write == Write::put;

	if (!has_row)
		last_ = used_from_ = 0;
	else if (task.edited || state_ == ActorState::closed)
		last_ = used_from_ = task.position;
	else
	{
		// Draws went on while the lease was extended, so `last_` may be beyond the task's position.
		// If it is short of it, the lease begins at a floor. The counter goes there even if that
		// caller has left, because the row explains no gap below the start of its lease.
		const Number jump = std::max<Number>(task.position - last_, 0);

		last_ += jump;
		used_from_ += task.used + jump;
	}

	limit_ = has_row ? task.reserved : 0;
	extend_at_ = limit_ - task.spare / 2 * stride.step;
	spare_ = static_cast<std::int32_t>(task.spare);
	running_low_ = false;
	lsn_ = task.lsn;
	version_ = has_row ? task.new_version : no_row;
	edit_count_ = has_row ? task.edit_count : never_leased;

	// A settle leaves `leased_from` set if it could not record a skip. The actor counts as settled
	// all the same, so that it can retire, and the row's next writer records the skip.
	row_shows_lease_ = has_row && task.leased_from != not_leased && task.goal != Goal::settle;
	unrecorded_through_ = has_row ? task.unrecorded_through : 0;
}

bool
Actor::publish(const Task &task, const Stride &stride, Request *requests, CallerIndex &answered)
{
	const SpinLock::Guard guard(lock_);

	answered = no_caller;
	if (!guard)
		return false;

	adopt_row(task, stride);
	drop_given_up(requests);
	if (head_planned_ && task.reply.outcome != Outcome::pending)
		answered = answer(requests, head_, {task.reply.outcome, task.reply.value, task.lsn});
	retry_at_ = errors_ = 0;
	reopen(Obstacle::none);
	return true;
}

// A write that fails uses a transaction ID and leaves a dead row, so each retry waits longer.
bool
Actor::abandon(Obstacle obstacle, Microseconds now)
{
	const SpinLock::Guard guard(lock_);

	if (!guard)
		return false;
	if (obstacle == Obstacle::error)
	{
		const Microseconds backoff = retry_interval << errors_;

		retry_at_ = now + std::min(backoff, longest_backoff);
		if (backoff < longest_backoff)
			errors_++;
	}
	reopen(obstacle);
	return true;
}

bool
Actor::wants_worker()
{
	const SpinLock::Guard guard(lock_);

	return !guard || head_ != no_caller || running_low_;
}

Clearance
Actor::clearance(const Request *requests)
{
	const SpinLock::Guard guard(lock_);

	if (!guard || !head_planned_ || requests[head_].given_up.load(std::memory_order_relaxed))
		return Clearance::refused;
	return requests[head_].clearance.load(std::memory_order_relaxed);
}

// A caller must see the edits that came before it did, but need not wait for later ones. Edit
// counts rise along the queue, so if the head is not covered, nobody is.
bool
Actor::lease_covers_head(const Request *requests) const
{
	return head_ != no_caller && requests[head_].edit_count <= edit_count_;
}

CallerIndex
Actor::serve_next(const Stride &stride, Request *requests)
{
	const SpinLock::Guard guard(lock_);

	if (!guard)
		return no_caller;

	assert(state_ == ActorState::open);
	drop_given_up(requests);
	if (!lease_covers_head(requests) || requests[head_].command.verb != Verb::draw)
		return no_caller;

	bool post = false; // the worker asks wants_worker() instead
	const Reply reply = take(requests[head_].command, stride, post);

	return reply.outcome == Outcome::pending ? no_caller : answer(requests, head_, reply);
}

CallerIndex
Actor::dismiss_next(Request *requests)
{
	if (state_ != ActorState::retired)
		return no_caller;

	const SpinLock::Guard guard(lock_);

	if (!guard)
		return no_caller;
	if (head_ != no_caller)
		return answer(requests, head_, {Outcome::dismissed});
	state_ = ActorState::free;
	return no_caller;
}

void
Actor::drop_given_up(Request *requests)
{
	while (head_ != no_caller && requests[head_].given_up.load(std::memory_order_relaxed))
		answer(requests, head_, {Outcome::dismissed});
}

CallerIndex
Actor::answer(Request *requests, CallerIndex caller, const Reply &reply)
{
	Request &request = requests[caller];

	assert(reply.outcome != Outcome::pending);
	if (caller == head_)
		head_planned_ = false;
	if (request.command.verb == Verb::draw)
		wanted_ -= request.command.amount;
	(request.previous == no_caller ? head_ : requests[request.previous].next) = request.next;
	(request.next == no_caller ? tail_ : requests[request.next].previous) = request.previous;
	assert(head_ == no_caller ? tail_ == no_caller && wanted_ == 0 : wanted_ >= 0);

	request.value = reply.value;
	request.lsn = reply.lsn;

	// Last, because the caller may reuse its request from here on.
	request.outcome.store(reply.outcome, std::memory_order_release);
	return caller;
}

} // namespace serialgrain
