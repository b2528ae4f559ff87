// A place among max_worker_processes, and the workers that run in it one after another. The
// decisions are those of src/core. This plays the server around them, as pg/worker/ does.
#pragma once

#include <optional>

#include "core/counter/worker_life.h"

#include "world.h"

namespace serialgrain::sim
{

class Worker : public Process
{
public:
	Worker(World &world, ProcessIndex self)
		: Process(world, world.shared->worker_latches[self]), self_(self)
	{
	}

	bool busy() const override { return slot_ != no_slot && actors() != 0; }

private:
	void step() override;

	void start();
	void gather();
	void lock_table();
	void take_task();
	void write_row();
	void commit();
	void publish();
	void abandon();
	void advance();
	void rest();
	void die();
	void exit();

	void note_lost_leases() const;
	void require_no_caller_forgotten() const;
	CounterId counter_of(const Task &task) const;
	std::uint32_t actors() const { return table().slot(slot_).actors; }
	LaunchQueue &queue() const { return world_.shared->launch_queue; }

	const ProcessIndex self_;
	void (Worker::*next_)() = &Worker::start;
	SlotIndex slot_ = no_slot;
	StoreId store_ = no_store;
	std::optional<Scheduler> scheduler_;
	std::optional<WorkerLife> life_;
	Circumstances circumstances_{};
	Microseconds departed_at_ = 0;
	std::optional<Transaction> transaction_;
	Task *task_ = nullptr;
	Lsn commit_lsn_ = 0;
};

} // namespace serialgrain::sim
