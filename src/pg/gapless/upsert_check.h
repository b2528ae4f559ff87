// INSERT ... ON CONFLICT works out a row's values before it knows whether it will store them. A
// gapless number among them would be a gap at each conflict.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "nodes/parsenodes.h"
}

namespace serialgrain
{

// Takes a statement that is about to be planned, and so has its defaults and views filled in. It
// cannot see what a trigger or another function draws.
void refuse_draws_in_upserts(Query *statement);

} // namespace serialgrain
