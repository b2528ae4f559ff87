// The rows of serialgrain.gapless_counters that one pass of numbering draws from.
#pragma once

#include <string_view>

#include "core/limits.h"

#include "pg/tables/tables.h"

extern "C"
{
#include "nodes/execnodes.h"
}

namespace serialgrain
{

// Lives in the memory context that it was made in. Needs an active snapshot.
class GaplessCounters
{
public:
	GaplessCounters();

	// Says that a counter will be drawn from.
	void announce(std::string_view name);

	// Locks those, in the order that every transaction uses.
	void lock_announced();

	// Locks the counter, out of order, if it was not announced.
	Number next(std::string_view name);

	// Nothing is written before this.
	void save_and_close();

private:
	struct Counter;

	Counter &find_or_add(std::string_view name);
	void wait_in_line(const Counter &counter);
	void lock(Counter &counter);
	void try_create(const Counter &counter);

	OwnTable table_;
	bool may_hold_counters_; // from an earlier pass, or through SQL
	MemoryContext memory_;
	TupleTableSlot *row_;
	HTAB *by_name_;
	List *counters_ = NIL;
};

} // namespace serialgrain
