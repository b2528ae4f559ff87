// Numbers that come into a table from outside raise their counters when the transaction commits.
#pragma once

#include "pg/series/latest_rows.h"
#include "pg/series/trigger_catalog.h"

extern "C"
{
#include "access/relation.h"
#include "nodes/parsenodes.h"
#include "storage/itemptr.h"
#include "utils/rel.h"
}

namespace serialgrain
{

// For a row that was written with the protection lifted. `trigger` is its table's stamp trigger.
void queue_arrival(Relation relation, Oid trigger, ItemPointerData version);

// Calls visit(part, trigger) for the triggers that number the rows of a table, or of its
// partitions. The caller has locked them.
template <typename Visitor>
void
for_each_numbering_trigger(Oid table, Visitor visit)
{
	const List *parts = with_partitions(table);

	for (int index = 0; index < list_length(parts); index++)
	{
		Relation part = relation_open(list_nth_oid(parts, index), AccessShareLock);

		for (const Trigger &trigger : Triggers(part))
			if (part->rd_rel->relkind == RELKIND_RELATION && numbers_rows(job_of(trigger.tgfoid)))
				visit(part, trigger);
		relation_close(part, NoLock);
	}
}

// The first is asked before an ALTER TABLE, and is null unless that attaches a partition. The
// second is called after it, and serves serial columns too.
const RangeVar *partition_attached_by(const Node *statement);
void note_attached(const RangeVar *partition);

} // namespace serialgrain
