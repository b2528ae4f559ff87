// Runs a table's condition or seal function for an auditor: as the table's owner and in a
// restricted operation, as amcheck runs an index's expressions.
#pragma once

#include "pg/series/identity.h"
#include "pg/series/source.h"

extern "C"
{
#include "access/xact.h"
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

} // namespace serialgrain
