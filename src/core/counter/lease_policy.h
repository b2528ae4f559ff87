// How far ahead of its callers a counter reserves.
//
// The first lease is exactly what was asked for, so a crash skips little of a slow counter. Later
// ones are extended when half gone. A lease begins at the start of its draws' range, so the jump
// there is never recorded as a skip. It reaches at most a tenth of the way to the range's end, so
// the last ten numbers each go to the worker. Draws with no end, or with a cycle, may lease past
// the range that another caller of that name uses.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/limits.h"

namespace serialgrain
{

struct LeasePolicy
{
	Microseconds settle_after;
	std::int32_t max_lease;

	// The numbers to reserve beyond the `wanted` ones, given that `used` were drawn in the
	// `elapsed` time since `previous` were reserved. Too many are a wide gap after a crash, and too
	// few make callers wait, so the amount grows in steps toward what the counter uses in
	// `settle_after`.
	Number spare(Number previous, Number used, Number wanted, Microseconds elapsed) const
	{
		// A batch that had to wait for its numbers says nothing of the pace, unless as many are
		// wanted again.
		used = std::min(used, previous + wanted);

		const double pace = static_cast<double>(used) * static_cast<double>(settle_after) /
							static_cast<double>(std::max<Microseconds>(elapsed, 1));
		const double step = static_cast<double>(std::max(previous, used)) * lease_growth;

		return static_cast<Number>(std::min({pace, step, static_cast<double>(max_lease)}));
	}
};

} // namespace serialgrain
