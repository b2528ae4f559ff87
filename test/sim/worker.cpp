#include "worker.h"

#include <algorithm>

namespace serialgrain::sim
{

namespace
{

World *waking_in = nullptr; // Scheduler::Wake takes no context

// Callers are woken in the order in which they were answered, which is the one to check.
void
wake(CallerIndex caller)
{
	const Reply reply = waking_in->shared->table.requests()[caller].reply();

	waking_in->trace("caller", caller, "is answered:", reply);
	waking_in->referee.end_call(caller, reply);
	waking_in->shared->caller_latches[caller].set = true;
}

} // namespace

void
Worker::step()
{
	waking_in = &world_;
	if (scheduler_ && world_.strikes(world_.odds.death))
		return exit();
	(this->*next_)();
}

void
Worker::take_assignment()
{
	std::deque<StoreId> &line = world_.shared->line;

	if (line.empty())
		return sleep_until(never);
	store() = line.front();
	line.pop_front();
	world_.trace("worker", slot_, "serves store", store());

	table().admit(slot_, store());
	scheduler_.emplace(table(), slot_, wake);
	commit_lsn_ = 0;
	turn_began_ = world_.now;
	departing_ = false;
	exit_deadline_ = never;
	next_ = &Worker::gather;
}

void
Worker::gather()
{
	const bool has_tasks = scheduler_->gather(world_.policy, world_.now);

	world_.trace("worker", slot_, "gathers", scheduler_->end() - scheduler_->begin());
	next_ = has_tasks ? &Worker::lock_table : &Worker::rest;
}

void
Worker::lock_table()
{
	const bool locked = transaction_.emplace(world_.database, store()).lock_table(false);

	for (Task &task : *scheduler_)
		task.obstacle = locked ? Obstacle::none : Obstacle::table_locked;
	task_ = scheduler_->begin();
	next_ = locked ? &Worker::write_row : &Worker::commit;
}

void
Worker::write_row()
{
	Task &task = *task_++;
	const CounterId counter = counter_of(task);

	if (world_.strikes(world_.odds.error))
	{
		task.obstacle = Obstacle::error;
		transaction_.reset();
		next_ = &Worker::abandon;
		return;
	}

	if (transaction_->lock_row(counter))
	{
		task.decide(world_.database.row(counter), table().stride());
		transaction_->write(counter, task.write, task.reserved);
	}
	else
		task.obstacle = Obstacle::row_locked;
	world_.trace("worker", slot_, "on counter", counter, task);
	if (task_ == scheduler_->end())
		next_ = &Worker::commit;
}

void
Worker::commit()
{
	commit_lsn_ = std::max(commit_lsn_, transaction_->commit());
	transaction_.reset();
	world_.trace("worker", slot_, "commits; its LSN is", commit_lsn_);

	for (const Task &task : *scheduler_)
		if (task.goal == Goal::command && task.obstacle == Obstacle::none)
			world_.referee.note_command(counter_of(task), task.command, task.reply);
	next_ = &Worker::publish;
}

void
Worker::publish()
{
	world_.trace("worker", slot_, "publishes");
	scheduler_->publish(static_cast<RowVersion>(commit_lsn_), commit_lsn_);
	next_ = &Worker::rest;
}

void
Worker::abandon()
{
	world_.trace("worker", slot_, "abandons its batch");
	scheduler_->abandon();
	next_ = &Worker::rest;
}

void
Worker::rest()
{
	next_ = &Worker::gather;
	if (departing_)
		return continue_departure();
	if (should_leave())
		return depart();
	if (table().slot(slot_).mailbox.has_news() || scheduler_->sweeping())
		return;

	require_no_caller_forgotten();
	sleep_until(scheduler_->next_due());
}

void
Worker::depart()
{
	world_.trace("worker", slot_, "departs");
	scheduler_->depart();
	departing_ = true;
	next_ = &Worker::gather;
}

void
Worker::continue_departure()
{
	if (scheduler_->sweeping())
		return;
	if (!busy() || world_.now >= exit_deadline_)
		return exit();
	if (exit_deadline_ != never)
	{
		next_ = &Worker::depart;
		return sleep_until(world_.now + retry_interval);
	}

	world_.trace("worker", slot_, "stays");
	scheduler_->stay(store());
	departing_ = false;
	turn_began_ = world_.now;
}

// With actors left this is a death, and only then may numbers be skipped.
void
Worker::exit()
{
	world_.trace("worker", slot_, busy() ? "dies" : "exits");
	if (busy())
		world_.referee.note_worker_death(store());
	transaction_.reset();
	scheduler_->discard();
	scheduler_.reset();
	require(!busy(), "an actor outlived its worker");
	store() = no_store;
	next_ = &Worker::take_assignment;
}

bool
Worker::should_leave()
{
	if (world_.strikes(world_.odds.departure))
	{
		if (world_.random.one_in(2))
			exit_deadline_ = world_.now + world_.any_span();
		return true;
	}
	return !world_.shared->line.empty() && world_.now - turn_began_ >= shortest_turn;
}

// The next sweep would rescue such a caller, so a mere check for hangs would miss this.
void
Worker::require_no_caller_forgotten() const
{
	for (CallerIndex caller = 0; caller < world_.dimensions.callers; caller++)
		if (world_.shared->asked_at[caller] == slot_ &&
			table().requests()[caller].reply().outcome == Outcome::pending)
			require(scheduler_->next_due() <= world_.now + retry_interval,
					"the worker went to sleep on a waiting caller");
}

CounterId
Worker::counter_of(const Task &task) const
{
	return counter_id(store(), table().name(task.actor));
}

} // namespace serialgrain::sim
