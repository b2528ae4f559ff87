// What a column must be to serve gapless numbers, and how its values are read.
#pragma once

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

// Prints the values of one type as scopes. Values that the type finds equal give one text, or
// their series would print the same numbers.
class ScopePrinter
{
public:
	void prepare(Oid type);
	const char *print(Datum value);

private:
	Oid type_;
	bool ignores_case_;
	FmgrInfo output_;
};

} // namespace serialgrain
