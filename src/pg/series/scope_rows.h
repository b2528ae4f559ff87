// The rows that an audit reads: those of one table that the active snapshot shows, or of one scope.
//
// They are read without a query. Planning one would run the owner's code as the caller, since the
// planner evaluates what it can of indexes, constraints and statistics.
#pragma once

#include "pg/series/declaration.h"
#include "pg/series/latest_rows.h"

namespace serialgrain
{

// Use it once. With a `scope`, an index that begins with the first scope column is used if there is
// one. The scope of a table that has none is ''.
class ScopeRows
{
public:
	ScopeRows(Relation table, Declaration &declaration, std::optional<std::string_view> scope,
			  bool with_unnumbered);

	// Calls visit(row) in a memory context that is emptied after each.
	template <typename Visitor>
	void for_each(Visitor visit)
	{
		if (rows_)
			rows_->for_each(
				[&](TupleTableSlot *row)
				{
					if (is_wanted(row))
						visit(row);
				});
		close_indexes(indexes_);
	}

private:
	bool is_wanted(TupleTableSlot *row);

	Declaration &declaration_;
	std::optional<std::string_view> scope_;
	bool with_unnumbered_;
	Array<UsableIndex> indexes_;
	std::optional<LatestRows> rows_; // none if no row can have that scope
};

static_assert(need_no_destructor<ScopeRows>);

} // namespace serialgrain
