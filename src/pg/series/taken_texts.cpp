#include "pg/series/taken_texts.h"

extern "C"
{
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{

TakenTexts::TakenTexts(Relation table, const Declaration &declaration)
	: table_(table), declaration_(declaration),
	  indexes_(open_usable_indexes(table, declaration.number_column().number))
{
	Oid input = InvalidOid;

	for (const UsableIndex &index : indexes_)
		if (index_ == nullptr && (key_count_ = keys_needed(index)) > 0)
			index_ = &index;
	for (int key = 0; key < key_count_; key++)
		keys_[key] = index_->equal_to(key, 0);
	getTypeInputInfo(declaration.number_column().type, &input, &input_parameter_);
	fmgr_info(input, &input_);
}

// How many of its first keys tell the texts of one scope apart, or 0 if none do. They must be the
// number, every scope that it does not print, and nothing but scopes besides.
int
TakenTexts::keys_needed(const UsableIndex &index) const
{
	uint32 missing = 0; // a bit for each scope
	bool has_number = false;
	int count = 0;

	for (std::size_t scope = 0; scope < declaration_.scope_count(); scope++)
		missing |= declaration_.prints_scope(scope) ? 0 : 1U << scope;
	for (; count < index.plain_keys && count < static_cast<int>(lengthof(keys_)); count++)
	{
		bool is_known = index.column(count) == declaration_.number_column().number;

		has_number |= is_known;
		for (std::size_t scope = 0; scope < declaration_.scope_count(); scope++)
			if (index.column(count) == declaration_.scope_column(scope).number)
			{
				is_known = true;
				missing &= ~(1U << scope);
			}
		if (!is_known)
			break;
	}

	// A hand-written trigger may print one text in each period, unless an index forbids that.
	const bool may_repeat = declaration_.options().series[0] == '\0' && !index.is_unique_on(count);

	return has_number && missing == 0 && !may_repeat ? count : 0;
}

// SnapshotSelf takes no predicate locks. What it misses is left to the unique index.
bool
TakenTexts::contains(const char *printed, TupleTableSlot *row)
{
	if (index_ == nullptr)
		return false;
	for (int key = 0; key < key_count_; key++)
	{
		bool is_null = false;

		keys_[key].sk_argument =
			index_->column(key) == declaration_.number_column().number
				? InputFunctionCall(&input_, const_cast<char *>(printed), input_parameter_, -1)
				: slot_getattr(row, index_->column(key), &is_null);
	}

	IndexScanDesc scan =
		compat::begin_index_scan(table_, index_->relation, SnapshotSelf, key_count_);
	bool found = false;

	index_rescan(scan, keys_, key_count_, nullptr, 0);
	while (ItemPointer place = !found ? index_getnext_tid(scan, ForwardScanDirection) : nullptr)
	{
		TupleTableSlot *holder = table_slot_create(table_, nullptr);

		found = compat::fetch_indexed_row(table_, *place, SnapshotSelf, holder);
		ExecDropSingleTupleTableSlot(holder);
	}
	index_endscan(scan);
	return found;
}

} // namespace serialgrain
