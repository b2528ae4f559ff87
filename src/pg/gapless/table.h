// A table with one of its serial_gapless() triggers, open for a numbering pass.
//
// Every row that is passed here was written by this transaction, so nobody else can change it.
#pragma once

#include <optional>

#include "pg/gapless/numberer.h"
#include "pg/gapless/queue.h"
#include "pg/gapless/stamp.h"
#include "pg/series/condition.h"
#include "pg/series/declaration.h"
#include "pg/series/trigger_catalog.h"

namespace serialgrain
{

// What a counter gives a row. Both are null for a row that gets its old number back.
struct Drawn
{
	const char *number;
	const char
		*seal; // the previous one, until the stamp puts the row's own here; null if it has none
};

class GaplessTable
{
public:
	// In the current memory context. Null if the table was dropped, or for an arrival its trigger.
	static GaplessTable *open(const GaplessWrite &write);
	void close();

	// False if a TRUNCATE or a rewrite has taken that row away. Raises an error if the trigger has
	// changed too much since the write.
	bool still_has(const GaplessWrite &write);

	// After prepare_stamp() for all its rows: raises an error if a rewrite has hidden others.
	void check_none_was_lost();

	// Moves on to the row's latest version, and returns that; null if the row was deleted.
	TupleTableSlot *fetch_latest(ItemPointerData &version);

	// Adds the numbers that have come with that write to arrived().
	void note_arrival(const GaplessWrite &write);
	HeldNumbers &arrived() { return arrived_; }

	// False if that version of the row, which may be a dead one, has no number.
	bool read_number(ItemPointerData version, Datum &number);

	// Whether an update that took a row's number away was made in order to get a new one.
	bool asks_for_new_number(const GaplessWrite &update);

	// These five speak of the row that was fetched last.
	bool lacks_number() const;
	bool meets_condition(const GaplessWrite &last_write);

	// Waits for all that stamp() would otherwise have to wait for while it holds a counter.
	void prepare_stamp(const GaplessWrite &last_write, bool is_new, bool committing);

	// The declaration must have selected the row, and the caller hold its counter.
	Drawn draw(const GaplessWrite &last_write, GaplessPosition &position, HeldNumbers &held);

	// Sets the number, which is the one drawn or else the value that the row had before.
	//
	// `is_checked` says that no deferred check of the row is still to come. If that is true of the
	// new version as well, and the table has a constraint that can wait, this returns the new
	// version, so that a second stamp of the row can skip the check too. Otherwise it is invalid.
	ItemPointerData stamp(const GaplessWrite &last_write, Drawn &drawn, Datum old_number,
						  bool is_checked);

	// Drops the buffer pins, of which a pass over many partitions could run out.
	void release_rows();

	// The table's name, if a deferred check may yet find a stamped number taken, which would jam
	// the series. Otherwise null.
	const char *name_if_may_jam() const;

	// An error context callback.
	static void describe(void *table);

	Declaration &declaration() { return declaration_; }

private:
	GaplessTable(Relation relation, const Triggers &triggers, const Trigger &trigger);

	TupleTableSlot *fetch_any(ItemPointerData version, TupleTableSlot *slot);
	void lock_row_and_parents(bool committing);
	void open_stamp(const GaplessWrite &last_write);
	const char *root_name() const;

	MemoryContext memory_;
	Relation relation_;
	Triggers triggers_;
	const Trigger &trigger_;
	Declaration declaration_;
	TupleTableSlot *row_;
	TupleTableSlot *old_row_;
	Condition condition_;
	std::optional<Stamp> stamp_;       // once a row needs it
	std::optional<Numberer> numberer_; // likewise
	HeldNumbers arrived_;
	bool has_arrived_whole_ = false;
	int64 rows_prepared_ = 0;
	const Writer *lost_writer_ = nullptr; // of a write to a file that the table no longer has
};

static_assert(need_no_destructor<GaplessTable>);

// Adds a hint to the error that is being raised, if that is a unique violation.
void hint_at_catch_up(const char *table);

} // namespace serialgrain
