// Runs a table's own code, such as its triggers and checks, as another role than the session's.
//
// A fixed search_path does not close every way in which a writer can borrow that role's rights:
// - With TRIGGER on the table, it adds an UPDATE trigger.
// - With CREATE on public, it makes a function that matches one of a trigger's calls better.
// - It makes a temporary table named like one that a trigger writes to and the path does not find.
//   That table's defaults then run.
// - It makes a temporary domain named like a type that a PL/pgSQL trigger function declares. If the
//   function serves INSERT too, it is compiled then, and the domain's check runs in the stamp.
// - From PostgreSQL 18 on, it calls serial_gapless_now(). A deferrable UPDATE trigger then runs as
//   the other role, under the session's path.
// That is why add_gapless stamps as the writer.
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
