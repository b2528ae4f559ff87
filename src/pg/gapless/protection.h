// The triggers that add_gapless puts beside serial_gapless(), to keep a numbered row as it is.
#pragma once

#include "pg/series/declaration.h"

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

// Refuses a stamp in which a BEFORE trigger has changed the number, or what it was drawn for.
void check_stamped_row(Relation relation, Declaration &declaration, TupleTableSlot *before,
					   TupleTableSlot *after, Datum number);

// A partition gets copies of its parent's row triggers, but none of its TRUNCATE trigger.
void protect_partition_from_truncate(Oid relation);

} // namespace serialgrain
