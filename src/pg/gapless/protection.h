// The triggers that add_gapless puts beside serial_gapless(), to keep a numbered row as it is.
#pragma once

#include "pg/series/declaration.h"

extern "C"
{
#include "commands/trigger.h"
}

namespace serialgrain
{

constexpr const char *lifting_hint =
	"The table's owner can lift the protection with SET serialgrain.protect = off.";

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

// After a row has been written, or before a TRUNCATE.
bool is_protecting_event(TriggerEvent event);

// Refuses a stamp in which a BEFORE trigger has changed the number, or what it was drawn for.
void check_stamped_row(Relation relation, Declaration &declaration, TupleTableSlot *before,
					   TupleTableSlot *after, Datum number);

// How many stamps this backend has made. What was known of a draft is outdated when it changes.
inline uint64 stamp_count = 0;

// For a protect_lines() trigger.
void refuse_truncate_of_lines(Relation lines, const Trigger &trigger);

// A partition gets copies of its parent's row triggers, but none of its TRUNCATE trigger.
void protect_partition_from_truncate(Oid relation);

} // namespace serialgrain
