// The worker commits without waiting for the disk, so each caller waits for the leases that it
// drew from, when it commits and as its own synchronous_commit asks.
#pragma once

#include <algorithm>

#include "core/counter/counter.h"

namespace serialgrain
{

// The end of the newest lease that this session has used. No abort clears it: a number drawn in a
// savepoint or a transaction that is rolled back can still be stored or returned afterwards.
extern Lsn awaited_lsn;

inline void
depend_on(Lsn lsn)
{
	awaited_lsn = std::max(awaited_lsn, lsn);
}

void wait_for_leases(); // just before commit

} // namespace serialgrain
