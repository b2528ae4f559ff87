// What the commands do to a counter. The worker and direct mode both follow this.
#pragma once

#include <cstdint>

#include "core/limits.h"

namespace serialgrain
{

using Lsn = std::uint64_t;

// The numbers that this server may issue: node, node + step, node + 2 * step, and so on.
struct Stride
{
	Number step = 1;
	Number node = 1;

	// The last of the `count` numbers after `position`. False if that would overflow.
	bool last_of(Number position, Number count, Number &last) const
	{
		Number distance = count;

		if (step != 1)
			distance = count * step - (position % step + step - node) % step;
		return !__builtin_add_overflow(position, distance, &last);
	}

	Number first_of(Number last, Number count) const { return last - (count - 1) * step; }
};

enum class Verb : std::uint8_t
{
	draw,    // take `amount` numbers, none above `ceiling`; replies with the first
	advance, // raise the position to `amount`; replies with the position
	reset,   // set the position to `amount`; replies with the position
	forget,  // delete the counter; replies whether it existed
};

struct Command
{
	Verb verb;
	Number amount;
	Number ceiling = max_number;
	Number floor = 1;       // a draw takes no number below this
	bool may_create = true; // if not, the reply on a counter that does not exist is "unknown"

	// Where a draw starts from, on a counter at `position`.
	Number start(Number position) const { return position < floor ? floor - 1 : position; }

	// The last number that a draw takes from there. False if it does not fit below the ceiling.
	bool fits(Number position, const Stride &stride, Number &last) const
	{
		return stride.last_of(start(position), amount, last) && last <= ceiling;
	}
};

enum class Outcome : std::uint8_t
{
	pending,   // only the worker can answer
	done,      // `value` holds the result
	exhausted, // nothing was taken
	unknown,   // nothing happened, as there is no such counter
	dismissed, // nothing happened, and the actor is gone: look the name up again
	busy,      // nothing happened, as another process does not release a spinlock: try again
};

struct Reply
{
	Outcome outcome;
	Number value = 0;
	Lsn lsn = 0; // the result is durable once the WAL is, up to here
};

struct Counter
{
	bool exists;
	Number position; // the last number issued; 0 if it does not exist
};

Reply apply(const Command &command, const Stride &stride, Counter &counter);

// Changes with every write to a row, even one that keeps its value.
using RowVersion = std::uint32_t;
constexpr RowVersion no_row = 0;

// The numbers above `after`, up to `through`, may never have been issued.
struct Skip
{
	Number after = 0;
	Number through = 0;

	bool empty() const { return after >= through; }
};

constexpr Number not_leased = -1;

// A counter as it is stored. No number above `reserved` has been issued.
struct Row
{
	RowVersion version = no_row;
	Number reserved = 0;
	Number leased_from = not_leased; // from a lease until its settle: the position at its start

	bool exists() const { return version != no_row; }

	// What is skipped by going on from `reserved`, without the actor that knows the position.
	Skip lease() const { return leased_from < 0 ? Skip{} : Skip{leased_from, reserved}; }

	// The skip that this row's actor has yet to record. The row keeps its start, the actor its end.
	Skip postponed_skip(Number through) const
	{
		return {leased_from < 0 ? 0 : leased_from, through};
	}

	bool operator==(const Row &other) const
	{
		return version == other.version && reserved == other.reserved;
	}
};

} // namespace serialgrain
