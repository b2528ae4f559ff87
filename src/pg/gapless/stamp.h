// The stamp: the UPDATE that gives one row its number.
//
// It takes the steps of ExecUpdate() without a query or a plan, so it needs no grant, passes
// row-level security, and is quick while a counter is held. Constraints, generated columns and
// triggers of every kind see it. Rules do not.
//
// It has the costs of any UPDATE. Foreign keys are checked again, NOT VALID ones too, which above
// READ COMMITTED is 40001 if the parent row has changed. At SERIALIZABLE, its new index entry
// conflicts with whoever has read that page of the index.
#pragma once

#include "pg/compat.h"
#include "pg/gapless/constraints.h"
#include "pg/seal/sealer.h"

namespace serialgrain
{

// Lives in the memory context that it was made in. Its methods run the table's own code, as the
// current role.
class Stamp
{
public:
	// `trigger` is the serial_gapless() trigger that asks for it.
	Stamp(Relation relation, const Trigger &trigger, const Declaration &declaration);
	void close();

	// The column's value for a printed number. Raises an error if its length or domain refuses.
	Datum value_of(const char *number) { return number_.value_of(number); }

	bool can_conflict() const { return constraints_.any(); }
	void wait_for_conflicts(TupleTableSlot *row, bool committing)
	{
		constraints_.wait_for_conflicts(row, committing);
	}

	// Writes a new version of `row`, and sets `version` to it. False if a trigger cancelled that.
	// `is_checked` says that no deferred check of the row is still to come.
	//
	// Unless `seal` is null, it is the previous seal, and is replaced by the one that the row gets.
	bool write(TupleTableSlot *row, Datum number, const char *&seal, bool is_checked,
			   ItemPointerData &version);

	// If not, the row is exactly as write() made it.
	bool fires_triggers() const { return fires_triggers_; }

	// The stamp does not fire serialgrain.protect(), so its caller must do that job.
	bool has_silenced_protection() const { return has_silenced_protection_; }

	// Whether write() is entering a row into the indexes, or has left a key to be checked later.
	bool is_indexing() const { return is_indexing_; }
	bool has_deferred_a_check() const { return has_deferred_a_check_; }

private:
	// A column that the stamp fills from a text.
	struct Filled
	{
		Filled(Relation relation, AttrNumber column);
		Datum value_of(const char *text);

		AttrNumber column;
		FmgrInfo input;
		Oid parameter;
		int32 modifier;
	};

	void silence_own_triggers(Oid trigger);
	void fill_new_row(TupleTableSlot *row, Datum number);
	bool write_between_statement_triggers(TupleTableSlot *row, bool is_checked);
	void compute_generated_columns();
	void add_seal();
	List *store(TupleTableSlot *row, bool is_checked);

	Relation relation_;
	Filled number_;
	std::optional<Filled> seal_;
	std::optional<Sealer> sealer_;
	EState *executor_;
	ResultRelInfo *target_;
	TupleTableSlot *new_row_;
	WaitingConstraints constraints_;
	const char *chain_ = nullptr;        // during a write: the previous seal, and then the new one
	MemoryContext row_memory_ = nullptr; // of that write's caller
	bool fires_triggers_ = false;
	bool has_silenced_protection_ = false;
	bool is_indexing_ = false;
	bool has_deferred_a_check_ = false;
};

static_assert(need_no_destructor<Stamp>);

} // namespace serialgrain
