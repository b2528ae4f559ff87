// One slot's workers, one after another, as in pg/worker/worker.cpp and
// pg/worker/write_batch.cpp.
#pragma once

#include <optional>

#include "core/counter/scheduler.h"

#include "world.h"

namespace serialgrain::sim
{

class Worker : public Process
{
public:
	Worker(World &world, SlotIndex slot)
		: Process(world, world.shared->worker_latches[slot]), slot_(slot)
	{
	}

	bool busy() const override { return table().slot(slot_).actors != 0; }

private:
	void step() override;

	void take_assignment();
	void gather();
	void lock_table();
	void write_row();
	void commit();
	void publish();
	void abandon();
	void rest();
	void depart();
	void continue_departure();
	void exit();

	bool should_leave();
	void require_no_caller_forgotten() const;
	CounterId counter_of(const Task &task) const;
	StoreId &store() const { return world_.shared->assignments[slot_]; }

	const SlotIndex slot_;
	void (Worker::*next_)() = &Worker::take_assignment;
	std::optional<Scheduler> scheduler_;
	std::optional<Transaction> transaction_;
	Task *task_ = nullptr;
	Lsn commit_lsn_ = 0;
	Microseconds turn_began_ = 0;
	bool departing_ = false;
	Microseconds exit_deadline_ = never; // once it is terminated
};

} // namespace serialgrain::sim
