// Whether the current transaction can have seen a gapless number, and so is a *reader*.
//
// A trigger can copy a number into any table, so every table counts but the server's catalogs. The
// tools that bring an absent standby back, such as pg_rewind and Patroni, read only those catalogs,
// and they must not wait for that standby.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "nodes/plannodes.h"
}

namespace serialgrain::group_commit
{

// Each is called before its subject runs, which may fail after it has sent some rows.
void note_plan(const PlannedStmt &plan);
void note_utility(Node *statement);
void note_function(Oid function);

bool has_read();
void forget_reading(bool committed); // at the end of a transaction, but not of a savepoint

} // namespace serialgrain::group_commit
