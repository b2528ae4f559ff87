// Runs a table's own code, such as its triggers and checks, as another role than the session's.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "utils/guc.h"
#include "utils/rel.h"
}

namespace serialgrain
{

// Until the enclosing GUC nest level ends.
void override_setting(const char *name, const char *value);

// Of the table, or of the table that it is a partition of.
Oid root_table(Relation relation);

// The table's schema, then public.
const char *search_path_for(Relation relation);

// The session must not choose what that code's names mean, or the right to insert would be the
// right to become that role. So another role gets the table's own path. An error undoes it all.
template <typename Work>
void
run_as(Oid role, int security_flags, Relation relation, Work work)
{
	Oid caller = InvalidOid;
	int caller_flags = 0;
	int nest_level = 0;

	GetUserIdAndSecContext(&caller, &caller_flags);
	if (role != caller)
	{
		nest_level = NewGUCNestLevel();
		override_setting("search_path", search_path_for(relation));
	}
	SetUserIdAndSecContext(role, caller_flags | SECURITY_LOCAL_USERID_CHANGE | security_flags);
	work();
	SetUserIdAndSecContext(caller, caller_flags);
	if (role != caller)
		AtEOXact_GUC(true, nest_level);
}

// With that search_path, unless it is null.
void fire_deferred_triggers(const char *path);

} // namespace serialgrain
