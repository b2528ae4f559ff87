#include "pg/series/scope_rows.h"

extern "C"
{
#include "utils/snapmgr.h"
}

namespace serialgrain
{
namespace
{

// An index that was built beside updates may not lead to the versions that an older snapshot shows.
// The planner makes the same test.
bool
suits_snapshot(Relation index)
{
	return !index->rd_index->indcheckxmin ||
		   TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
								 TransactionXmin);
}

} // namespace

ScopeRows::ScopeRows(Relation table, Declaration &declaration,
					 std::optional<std::string_view> scope, bool with_unnumbered)
	: declaration_(declaration), scope_(scope), with_unnumbered_(with_unnumbered)
{
	if (!scope || declaration.scope_count() == 0)
	{
		scope_.reset();
		if (!scope || scope->empty())
			rows_.emplace(table, nullptr, nullptr, 0, RowView::of_query(GetActiveSnapshot()));
		return;
	}

	const Declaration::Column &column = declaration.scope_column(0);
	const std::optional<Datum> value = value_printed_as(column.type, *scope);

	if (!value)
		return;
	indexes_ = open_usable_indexes(table, with_unnumbered ? AttrNumber{InvalidAttrNumber}
														  : declaration.number_column().number);
	for (const UsableIndex &index : indexes_)
		if (index.column(0) == column.number && suits_snapshot(index.relation))
		{
			ScanKeyData key = index.equal_to(0, *value);

			rows_.emplace(table, index.relation, &key, 1, RowView::of_query(GetActiveSnapshot()));
			return;
		}
	rows_.emplace(table, nullptr, nullptr, 0, RowView::of_query(GetActiveSnapshot()));
}

bool
ScopeRows::is_wanted(TupleTableSlot *row)
{
	return (with_unnumbered_ || !slot_attisnull(row, declaration_.number_column().number)) &&
		   (!scope_ || declaration_.stored_scope(row) == scope_);
}

} // namespace serialgrain
