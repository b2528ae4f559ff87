// A table's own function for its seals.
#pragma once

#include "pg/series/declaration.h"
#include "pg/series/directory.h"

extern "C"
{
#include "catalog/pg_proc.h"
#include "utils/lsyscache.h"
}

namespace serialgrain
{

// Lives in the memory context that it was made in.
class SealFunction
{
public:
	// For the rows of `relation`, which is the table of `documents` or a partition of it.
	SealFunction(const Member &documents, Relation relation, AttrNumber seal_column);

	// Runs it as the current role, on the row without its seal. Null if it returns null.
	const char *call(TupleTableSlot *row, const char *previous);

	bool is_volatile() const { return func_volatile(function_.fn_oid) == PROVOLATILE_VOLATILE; }

private:
	FmgrInfo function_;
	TupleDesc document_type_;
	AttrNumber *sources_; // for each column of a document, that of the row; invalid for a null
};

static_assert(need_no_destructor<SealFunction>);

// The table on which the series of that trigger, or of its parent, was set up.
Member documents_of(const Trigger &trigger, const TriggerOptions &options);

} // namespace serialgrain
