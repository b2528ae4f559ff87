// The worker's decisions. It works in batches, each one transaction:
//
//   gather() -> for each task: read the row, decide(), write -> commit -> publish()
//                                                 or, if nothing committed, abandon()
//
// Tasks come from the mailbox and from the sweep, which walks over the slot's actors. The
// sweep settles idle actors, evicts when few are free, and finds the callers whose entries were
// dropped or whose rows were locked.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/counter/actor_table.h"
#include "core/counter/lease_policy.h"
#include "core/counter/task.h"

namespace serialgrain
{

struct Tally
{
	std::uint64_t leases;
	std::uint64_t settles;
	std::uint64_t evictions;
	std::uint64_t waits; // callers answered from a queue
};

class Scheduler
{
public:
	using Wake = void (*)(CallerIndex caller);

	Scheduler(ActorTable &table, SlotIndex slot, Wake wake);

	// Plans a batch, and returns whether it has tasks.
	bool gather(const LeasePolicy &policy, Microseconds now);
	Task *begin() { return tasks_.data(); }
	Task *end() { return tasks_.data() + task_count_; }

	// One of these ends a batch. The commit gave `version` to the rows that it wrote.
	void publish(RowVersion version, Lsn lsn);
	void abandon();

	// When gather() will have something to do, mail aside.
	Microseconds next_due() const;

	// Admits no more actors, and starts a sweep that settles them all. Their callers are
	// dismissed. When the sweep is over, those with locked rows remain.
	void depart();
	void stay(StoreId store);
	bool sweeping() const { return unvisited_ > 0; }

	// Retires every actor at once. Unsettled numbers are skipped, as in a crash.
	void discard();

	const Tally &tally() const { return tally_; }
	Microseconds used_at() const { return used_at_; } // when any actor was last seen in use

private:
	void read_mail(const LeasePolicy &policy);
	void sweep(const LeasePolicy &policy);
	bool crowded() const;
	void visit(ActorIndex index, Visit reason, const LeasePolicy &policy);
	void follow_up(const Task &task, bool stored);
	bool retire(ActorIndex index, Retire condition);
	bool wake_later(CallerIndex caller);
	void wake_all();

	ActorTable &table_;
	WorkerSlot &slot_;
	SlotIndex slot_index_;
	Wake wake_;

	// The current batch.
	Microseconds now_ = 0;
	EditCount edit_count_ = never_leased;
	std::array<Task, 2 * tasks_per_source> tasks_{};
	std::size_t task_count_ = 0;
	std::array<CallerIndex, tasks_per_source> answered_{};
	std::size_t answered_count_ = 0;

	// The sweep.
	Visit reason_ = Visit::sweep;
	ActorIndex hand_ = 0;
	std::uint32_t unvisited_ = 0;
	Microseconds next_sweep_ = 0;
	Microseconds next_eviction_ = 0;

	Tally tally_{};
	Microseconds used_at_ = 0;
};

} // namespace serialgrain
