// The counters of one kind, ordinary or gapless, as a rename finds, holds and moves them.
//
// All of this goes beneath SQL. Above READ COMMITTED, SQL would miss a counter that is newer than
// the transaction's snapshot, and fail with 40001 on a row that has been written since.
#pragma once

#include "core/counter/counter.h"

#include "pg/rename/renaming.h"
#include "pg/series/held_numbers.h"
#include "pg/tables/tables.h"

namespace serialgrain
{

class HeldCounters
{
public:
	// Locks the table as an UPDATE would, until the transaction ends.
	void open(Table kind);
	void close();

	bool is_gapless() const { return kind_ == Table::gapless_counters; }

	// C strings, in the order in which commits lock gapless counters. Some may exist no longer.
	List *candidates(const Renaming &renaming) const;

	// Waits for whoever holds that counter, and then keeps everybody else from drawing from it.
	// False if there is no such counter.
	bool hold(const char *name);

	// Raises 42710 if there is such a counter.
	void require_unused(const char *name);

	// The same, unless that renaming may merge another counter into it.
	void require_room(const char *name, const Renaming &renaming);

	// For the counter that hold() has just found. The caller has locked the table of skips.
	void rename_held(const char *name, const Renaming &renaming, HeldNumbers &rows);
	void delete_held(const char *name);

private:
	// A counter that this transaction holds.
	struct Held
	{
		TupleTableSlot *row; // empty if it has none; in direct mode it may exist all the same
		bool exists;
		Number position; // of an ordinary counter, whose row may have a higher bound
		Skip skip;       // that has yet to be recorded
	};

	void hold(const char *name, Held &counter);
	void find_position(const char *name, Held &counter);
	void erase(const char *name, const Held &counter);
	void absorb_target();
	void insert_as(const char *name);

	Table kind_;
	OwnTable table_;
	Held source_; // the counter that is being renamed or deleted
	Held target_; // whatever has its new name
};

static_assert(need_no_destructor<HeldCounters>);

} // namespace serialgrain
