// The arguments of a gapless trigger as text, before they are checked against any table.
#pragma once

#include <array>

#include "pg/template/dated_template.h"

namespace serialgrain
{

// What was not given is null, or for the counter and the series empty. Values point into the
// arguments, or into the current memory context.
struct TriggerOptions
{
	const char *number_column;
	const char *number_template;
	std::array<const char *, max_scope_columns> scope_columns; // scope, scope2, scope3 ...
	const char *date_column;
	const char *template_column;
	const char *counter;
	const char *series;
	const char *zone;
	bool in_date_order;

	// Returns what is wrong with them, or null. It raises no error.
	const char *read(int count, const char *const *arguments);

private:
	const char *parse(int count, const char *const *arguments);
};

} // namespace serialgrain
