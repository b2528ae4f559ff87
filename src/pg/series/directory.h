// Finds the tables of a series. Its only record is in their triggers, which no index of the catalog
// can search, so each backend keeps a list of them until one is created or dropped.
#pragma once

#include <string_view>

#include "pg/array.h"
#include "pg/series/options.h"
#include "pg/series/trigger_catalog.h"

namespace serialgrain
{

// A trigger that numbers rows. Each partition has a copy of its parent's.
struct Member
{
	Oid relation;
	Oid trigger;
	Oid root; // the table on which the series was set up
	bool is_gapless;
	bool is_protected;
	bool is_default_series;
	bool is_hand_written;
	bool has_lines;
	bool is_sealed_by_function;
	const char *key;           // see SeriesKey
	const char *number_column; // as the trigger spells it
};

// The series' name. A hand-written trigger has none, and counts with those of its pattern.
struct SeriesKey
{
	bool is_hand_written;
	std::string_view text;

	explicit SeriesKey(const TriggerOptions &options);
	explicit SeriesKey(std::string_view series) : is_hand_written(false), text(series) {}
};

// These copy into the current memory context, and put the oldest trigger first. The second leaves
// the partitions' copies out.
Array<Member> members_of(SeriesKey series);
Array<Member> roots_of(SeriesKey series);
Array<Member> hand_written_triggers();

// Likewise the row triggers on the tables of a series' lines, less the partitions' copies.
Array<Member> line_triggers_of(std::string_view series);

} // namespace serialgrain
