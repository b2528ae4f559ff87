// Whose a series is, and who may use its counters. Rights follow the table.
#pragma once

#include <string_view>

#include "pg/series/directory.h"

namespace serialgrain
{

// A copy of a table carries its triggers, and so its series. This raises an error if the series is
// another table's, or another owner's.
void require_own_series(Relation relation, const Trigger &trigger, const TriggerOptions &options);
void require_own_series(Oid trigger);
bool has_own_series(Oid trigger);

// For a trigger that is being created.
void refuse_foreign_series(Relation relation, const TriggerOptions &options);

// The series' members, less those that require_own_series() refuses.
Array<Member> rightful_members(SeriesKey series);

// The series that is in front of that name, in the current memory context. Empty if it has none.
std::string_view series_in(std::string_view name);

// For functions that take a name and need a grant. The first raises 42809 if the name is of a
// series of the other kind, and the second 42501 if it is a counter of somebody's protected table.
void require_kind(std::string_view name, bool is_gapless);
void require_unprotected_or_own(std::string_view name);

// For functions that need no grant. An empty series stands for the counters that have none.
bool may_read_counters(std::string_view series);
void require_owner(std::string_view series);

struct OwnSeries
{
	const char *name;
	std::size_t scope_count;
};

// Sorted by name. Raises an error unless the caller owns the table, and it has any.
Array<OwnSeries> series_of_own_table(Oid table);

// Raises 42501 unless the current role may read the table, or every row of it.
void require_reader(Relation relation);
void require_every_row(Relation relation);

Oid owner_of(Oid relation); // InvalidOid if it is gone
const char *qualified_name(Oid relation);

} // namespace serialgrain
