// Runs a table's condition, seal function or triggers for another role: as the table's owner and in
// a restricted operation, as amcheck runs an index's expressions.
#pragma once

#include "pg/series/identity.h"
#include "pg/series/source.h"

extern "C"
{
#include "access/xact.h"
#include "utils/acl.h"
#include "utils/resowner.h"
}

namespace serialgrain
{

// Who runs it. The caller chooses the path only if it has the owner's rights anyway. `is_custom`
// says that the code may look names up as it runs.
Identity owner_to_run(const Source &table, const char *callers_path, bool is_custom);

// A restricted operation can still open a cursor, whose query would run as whoever fetched from it.
// So all that the work does is rolled back.
template <typename Work>
void
run_as_owner(const Identity &owner, Work work)
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner resources = CurrentResourceOwner;
	ErrorData *volatile error = nullptr;

	BeginInternalSubTransaction(nullptr);
	MemoryContextSwitchTo(memory);
	PG_TRY();
	{
		run_as(owner, work, true);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(memory);
	CurrentResourceOwner = resources;
	if (error != nullptr)
		ReThrowError(error);
}

// For work that must last, and so only for a caller who has the owner's rights. That caller must be
// known to see every row, and a policy that is forced on the owner then hides none. The owner
// itself needs no restriction, which would refuse its deferred triggers.
template <typename Work>
void
write_as_owner(const Source &table, const char *callers_path, Work work)
{
	const Oid owner = table.relation->rd_rel->relowner;

	if (!has_privs_of_role(GetUserId(), owner))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, RelationGetRelationName(table.relation));

	const Identity identity = owner_to_run(table, callers_path, true);

	if (owner == GetUserId())
		return run_as(identity, work);

	const auto work_past_policies = [&]
	{
		Oid role = InvalidOid;
		int flags = 0;

		GetUserIdAndSecContext(&role, &flags);
		SetUserIdAndSecContext(role, flags | SECURITY_NOFORCE_RLS);
		work();
	};

	run_as(identity, work_past_policies, true);
}

} // namespace serialgrain
