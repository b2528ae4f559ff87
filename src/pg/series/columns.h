// What a column must be to serve a series, and how its values are read.
#pragma once

#include <optional>
#include <string_view>

#include "core/limits.h"

#include "pg/server.h"

extern "C"
{
#include "utils/rel.h"
}

namespace serialgrain
{

// By its exact name, or else as SQL would spell it. InvalidAttrNumber if there is none.
AttrNumber column_named(Relation relation, const char *name);

// DEFAULT NULL, which an ORM may need in order to read a column back, is none.
bool has_default(Relation relation, AttrNumber column);

// These take the type beneath any domain.
Number integer_limit(Oid type); // 0 if it is no integer type
bool is_text(Oid type);
bool can_be_scope(Oid type);

// The value that ScopePrinter prints as that text; none if the type has no such value.
std::optional<Datum> value_printed_as(Oid type, std::string_view printed);

// Prints the values of one type as scopes. Values that the type finds equal give one text, or
// their series would print the same numbers.
class ScopePrinter
{
public:
	void prepare(Oid type);
	const char *print(Datum value);

	// The same text, seldom copied. It lasts as long as the value does, and until the next call.
	std::string_view view(Datum value);

private:
	Oid type_;
	bool ignores_case_;
	FmgrInfo output_;
	char digits_[std::numeric_limits<Number>::digits10 + 2];
};

} // namespace serialgrain
