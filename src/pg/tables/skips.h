// The table serialgrain.skips, which explains the gaps that a crash, failover or restore left.
//
// A counter's row shows its lease in leased_from, which a settle clears. If no actor holds that
// version of the row, the lease was cut short, and the row's next writer records the skip. So even
// a lease that was used up needs a settle.
#pragma once

#include <string_view>

#include "core/counter/counter.h"

namespace serialgrain
{

// Locks the table for record_skip(), but never waits. False if somebody has locked writers out, if
// the table has been altered so that it could refuse a row, or if this version of the SQL lacks it.
bool lock_skips();

void record_skip(std::string_view name, const Skip &skip);

// Both steps. True if the skip is recorded now, or is empty.
bool try_record_skip(std::string_view name, const Skip &skip);

} // namespace serialgrain
