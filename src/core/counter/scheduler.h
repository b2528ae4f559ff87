// What a worker writes, and when. It works in batches, each one transaction:
//
//   gather() -> for each next_task(): read the row, decide(), write -> commit -> publish()
//                                                        or, if nothing committed, abandon()
//
// Tasks come from the mailbox and from the sweep, which walks over the slot's actors like a clock
// hand. The sweep settles idle actors, evicts when few are free, and finds the callers whose mail
// was dropped or whose tasks were held up.
//
// The sweep is in no hurry, so its tasks are planned one at a time, with a look at the mailbox in
// between. They fill the moments in which no caller is asking, and a caller that comes joins the
// open transaction and ends it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/counter/actor_table.h"
#include "core/counter/lease_policy.h"
#include "core/counter/tally.h"
#include "core/counter/task.h"

namespace serialgrain
{

class Scheduler
{
public:
	using Wake = void (*)(CallerIndex caller);

	Scheduler(ActorTable &table, SlotIndex slot, Wake wake);

	// Starts a batch, and returns whether it has tasks.
	bool gather(const LeasePolicy &policy, Microseconds now);

	// The task to write next, or null when it is time to commit.
	Task *next_task();

	// The tasks of the batch so far.
	Task *begin() { return tasks_.data() + unfinished_; }
	Task *end() { return tasks_.data() + task_count_; }

	// One of these ends a batch. The commit gave `version` to the rows that it wrote.
	void publish(RowVersion version, Lsn lsn);
	void abandon();

	// Whether gather() has something to do now, and else when it will have, mail aside.
	bool has_work() const { return sweeping() || (!departing() && slot_.mailbox.has_news()); }
	Microseconds next_due() const;

	// Admits no more actors, and starts a sweep that settles them all and dismisses their callers.
	// Those that could not be settled remain, and further sweeps try them again.
	void depart();
	void stay(StoreId store);
	bool sweeping() const { return unvisited_ > 0; }
	bool is_empty() const { return table_.is_empty(slot_index_); }
	bool met_lock() const { return met_lock_; } // the departure was held up by another process

	// Retires every actor at once. Unsettled numbers are skipped, as in a crash. False if an actor
	// remains, because a stopped process holds its lock.
	bool discard();

	void count(Event event);
	const Tally &tally() const { return tally_; }
	Microseconds used_at() const { return used_at_; } // when any actor was last seen in use

private:
	bool departing() const { return reason_ == Visit::departure; }
	std::size_t batch_size() const { return task_count_ - unfinished_; }
	void read_mail();
	void start_extra_sweep();
	void sweep(std::size_t tasks_wanted);
	bool crowded() const;
	void visit(ActorIndex index, Visit reason);
	void retry_soon(Obstacle obstacle);

	void finish_tasks(std::size_t first);
	bool finish(const Task &task);
	void follow_up(const Task &task);
	bool retire(ActorIndex index, Retire condition);
	void release(ActorIndex index);
	bool wake_later(CallerIndex caller);
	void wake_all();

	ActorTable &table_;
	WorkerSlot &slot_;
	SlotIndex slot_index_;
	Wake wake_;

	// The current batch. Before it come the tasks of earlier ones whose actors could not be locked.
	LeasePolicy policy_{};
	Microseconds now_ = 0;
	EditCount edit_count_ = never_leased;
	std::array<Task, 2 * tasks_per_source> tasks_{};
	std::size_t unfinished_ = 0;
	std::size_t task_count_ = 0;
	std::size_t handed_out_ = 0; // by next_task()
	std::size_t visits_ = 0;     // by the sweep
	std::size_t mail_tasks_ = 0; // once there are any, the batch takes no more tasks
	std::array<CallerIndex, tasks_per_source> answered_{};
	std::size_t answered_count_ = 0;

	// The sweep.
	Visit reason_ = Visit::sweep;
	ActorIndex hand_ = 0;
	std::uint32_t unvisited_ = 0;
	std::size_t share_ = 1; // of tasks, which the next batch begins with
	Microseconds next_sweep_ = 0;
	Microseconds next_eviction_ = 0;
	bool met_lock_ = false;

	Tally tally_{};
	Microseconds used_at_ = 0;
};

} // namespace serialgrain
