// The rows of serialgrain.gapless_counters, locked and written beneath SQL.
//
// A counter must be read at its latest version whatever the transaction's snapshot. SQL would raise
// 40001 for that at REPEATABLE READ, and take predicate locks at SERIALIZABLE. The locks are row
// locks because any number of those fit.
#pragma once

#include "pg/gapless/position.h"
#include "pg/tables/tables.h"

namespace serialgrain
{

// A version of a counter's row that this transaction has locked.
struct LockedRow
{
	ItemPointerData version;
	GaplessPosition position;
};

// Lives in the memory context that it was made in. Needs an active snapshot.
class CounterRows
{
public:
	CounterRows();
	void close();

	// Raises an error while the database's SQL is that of 0.1.0, which has no place for them.
	void require_dates() const;

	// Waits for the row, and creates it if there is none. Its seal is a C string in the current
	// memory context.
	LockedRow lock(const char *name);

	// Raises an error if the row has been edited since it was locked.
	void write(const char *name, const LockedRow &locked, const GaplessPosition &position);

private:
	void wait_in_line(const char *name);
	bool lock_by_hint(const char *name);
	bool fetch_locked(const char *name, ItemPointerData version);

	OwnTable table_;
	TupleTableSlot *row_;
	bool may_hold_counters_; // from an earlier lock(), or through SQL
};

static_assert(need_no_destructor<CounterRows, LockedRow>);

// As it was last committed or saved, without a lock on the row. None if there is no such counter.
std::optional<GaplessPosition> stored_position(std::string_view name);

void request_counter_hint_memory();
void attach_counter_hint_memory();

} // namespace serialgrain
