// One actor's part in one transaction of the worker: planned from the actor, decided against the
// row, and published to the actor after the commit.
#pragma once

#include <cstdint>

#include "core/counter/counter.h"
#include "core/counter/mailbox.h"

namespace serialgrain
{

enum class Goal : std::uint8_t
{
	none,
	lease,   // reserve more numbers
	command, // run an advance, reset or forget
	settle,  // give the unused numbers back
	retire,  // the row is exact already: just leave memory
};

// Why a task did not reach the store. Its callers name this when they time out.
enum class Obstacle : std::uint8_t
{
	none,
	row_locked,
	table_locked,
	error,
};

enum class Write : std::uint8_t
{
	nothing,
	put, // insert or update the row, with `reserved`
	erase,
};

struct Task
{
	// The plan.
	ActorIndex actor;
	Goal goal;
	RowVersion version; // of the row, as the actor knows it
	Number last;
	Number wanted; // by the draws that are waiting
	Number spare;
	Command command;
	Microseconds used_at;

	// The decision.
	bool edited; // the row is not the one that the actor knows, and prevails
	Write write;
	Number position;
	Number reserved;
	Reply reply;

	// Set by whoever tries the write.
	Obstacle obstacle;

	void decide(const Row &row, const Stride &stride);
};

} // namespace serialgrain
