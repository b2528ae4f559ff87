// How a backend runs a command on a counter: at once if its actor can, or else through the worker.
#pragma once

#include <string_view>

#include "core/counter/actor_table.h"
#include "core/text.h"

#include "pg/counter/commit_wait.h"
#include "pg/shared_memory.h"
#include "pg/worker/launcher.h"

extern "C"
{
#include "access/xact.h"
}

namespace serialgrain
{

// The actor that a call site used last. Starts out zeroed.
struct DrawSite
{
	Handle handle;
	CommandId command_id;      // after a write by SQL, the transaction may be in direct mode
	Text<max_name_bytes> name; // empty if there is none
};

// Where a draw's ceiling comes from, which decides the advice when the counter is exhausted.
enum class Bound : std::uint8_t
{
	width, // of a template's number with "!"
	range,
	column, // of a table: its type or its template
};

// Checks everything, waits if need be, and returns the reply's value. Errors name `function`.
Number run_command(const char *function, std::string_view name, const Command &command,
				   DrawSite *site = nullptr, Bound bound = Bound::width);

// Takes the next number, no lower than `floor`, unless it is above `ceiling`. A draw is so short
// that one more call would show in its speed.
[[gnu::always_inline]] inline Number
draw(const char *function, DrawSite &site, std::string_view name, Number ceiling = max_number,
	 Number floor = 1, Bound bound = Bound::width)
{
	const Command command{Verb::draw, 1, ceiling, floor};

	if (likely(!name.empty() && name == site.name.view() && !XactReadOnly &&
			   site.command_id == GetCurrentCommandId(false)))
	{
		bool post = false;
		const Reply reply = actor_table.try_draw(site.handle, command, post);

		if (unlikely(post))
			launcher_wake_worker(site.handle.slot);
		if (likely(reply.outcome == Outcome::done))
		{
			depend_on(reply.lsn);
			return reply.value;
		}
	}
	return run_command(function, name, command, &site, bound);
}

} // namespace serialgrain
