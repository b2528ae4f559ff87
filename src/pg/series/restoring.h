// A restore creates a table's triggers after its rows, but pg_restore --jobs does not wait for the
// rows of its partitions. So our triggers can fire for a dump's rows, and must leave them alone.
//
// Such a row is neither judged nor numbered, and starts no counter: the other partitions and the
// dump's own counters may be locked by the other jobs, or yet to come.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "commands/trigger.h"
#include "nodes/parsenodes.h"
#include "utils/guc.h"
}

namespace serialgrain
{

// This says who raises the counters that are behind a row.
enum class Restored : uint8
{
	no,
	whole,  // by a COPY into the partition itself, which is read once afterwards
	by_row, // by an INSERT or through an ancestor, so the trigger must do it
};

// Whether the client has sent this as a dump would, and owns the table.
bool is_copy_of_dump(const Node *statement);

// The same test of the statement that is inserting a row into that partition.
Restored how_restored(Relation partition);

inline Restored
how_restored(const TriggerData &event)
{
	return unlikely(!check_function_bodies) && event.tg_relation->rd_rel->relispartition &&
				   TRIGGER_FIRED_BY_INSERT(event.tg_event)
			   ? how_restored(event.tg_relation)
			   : Restored::no;
}

} // namespace serialgrain
