// The unique and exclusion constraints that could make a stamp wait while it holds a counter.
//
// A stamp usually makes a new entry in every index of its table. The server then checks each
// constraint again, changed or not, and waits for any uncommitted row that conflicts. With a plain
// unique key there can be none, as the other insert waits before it enters the index. With a
// deferrable key or an exclusion constraint there can, and one idle transaction would stop the
// whole series.
#pragma once

#include "pg/array.h"

extern "C"
{
#include "nodes/execnodes.h"
}

namespace serialgrain
{

class WaitingConstraints
{
public:
	// The target's indexes must be open.
	void prepare(EState *executor, ResultRelInfo *target, AttrNumber number_column);
	bool any() const { return !constraints_.empty(); }

	// Before any counter is held: waits for the rows that conflict with this one by exclusion.
	void wait_for_conflicts(TupleTableSlot *row, bool committing);

	// After the stamp of a row that had passed all its checks: of the deferrable constraints that
	// may be violated, leaves in the list only those that the stamp itself may have violated.
	List *needed_rechecks(List *suspects, TupleTableSlot *before, TupleTableSlot *after);

private:
	struct Constraint
	{
		Relation index;
		IndexInfo *info;
		Bitmapset *columns; // as pull_varattnos() numbers them
	};

	EState *executor_;
	Relation relation_;
	Array<Constraint> constraints_;
	bool number_is_indexed_ = false;
};

} // namespace serialgrain
