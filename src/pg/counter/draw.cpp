#include "pg/counter/draw.h"

#include "pg/arguments.h"
#include "pg/compat.h"
#include "pg/counter/direct.h"
#include "pg/counter/new_counter.h"
#include "pg/tables/store.h"
#include "pg/timeouts.h"
#include "pg/topology.h"
#include "pg/waiting.h"

extern "C"
{
#include "storage/ipc.h"
#include "tcop/utility.h"
#include "utils/inval.h"
}

namespace serialgrain
{

namespace
{

// The state of one call of run_command().
struct Call
{
	std::string_view name;
	Command command;
	StoreId store;
	Handle handle;
	Deadline deadline;
	Lookup lookup; // these two tell why it is late
	Obstacle obstacle;
};

static_assert(need_no_destructor<Call>);

CallerIndex
this_caller()
{
	return static_cast<CallerIndex>(compat::my_proc_number());
}

Reply
my_reply()
{
	return actor_table.requests()[this_caller()].reply();
}

bool
answered()
{
	return my_reply().outcome != Outcome::pending;
}

void
leave_queue(int /* exit code */, Datum call)
{
	actor_table.withdraw(reinterpret_cast<Call *>(DatumGetPointer(call))->handle, this_caller());
}

// This spares most new names a second call to the worker.
void
give_clearance(const Call &call)
{
	if (!call.command.may_create)
		actor_table.requests()[this_caller()].clearance.store(
			is_free_to_start(call.name, call.command.verb) ? Clearance::granted
														   : Clearance::refused,
			std::memory_order_relaxed);
}

Reply
await_answer(Call &call)
{
	PG_ENSURE_ERROR_CLEANUP(leave_queue, PointerGetDatum(&call));
	{
		// A worker that is awake has seen the mail. One that we wake might take our CPU, and then
		// wait for the clearance.
		give_clearance(call);
		launcher_wake_worker(call.handle.slot);
		if (!spin_until(answered))
			while (!answered() && !call.deadline.has_passed())
				sleep_until(call.deadline.moment(), WaitFor::lease);
	}
	PG_END_ENSURE_ERROR_CLEANUP(leave_queue, PointerGetDatum(&call));

	// If the answer comes before we have left the queue, we take it after all.
	if (!answered())
		call.obstacle = actor_table.withdraw(call.handle, this_caller());
	return my_reply();
}

void
await_vacancy(const Call &call)
{
	if (call.lookup == Lookup::no_worker)
		launcher_call_worker(call.store);
	else
		launcher_wake_all_workers();
	launcher_await_change();
}

// Unless the outcome is done, exhausted or unknown, the caller should start again.
Reply
ask_actor(Call &call)
{
	call.lookup = actor_table.activate(actor_key(call.store, call.name), call.handle);
	if (call.lookup == Lookup::busy)
		return {Outcome::busy};
	if (call.lookup != Lookup::found)
	{
		await_vacancy(call);
		return {Outcome::dismissed};
	}

	bool post = false;
	const Reply reply = actor_table.submit(call.handle, call.command, this_caller(), post);

	if (reply.outcome == Outcome::pending)
		return await_answer(call);
	if (post)
		launcher_wake_worker(call.handle.slot);
	if (reply.outcome == Outcome::busy)
		call.obstacle = Obstacle::spinlock_held;
	return reply;
}

Reply
route(Call &call)
{
	for (;;)
	{
		check_table(Table::counters);

		const Oid table = require_table(Table::counters);

		if (is_direct(table, call.name))
		{
			call.handle = {};
			return direct_run(table, call.name, call.command);
		}

		call.store = store_id(MyDatabaseId, table);

		const Reply reply = ask_actor(call);

		if (reply.outcome == Outcome::done || reply.outcome == Outcome::exhausted ||
			reply.outcome == Outcome::unknown)
			return reply;
		if (call.deadline.has_passed())
		{
			if (call.lookup != Lookup::found)
				report_timeout(call.name, call.lookup);
			report_timeout(call.name, call.obstacle);
		}
		CHECK_FOR_INTERRUPTS();

		// The worker may have left because the extension was dropped.
		AcceptInvalidationMessages();
	}
}

// No command creates its counter before the rows that the counter may have numbered have been read.
// Only the worker can be sure that there is none, as a transaction may be deleting it just now.
Reply
run_or_start(std::string_view name, const Command &command, Handle &handle)
{
	Call call{name, command, no_store, {}, {}, Lookup::found, Obstacle::none};
	Reply reply{Outcome::unknown};

	call.command.may_create = false;
	while ((reply = route(call)).outcome == Outcome::unknown)
	{
		// Reading them may wait for a lock, which is no wait for the worker.
		if (call.deadline.has_started())
			launcher_stop_waiting();

		const std::optional<Number> held = check_new_counter(name, command.verb);

		call.deadline = {};
		if (held.value_or(0) > 0)
		{
			call.command = {Verb::advance, held.value_or(0)};
			route(call);
		}
		call.command = command;
		call.command.may_create = held == 0;
	}
	if (call.deadline.has_started())
		launcher_stop_waiting();
	handle = call.handle;
	return reply;
}

void
report_exhausted(std::string_view name, Number ceiling, Bound bound)
{
	const char *cure =
		bound == Bound::range ? "Widen the range. The counter then continues where it stopped."
		: bound == Bound::column
			? "Widen the column's type, or the number in its template."
			: "Give the template's number more digits, or remove its \"!\" to let it widen.";

	ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
			errmsg("counter \"%.*s\" is exhausted", static_cast<int>(name.size()), name.data()),
			errdetail("No number above %lld can be issued.", static_cast<long long>(ceiling)),
			ceiling < max_number ? errhint("%s", cure) : 0);
}

} // namespace

Number
run_command(const char *function, std::string_view name, const Command &command, DrawSite *site,
			Bound bound)
{
	require_preloaded();
	check_name(name);
	PreventCommandIfReadOnly(function);
	PreventCommandIfParallelMode(function);
	check_topology(name, command);
	if (command.verb != Verb::draw && command.verb != Verb::advance)
		direct_void_stranded(name);
	if (command.verb == Verb::forget)
		note_forgotten(name);

	Handle handle{};
	const Reply reply = run_or_start(name, command, handle);

	if (reply.outcome == Outcome::exhausted)
		report_exhausted(name, command.ceiling, bound);

	depend_on(reply.lsn);
	if (site != nullptr)
	{
		site->handle = handle;
		site->command_id = GetCurrentCommandId(false);
		site->name.assign(handle.actor != nullptr ? name : "");
	}
	return reply.value;
}

} // namespace serialgrain
