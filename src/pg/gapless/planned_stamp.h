// A stamp by way of a real UPDATE statement, which only a table's rules need. The role that runs
// it needs the right to update, so this is for stamps as the owner.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "storage/itemptr.h"
#include "utils/rel.h"
}

namespace serialgrain
{

bool has_update_rules(Relation relation);

class PlannedStamp
{
public:
	// In the current memory context.
	void plan(Relation relation, AttrNumber column);
	bool is_planned() const { return text_ != nullptr; }

	// False if a trigger or rule kept the row from being updated.
	bool write(ItemPointerData version, Datum number) const;

private:
	const char *text_ = nullptr;
	List *plans_ = NIL;
	Oid number_type_ = InvalidOid;
};

} // namespace serialgrain
