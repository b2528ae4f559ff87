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

// The lease starts at the first caller's floor. A caller behind it with a higher floor gets a
// lease of its own once it has reached the head of the queue.
void
Task::decide_lease(const Row &row, const Stride &stride)
{
	Number unused = 0;
	const bool exhausted = wanted > 0 && !command.fits(position, stride, unused);
	const Number start = exhausted ? position : command.start(position);
	const Number count = wanted + spare - (exhausted ? command.amount : 0);

	if (!stride.last_of(start, count, reserved))
		reserved = max_number;

	// The actor stayed open, so callers may be using all of the old lease by now.
	reserved = std::max(reserved, row.reserved);
	assert(reserved >= position);
	if (reserved > position)
		leased_from = position;
}

} // namespace serialgrain
