#include "core/counter/scheduler.h"

#include <algorithm>

namespace serialgrain
{

Scheduler::Scheduler(ActorTable &table, SlotIndex slot, Wake wake)
	: table_(table), slot_(table.slot(slot)), slot_index_(slot), wake_(wake)
{
}

bool
Scheduler::gather(const LeasePolicy &policy, Microseconds now)
{
	// Read before any row is, so that an edit that commits during the batch outdates its leases.
	edit_count_ = slot_.edit_count.load();
	now_ = now;
	if (reason_ != Visit::departure)
		read_mail(policy);
	sweep(policy);
	wake_all();
	return task_count_ > 0;
}

void
Scheduler::publish(RowVersion version, Lsn lsn)
{
	for (const Task &task : *this)
	{
		Actor &actor = table_.actor(task.actor);
		const bool stored = task.obstacle == Obstacle::none;

		if (stored)
		{
			wake_later(
				actor.publish(task, edit_count_, version, lsn, table_.stride(), table_.requests()));
			if (task.write == Write::put && task.goal != Goal::command)
				(task.goal == Goal::lease ? tally_.leases : tally_.settles)++;
		}
		else
			actor.abandon(task.obstacle);
		follow_up(task, stored);
	}
	task_count_ = 0;
	wake_all();
}

void
Scheduler::abandon()
{
	// Tasks without an obstacle are tried again at once, which is futile if none was to blame.
	const bool blameless = std::all_of(
		begin(), end(), [](const Task &task) { return task.obstacle == Obstacle::none; });

	for (Task &task : *this)
	{
		if (blameless)
			task.obstacle = Obstacle::error;
		table_.actor(task.actor).abandon(task.obstacle);
		follow_up(task, false);
	}
	task_count_ = 0;
	wake_all();
}

Microseconds
Scheduler::next_due() const
{
	if (sweeping())
		return now_;
	return crowded() ? std::min(next_sweep_, next_eviction_) : next_sweep_;
}

void
Scheduler::depart()
{
	table_.admit(slot_index_, no_store);
	reason_ = Visit::departure;
	unvisited_ = table_.dimensions().actors;
}

void
Scheduler::stay(StoreId store)
{
	table_.admit(slot_index_, store);
	reason_ = Visit::sweep;
}

void
Scheduler::discard()
{
	table_.admit(slot_index_, no_store);
	task_count_ = 0;
	for (ActorIndex index = 0; index < table_.dimensions().actors; index++)
		if (table_.belongs(index, slot_index_))
			retire(index, Retire::always);
	wake_all();
}

void
Scheduler::read_mail(const LeasePolicy &policy)
{
	ActorIndex index = no_actor;

	for (std::size_t read = 0; read < tasks_per_source && slot_.mailbox.receive(index); read++)
		if (table_.belongs(index, slot_index_))
			visit(index, Visit::mail, policy);
}

void
Scheduler::sweep(const LeasePolicy &policy)
{
	const std::uint32_t actors = table_.dimensions().actors;

	if (reason_ != Visit::departure)
	{
		if (slot_.mailbox.take_overflow() || now_ >= next_sweep_)
		{
			unvisited_ = actors;
			next_sweep_ = now_ + std::min(tick, policy.settle_after);
		}
		if (crowded() && now_ >= next_eviction_)
		{
			unvisited_ = actors;
			reason_ = Visit::eviction;
			next_eviction_ = now_ + eviction_interval;
		}
	}

	const std::size_t task_limit = task_count_ + tasks_per_source;
	std::size_t visits = 0;

	for (; unvisited_ > 0 && visits < visits_per_batch && task_count_ < task_limit; unvisited_--)
	{
		if (++hand_ == actors)
			hand_ = 0;
		if (!table_.belongs(hand_, slot_index_))
			continue;
		if (reason_ == Visit::eviction && table_.free_actors() > actors / roomy_from)
			reason_ = Visit::sweep;
		visit(hand_, reason_, policy);
		visits++;
	}
	if (reason_ == Visit::eviction && !sweeping())
		reason_ = Visit::sweep;
}

// A slot that holds few of the actors keeps them until none at all is free.
bool
Scheduler::crowded() const
{
	const Dimensions &dimensions = table_.dimensions();
	const std::uint32_t free = table_.free_actors();
	const std::uint32_t share = free == 0 ? 0 : dimensions.actors / dimensions.slots / 2;

	return free <= dimensions.actors / crowded_below && slot_.actors.load() > share;
}

void
Scheduler::visit(ActorIndex index, Visit reason, const LeasePolicy &policy)
{
	Task task = table_.actor(index).plan(reason, table_.requests(), policy, table_.stride(), now_);

	used_at_ = std::max(used_at_, task.used_at);
	if (task.goal == Goal::none)
		return;
	if (reason == Visit::eviction && (task.goal == Goal::retire || task.goal == Goal::settle))
		tally_.evictions++;

	task.actor = index;
	if (task.goal != Goal::retire)
		tasks_[task_count_++] = task;
	else
		retire(index, reason == Visit::departure ? Retire::if_exact : Retire::if_unused);
}

// Leaves no caller of this task's actor forgotten: each is answered, or will be looked at again.
void
Scheduler::follow_up(const Task &task, bool stored)
{
	Actor &actor = table_.actor(task.actor);

	if (!stored)
		next_eviction_ = now_ + retry_interval;
	if (stored && reason_ == Visit::departure && retire(task.actor, Retire::if_exact))
		return;

	while (wake_later(actor.serve_next(table_.stride(), table_.requests())))
		;

	if (!actor.wants_worker())
	{
		if (stored && (task.goal == Goal::settle || task.write != Write::put))
			retire(task.actor, Retire::if_unused);
	}
	else if (task.obstacle == Obstacle::none)
		slot_.mailbox.post(task.actor);
	else
		next_sweep_ = std::min(next_sweep_, now_ + retry_interval);
}

bool
Scheduler::retire(ActorIndex index, Retire condition)
{
	if (!table_.retire(index, condition))
		return false;
	while (wake_later(table_.actor(index).dismiss_next(table_.requests())))
		;
	table_.release(index);
	return true;
}

// A caller woken early could take our CPU and join the queue that we are still emptying.
bool
Scheduler::wake_later(CallerIndex caller)
{
	if (caller == no_caller)
		return false;
	if (answered_count_ == answered_.size())
		wake_all();
	answered_[answered_count_++] = caller;
	tally_.waits++;
	return true;
}

void
Scheduler::wake_all()
{
	for (std::size_t position = 0; position < answered_count_; position++)
		wake_(answered_[position]);
	answered_count_ = 0;
}

} // namespace serialgrain
