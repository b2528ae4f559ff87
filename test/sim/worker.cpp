#include "worker.h"

#include <algorithm>

namespace serialgrain::sim
{

namespace
{

// Callers are woken in the order in which they were answered, which is the one to check.
void
wake(CallerIndex caller)
{
	World &world = *World::current;
	const Reply reply = world.shared->table.requests()[caller].reply();

	world.trace("caller", caller, "is answered:", reply);
	world.referee.end_call(caller, reply);
	world.shared->caller_latches[caller].set = true;
}

} // namespace

void
Worker::step()
{
	if (slot_ != no_slot && world_.strikes(world_.odds.death))
		return die();
	(this->*next_)();
}

void
Worker::start()
{
	if (!world_.shared->launched[self_])
		return sleep_until(never);

	// Or the postmaster fails to fork.
	slot_ = world_.strikes(world_.odds.death) ? no_slot : queue().take_slot(world_.now);
	if (slot_ == no_slot)
	{
		world_.shared->launched[self_] = false;
		return;
	}

	store_ = queue().store_at(slot_);
	world_.trace("worker", slot_, "serves store", store_);
	for (SlotIndex other = 0; other < world_.dimensions.slots; other++)
		require(other == slot_ || queue().store_at(other) != store_, "a store has two workers");

	world_.shared->occupants[slot_] = self_;
	table().admit(slot_, store_);
	scheduler_.emplace(table(), slot_, wake);
	life_.emplace(*scheduler_, store_, world_.now);
	circumstances_ = {};
	commit_lsn_ = 0;
	next_ = &Worker::gather;
}

void
Worker::gather()
{
	const bool has_tasks = scheduler_->gather(world_.policy, world_.now);

	world_.trace("worker", slot_, "gathers", scheduler_->end() - scheduler_->begin());
	next_ = has_tasks ? &Worker::lock_table : &Worker::advance;
}

void
Worker::lock_table()
{
	const bool locked = transaction_.emplace(world_.database, store_).lock_table(false);

	if (!locked)
		while (Task *task = scheduler_->next_task())
			task->obstacle = Obstacle::table_locked;
	next_ = locked ? &Worker::take_task : &Worker::commit;
}

void
Worker::take_task()
{
	task_ = scheduler_->next_task();
	next_ = task_ != nullptr ? &Worker::write_row : &Worker::commit;
}

void
Worker::write_row()
{
	Task &task = *task_;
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
		if (!world_.database.row(counter).exists() && !task.command.may_create &&
			table().actor(task.actor).clearance(table().requests()) == Clearance::granted)
		{
			world_.referee.require_clearance(counter);
			task.command.may_create = true;
		}
		task.decide(world_.database.row(counter), table().stride());
		if (!task.skip.empty() && world_.database.skips_are_locked())
		{
			task.postpone_skip();
			world_.referee.note_postponed_skip(counter);
		}
		transaction_->write(counter, task.write, task.reserved, task.leased_from);
		transaction_->record_skip(counter, task.skip);
	}
	else
		task.obstacle = Obstacle::row_locked;
	world_.trace("worker", slot_, "on counter", counter, task);
	next_ = &Worker::take_task;
}

void
Worker::commit()
{
	commit_lsn_ = std::max(commit_lsn_, transaction_->commit());
	transaction_.reset();
	world_.trace("worker", slot_, "commits; its LSN is", commit_lsn_);

	for (const Task &task : *scheduler_)
	{
		if (task.obstacle != Obstacle::none)
			continue;
		if (task.write != Write::nothing)
			world_.referee.note_write(counter_of(task), task);
		if (task.goal == Goal::command && task.reply.outcome != Outcome::unknown)
			world_.referee.note_command(counter_of(task), task.command, task.reply);
		if (task.goal == Goal::lease && task.write == Write::put)
			world_.referee.note_lease(counter_of(task), task);
	}
	next_ = &Worker::publish;
}

void
Worker::publish()
{
	world_.trace("worker", slot_, "publishes");
	for (const Task &task : *scheduler_)
		world_.referee.note_task_ended(counter_of(task), task);
	scheduler_->publish(static_cast<RowVersion>(commit_lsn_), commit_lsn_);
	next_ = &Worker::advance;
}

void
Worker::abandon()
{
	world_.trace("worker", slot_, "abandons its batch");
	for (const Task &task : *scheduler_)
		world_.referee.note_task_ended(counter_of(task), task);
	scheduler_->abandon();
	next_ = &Worker::advance;
}

void
Worker::advance()
{
	const WorkerState state_before = life_->state();
	const std::uint32_t actors_before = actors();

	if (world_.strikes(world_.odds.departure))
		(world_.random.one_in(2) ? circumstances_.terminated : circumstances_.in_the_way) = true;
	queue().drop_uncalled(world_.now);
	circumstances_.notice = queue().notice(slot_);
	queue().note_use(slot_, scheduler_->used_at());
	life_->advance(circumstances_, world_.now);

	if (actors() < actors_before)
	{
		world_.trace("worker", slot_, "abandons its leases");
		require(circumstances_.terminated || circumstances_.in_the_way ||
					circumstances_.notice == Notice::ordered,
				"a worker that was free to stay abandoned a lease");
		require(world_.now - departed_at_ >= exit_patience, "a lease was abandoned too soon");
		note_lost_leases();
	}

	next_ = life_->state() == WorkerState::gone ? &Worker::exit : &Worker::rest;
	if (life_->state() == WorkerState::departing && state_before == WorkerState::serving)
	{
		world_.trace("worker", slot_, "departs");
		departed_at_ = world_.now;
	}
	if (life_->state() == WorkerState::serving && state_before == WorkerState::departing)
	{
		world_.trace("worker", slot_, "stays");
		queue().keep_slot(slot_, world_.now);
		circumstances_.in_the_way = false;
	}
}

void
Worker::rest()
{
	next_ = &Worker::gather;
	if (scheduler_->has_work())
		return;

	require_no_caller_forgotten();
	sleep_until(scheduler_->next_due());
}

void
Worker::die()
{
	world_.trace("worker", slot_, "dies");
	transaction_.reset();

	const bool discarded = scheduler_->discard();

	note_lost_leases();
	next_ = discarded ? &Worker::exit : &Worker::die;
	if (!discarded)
		sleep_until(world_.now + retry_interval);
}

void
Worker::exit()
{
	world_.trace("worker", slot_, "exits");
	require(!busy(), "an actor outlived its worker");
	queue().leave_slot(slot_);
	world_.shared->launched[self_] = false;
	slot_ = no_slot;
	next_ = &Worker::start;
}

void
Worker::note_lost_leases() const
{
	ActorView actor{};

	for (CounterId counter = 0; counter < counter_count; counter++)
		if (key_of(counter).store == store_ &&
			table().view(key_of(counter), actor) == Lookup::absent)
			world_.referee.note_lost_lease(counter);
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
	return counter_id(store_, table().name(task.actor));
}

} // namespace serialgrain::sim
