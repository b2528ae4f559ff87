// A column that add_serial() numbers: each row draws from an ordinary counter before it is stored.
#pragma once

#include "pg/counter/draw.h"
#include "pg/series/declaration.h"

namespace serialgrain
{

// Lives in the memory context that it was made in, for no longer than a statement unless
// kept_columns.h keeps it.
class SerialColumn
{
public:
	// Raises an error if the trigger is unsound, or its series is another table's.
	SerialColumn(Relation relation, const Trigger &trigger);

	// Drops all that holds for one statement only. `memory` lasts as long as the new one.
	void begin_statement(MemoryContext memory);

	Declaration &declaration() { return declaration_; }

	// A copy of the row, with the next number.
	HeapTuple fill(TupleTableSlot *row);

private:
	Datum value_for(Number number, const FormData_pg_attribute &column);

	Declaration declaration_;
	DrawSite draws_{};
	Oid input_function_ = InvalidOid;
	FmgrInfo input_;
	Oid input_parameter_ = InvalidOid;
};

static_assert(need_no_destructor<SerialColumn>);

} // namespace serialgrain
