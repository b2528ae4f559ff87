// How a column's values enter a seal. This is a stored format, which docs/seals.md defines.
#pragma once

#include <optional>
#include <string_view>

#include "core/checks.h"

#include "pg/server.h"

extern "C"
{
#include "executor/tuptable.h"
#include "lib/stringinfo.h"
#include "utils/rel.h"
}

namespace serialgrain
{

// Appends bytes with their length, or the mark for a null.
void append_field(StringInfo content, std::optional<std::string_view> bytes);

// Lives in the memory context that it was made in.
class Field
{
public:
	// Raises an error if the table has no such column.
	Field(Relation relation, const char *spelling);

	AttrNumber column() const { return column_; }

	// Whether its type has a text that no setting changes, and so suits the default seal.
	bool is_steady() const { return is_steady_; }

	void append_to(StringInfo content, TupleTableSlot *row);

	// Values with one text are the same, as 10.0 and 10.00 are. A seal function can tell those
	// apart, so under one they must be `exactly` the same.
	bool differs(TupleTableSlot *before, TupleTableSlot *after, bool exactly = false);

private:
	std::string_view text_of(Datum value);

	AttrNumber column_;
	Oid type_; // beneath any domain
	bool is_steady_;
	FmgrInfo output_;
};

static_assert(need_no_destructor<Field>);

} // namespace serialgrain
