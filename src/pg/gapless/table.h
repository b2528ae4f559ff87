// A table with one of its serial_gapless() triggers, open for a pass of numbering.
//
// Every row that is passed here was written by this transaction, so nobody else can change it.
#pragma once

#include "pg/gapless/declaration.h"
#include "pg/gapless/queue.h"

extern "C"
{
#include "nodes/execnodes.h"
}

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

	bool lacks_number(TupleTableSlot *row) const;
	bool meets_condition(TupleTableSlot *row, const GaplessWrite &last_write);

	// Takes the locks that stamp() would otherwise have to wait for.
	void lock_for_stamp(ItemPointerData version, bool committing);

	// Sets the number with an UPDATE, and moves on to the new version.
	void stamp(ItemPointerData &version, Datum number);

	// Drops the buffer pins, of which a pass over many partitions could run out.
	void release_rows();

	// The search_path that stamp() has set, or null if it has left the session's.
	const char *pinned_path() const;

	// An error context callback.
	static void describe(void *table);

	GaplessDeclaration &declaration() { return declaration_; }

private:
	GaplessTable(Relation relation, TriggerDesc *triggers, const Trigger &trigger);

	TupleTableSlot *fetch_any(ItemPointerData version);
	ExprState *compile_condition() const;
	void plan_update();

	Relation relation_;
	TriggerDesc *triggers_;
	const Trigger &trigger_;
	GaplessDeclaration declaration_;
	TupleTableSlot *row_;
	TupleTableSlot *old_row_;
	ExprContext *expression_context_;
	ExprState *condition_ = nullptr;
	const char *update_text_ = nullptr;
	List *update_plans_ = NIL;
};

// With that search_path, unless it is null.
void fire_deferred_triggers(const char *path);

} // namespace serialgrain
