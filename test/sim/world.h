// All that the simulated processes share. Its seed decides everything.
#pragma once

#include <iostream>
#include <optional>
#include <vector>

#include "core/counter/launch_queue.h"
#include "core/counter/lease_policy.h"

#include "../support/private_table.h"
#include "../support/random.h"
#include "database.h"
#include "referee.h"

namespace serialgrain::sim
{

constexpr Microseconds never = INT64_MAX;

using ProcessIndex = std::uint32_t; // among the places for worker processes

struct Latch
{
	Microseconds asleep_until = 0; // 0 while its process runs
	bool set = false;
};

// One chance in so many, or none if 0. Each schedule leaves some faults out, as one that strikes
// often would hide the others.
struct Odds
{
	unsigned command;
	unsigned floor;
	unsigned ceiling;
	unsigned cancel;
	unsigned flood;
	unsigned edit;
	unsigned error;
	unsigned departure;
	unsigned death;
	unsigned crash;
	unsigned debugger;
	unsigned skips_locked;
};

// What a crash wipes.
struct SharedMemory
{
	SharedMemory(const Dimensions &dimensions, ProcessIndex worker_processes);

	void wake_worker(SlotIndex slot) { worker_latches[occupants[slot]].set = true; }
	bool launch_process();

	PrivateTable table;
	LaunchQueue launch_queue;
	std::vector<Latch> caller_latches;
	std::vector<SlotIndex> asked_at; // where each caller last queued
	std::vector<Latch> worker_latches;
	std::vector<bool> launched;          // whether a process is in that place
	std::vector<ProcessIndex> occupants; // of each slot
};

struct World
{
	World(std::uint64_t seed, bool tracing);

	static inline World *current = nullptr; // the core's callbacks take no context

	bool strikes(unsigned chance) { return stormy && random.one_in(chance); }
	CounterId any_counter();
	Number any_position();
	Microseconds any_span();

	// Prints one line of a replay. Values that are no text are printed as numbers.
	template <typename... Parts>
	void trace(const Parts &...parts) const
	{
		if (!tracing)
			return;
		std::cout << now << ':';
		(print(parts), ...);
		std::cout << '\n';
	}

	const bool tracing;
	Random random;
	const Dimensions dimensions;
	const ProcessIndex worker_processes;
	const LeasePolicy policy;
	const Odds odds;
	const StoreId stores;
	const std::size_t names;
	const Number range_end; // no draw has a higher ceiling

	Microseconds now = second;
	bool stormy = true; // otherwise no call begins and no fault strikes
	Database database;
	Referee referee;
	std::optional<SharedMemory> shared;

private:
	static void print(const char *text) { std::cout << ' ' << text; }
	static void print(Number number) { std::cout << ' ' << number; }
	static void print(const Command &command);
	static void print(const Reply &reply);
	static void print(const Task &task);
};

// Each step makes at most one call of the core, so a process can stall between any two.
class Process
{
public:
	Process(World &world, Latch &latch) : world_(world), latch_(latch) {}
	Process(const Process &) = delete;
	Process &operator=(const Process &) = delete;
	virtual ~Process() = default;

	Microseconds ready_at() const { return latch_.set ? 0 : latch_.asleep_until; }

	void run()
	{
		if (latch_.asleep_until != 0)
			latch_ = {};
		step();
	}

	virtual bool busy() const = 0; // with something that must come to an end

protected:
	virtual void step() = 0;
	void sleep_until(Microseconds moment) { latch_.asleep_until = moment; }
	ActorTable &table() const { return world_.shared->table; }

	World &world_;

private:
	Latch &latch_;
};

} // namespace serialgrain::sim
