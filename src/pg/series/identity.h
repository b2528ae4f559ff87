// Runs a table's own code, such as its triggers and its condition, as another role.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "catalog/namespace.h"
#include "utils/guc.h"
}

namespace serialgrain
{

// The path goes with the role. Whoever could choose what the names in that role's code mean would
// have all its rights.
struct Identity
{
	Oid role;
	const char *search_path;

	bool is_current() const
	{
		return role == GetUserId() && strcmp(search_path, namespace_search_path) == 0;
	}
};

// An error undoes it all. What a restricted operation does to the settings is undone in any case.
template <typename Work>
void
run_as(const Identity &identity, Work work, bool is_restricted = false)
{
	if (!is_restricted && identity.is_current())
		return work();

	const int nest_level = NewGUCNestLevel();
	Oid caller = InvalidOid;
	int flags = 0;

	set_config_option("search_path", identity.search_path, PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	GetUserIdAndSecContext(&caller, &flags);
	SetUserIdAndSecContext(identity.role,
						   flags | (identity.role != caller ? SECURITY_LOCAL_USERID_CHANGE : 0) |
							   (is_restricted ? SECURITY_RESTRICTED_OPERATION : 0));
	work();
	AtEOXact_GUC(!is_restricted, nest_level);
	SetUserIdAndSecContext(caller, flags);
}

} // namespace serialgrain
