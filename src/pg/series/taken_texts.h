// Tells whether a row of the table has a text already, before a stamp would run into it.
#pragma once

#include "pg/series/declaration.h"
#include "pg/series/latest_rows.h"

namespace serialgrain
{

// Lives in the memory context that it was made in.
class TakenTexts
{
public:
	TakenTexts(Relation table, const Declaration &declaration);
	void close() { close_indexes(indexes_); }

	// Within the scope of `row`. Always false if no index of the table can tell. The caller may
	// store a text that is free, but must begin a new command before it stores any new one
	// that it has not asked for.
	bool contains(const char *printed, TupleTableSlot *row);

private:
	int keys_needed(const UsableIndex &index) const;
	bool is_in_index();
	bool follows_previous();
	void look_ahead();
	int compare_texts(Datum one, Datum other) const;
	Form_pg_attribute column_of(int key) const;
	void keep(int key, Datum value, NullableDatum &copy) const;

	MemoryContext memory_;
	Relation table_;
	const Declaration &declaration_;
	Array<UsableIndex> indexes_;
	const UsableIndex *index_ = nullptr;
	int key_count_ = 0;
	ScanKeyData keys_[max_scope_columns + 1];
	FmgrInfo input_; // of the number's type
	Oid input_parameter_ = InvalidOid;

	// Most texts of a large transaction rise, and lie in one stretch that the index has nothing in.
	bool can_look_ahead_ = false;
	std::array<NullableDatum, max_scope_columns + 1> previous_; // the keys that were asked for last
	CommandId command_ = InvalidCommandId;                      // in which that was
	uint64 rising_ = 0;                                         // how many in a row
	bool stretch_is_endless_ = false;
	NullableDatum stretch_end_{0, true}; // the next text in the index
};

static_assert(need_no_destructor<TakenTexts>);

} // namespace serialgrain
