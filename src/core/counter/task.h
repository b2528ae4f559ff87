// One actor's part in one transaction of the worker: planned from the actor, decided against the
// row, and published to the actor after the commit.
#pragma once

#include <cstdint>

#include "core/counter/counter.h"
#include "core/counter/mailbox.h"

namespace serialgrain
{

// Counts the edits of a store. A lease taken at an earlier count may have been overwritten.
using EditCount = std::uint64_t;
constexpr EditCount never_leased = 0;

enum class Goal : std::uint8_t
{
	none,
	lease,   // reserve more numbers
	command, // run an advance, reset or forget
	settle,  // store the exact position, which gives the unused numbers back
	retire,  // the row is settled already: just leave memory
	release, // it has retired: dismiss its callers and free it
};

// Why a task did not reach the store. Its callers name this when they time out.
enum class Obstacle : std::uint8_t
{
	none,
	row_locked,
	table_locked,
	spinlock_held, // by a process that has been stopped
	error,
};

enum class Write : std::uint8_t
{
	nothing,
	put, // insert or update the row, with `reserved` and `leased_from`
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
	Number used;   // since the previous lease
	Number spare;
	Number ceiling = max_number; // the end of the range that the callers draw from
	Number unrecorded_through;   // the end of a skip that an earlier task could not record, or 0
	Command command;             // of the first caller in the queue
	Microseconds used_at;

	// The decision.
	bool edited; // somebody else wrote the row, so go on from it and not from the actor's position
	Write write;
	Number position; // after any jump to the first caller's floor
	Number reserved;
	Number leased_from;
	Skip skip; // to be recorded in the same transaction as the write
	Reply reply;

	// Set by whoever tries the write.
	Obstacle obstacle;

	// Set by the scheduler when the transaction has ended.
	bool committed;
	EditCount edit_count; // from before the row was read
	RowVersion new_version;
	Lsn lsn;

	void decide(const Row &row, const Stride &stride);

	// If the table of skips is locked, the row keeps the skip's start, and a later task records it.
	// It may be wider by then, and is lost if the counter is lowered, deleted or edited first.
	void postpone_skip();

private:
	void decide_command(const Row &row, const Stride &stride);
	void decide_lease(const Row &row, const Stride &stride);
};

} // namespace serialgrain
