// Numbers that come into a table from outside raise their counters when the transaction commits.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "nodes/parsenodes.h"
#include "storage/itemptr.h"
#include "utils/rel.h"
}

namespace serialgrain
{

// For a row that was written with the protection lifted. `trigger` is its table's stamp trigger.
void queue_arrival(Relation relation, Oid trigger, ItemPointerData version);

// The first is asked before an ALTER TABLE, and is null unless that attaches a partition. The
// second is called after it, and serves serial columns too.
const RangeVar *partition_attached_by(const Node *statement);
void note_attached(const RangeVar *partition);

} // namespace serialgrain
