#include "core/counter/actor.h"

namespace serialgrain
{

Reply
Actor::submit(Generation generation, const std::atomic<EditCount> &edit_count,
			  const Command &command, const Stride &stride, Request *requests, CallerIndex caller,
			  bool &post)
{
	const SpinLock::Guard guard(lock_);

	if (generation != generation_)
		return {Outcome::dismissed};

	if (command.verb == Verb::draw)
	{
		const Reply reply =
			is_open(edit_count) ? take(command, stride, post) : Reply{Outcome::pending};

		if (reply.outcome != Outcome::pending)
			return reply;
		wanted_ += command.amount;
	}

	// Later draws queue behind this one, so small ones cannot starve a batch.
	Request &request = requests[caller];

	request.outcome.store(Outcome::pending, std::memory_order_relaxed);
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

	if (requests[caller].outcome.load(std::memory_order_relaxed) != Outcome::pending)
		return Obstacle::none;
	answer(requests, caller, {Outcome::dismissed});
	return obstacle_;
}

ActorView
Actor::view(const std::atomic<EditCount> &edit_count, const Request *requests)
{
	const SpinLock::Guard guard(lock_);
	const bool current = edit_count_ == edit_count.load(std::memory_order_acquire);

	return {version_, last_, used_at_, current, !current && !lease_covers_head(requests)};
}

void
Actor::activate()
{
	const SpinLock::Guard guard(lock_);

	closed_ = running_low_ = planned_ = false;
	touched_ = true;
	obstacle_ = Obstacle::none;
	edit_count_ = never_leased;
	version_ = no_row;
	last_ = limit_ = extend_at_ = leased_from_ = spare_ = 0;
}

bool
Actor::retire(Retire condition)
{
	const SpinLock::Guard guard(lock_);

	if (condition != Retire::always && last_ != limit_)
		return false;
	if (condition == Retire::if_unused && head_ != no_caller)
		return false;
	generation_++;
	return true;
}

Goal
Actor::choose_goal(Visit visit, const Request *requests, Microseconds settle_after,
				   Microseconds now)
{
	const Goal leave = last_ == limit_ ? Goal::retire : Goal::settle;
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
Actor::plan(Visit visit, const Request *requests, const LeasePolicy &policy, const Stride &stride,
			Microseconds now)
{
	Task task{};
	const SpinLock::Guard guard(lock_);

	if (!planned_)
		task.goal = choose_goal(visit, requests, policy.settle_after, now);
	task.used_at = used_at_;
	if (task.goal == Goal::none || task.goal == Goal::retire)
		return task;

	planned_ = true;
	task.version = version_;
	task.last = last_;
	if (task.goal == Goal::lease)
	{
		task.wanted = wanted_;
		if (head_ != no_caller)
			task.command = requests[head_].command;
		task.spare = policy.spare(spare_, (last_ - leased_from_) / stride.step, now - leased_at_);
		leased_at_ = now;
		return task;
	}

	// The row is about to go down to `last_`, and a draw after this point would lie above it.
	closed_ = true;
	if (task.goal == Goal::command)
	{
		task.command = requests[head_].command;
		head_planned_ = true;
	}
	return task;
}

CallerIndex
Actor::publish(const Task &task, EditCount edit_count, RowVersion version, Lsn lsn,
			   const Stride &stride, Request *requests)
{
	const SpinLock::Guard guard(lock_);
	const bool holds_row = task.write == Write::put;

	// During a plain extension draws went on, and `last_` is newer than the task.
	if (task.edited || closed_)
		last_ = task.position;
	limit_ = task.reserved;
	extend_at_ = limit_ - task.spare / 2 * stride.step;
	lsn_ = lsn;
	version_ = holds_row ? version : no_row;
	edit_count_ = holds_row ? edit_count : never_leased;
	if (!holds_row)
		last_ = limit_ = 0;

	spare_ = task.spare;
	leased_from_ = holds_row ? task.position : 0;
	closed_ = running_low_ = planned_ = false;
	obstacle_ = Obstacle::none;

	if (!head_planned_)
		return no_caller;
	return answer(requests, head_, {task.reply.outcome, task.reply.value, lsn});
}

void
Actor::abandon(Obstacle obstacle)
{
	const SpinLock::Guard guard(lock_);

	closed_ = planned_ = head_planned_ = false;
	obstacle_ = obstacle;
}

bool
Actor::wants_worker()
{
	const SpinLock::Guard guard(lock_);

	return head_ != no_caller || running_low_;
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

	if (!lease_covers_head(requests) || requests[head_].command.verb != Verb::draw)
		return no_caller;

	bool post = false; // the worker asks wants_worker() instead
	const Reply reply = take(requests[head_].command, stride, post);

	return reply.outcome == Outcome::pending ? no_caller : answer(requests, head_, reply);
}

CallerIndex
Actor::dismiss_next(Request *requests)
{
	const SpinLock::Guard guard(lock_);

	return head_ == no_caller ? no_caller : answer(requests, head_, {Outcome::dismissed});
}

CallerIndex
Actor::answer(Request *requests, CallerIndex caller, const Reply &reply)
{
	Request &request = requests[caller];

	if (caller == head_)
		head_planned_ = false;
	if (request.command.verb == Verb::draw)
		wanted_ -= request.command.amount;
	(request.previous == no_caller ? head_ : requests[request.previous].next) = request.next;
	(request.next == no_caller ? tail_ : requests[request.next].previous) = request.previous;

	request.value = reply.value;
	request.lsn = reply.lsn;

	// Last, because the caller may reuse its request from here on.
	request.outcome.store(reply.outcome, std::memory_order_release);
	return caller;
}

} // namespace serialgrain
