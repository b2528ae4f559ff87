// A numbering trigger that SQL has named by its OID, with its table.
#pragma once

#include "pg/series/declaration.h"

extern "C"
{
#include "access/relation.h"
#include "utils/array.h"
}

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

// The same, for a caller who must be allowed to read every row, and to tell each row's counter.
Source open_readable(Oid trigger);

// For each in an array of that table and its partitions that can have rows: visit(part).
template <typename Visitor>
void
for_each_part(const Source &table, Datum parts, Visitor visit)
{
	ArrayIterator each = array_create_iterator(DatumGetArrayTypeP(parts), 0, nullptr);

	for (NullableDatum oid; array_iterate(each, &oid.value, &oid.isnull);)
	{
		const Source part = open_source(table.trigger->tgoid, DatumGetObjectId(oid.value));

		if (part.relation->rd_rel->relkind == RELKIND_RELATION)
			visit(part);
		relation_close(part.relation, NoLock);
	}
}

// A row that has only the scopes, the date and the template in that text array, and is selected.
// Drop its slot afterwards.
TupleTableSlot *select_fields(Relation relation, Declaration &declaration, Datum fields);

} // namespace serialgrain
