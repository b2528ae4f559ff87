// When the queued rows are numbered: at commit, or on request.
#pragma once

#include "pg/server.h"

namespace serialgrain
{

void number_rows_at_commit();
void note_prepare();            // the transaction will end in PREPARE TRANSACTION
void check_rows_are_numbered(); // just before commit
void forget_commit_hook();      // at the end of the transaction

// From the pre-commit callback on: whether this commit has given rows their numbers.
bool was_stamped_at_commit();

// Returns how many it filled.
int64 number_rows_now();

} // namespace serialgrain
