#include <algorithm>
#include <utility>

#include "pg/series/taken_texts.h"

extern "C"
{
#include "access/itup.h"
#include "access/nbtree.h"
#include "access/xact.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{

TakenTexts::TakenTexts(Relation table, const Declaration &declaration)
	: memory_(CurrentMemoryContext), table_(table), declaration_(declaration),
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

	// The index must refuse a text that another transaction commits within a stretch.
	can_look_ahead_ = index_ != nullptr && index_->is_unique_on(key_count_) &&
					  index_->column(key_count_ - 1) == declaration.number_column().number;
	previous_.fill({0, true});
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

Form_pg_attribute
TakenTexts::column_of(int key) const
{
	return TupleDescAttr(RelationGetDescr(table_), index_->column(key) - 1);
}

void
TakenTexts::keep(int key, Datum value, NullableDatum &copy) const
{
	Form_pg_attribute column = column_of(key);
	MemoryContext caller = MemoryContextSwitchTo(memory_);

	if (!copy.isnull && !column->attbyval)
		pfree(DatumGetPointer(copy.value));
	copy = {datumCopy(value, column->attbyval, column->attlen), false};
	MemoryContextSwitchTo(caller);
}

int
TakenTexts::compare_texts(Datum one, Datum other) const
{
	Relation index = index_->relation;

	return DatumGetInt32(FunctionCall2Coll(index_getprocinfo(index, key_count_, BTORDER_PROC),
										   index->rd_indcollation[key_count_ - 1], one, other));
}

// Whether the keys are of the same scope as the previous ones, with a higher text. A stamp that
// fires triggers, which may store any text, ends its command.
bool
TakenTexts::follows_previous()
{
	const int text = key_count_ - 1;
	const CommandId command = GetCurrentCommandId(false);
	bool follows = std::exchange(command_, command) == command;

	for (int key = 0; follows && key < text; key++)
		follows = datum_image_eq(previous_[key].value, keys_[key].sk_argument,
								 column_of(key)->attbyval, column_of(key)->attlen);
	follows = follows && compare_texts(previous_[text].value, keys_[text].sk_argument) < 0;
	for (int key = follows ? text : 0; key <= text; key++)
		keep(key, keys_[key].sk_argument, previous_[key]);
	return follows;
}

// Any entry ends the stretch, even a dead row's: a stamp may be about to give that its text back.
void
TakenTexts::look_ahead()
{
	const int text = key_count_ - 1;
	Relation index = index_->relation;
	const Oid type = index->rd_opcintype[text];
	const bool descends = (index->rd_indoption[text] & INDOPTION_DESC) != 0;
	ScanKeyData keys[lengthof(keys_)];

	std::copy_n(keys_, text, keys);
	ScanKeyEntryInitialize(&keys[text], 0, static_cast<AttrNumber>(key_count_),
						   BTGreaterEqualStrategyNumber, InvalidOid, index->rd_indcollation[text],
						   get_opcode(get_opfamily_member(index->rd_opfamily[text], type, type,
														  BTGreaterEqualStrategyNumber)),
						   keys_[text].sk_argument);

	IndexScanDesc scan = compat::begin_index_scan(table_, index, SnapshotSelf, key_count_);
	bool is_null = false;

	scan->xs_want_itup = true;
	index_rescan(scan, keys, key_count_, nullptr, 0);
	stretch_is_endless_ =
		index_getnext_tid(scan, descends ? BackwardScanDirection : ForwardScanDirection) == nullptr;
	if (!stretch_is_endless_)
		keep(text, index_getattr(scan->xs_itup, key_count_, scan->xs_itupdesc, &is_null),
			 stretch_end_);
	index_endscan(scan);
}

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

	rising_ = can_look_ahead_ && follows_previous() ? rising_ + 1 : 0;
	if (rising_ % texts_between_looks == texts_before_looking_ahead)
		look_ahead();
	if (rising_ >= texts_before_looking_ahead &&
		(stretch_is_endless_ ||
		 compare_texts(keys_[key_count_ - 1].sk_argument, stretch_end_.value) < 0))
		return false;
	return is_in_index();
}

// SnapshotSelf takes no predicate locks. What it misses is left to the unique index.
bool
TakenTexts::is_in_index()
{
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
