#include <algorithm>

#include "pg/rename/renaming.h"

#include "core/checks.h"
#include "core/limits.h"
#include "core/template/names.h"

namespace serialgrain
{

namespace
{

[[noreturn]] void
report_long_name(std::string_view name)
{
	ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG), errmsg("counter name is too long"),
			errdetail("The new name of \"%s\" would have more than %zu bytes.",
					  pnstrdup(name.data(), name.size()), max_name_bytes),
			errhint("Choose a shorter scope."));
}

bool
contains(const List *texts, std::string_view text)
{
	return std::any_of(list_head(texts), list_head(texts) + list_length(texts),
					   [text](const ListCell &cell) { return name_in(cell) == text; });
}

} // namespace

bool
Renaming::applies_to(std::string_view name) const
{
	std::string_view first_scope;
	NameParts parts;

	if (is_by_name())
		return name == from;
	if (is_by_first_scope() && (!scope_of(name, first_scope) || first_scope != from))
		return false;
	if (!has_series(name) || !split_name(name, parts))
		return series.empty();
	if (series.empty())
		return !contains(spared_series, parts.series.view());
	return parts.series.view() == series &&
		   (!has_further_scopes ||
			std::any_of(parts.scopes, parts.scopes + parts.scope_count,
						[this](const CounterName &scope) { return scope.view() == from; }));
}

const char *
Renaming::new_name(std::string_view name) const
{
	assert(applies_to(name) && !deletes());

	CounterName result;
	bool fits = true;

	if (kind == Kind::rename)
		result.assign(to);
	else if (NameParts parts; has_further_scopes && split_name(name, parts))
	{
		for (std::size_t index = 0; index < parts.scope_count; index++)
			if (parts.scopes[index].view() == from)
				fits = fits && parts.scopes[index].assign(to);
		fits = fits && parts.join(result);
	}
	else
	{
		// The first scope runs up to the name's last brace.
		fits = result.assign(name.substr(0, name.size() - from.size() - 1)) && result.append(to) &&
			   result.append("}");
	}
	if (!fits)
		report_long_name(name);
	return pnstrdup(result.view().data(), result.size());
}

} // namespace serialgrain
