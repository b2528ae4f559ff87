// Reads a series' rows for the extension's SQL, with the rights and the snapshot of its caller.
#pragma once

#include "pg/series/condition.h"
#include "pg/series/owners_code.h"
#include "pg/series/scope_rows.h"

namespace serialgrain
{

enum class RowKind : uint8
{
	numbered,
	unnumbered, // although it meets the condition
	draft,
};

// Who evaluates the table's condition.
Identity judge_of(const Source &table, const char *callers_path);

// Calls visit(declaration, row, kind) for the rows that documents() returns: see
// sql/extension/native/series.sql. Given the caller's search_path, it visits the unnumbered rows
// too, as the table's owner and in a subtransaction that is rolled back.
template <typename Visitor>
void
for_each_document(Oid trigger, Datum parts, std::optional<std::string_view> path,
				  std::optional<std::string_view> scope, Visitor visit)
{
	const Source table = open_readable(trigger);

	const auto read_part = [&](const Source &part)
	{
		Declaration declaration(part.relation, *part.trigger);
		Condition condition(part.relation, *part.trigger);

		ScopeRows(part.relation, declaration, scope, path.has_value())
			.for_each(
				[&](TupleTableSlot *row)
				{
					visit(declaration, row,
						  !slot_attisnull(row, declaration.number_column().number)
							  ? RowKind::numbered
						  : condition.holds(row) ? RowKind::unnumbered
												 : RowKind::draft);
				});
		condition.close();
	};
	const auto read_parts = [&] { for_each_part(table, parts, read_part); };

	if (path)
		run_as_owner(judge_of(table, pnstrdup(path->data(), path->size())), read_parts);
	else
		read_parts();
	relation_close(table.relation, NoLock);
}

} // namespace serialgrain
