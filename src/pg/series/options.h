// The arguments of a series' trigger as text, before they are checked against any table. They are
// stored in every dump, so a key can be added here, but never changed.
//
// The trigger on a table of lines has the same form. Its first two arguments are the last column of
// its foreign key, and its place in the `sealed` of its documents.
#pragma once

#include <algorithm>
#include <array>

#include "pg/template/dated_template.h"

extern "C"
{
#include "nodes/pg_list.h"
}

namespace serialgrain
{

// A template that printed the table's earlier numbers.
struct FormerTemplate
{
	const char *number_template;
	const char *counter; // null if it counts with today's template
};

// What was not given is null, or for the counters and the series empty. Values point into the
// arguments, or into the current memory context.
struct TriggerOptions
{
	const char *number_column;
	const char *number_template;
	std::array<const char *, max_scope_columns> scope_columns; // scope, scope2, scope3 ...
	const char *date_column;
	const char *template_column;
	const char *counter;
	const char *counted_as; // an earlier pattern, whose counters today's goes on with
	const char *series;
	const char *zone;
	std::array<FormerTemplate, max_former_templates> formerly;
	std::size_t former_count;
	bool in_date_order;
	bool is_default_series; // it was named after the table, and not by the user
	bool ignores_unreadable;
	List *sealed;      // columns, and a null where a table of lines stands
	List *key_columns; // that lines refer to, or by which they do
	const char *seal_column;
	bool is_sealed_by_function;

	// Returns what is wrong with them, or null. It raises no error.
	const char *read(int count, const char *const *arguments);
	const char *read(std::string_view tgargs);

	std::size_t scope_count() const
	{
		return std::find(scope_columns.begin(), scope_columns.end(), nullptr) -
			   scope_columns.begin();
	}

	bool has_lines() const { return list_member_ptr(sealed, nullptr); }

	// What names the counters in place of the template; empty if nothing does.
	const char *counter_pattern() const { return counted_as[0] != '\0' ? counted_as : counter; }

private:
	const char *parse(int count, const char *const *arguments);
	bool add_history(std::string_view key, const char *value);
	bool add_to_list(std::string_view key, std::string_view value);
};

// The arguments in a pg_trigger.tgargs, as C strings that point into it.
List *split_arguments(std::string_view tgargs);

// The column that the argument at that place names, or null. `key` is what stands before it.
const char *column_in_argument(int place, std::string_view argument, std::string_view &key);

} // namespace serialgrain
