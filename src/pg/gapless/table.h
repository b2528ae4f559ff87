// A table with one of its serial_gapless() triggers, open for a numbering pass.
//
// Every row that is passed here was written by this transaction, so nobody else can change it.
#pragma once

#include <optional>

#include "pg/gapless/declaration.h"
#include "pg/gapless/planned_stamp.h"
#include "pg/gapless/queue.h"
#include "pg/gapless/stamp.h"

namespace serialgrain
{

class GaplessTable
{
public:
	// In the current memory context. Null if the table was dropped.
	static GaplessTable *open(const GaplessWrite &write);
	void close();

	// Raises an error if the table or its trigger has changed too much since the write.
	void check_write(const GaplessWrite &write) const;

	// Moves on to the row's latest version, and returns that; null if the row was deleted.
	TupleTableSlot *fetch_latest(ItemPointerData &version);

	// False if that version of the row, which may be a dead one, has no number.
	bool read_number(ItemPointerData version, Datum &number);

	// These four speak of the row that was fetched last.
	bool lacks_number() const;
	bool meets_condition(const GaplessWrite &last_write);

	// Waits for all that stamp() would otherwise have to wait for while it holds a counter.
	void prepare_stamp(const GaplessWrite &last_write, bool is_new, bool committing);

	// Sets the number, which is printed text or else the value that the row had before.
	// `is_checked` is as for Stamp::write(). Returns the new version if that is known to hold of it
	// too, and if it matters to this table; otherwise an invalid one.
	ItemPointerData stamp(const GaplessWrite &last_write, const char *printed, Datum old_number,
						  bool is_checked);

	// Drops the buffer pins, of which a pass over many partitions could run out.
	void release_rows();

	// The search_path that stamp() has set, or null if it has left the session's.
	const char *pinned_path() const;

	// The table's name, if a deferred check may yet find a stamped number taken, which would jam
	// the series. Otherwise null.
	const char *name_if_may_jam() const;

	// An error context callback.
	static void describe(void *table);

	GaplessDeclaration &declaration() { return declaration_; }

private:
	GaplessTable(Relation relation, TriggerDesc *triggers, const Trigger &trigger);

	TupleTableSlot *fetch_any(ItemPointerData version, TupleTableSlot *slot);
	ExprState *compile_condition() const;
	void lock_row_and_parents(bool committing);
	void open_stamp(const GaplessWrite &last_write);
	const char *root_name() const;

	template <typename Work>
	void run_as_stamper(const GaplessWrite &last_write, Work work);

	MemoryContext memory_;
	Relation relation_;
	TriggerDesc *triggers_;
	const Trigger &trigger_;
	GaplessDeclaration declaration_;
	TupleTableSlot *row_;
	TupleTableSlot *old_row_;
	ExprContext *expression_context_;
	ExprState *condition_ = nullptr;
	std::optional<Stamp> stamp_; // once a row needs it
	PlannedStamp planned_stamp_;
	bool switched_role_ = false;
};

static_assert(need_no_destructor<GaplessTable>);

// Adds a hint to the error that is being raised, if that is a unique violation.
void hint_at_catch_up(const char *table);

} // namespace serialgrain
