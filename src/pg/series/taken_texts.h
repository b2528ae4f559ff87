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

	// Within the scope of `row`. Always false if no index of the table can tell.
	bool contains(const char *printed, TupleTableSlot *row);

private:
	int keys_needed(const UsableIndex &index) const;

	Relation table_;
	const Declaration &declaration_;
	Array<UsableIndex> indexes_;
	const UsableIndex *index_ = nullptr;
	int key_count_ = 0;
	ScanKeyData keys_[max_scope_columns + 1];
	FmgrInfo input_; // of the number's type
	Oid input_parameter_ = InvalidOid;
};

static_assert(need_no_destructor<TakenTexts>);

} // namespace serialgrain
