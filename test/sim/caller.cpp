#include "caller.h"

#include <algorithm>
#include <utility>

namespace serialgrain::sim
{

void
Caller::step()
{
	if (!posted_)
		return (this->*next_)();
	world_.shared->wake_worker(handle_.slot);
	posted_ = false;
}

void
Caller::begin_call()
{
	if (!world_.stormy)
		return sleep_until(never);
	if (!std::exchange(was_unknown_, false))
		choose_call();
	else if (world_.random.one_in(3))
		command_ = {Verb::advance, world_.any_position()}; // a table holds numbers already
	else
		command_.may_create = true;
	world_.referee.begin_call(self_, counter_, command_);
	world_.trace("caller", self_, "on counter", counter_, "wants", command_);

	next_ = &Caller::activate;
	if (handle_.actor == nullptr || command_.verb != Verb::draw)
		return;

	const Reply reply = table().try_draw(handle_, command_, posted_);

	world_.trace("caller", self_, "tries actor", handle_.index, reply);
	if (reply.outcome != Outcome::done)
		return;
	world_.referee.end_call(self_, reply);
	next_ = &Caller::begin_call;
}

void
Caller::activate()
{
	const Lookup lookup = table().activate(key_of(counter_), handle_);

	if (lookup == Lookup::found)
	{
		world_.trace("caller", self_, "finds actor", handle_.index, "life", handle_.generation);
		next_ = &Caller::submit;
		return;
	}

	world_.trace("caller", self_, lookup == Lookup::no_room ? "finds no room" : "finds no worker");
	if (lookup == Lookup::no_worker)
		call_worker(key_of(counter_).store);
	else
		for (Latch &latch : world_.shared->worker_latches)
			latch.set = true;
	sleep_until(world_.now + 1 + world_.random.below(retry_interval));
}

void
Caller::submit()
{
	if (world_.strikes(world_.odds.flood))
		flood_mailbox();

	const Reply reply = table().submit(handle_, command_, self_, posted_);

	world_.trace("caller", self_, "submits:", reply);
	world_.referee.end_call(self_, reply);
	deadline_ = world_.strikes(world_.odds.cancel) ? world_.now + world_.any_span() : never;

	if (reply.outcome == Outcome::pending)
	{
		world_.shared->asked_at[self_] = handle_.slot;
		next_ = command_.may_create ? &Caller::await_answer : &Caller::give_clearance;
	}
	else if (reply.outcome == Outcome::done || reply.outcome == Outcome::exhausted)
		next_ = &Caller::begin_call;
	else
		next_ = &Caller::activate;
	if (reply.outcome == Outcome::busy)
		sleep_until(world_.now + 1 + world_.random.below(lock_patience));
}

// The worker may not have waited for this, and may have answered already.
void
Caller::give_clearance()
{
	const bool is_granted = world_.random.one_in(2);

	world_.trace("caller", self_, is_granted ? "grants" : "refuses", "its clearance");
	table().requests()[self_].clearance = is_granted ? Clearance::granted : Clearance::refused;
	if (is_granted)
		world_.referee.note_clearance(self_);
	next_ = &Caller::await_answer;
}

// The referee has seen the answer already, when the worker gave it.
void
Caller::await_answer()
{
	const Outcome outcome = table().requests()[self_].reply().outcome;

	if (world_.now >= deadline_)
	{
		world_.trace("caller", self_, "withdraws");
		table().withdraw(handle_, self_);
		next_ = &Caller::begin_call;
	}
	else if (outcome == Outcome::pending)
		sleep_until(deadline_);
	else
	{
		was_unknown_ = outcome == Outcome::unknown;
		next_ = outcome == Outcome::dismissed ? &Caller::activate : &Caller::begin_call;
	}
}

void
Caller::choose_call()
{
	if (handle_.actor == nullptr || world_.random.one_in(3))
	{
		counter_ = world_.any_counter();
		handle_ = {};
	}
	command_ = choose_command();
	command_.may_create = world_.random.one_in(3);
}

Command
Caller::choose_command()
{
	Random &random = world_.random;

	if (world_.strikes(world_.odds.command))
	{
		const Verb verb = random.among({Verb::advance, Verb::advance, Verb::reset, Verb::forget});

		return {verb, verb == Verb::forget ? 0 : world_.any_position()};
	}

	const Number ceiling = world_.strikes(world_.odds.ceiling) ? world_.any_position() : max_number;

	return {Verb::draw, random.one_in(4) ? random.among<Number>({2, 3, 10, 40, max_batch}) : 1,
			std::min(ceiling, world_.range_end),
			world_.strikes(world_.odds.floor) ? std::max<Number>(world_.any_position(), 1) : 1};
}

void
Caller::call_worker(StoreId store)
{
	world_.shared->launch_queue.call_worker(
		store, world_.now,
		{[] { return World::current->shared->launch_process(); },
		 [](SlotIndex slot) { World::current->shared->wake_worker(slot); }});
}

// Stands for the hints of a thousand other names.
void
Caller::flood_mailbox()
{
	const ActorIndex other = world_.random.below(world_.dimensions.actors);

	world_.trace("the mailbox of slot", handle_.slot, "fills up");
	for (std::size_t posted = 0; posted < mailbox_capacity; posted++)
		table().slot(handle_.slot).mailbox.post(other);
}

} // namespace serialgrain::sim
