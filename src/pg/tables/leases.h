// What a transaction that has locked a counter's row can learn of the lease on it. Both functions
// may wait a moment for the worker, and raise 55P03 after serialgrain.wait_timeout.
#pragma once

#include <string_view>

#include "core/counter/counter.h"

#include "pg/server.h"

namespace serialgrain
{

// Whether an actor has a lease on that version of the row. If not, and the row shows a lease, that
// one was cut short.
bool is_leased(Oid table, std::string_view name, RowVersion version);

// The same, but the actor issues nothing more while the row is locked, and `position` is set to its
// last number. The caller can go on from there without a gap.
bool take_over_lease(Oid table, std::string_view name, RowVersion version, Number &position);

} // namespace serialgrain
