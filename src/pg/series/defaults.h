// A column with DEFAULT serial_next('name') is to that counter what a table is to its series: if
// the counter is lost, as in a dump of one schema, it continues after the column's values.
#pragma once

#include <string_view>

#include "core/limits.h"

#include "pg/series/latest_rows.h"

namespace serialgrain
{

// The highest value in the integer columns that have exactly that default, or 0. Only permanent
// tables count, and only if their owner may draw: anyone else could exhaust a counter this way.
Number highest_value_by_default(std::string_view name, RowView view);

// Returns once nobody is altering those tables, or their partitions.
void wait_for_tables_drawing(std::string_view name);

// Whether is_being_reworked() holds for one of those tables, or for a partition.
bool is_default_being_reworked(std::string_view name);

struct DrawnValue
{
	const char *counter;
	Number highest;
};

// The same for each such column of one table, which the caller has locked.
Array<DrawnValue> highest_values_in(Oid table);

// False also if it would take a search of the catalog to tell.
bool is_known_to_have_no_default(std::string_view name);

// Null unless that entry of pg_attrdef is such a default.
const char *counter_of_default(Oid default_id);

void note_new_default(Oid relation);

} // namespace serialgrain
