#include "core/counter/scheduler.h"

#include <algorithm>
#include <utility>

#include "core/checks.h"

namespace serialgrain
{

static_assert(need_no_destructor<Scheduler>);

Scheduler::Scheduler(ActorTable &table, SlotIndex slot, Wake wake)
	: table_(table), slot_(table.slot(slot)), slot_index_(slot), wake_(wake)
{
}

bool
Scheduler::gather(const LeasePolicy &policy, Microseconds now)
{
	assert(begin() == end());

	// Read before any row is, so that an edit that commits during the batch outdates its leases.
	edit_count_ = slot_.edit_count.load();
	policy_ = policy;
	now_ = now;
	handed_out_ = visits_ = mail_tasks_ = 0;
	if (now_ >= next_sweep_ && !(departing() && sweeping()))
	{
		unvisited_ = table_.dimensions().actors;
		next_sweep_ = now_ + (departing() ? retry_interval : std::min(tick, policy.settle_after));
		finish_tasks(0);
	}
	if (!departing())
	{
		read_mail();
		start_extra_sweep();
	}
	sweep(departing() ? tasks_per_source : std::exchange(share_, 1));
	wake_all();
	return batch_size() > 0;
}

Task *
Scheduler::next_task()
{
	if (handed_out_ == batch_size() && mail_tasks_ == 0 && batch_size() < tasks_per_source)
	{
		if (!departing())
			read_mail();
		if (mail_tasks_ == 0)
			sweep(1);
		wake_all();
	}
	return handed_out_ < batch_size() ? begin() + handed_out_++ : nullptr;
}

void
Scheduler::publish(RowVersion version, Lsn lsn)
{
	assert(handed_out_ == batch_size());

	// Each lease calls for a settle later on, so the sweep must keep pace with the mail.
	share_ = std::max<std::size_t>(mail_tasks_, 1);
	for (Task &task : *this)
	{
		task.committed = task.obstacle == Obstacle::none;
		task.edit_count = edit_count_;
		task.new_version = version;
		task.lsn = lsn;
		if (task.committed && task.write == Write::put && task.goal != Goal::command)
			count(task.goal == Goal::lease ? Event::lease : Event::settle);
	}
	finish_tasks(unfinished_);
}

void
Scheduler::abandon()
{
	// The next batch may fail too, before it has grown. Each failure can take a lock timeout, so a
	// sweep must not need one for each actor.
	share_ = tasks_per_source;

	// A task with no obstacle is tried again at once. If no task is to blame, the commit failed,
	// and would fail again: then they all wait.
	if (std::none_of(begin(), end(),
					 [](const Task &task) { return task.obstacle == Obstacle::error; }))
		for (Task &task : *this)
			if (task.obstacle == Obstacle::none)
				task.obstacle = Obstacle::error;
	finish_tasks(unfinished_);
}

Microseconds
Scheduler::next_due() const
{
	if (sweeping())
		return now_;
	return crowded() && !departing() ? std::min(next_sweep_, next_eviction_) : next_sweep_;
}

void
Scheduler::depart()
{
	table_.admit(slot_index_, no_store);
	reason_ = Visit::departure;
	unvisited_ = table_.dimensions().actors;
	next_sweep_ = now_ + retry_interval;
	met_lock_ = false;
}

void
Scheduler::stay(StoreId store)
{
	table_.admit(slot_index_, store);
	reason_ = Visit::sweep;
}

bool
Scheduler::discard()
{
	table_.admit(slot_index_, no_store);
	for (ActorIndex index = 0; index < table_.dimensions().actors; index++)
	{
		if (!table_.belongs(index, slot_index_))
			continue;
		if (table_.retire(index, Retire::always))
			unfinished_ = task_count_ =
				std::remove_if(tasks_.data(), end(),
							   [=](const Task &task) { return task.actor == index; }) -
				tasks_.data();
		release(index);
	}
	wake_all();
	return is_empty();
}

void
Scheduler::count(Event event)
{
	tally_[event]++;
	table_.totals()[event].fetch_add(1, std::memory_order_relaxed);
}

void
Scheduler::read_mail()
{
	ActorIndex index = no_actor;

	for (std::size_t read = 0; read < tasks_per_source && slot_.mailbox.receive(index); read++)
		if (table_.belongs(index, slot_index_))
			visit(index, Visit::mail);
}

void
Scheduler::start_extra_sweep()
{
	if (slot_.mailbox.take_overflow())
	{
		unvisited_ = table_.dimensions().actors;
		count(Event::overflow);
	}
	if (crowded() && now_ >= next_eviction_)
	{
		unvisited_ = table_.dimensions().actors;
		reason_ = Visit::eviction;
		next_eviction_ = now_ + eviction_interval;
	}
}

void
Scheduler::sweep(std::size_t tasks_wanted)
{
	const std::uint32_t actors = table_.dimensions().actors;
	const std::size_t task_limit = task_count_ + tasks_wanted;

	for (; unvisited_ > 0 && visits_ < visits_per_batch && task_count_ < task_limit; unvisited_--)
	{
		if (++hand_ == actors)
			hand_ = 0;
		if (!table_.belongs(hand_, slot_index_))
			continue;
		if (reason_ == Visit::eviction && table_.free_actors() > actors / roomy_from)
			reason_ = Visit::sweep;
		visit(hand_, reason_);
		visits_++;
	}
	if (reason_ == Visit::eviction && !sweeping())
		reason_ = Visit::sweep;
}

// Whether to evict. A slot with less than half its share of the actors does so only if none is
// free.
bool
Scheduler::crowded() const
{
	const Dimensions &dimensions = table_.dimensions();
	const std::uint32_t free = table_.free_actors();
	const std::uint32_t share = free == 0 ? 0 : dimensions.actors / dimensions.slots / 2;

	return free <= dimensions.actors / crowded_below && slot_.actors.load() > share;
}

void
Scheduler::visit(ActorIndex index, Visit reason)
{
	// Only unfinished tasks can fill the array.
	if (task_count_ == tasks_.size())
		return retry_soon(Obstacle::spinlock_held);

	Task task = table_.actor(index).plan(reason, table_.requests(), policy_, table_.stride(), now_);

	task.actor = index;
	used_at_ = std::max(used_at_, task.used_at);
	if (reason == Visit::eviction && (task.goal == Goal::retire || task.goal == Goal::settle))
		count(Event::eviction);

	if (task.obstacle != Obstacle::none)
		retry_soon(task.obstacle);
	else if (task.goal == Goal::release)
		release(index);
	else if (task.goal == Goal::retire)
		retire(index, departing() ? Retire::if_settled : Retire::if_unused);
	else if (task.goal != Goal::none)
	{
		tasks_[task_count_++] = task;
		if (reason == Visit::mail)
			mail_tasks_++;
	}
}

void
Scheduler::retry_soon(Obstacle obstacle)
{
	next_sweep_ = std::min(next_sweep_, now_ + retry_interval);
	next_eviction_ = now_ + retry_interval;
	met_lock_ |= obstacle != Obstacle::error;
}

// Tells the actors how their tasks ended. Where that is not possible yet, the task is kept.
void
Scheduler::finish_tasks(std::size_t first)
{
	unfinished_ = first;
	for (std::size_t index = first; index < task_count_; index++)
	{
		if (finish(tasks_[index]))
			continue;
		tasks_[unfinished_++] = tasks_[index];
		retry_soon(Obstacle::spinlock_held);
	}
	task_count_ = unfinished_;
	wake_all();
}

bool
Scheduler::finish(const Task &task)
{
	Actor &actor = table_.actor(task.actor);
	CallerIndex answered = no_caller;

	if (task.committed ? !actor.publish(task, table_.stride(), table_.requests(), answered)
					   : !actor.abandon(task.obstacle, now_))
		return false;
	wake_later(answered);
	follow_up(task);
	return true;
}

// Each caller of this task's actor is either answered now, or sure to be looked at again soon.
void
Scheduler::follow_up(const Task &task)
{
	Actor &actor = table_.actor(task.actor);

	if (task.committed && departing() && retire(task.actor, Retire::if_settled))
		return;

	while (wake_later(actor.serve_next(table_.stride(), table_.requests())))
		;

	if (task.obstacle != Obstacle::none)
	{
		retry_soon(task.obstacle);

		// If the lease is used up, this settle would only clear `leased_from`. When no actor is
		// free, give this one up instead: that costs a needless row in the table of skips, but no
		// number.
		if (task.goal == Goal::settle && table_.free_actors() == 0)
			retire(task.actor, Retire::if_spent);
	}
	else if (actor.wants_worker())
		slot_.mailbox.post(task.actor);
	else if (task.committed && (task.goal == Goal::settle || task.write != Write::put))
		retire(task.actor, Retire::if_unused);
}

bool
Scheduler::retire(ActorIndex index, Retire condition)
{
	if (!table_.retire(index, condition))
		return false;
	release(index);
	return true;
}

// If a lock is in the way, a later sweep comes back to this.
void
Scheduler::release(ActorIndex index)
{
	Actor &actor = table_.actor(index);

	while (wake_later(actor.dismiss_next(table_.requests())))
		;
	if (actor.state() != ActorState::free || !table_.release(index))
		retry_soon(Obstacle::spinlock_held);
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
	count(Event::wait);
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
