// A column that add_serial() numbers: each row draws from an ordinary counter before it is stored.
#pragma once

#include "pg/counter/draw.h"
#include "pg/series/declaration.h"

namespace serialgrain
{

// Lives in the memory context that it was made in, for no longer than a statement.
class SerialColumn
{
public:
	// Raises an error if the trigger is unsound, or its series is another table's.
	SerialColumn(Relation relation, const Trigger &trigger);

	Declaration &declaration() { return declaration_; }

	// A copy of `tuple`, which is the one in `row`, with the next number.
	HeapTuple fill(TupleTableSlot *row, HeapTuple tuple);

private:
	Declaration declaration_;
	DrawSite draws_{};
	FmgrInfo input_;
	Oid input_parameter_ = InvalidOid;
};

static_assert(need_no_destructor<SerialColumn>);

} // namespace serialgrain
