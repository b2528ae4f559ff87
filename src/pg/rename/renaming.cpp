#include "pg/rename/renaming.h"

#include "core/checks.h"
#include "core/limits.h"
#include "core/template/names.h"

namespace serialgrain
{

bool
Renaming::applies_to(std::string_view name) const
{
	std::string_view scope;

	return kind == Kind::rename ? name == from : scope_of(name, scope) && scope == from;
}

const char *
Renaming::new_name(std::string_view name) const
{
	assert(applies_to(name) && !deletes());

	std::string_view replaced = name;

	if (kind == Kind::rename_scope)
		scope_of(name, replaced);

	const std::string_view before = name.substr(0, replaced.data() - name.data());
	const std::string_view after = name.substr(before.size() + replaced.size());
	const std::size_t size = before.size() + to.size() + after.size();

	if (size > max_name_bytes)
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG), errmsg("counter name is too long"),
				errdetail("The new name of \"%s\" would have %zu bytes, and the limit is %zu.",
						  pnstrdup(name.data(), name.size()), size, max_name_bytes),
				errhint("Choose a shorter scope."));

	char *result = static_cast<char *>(palloc(size + 1));
	char *end = result;

	for (const std::string_view part : {before, to, after})
		end += part.copy(end, part.size());
	*end = '\0';
	return result;
}

} // namespace serialgrain
