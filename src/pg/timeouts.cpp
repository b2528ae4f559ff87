#include "pg/timeouts.h"

#include "pg/settings.h"
#include "pg/shared_memory.h"
#include "pg/waiting.h"

namespace serialgrain
{

namespace
{

[[noreturn]] void
report(std::string_view name, const char *cause, const char *cure)
{
	count_timeout();
	ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			name.empty() ? errmsg("timed out waiting for a counter")
						 : errmsg("timed out waiting for counter \"%.*s\"",
								  static_cast<int>(name.size()), name.data()),
			errdetail("%s", cause), errhint("%s", cure));
}

// Each try that finds a lock busy has slept for it already.
template <typename Try>
bool
repeat_while_busy(std::string_view name, Try look)
{
	for (Deadline deadline;;)
	{
		const Lookup lookup = look();

		if (lookup != Lookup::busy)
			return lookup == Lookup::found;
		if (deadline.has_passed())
			report_timeout(name, lookup);
		CHECK_FOR_INTERRUPTS();
	}
}

} // namespace

bool
Deadline::has_passed()
{
	const Microseconds now = clock_now();

	if (!has_started())
		moment_ = now + settings::wait_timeout * millisecond;
	return now >= moment_;
}

void
report_timeout(std::string_view name, Lookup failure)
{
	if (failure == Lookup::no_worker)
		report(name, "No worker could be started for this database.",
			   "See the server log, or raise serialgrain.max_workers and max_worker_processes.");
	if (failure == Lookup::no_room)
		report(name, "Every actor is in use, and none can be evicted.",
			   "End transactions that lock serialgrain.counters in any database, or raise "
			   "serialgrain.max_actors.");
	report_timeout(name, failure == Lookup::busy ? Obstacle::spinlock_held : Obstacle::none);
}

void
report_timeout(std::string_view name, Obstacle obstacle)
{
	constexpr const char *end_holder =
		"End that transaction. It is listed in pg_locks, and may be a prepared one or this one.";

	if (obstacle == Obstacle::row_locked)
		report(name, "A transaction has locked its row in serialgrain.counters.", end_holder);
	if (obstacle == Obstacle::table_locked)
		report(name, "A transaction has locked the table serialgrain.counters.", end_holder);
	if (obstacle == Obstacle::spinlock_held)
		report(name, "Another process stopped in the middle of a draw.",
			   "Look for a server process that is suspended or held by a debugger, and resume it.");
	if (obstacle == Obstacle::error)
		report(name, "The worker failed to store it.",
			   "See last_error in serialgrain.workers, and the server log.");
	report(name, "The worker did not answer within serialgrain.wait_timeout.",
		   "Look for the worker in pg_stat_activity and the server log, or raise that setting.");
}

void
count_timeout()
{
	actor_table.totals()[Event::timeout]++;
}

bool
view_actor(const Key &key, ActorView &view, Look look)
{
	return repeat_while_busy(key.name, [&] { return actor_table.view(key, view, look); });
}

bool
view_actor(ActorIndex index, StoreId store, ActorView &view, char *name, std::size_t &length)
{
	return repeat_while_busy({},
							 [&] { return actor_table.view(index, store, view, name, length); });
}

} // namespace serialgrain
