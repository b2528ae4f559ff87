// A numbering trigger that SQL has named by its OID, with its table.
#pragma once

#include "pg/series/declaration.h"

namespace serialgrain
{

// For a partition, the trigger is a copy of its parent's.
struct Source
{
	Relation relation;
	const Trigger *trigger;
};

// Opens the table, or that partition of it, with an AccessShareLock. Raises 40001 if the trigger is
// gone. Close it without keeping the lock unless the caller is known to have a right to the table.
Source open_source(Oid trigger, Oid partition = InvalidOid);

// A row that has only the scopes, the date and the template in that text array, and is selected.
// Drop its slot afterwards.
TupleTableSlot *select_fields(Relation relation, Declaration &declaration, Datum fields);

} // namespace serialgrain
