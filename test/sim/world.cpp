#include "world.h"

namespace serialgrain::sim
{

namespace
{

// Small, so that names fight for actors and stores for slots.
Dimensions
choose_dimensions(Random &random)
{
	const Number step = random.among({1, 1, 2, 5});

	return {random.among({1U, 2U, 3U, 5U, 16U}), 1 + random.below(2U), 1 + random.below(6U),
			Stride{step, 1 + random.below(step)}};
}

Odds
choose_odds(Random &random)
{
	const auto about = [&](unsigned odds) { return random.among({0U, odds, 4 * odds}); };

	return {about(4),
			about(4),
			about(5),
			about(3),
			random.one_in(8) ? 30U : 0U,
			about(2),
			about(10),
			about(10),
			about(80),
			about(100),
			about(3),
			random.one_in(4) ? 3U : 0U};
}

} // namespace

SharedMemory::SharedMemory(const Dimensions &dimensions, ProcessIndex worker_processes)
	: table(dimensions), launch_queue(dimensions.slots), caller_latches(dimensions.callers),
	  asked_at(dimensions.callers, no_slot), worker_latches(worker_processes),
	  launched(worker_processes), occupants(dimensions.slots)
{
}

bool
SharedMemory::launch_process()
{
	for (ProcessIndex process = 0; process < launched.size(); process++)
		if (!launched[process])
		{
			launched[process] = true;
			worker_latches[process].set = true;
			return true;
		}
	return false;
}

World::World(std::uint64_t seed, bool tracing)
	: tracing(tracing), random(seed), dimensions(choose_dimensions(random)),
	  worker_processes(1 + random.below(3U)), policy{random.among({10 * millisecond,
																   100 * millisecond, second}),
													 random.among({0, 3, 50, 1 << 20})},
	  odds(choose_odds(random)), stores(random.among<StoreId>({1, 1, 2, max_stores})),
	  names(random.among<std::size_t>({1, 2, 3, letters.size()})),
	  range_end(random.among<Number>({max_number, max_number, max_number, 150, 2000})),
	  referee(database, dimensions)
{
	current = this;
	trace("actors", dimensions.actors, "slots", dimensions.slots, "node", dimensions.stride.node,
		  "of", dimensions.stride.step, "settle_after", policy.settle_after, "max_lease",
		  policy.max_lease, "range_end", range_end);
}

CounterId
World::any_counter()
{
	const StoreId store = 1 + random.below(stores);

	return counter_id(store, letters.substr(random.below(names), 1));
}

Number
World::any_position()
{
	const Number offset = random.below(100);

	return random.one_in(8) ? max_number - offset : offset;
}

Microseconds
World::any_span()
{
	return 1 + random.below(random.among(
				   {spin_time, eviction_interval, retry_interval, 2 * policy.settle_after}));
}

void
World::print(const Command &command)
{
	print(std::array{"draw", "advance", "reset", "forget"}[static_cast<int>(command.verb)]);
	print(command.amount);
	if (!command.may_create)
		std::cout << " if it exists";
	if (command.floor != 1)
		std::cout << " from " << command.floor;
	if (command.ceiling != max_number)
		std::cout << " up to " << command.ceiling;
}

void
World::print(const Reply &reply)
{
	print(std::array{"pending", "done", "exhausted", "unknown", "dismissed",
					 "busy"}[static_cast<int>(reply.outcome)]);
	if (reply.outcome == Outcome::done)
		std::cout << ' ' << reply.value << " at LSN " << reply.lsn;
}

void
World::print(const Task &task)
{
	print(std::array{"none", "lease", "command", "settle"}[static_cast<int>(task.goal)]);
	if (task.obstacle != Obstacle::none)
		print("is held up");
	else
		std::cout << " from " << task.position << " reserves " << task.reserved;
}

} // namespace serialgrain::sim
