// Runs the production core under seeded schedules.
//
// A schedule is a few storms, in which processes run in any order and faults strike. After each
// comes a calm, in which every call must be answered and every counter settled, in bounded time.
#include <algorithm>
#include <cstdlib>
#include <memory>

#include "bystander.h"
#include "caller.h"
#include "editor.h"
#include "worker.h"

namespace serialgrain::sim
{

namespace
{

constexpr int storms = 2;
constexpr int longest_storm = 600; // in steps, as are the next two
constexpr int longest_stall = 100;
constexpr int longest_calm = 100'000;
constexpr int editors = 2;

class Schedule
{
public:
	explicit Schedule(World &world) : world_(world) { start_server(); }

	void storm()
	{
		world_.stormy = true;
		for (Latch &latch : world_.shared->caller_latches)
			latch.set = true;
		start_troublemakers();

		for (const int end = steps_ + world_.random.below(longest_storm); steps_ < end;)
		{
			step();
			if (world_.strikes(30))
				world_.now += world_.any_span();
			if (world_.strikes(30))
				world_.database.flush(world_.random.below(world_.database.end() + 1));
			if (world_.strikes(world_.odds.crash))
				crash();
		}
	}

	void calm()
	{
		const int last_step = steps_ + longest_calm;
		const Microseconds deadline = world_.now + 4 * world_.policy.settle_after + 12 * second;

		world_.trace("the storm ends");
		world_.stormy = false;
		while (std::any_of(processes_.begin(), processes_.end(),
						   [](const Entry &entry) { return entry.process->busy(); }))
		{
			require(steps_ < last_step && world_.now < deadline,
					"a caller hangs, or an actor never settles");
			step();
		}
		require(world_.shared->table.free_actors() == world_.dimensions.actors, "an actor leaked");
		world_.referee.require_exact_rows();
		world_.referee.require_no_needless_skip();
	}

private:
	struct Entry
	{
		std::unique_ptr<Process> process;
		int stalled_until = 0;
	};

	void start_server()
	{
		processes_.clear();
		world_.shared.emplace(world_.dimensions, world_.worker_processes);
		for (CallerIndex caller = 0; caller < world_.dimensions.callers; caller++)
			processes_.push_back({std::make_unique<Caller>(world_, caller)});
		for (ProcessIndex process = 0; process < world_.worker_processes; process++)
			processes_.push_back({std::make_unique<Worker>(world_, process)});
	}

	void start_troublemakers()
	{
		processes_.resize(world_.dimensions.callers + world_.worker_processes);
		if (world_.odds.debugger != 0 || world_.odds.skips_locked != 0)
			processes_.push_back({std::make_unique<Bystander>(world_)});
		for (int editor = 0; editor < editors && world_.odds.edit != 0; editor++)
			processes_.push_back({std::make_unique<Editor>(world_)});
	}

	void crash()
	{
		Database &database = world_.database;
		const Lsn survivor =
			database.flushed() + world_.random.below(database.end() - database.flushed() + 1);

		world_.trace("the server crashes, and recovers up to LSN", survivor);
		start_server();
		database.recover(survivor);
		world_.referee.note_recovery();
		start_troublemakers();
	}

	// Runs one process that is ready, or else lets time pass until one is.
	void step()
	{
		Microseconds earliest = never;

		steps_++;
		ready_.clear();
		for (Entry &entry : processes_)
		{
			earliest = std::min(earliest, entry.process->ready_at());
			if (entry.process->ready_at() <= world_.now && entry.stalled_until <= steps_)
				ready_.push_back(&entry);
		}
		require(earliest != never, "every process sleeps for good");
		world_.now = std::max(world_.now + 1, earliest);
		if (ready_.empty())
			return;

		Entry &entry = *ready_[world_.random.below(ready_.size())];

		entry.process->run();
		if (world_.strikes(25))
			entry.stalled_until = steps_ + world_.random.below(longest_stall);
	}

	World &world_;
	std::vector<Entry> processes_;
	std::vector<Entry *> ready_;
	int steps_ = 0;
};

// Returns how many draws were checked.
std::uint64_t
simulate(std::uint64_t seed, bool tracing)
{
	World world(seed, tracing);
	Schedule schedule(world);

	for (int storm = 0; storm < storms; storm++)
	{
		schedule.storm();
		schedule.calm();
	}
	return world.referee.draws_checked();
}

} // namespace

} // namespace serialgrain::sim

int
main(int count, char **arguments)
{
	if (count != 2 && count != 3)
	{
		std::cerr << "usage: simulator SEED         replays one schedule, step by step\n"
					 "       simulator FIRST LAST   runs the schedules of all these seeds\n";
		return 2;
	}

	const std::uint64_t first = std::strtoull(arguments[1], nullptr, 10);
	const std::uint64_t last = std::strtoull(arguments[count - 1], nullptr, 10);
	std::uint64_t draws = 0;

	serialgrain::SpinLock::patience = 0;

	for (std::uint64_t seed = first; seed <= last; seed++)
	{
		try
		{
			draws += serialgrain::sim::simulate(seed, count == 2);
		}
		catch (const std::logic_error &failure)
		{
			std::cout << "seed " << seed << ": " << failure.what()
					  << "\nTo replay it: scripts/test sim " << seed << '\n';
			return 1;
		}
	}
	std::cout << "seeds " << first << " to " << last << ": " << draws << " draws checked\n";
	return draws > 0 || count == 2 ? 0 : 1;
}
