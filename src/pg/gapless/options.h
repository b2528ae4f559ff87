// The arguments of a gapless trigger as text, before they are checked against any table.
#pragma once

#include <array>

#include "pg/template/series.h"

namespace serialgrain
{

// What was not given is null. Values point into the arguments, or into the current memory context.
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
	bool stamps_as_writer;
	bool in_date_order;

	// Returns what is wrong with them, or null. It raises no error, so that CREATE TRIGGER can
	// look.
	const char *read(int count, const char *const *arguments);
};

} // namespace serialgrain
