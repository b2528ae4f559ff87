#include "core/counter/task.h"

#include <algorithm>

namespace serialgrain
{

void
Task::decide(const Row &row, const Stride &stride)
{
	edited = row.version != version;
	position = edited ? row.reserved : last;
	reserved = position;
	write = Write::put;
	if (edited)
		spare = 0;

	if (goal == Goal::command)
	{
		Counter counter{row.exists(), position};

		reply = apply(command, stride, counter);
		position = reserved = counter.position;
		if (!counter.exists)
			write = row.exists() ? Write::erase : Write::nothing;
	}
	else if (edited && wanted == 0)
		write = Write::nothing;
	else if (goal == Goal::lease)
	{
		if (!stride.last_of(command.start(position), wanted + spare, reserved))
			reserved = max_number;

		// The actor stayed open, so callers may be using all of the old lease by now.
		reserved = std::max(reserved, row.reserved);
	}
}

} // namespace serialgrain
