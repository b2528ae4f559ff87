// The triggers that add_gapless puts beside serial_gapless(), to keep a numbered row as it is.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "utils/rel.h"
}

namespace serialgrain
{

// Whether that is one of these triggers, and for that number column.
bool guards_column(Relation relation, const Trigger &trigger, AttrNumber column);

// A partition gets copies of its parent's row triggers, but none of its TRUNCATE trigger.
void protect_partition_from_truncate(Oid relation);

} // namespace serialgrain
