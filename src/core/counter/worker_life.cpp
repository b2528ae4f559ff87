#include "core/counter/worker_life.h"

#include <algorithm>

#include "core/checks.h"

namespace serialgrain
{

static_assert(need_no_destructor<WorkerLife>);

void
WorkerLife::advance(const Circumstances &circumstances, Microseconds now)
{
	assert(state_ != WorkerState::gone);

	if (state_ == WorkerState::departing)
		continue_departure(circumstances, now);
	else if (now >= serve_until_ && should_leave(circumstances, now))
		depart(now);
}

void
WorkerLife::continue_departure(const Circumstances &circumstances, Microseconds now)
{
	if (circumstances.store_dropped)
		return abandon_leases(now);
	if (scheduler_.sweeping())
		return;

	if (scheduler_.is_empty())
		leave();
	else if (!must_leave(circumstances))
		stay(now);
	else if (now - entered_at_ >= exit_patience)
		abandon_leases(now);
}

bool
WorkerLife::should_leave(const Circumstances &circumstances, Microseconds now) const
{
	return circumstances.notice != Notice::none || circumstances.terminated ||
		   circumstances.in_the_way || circumstances.store_dropped ||
		   now - std::max(entered_at_, scheduler_.used_at()) > longest_idle;
}

// Whoever holds a lock that stops us is in this database too, and a command on the database would
// fail because of them. So we abandon leases for such a command only if errors are what stops us.
bool
WorkerLife::must_leave(const Circumstances &circumstances) const
{
	return circumstances.terminated || circumstances.notice == Notice::ordered ||
		   (circumstances.in_the_way && !scheduler_.met_lock());
}

void
WorkerLife::depart(Microseconds now)
{
	scheduler_.depart();
	state_ = WorkerState::departing;
	entered_at_ = now;
}

void
WorkerLife::stay(Microseconds now)
{
	scheduler_.stay(store_);
	state_ = WorkerState::serving;
	entered_at_ = now;
}

void
WorkerLife::leave()
{
	state_ = WorkerState::gone;
}

void
WorkerLife::abandon_leases(Microseconds now)
{
	if (scheduler_.discard())
		return leave();

	// A stopped process holds an actor's lock. No successor can start while that actor is ours, so
	// serve the other names for a while before the next try.
	stay(now);
	serve_until_ = now + exit_patience;
}

} // namespace serialgrain
