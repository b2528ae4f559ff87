// serialgrain.group_commit: gapless commits that share a flush of the WAL.
//
// A commit normally keeps its locks, and so its counters, until its record is on disk and on the
// standby. A *group commit* is made as if synchronous_commit were off, releases its locks, and only
// then waits, before its client is answered. The next transaction in line goes ahead meanwhile.
//
// Other sessions can therefore read a number that a crash would still take back and issue again.
// So each client transaction in that database that is a *reader* (see reading.h) waits at its own
// commit until the group commits that it can have seen are durable.
#pragma once

namespace serialgrain::group_commit
{

void request_memory();
void attach_memory();

// The steps of a commit, in order. Nothing that reads synchronous_commit may follow begin().
void wait_as_reader();
void begin();
void end_transaction(bool committed); // also after an abort or PREPARE
void wait_as_writer();                // once the locks are released

} // namespace serialgrain::group_commit
