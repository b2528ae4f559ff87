#include "core/counter/task.h"

#include <algorithm>

#include "core/checks.h"

namespace serialgrain
{

void
Task::decide(const Row &row, const Stride &stride)
{
	assert(goal == Goal::lease || goal == Goal::command || goal == Goal::settle);

	edited = row.version != version;
	position = edited ? row.reserved : last;
	reserved = position;
	leased_from = not_leased;
	skip = edited ? row.lease() : row.postponed_skip(unrecorded_through);
	unrecorded_through = 0;
	write = Write::put;
	if (edited)
		spare = 0;

	if (goal == Goal::command)
		decide_command(row, stride);
	else if (wanted > 0 && !row.exists() && !command.may_create)
	{
		write = Write::nothing;
		reply = {Outcome::unknown};
	}
	else if (edited && wanted == 0)
	{
		// Nobody is drawing, so the row stays as it is for whoever comes next.
		write = Write::nothing;
		skip = {};
	}
	else if (goal == Goal::lease)
		decide_lease(row, stride);
}

void
Task::postpone_skip()
{
	leased_from = std::min(skip.after, position);
	unrecorded_through = skip.through;
	skip = {};
}

void
Task::decide_command(const Row &row, const Stride &stride)
{
	Counter counter{row.exists(), position};

	reply = apply(command, stride, counter);
	position = reserved = counter.position;
	if (!counter.exists)
		write = row.exists() ? Write::erase : Write::nothing;
}

// The counter jumps to the first caller's floor, and the lease starts there, so that a crash is not
// blamed for the numbers below it. A caller behind it with a higher floor gets a lease of its own
// once it has reached the head of the queue.
void
Task::decide_lease(const Row &row, const Stride &stride)
{
	Number unused = 0;
	const bool exhausted = wanted > 0 && !command.fits(position, stride, unused);
	const Number needed = wanted - (exhausted ? command.amount : 0);

	if (!exhausted)
		position = command.start(position);

	const Number left = std::max<Number>(ceiling - position, 0) / stride.step - needed;

	spare = std::clamp<Number>(left / leases_per_range, 0, spare);
	if (!stride.last_of(position, needed + spare, reserved))
		reserved = max_number;

	// The actor stayed open, so callers may be using all of the old lease by now.
	reserved = std::max(reserved, row.reserved);
	assert(reserved >= position);
	if (reserved > position)
		leased_from = position;
}

} // namespace serialgrain
