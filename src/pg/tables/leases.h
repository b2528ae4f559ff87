// What a transaction that has locked a counter's row can learn of the lease on it. Both functions
// may wait a moment for the worker, and raise 55P03 after serialgrain.wait_timeout.
#pragma once

#include <string_view>

#include "core/counter/counter.h"

#include "pg/server.h"

namespace serialgrain
{

// How a counter goes on from a row.
struct Takeover
{
	bool from_actor; // an actor has a lease on that version of the row
	Number position; // the actor's last number, or else the row's `reserved`
	Skip skip;       // for the row's next writer to record
};

// Without an actor, a lease that the row shows was cut short. With one, there is a skip only if the
// worker has had to postpone it.
Skip unrecorded_skip(Oid table, std::string_view name, const Row &row);

// The actor issues nothing more while the row is locked, so the caller can go on without a gap.
Takeover take_over_lease(Oid table, std::string_view name, const Row &row);

} // namespace serialgrain
