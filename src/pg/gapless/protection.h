// The triggers that add_gapless puts beside serial_gapless(), to keep a numbered row as it is.
#pragma once

#include "pg/series/declaration.h"

extern "C"
{
#include "commands/trigger.h"
}

namespace serialgrain
{

enum class Guard : uint8
{
	none,
	keep_number,
	protect,
};

// Which of these triggers that is, for that number column.
Guard guard_of(Relation relation, const Trigger &trigger, AttrNumber column);
bool is_enabled(const Trigger &trigger);

// Whether this session has lifted the protection of that table.
bool is_lifted(Relation relation);

// For the functions of these triggers. Both raise an error if the trigger is not as it should be.
const TriggerData &guard_event(FunctionCallInfo fcinfo, bool (*is_expected)(TriggerEvent event));
AttrNumber guarded_column(Relation relation, const Trigger &trigger);

// Refuses a stamp in which a BEFORE trigger has changed the number, or what it was drawn for.
void check_stamped_row(Relation relation, Declaration &declaration, TupleTableSlot *before,
					   TupleTableSlot *after, Datum number);

// A partition gets copies of its parent's row triggers, but none of its TRUNCATE trigger.
void protect_partition_from_truncate(Oid relation);

} // namespace serialgrain
