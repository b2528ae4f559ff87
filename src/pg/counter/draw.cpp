#include "pg/counter/draw.h"

#include "pg/arguments.h"
#include "pg/compat.h"
#include "pg/counter/direct.h"
#include "pg/settings.h"
#include "pg/tables/store.h"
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

// One command on its way.
struct Call
{
	std::string_view name;
	Command command;
	StoreId store;
	Handle handle;
	Microseconds deadline; // set by the first wait
	Lookup lookup;         // these two tell why it is late
	Obstacle obstacle;
};

bool
overdue(Call &call)
{
	const Microseconds now = clock_now();

	if (call.deadline == 0)
		call.deadline = now + settings::wait_timeout * millisecond;
	return now >= call.deadline;
}

struct Diagnosis
{
	const char *cause;
	const char *cure;
};

Diagnosis
diagnose(const Call &call)
{
	constexpr const char *end_holder =
		"End that transaction. It is listed in pg_locks, and may be a prepared one or this one.";

	if (call.lookup == Lookup::no_worker)
		return {"No worker could be started for this database.",
				"See the server log, or raise serialgrain.max_workers and max_worker_processes."};
	if (call.lookup == Lookup::no_room)
		return {"Every actor is in use, and none can be evicted.",
				"End transactions that lock serialgrain.counters in any database, or raise "
				"serialgrain.max_actors."};
	if (call.obstacle == Obstacle::row_locked)
		return {"A transaction has locked its row in serialgrain.counters.", end_holder};
	if (call.obstacle == Obstacle::table_locked)
		return {"A transaction has locked the table serialgrain.counters.", end_holder};
	if (call.obstacle == Obstacle::error)
		return {"The worker failed to store it.",
				"See last_error in serialgrain.workers, and the server log."};
	return {"The worker did not answer within serialgrain.wait_timeout.",
			"Look for the worker in pg_stat_activity and the server log, or raise that setting."};
}

void
report_timeout(const Call &call)
{
	const Diagnosis diagnosis = diagnose(call);

	ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			errmsg("timed out waiting for counter \"%.*s\"", static_cast<int>(call.name.size()),
				   call.name.data()),
			errdetail("%s", diagnosis.cause), errhint("%s", diagnosis.cure));
}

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

Reply
await_answer(Call &call)
{
	if (spin_until(answered))
		return my_reply();

	PG_ENSURE_ERROR_CLEANUP(leave_queue, PointerGetDatum(&call));
	{
		while (!answered() && !overdue(call))
			sleep_until(call.deadline, WaitFor::lease);
	}
	PG_END_ENSURE_ERROR_CLEANUP(leave_queue, PointerGetDatum(&call));

	// The answer can still come first, and then it stands.
	if (!answered())
		call.obstacle = actor_table.withdraw(call.handle, this_caller());
	return my_reply();
}

// Gives Outcome::dismissed if the caller should start again.
Reply
ask_actor(Call &call)
{
	call.lookup = actor_table.activate(actor_key(call.store, call.name), call.handle);
	if (call.lookup != Lookup::found)
	{
		if (call.lookup == Lookup::no_worker)
			launcher_call_worker(call.store);
		else
			launcher_wake_all_workers();
		launcher_await_change();
		return {Outcome::dismissed};
	}

	bool post = false;
	const Reply reply = actor_table.submit(call.handle, call.command, this_caller(), post);

	if (post)
		launcher_wake_worker(call.handle.slot);
	return reply.outcome == Outcome::pending ? await_answer(call) : reply;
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

		if (reply.outcome != Outcome::dismissed)
			return reply;
		if (overdue(call))
			report_timeout(call);
		CHECK_FOR_INTERRUPTS();

		// The worker may have left because the extension was dropped.
		AcceptInvalidationMessages();
	}
}

} // namespace

Number
run_command(const char *function, std::string_view name, const Command &command, DrawSite *site)
{
	require_preloaded();
	check_name(name);
	PreventCommandIfReadOnly(function);
	PreventCommandIfParallelMode(function);

	Call call{name, command, no_store, {}, 0, Lookup::found, Obstacle::none};
	const Reply reply = route(call);

	if (call.deadline != 0)
		launcher_stop_waiting();
	if (reply.outcome == Outcome::exhausted)
		ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				errmsg("counter \"%.*s\" is exhausted", static_cast<int>(name.size()), name.data()),
				errdetail("No number above %lld can be issued.",
						  static_cast<long long>(command.ceiling)),
				command.ceiling < max_number ? errhint("Give the template's number more digits, or "
													   "remove its \"!\" to let it widen.")
											 : 0);

	depend_on(reply.lsn);
	if (site != nullptr)
	{
		site->handle = call.handle;
		site->command_id = GetCurrentCommandId(false);
		site->name.assign(call.handle.actor != nullptr ? name : "");
	}
	return reply.value;
}

} // namespace serialgrain
