// Waits, at commit, for WAL that the server would not wait for by itself.
//
// The worker commits without waiting for the disk. So each caller waits for the leases that it
// drew from, when it commits and as its own synchronous_commit asks. Group commit uses the same
// waits: see pg/group_commit/group_commit.h.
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

// Just before commit.
void wait_for_leases();

// Whether this transaction's commit waits for a record of its own, and so for all earlier WAL,
// unless synchronous_commit is off.
bool commit_covers_earlier_wal();

// Writes a record that does nothing, and returns its end, which lies after every record so far.
Lsn write_empty_record();

// Each waits until the record that ends at `lsn` is as durable as synchronous_commit asks, which
// must not be off. They return false if a cancel or a termination ended the wait for a standby.
bool wait_for_own_record(Lsn lsn);
bool wait_for_shared_record(Lsn lsn); // other sessions may be waiting for the same one

} // namespace serialgrain
